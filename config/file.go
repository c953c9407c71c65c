package config

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A File is one text of a document. It need not be on a disk.
type File struct {
	Name string `kin:"name,optional" doc:"for messages; a name ending in .json is read as JSON"`
	Dir  string `kin:"dir,optional" doc:"where its relative paths start"`
	Text []byte `kin:"text,required,secret"`
}

// IsDocumentName reports whether a folder's file of this name is part of its
// document: it ends in .yaml, .yml or .json, and is not hidden.
func IsDocumentName(name string) bool {
	ext := strings.ToLower(filepath.Ext(name))
	return !strings.HasPrefix(name, ".") && (ext == ".yaml" || ext == ".yml" || ext == ".json")
}

// ListFiles returns paths with each folder replaced by the files directly in
// it that [IsDocumentName] accepts, in order of name.
func ListFiles(paths ...string) (names []string, err error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.IsDir() {
			names = append(names, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if !IsDocumentName(e.Name()) {
				continue
			}
			name, mode := locate(path, e.Name()), e.Type()
			if mode&os.ModeSymlink != 0 {
				target, err := os.Stat(name)
				if err != nil {
					return nil, err // to pass over a dangling link would remove its objects
				}
				mode = target.Mode()
			}
			switch {
			case mode.IsRegular():
				names = append(names, name)
			case !mode.IsDir():
				return nil, fmt.Errorf("%s is %w", name, errIrregular)
			}
		}
	}
	return names, nil
}

// LoadFiles reads the files that [ListFiles] gives, for [Parser.Parse].
func LoadFiles(paths ...string) ([]File, error) {
	names, err := ListFiles(paths...)
	if err != nil {
		return nil, err
	}
	files, size := make([]File, 0, len(names)), 0
	for _, name := range names {
		f, err := loadFile(name)
		if err != nil {
			return nil, err
		}
		files, size = append(files, f), size+len(f.Text)
		if size > MaxSize || len(files) > MaxFiles {
			return nil, checkSize(files)
		}
	}
	return files, nil
}

func loadFile(name string) (File, error) {
	f, err := os.Open(name)
	if err != nil {
		return File{}, err
	}
	defer f.Close()
	return Load(name, f)
}

// Load reads a file from r, and stops once it is past [MaxSize].
// Its relative paths start from the directory of name.
func Load(name string, r io.Reader) (File, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return File{}, err
	}
	return newFile(name, text)
}

func newFile(name string, text []byte) (File, error) {
	dir, _ := filepath.Split(name)
	if !filepath.IsAbs(dir) {
		wd, err := os.Getwd()
		if err != nil {
			return File{}, err
		}
		dir = locate(wd, dir)
	}
	if !strings.Contains(dir, "..") {
		dir = filepath.Clean(dir)
	}
	return File{name, dir, text}, nil
}

// locate returns the path of name, which may be relative to dir. Unlike
// filepath.Join it leaves ".." to the system, as dir may be a link.
func locate(dir, name string) string {
	// The client that sent the path may run on another system.
	onDrive := len(name) > 2 && name[1:3] == `:\`
	if dir == "" || filepath.IsAbs(name) || strings.HasPrefix(name, "/") || onDrive {
		return name
	}
	if strings.Contains(dir, `\`) && !strings.Contains(dir, "/") {
		return strings.TrimSuffix(dir, `\`) + `\` + name
	}
	return strings.TrimRight(dir, "/") + "/" + strings.TrimPrefix(name, "./")
}

func checkSize(files []File) error {
	size := 0
	for i, f := range files {
		size += len(f.Text)
		if size > MaxSize {
			return Problems{{File: f.Name, Err: errSize}}
		}
		if i == MaxFiles {
			return Problems{{File: f.Name, Err: errFiles}}
		}
	}
	return nil
}

// A fileSet is the files of a document, in order. As in package go/token, each
// has a range of line numbers to itself, so a node's line also tells its file.
type fileSet []*parsedFile

// at returns the file of pos, or nil if that is not known.
func (s fileSet) at(pos position) *parsedFile {
	if len(s) == 1 {
		return s[0]
	}
	i := slices.IndexFunc(s, func(f *parsedFile) bool { return f.base < pos.line && pos.line <= f.base+f.lines })
	if i < 0 {
		return nil
	}
	return s[i]
}

// dir returns where a relative path that stands at pos starts.
func (s fileSet) dir(pos position) string { return cmp.Or(s.at(pos), new(parsedFile)).Dir }

// problem returns a problem at pos.
func (s fileSet) problem(pos position, path, key string, err error) *Problem {
	p := &Problem{Path: path, Key: key, Err: err}
	if f := s.at(pos); f != nil {
		p.File, p.Line, p.Column = f.Name, max(pos.line-f.base, 0), pos.column
	}
	return p
}
