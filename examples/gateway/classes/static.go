package classes

import (
	"context"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"

	"github.com/kin/kin"
)

// A StaticFiles serves the files under a directory. It follows no symbolic link
// out of it, and hides names that start with a dot, except .well-known.
type StaticFiles struct {
	kin.Object
	Root   string `kin:"root,required" doc:"the directory to serve"`
	Browse bool   `kin:"browse" doc:"list directories that have no index.html"`

	handler http.Handler
}

func init() {
	kin.Define("static-files", func(c *kin.Def[StaticFiles]) {
		c.Doc("serves the files under a directory")
		c.UserCreatable()
		c.OnRealize((*StaticFiles).open)
	})
}

func (s *StaticFiles) open(context.Context) error {
	root, err := os.OpenRoot(s.Root)
	if err != nil {
		return err
	}
	s.handler = http.FileServerFS(publicFS{s.Root, s.Browse})
	return root.Close()
}

func (s *StaticFiles) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		fail(w, http.StatusMethodNotAllowed)
		return
	}
	s.handler.ServeHTTP(w, r)
}

// A publicFS is the part of a directory that may be served. It finds the
// directory anew for each file, so that a deployment can swap it.
type publicFS struct {
	dir    string
	browse bool
}

func (p publicFS) Open(name string) (fs.File, error) {
	for part := range strings.SplitSeq(name, "/") {
		if strings.HasPrefix(part, ".") && part != "." && part != ".well-known" {
			return nil, fs.ErrNotExist
		}
	}
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err == nil && info.IsDir() && !p.browse {
		info, err = root.Stat(path.Join(name, "index.html"))
		if err == nil && info.IsDir() {
			err = fs.ErrNotExist
		}
	}
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return root.FS().Open(name)
}
