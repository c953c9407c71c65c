package source

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kin/kin/config"
)

// Access is what a document from another machine may read on this one.
// The zero Access allows nothing.
type Access struct {
	Env  []string // names of variables; a final * stands for any ending
	Dirs []string // folders for $file; relative paths start from the first
}

// Parser returns a function for [Options.Parse]. Its documents read only what
// a allows, follow no link out of a folder, and load modules only as a remote
// caller may. It serves one goroutine at a time.
func (a Access) Parser() (func(...config.File) (*config.Document, error), error) {
	a.Dirs = slices.Clone(a.Dirs)
	for i, dir := range a.Dirs {
		var err error
		if a.Dirs[i], err = filepath.Abs(dir); err != nil {
			return nil, err
		}
		if info, err := os.Stat(a.Dirs[i]); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a directory", dir)
		}
	}
	parser := config.Parser{AllowEnv: a.allowEnv, Open: a.open, Remote: true}
	start := ""
	if len(a.Dirs) > 0 {
		start = a.Dirs[0]
	}
	return func(files ...config.File) (*config.Document, error) {
		files = slices.Clone(files)
		for i := range files {
			files[i].Dir = start
		}
		return parser.Parse(files...)
	}, nil
}

func (a Access) allowEnv(name string) error {
	for _, allowed := range a.Env {
		if prefix, open := strings.CutSuffix(allowed, "*"); name == allowed || open && strings.HasPrefix(name, prefix) {
			return nil
		}
	}
	return fmt.Errorf("this host does not let the document read the variable %.100q (--allow-env)", name)
}

// open says nothing of a place outside the folders, not even that it is missing.
func (a Access) open(path string) (f io.ReadCloser, err error) {
	const separator = string(filepath.Separator)
	err = errors.New("this host does not let the document read that folder (--allow-dir)")
	for _, dir := range a.Dirs {
		name, inside := strings.CutPrefix(filepath.FromSlash(path), strings.TrimSuffix(dir, separator)+separator)
		if !inside {
			continue
		}
		if f, err = openIn(dir, name); err == nil {
			break
		}
	}
	return f, err
}

func openIn(dir, name string) (io.ReadCloser, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file") // opening a pipe could wait for ever
	}
	return root.Open(name)
}
