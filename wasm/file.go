package wasm

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kin/kin/config"
)

// A file is a module's binary, read once so that what runs is what was checked.
type file struct {
	path   string
	binary []byte
	sum    string
}

// A fileSystem is the whole of the host's, or one directory that no link leads out of.
type fileSystem struct {
	stat func(string) (fs.FileInfo, error)
	read func(string) ([]byte, error)
}

func (l *Loader) read(spec config.Module) (f *file, err error) {
	path := spec.File
	if !filepath.IsAbs(path) {
		path = filepath.Join(spec.Dir, path)
	}
	if spec.Remote {
		f, err = l.readConfined(path, spec.File)
	} else {
		f, err = readFile(fileSystem{os.Stat, os.ReadFile}, path, path)
	}
	if err == nil && spec.SHA256 != "" && !strings.EqualFold(spec.SHA256, f.sum) {
		return nil, fmt.Errorf("%s: its SHA-256 is %s, not %.64s", f.path, f.sum, spec.SHA256)
	}
	return f, err
}

// readConfined reads path if it is in a module directory, or else the first
// file of that name there. It says nothing about any other place.
func (l *Loader) readConfined(path, name string) (*file, error) {
	if len(l.opts.Dirs) == 0 {
		return nil, fmt.Errorf("%w: this host has no module directory (--module-dir), so remote callers cannot load modules", fs.ErrPermission)
	}
	refusal := fs.ErrPermission
	for _, byName := range []bool{false, true} {
		for _, dir := range l.opts.Dirs {
			inside := name
			if !byName {
				inside = within(dir, path)
			}
			if !filepath.IsLocal(inside) {
				continue
			}
			if f, err := readIn(dir, inside); !errors.Is(err, fs.ErrNotExist) {
				return f, err
			}
			refusal = fs.ErrNotExist
		}
	}
	return nil, fmt.Errorf("%.256q is not in a module directory (%s): %w", name, strings.Join(l.opts.Dirs, ", "), refusal)
}

// within returns an absolute path relative to dir, or "" if it is not in there.
func within(dir, path string) string {
	dir, _ = filepath.Abs(dir)
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, dir := range []string{dir, resolved} {
		if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsAbs(path) && filepath.IsLocal(rel) {
			return rel
		}
	}
	return ""
}

func readIn(dir, name string) (*file, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readFile(fileSystem{root.Stat, root.ReadFile}, name, filepath.Join(dir, name))
}

func readFile(in fileSystem, name, path string) (*file, error) {
	switch info, err := in.stat(name); {
	case err != nil:
		if p, ok := errors.AsType[*fs.PathError](err); ok {
			err = p.Err
		}
		return nil, fmt.Errorf("%s: %w", path, err)
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > MaxFileSize:
		return nil, fmt.Errorf("%s is larger than the %d MiB that a module may be", path, MaxFileSize>>20)
	}
	binary, err := in.read(name)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(binary)
	return &file{path, binary, hex.EncodeToString(sum[:])}, nil
}
