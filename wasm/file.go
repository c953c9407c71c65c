package wasm

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/wasm/internal/sandbox"
)

// A file is the source of a sandboxed module, read once so that what runs is what was checked.
type file struct {
	name, digest string
	binary       []byte
}

func (f *file) path() string { return f.name }
func (f *file) sum() string  { return f.digest }
func (f *file) close()       {}

func (f *file) start(ctx context.Context, m *module, h boundary.Host) (boundary.Transport, error) {
	return sandbox.Start(ctx, f.binary, sandbox.Config{
		Name: filepath.Base(f.name), SHA256: f.digest, CacheDir: m.loader.opts.CacheDir,
		Memory: m.spec.Memory, Timeout: m.spec.Timeout, Log: m.log, Host: h,
	})
}

func (l *Loader) readFile(spec config.Module) (*file, error) {
	switch {
	case !spec.Remote:
		return read(openAnywhere(spec.Path()))
	case len(l.opts.Dirs) == 0:
		return nil, fmt.Errorf("%w: this host has no module directory (--module-dir), so remote callers cannot load modules", fs.ErrPermission)
	}
	return read(openConfined(l.opts.Dirs, "a module directory", spec.Path(), spec.File))
}

func read(o opened, err error) (*file, error) {
	if err != nil {
		return nil, err
	}
	defer o.Close()
	if o.info.Size() > MaxFileSize {
		return nil, fmt.Errorf("%s is larger than the %d MiB that a module may be", o.path, MaxFileSize>>20)
	}
	binary := make([]byte, o.info.Size())
	if _, err := io.ReadFull(o, binary); err != nil {
		return nil, fmt.Errorf("%s: %w", o.path, err)
	}
	sum := sha256.Sum256(binary)
	return &file{o.path, hex.EncodeToString(sum[:]), binary}, nil
}

// An opened is a regular file, and the path that it was found at.
type opened struct {
	*os.File
	path string
	info fs.FileInfo
}

// A fileSystem is the whole of the host's, or one directory that no link leads out of.
type fileSystem struct {
	stat func(string) (fs.FileInfo, error)
	open func(string) (*os.File, error)
}

func openAnywhere(path string) (opened, error) {
	return fileSystem{os.Stat, os.Open}.openRegular(path, path)
}

func openIn(dir, name string) (opened, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return opened{}, err
	}
	defer root.Close()
	return fileSystem{root.Stat, root.Open}.openRegular(name, dir+string(filepath.Separator)+name)
}

// openRegular looks before it opens, since opening a pipe may block.
func (in fileSystem) openRegular(name, path string) (o opened, err error) {
	o.path = path
	if o.info, err = in.stat(name); err == nil && !o.info.Mode().IsRegular() {
		return o, fmt.Errorf("%s is not a regular file", path)
	}
	if err == nil {
		o.File, err = in.open(name)
	}
	if err == nil {
		if o.info, err = o.Stat(); err != nil {
			o.Close()
		}
	}
	if p, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: %w", path, p.Err)
	}
	return o, err
}

// openConfined opens path if it is in one of the directories, or else the first
// file there that has the name, which may be empty. It says nothing about any other place.
func openConfined(dirs []string, what, path, name string) (opened, error) {
	refusal := fs.ErrPermission
	for _, byName := range []bool{false, true} {
		for _, dir := range dirs {
			inside := filepath.Clean(name)
			if !byName {
				inside = within(dir, path)
			}
			if !filepath.IsLocal(inside) || byName && name == "" {
				continue
			}
			if o, err := openIn(filepath.Clean(dir), inside); !errors.Is(err, fs.ErrNotExist) {
				return o, err
			}
			refusal = fs.ErrNotExist
		}
	}
	if name == "" {
		name = path
	}
	return opened{}, fmt.Errorf("%.256q is not in %s (%s): %w", name, what, strings.Join(dirs, ", "), refusal)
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
