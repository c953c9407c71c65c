package config

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/kin/kin/visit"
)

// The limits of a document, which count all its files together.
const (
	MaxSize      = 32 << 20 // bytes of text, and again of the files that it refers to
	MaxFiles     = 100_000
	MaxObjects   = 1_000_000
	MaxValues    = 4 << 20 // as written
	MaxDepth     = 200     // levels of nesting, with aliases expanded
	MaxExpansion = 4 << 20 // values that aliases and references add; 64 bytes of text count as one
)

// maxMappings bounds the mappings that are not empty, with aliases and references
// expanded. Read into an any, each is a Go map of some 340 bytes. A dump of
// MaxSize cannot hold as many.
const maxMappings = 2_600_000

var (
	errMappings  = fmt.Errorf("the document has more than %d mappings", maxMappings)
	errSize      = fmt.Errorf("the document is larger than %d MiB", MaxSize>>20)
	errFiles     = fmt.Errorf("the document has more than %d files", MaxFiles)
	errValues    = fmt.Errorf("the document has more than %d values", MaxValues)
	errDepth     = fmt.Errorf("the document is nested more than %d deep", MaxDepth)
	errExpansion = fmt.Errorf("aliases and references add more than %d values to the document", MaxExpansion)
)

// A Document is a parsed configuration, of one file or several, with the values
// of its references as they were when it was read. It is immutable and safe for
// concurrent use, and may be applied any number of times.
type Document struct {
	source Source
	remote bool
	files  fileSet

	// The sections of all its files, merged. Objects is null if no file has
	// a mapping there, not even an empty one.
	modules, objects visit.Node
	flaws            Problems // left for Check, which reports them with the rest

	restored  *snapshot // that a rollback parsed it from, or nil
	endsTrial bool      // that rollback is automatic, so nobody is there to clear its way
}

// A Source is a document and everything that it refers to, as a client sends
// it to a host. Name, Dir and Text are a document of one file; one of several
// has Parts instead.
type Source struct {
	Name       string            `kin:"name,optional" doc:"for messages; a name ending in .json is read as JSON"`
	Dir        string            `kin:"dir,optional" doc:"where relative paths start"`
	Text       []byte            `kin:"text,optional,secret" doc:"the document"`
	Parts      []File            `kin:"parts,optional" doc:"the files of a document that has several, in order"`
	Env        map[string][]byte `kin:"env,optional,secret" doc:"the value of each variable that it uses"`
	Files      map[string][]byte `kin:"files,optional,secret" doc:"the content of each $file, by its path as written or joined to its dir"`
	Unreadable map[string]string `kin:"unreadable,optional" doc:"why a $file is missing"`
}

func sourceOf(files []File) Source {
	if len(files) == 1 {
		return Source{Name: files[0].Name, Dir: files[0].Dir, Text: files[0].Text}
	}
	return Source{Parts: slices.Clone(files)}
}

func (s *Source) texts() []File {
	if len(s.Parts) > 0 && len(s.Text) == 0 {
		return slices.Clone(s.Parts)
	}
	return append([]File{{s.Name, s.Dir, s.Text}}, s.Parts...)
}

// Parse parses a document of one file, as [Parser.Parse] does. Relative paths
// start from the directory of name. The document keeps text.
func Parse(name string, text []byte) (*Document, error) {
	f, err := newFile(name, text)
	if err != nil {
		return nil, err
	}
	return new(Parser).Parse(f)
}

// Read reads a document from r, as [Parse] does.
func Read(name string, r io.Reader) (*Document, error) {
	f, err := Load(name, r)
	if err != nil {
		return nil, err
	}
	return new(Parser).Parse(f)
}

// ReadFile reads the named file or folder as a document.
// For several, see [LoadFiles].
func ReadFile(name string) (*Document, error) {
	files, err := LoadFiles(name)
	if err != nil {
		return nil, err
	}
	return new(Parser).Parse(files...)
}

// NewSource returns the [Document.Source] of the document that files make, for
// a client to send. It leaves the parsing to the host if there can be no reference.
func NewSource(files ...File) (Source, error) {
	mayRefer := func(f File) bool { return bytes.ContainsAny(f.Text, `$\`) }
	if checkSize(files) == nil && !slices.ContainsFunc(files, mayRefer) {
		return sourceOf(files), nil
	}
	d, err := new(Parser).Parse(files...)
	if err != nil {
		return Source{}, err
	}
	return d.source, nil
}

// ReadSource is [NewSource] for a document of one file, read from r.
func ReadSource(name string, r io.Reader) (Source, error) {
	f, err := Load(name, r)
	if err != nil {
		return Source{}, err
	}
	return NewSource(f)
}

// ParseRemote parses a document that a remote caller sent. References take
// their values from src alone, never from this process's files or environment.
func ParseRemote(src Source) (*Document, error) { return (&Parser{Remote: true}).parseSent(src) }

// ParseRemote is the function [ParseRemote], but as a [Parser] does, it parses
// only what differs from the running document.
func (m *Manager) ParseRemote(src Source) (*Document, error) { return m.parser(true).parseSent(src) }

func (p *Parser) parseSent(src Source) (*Document, error) {
	src.Files, src.Unreadable = located(src.Dir, src.Files), located(src.Dir, src.Unreadable)
	return p.parse(src, false)
}

func located[V any](dir string, byName map[string]V) map[string]V {
	byPath := make(map[string]V, len(byName))
	for name, v := range byName {
		byPath[locate(dir, name)] = v
	}
	return byPath
}

// Source returns what [ParseRemote] needs to read d in another process.
// It includes secrets, and shares memory with d: do not change it.
func (d *Document) Source() Source { return d.source }

// Texts returns the files that d was parsed from, which hold none of the values
// of its references. They share memory with d: do not change their text.
func (d *Document) Texts() []File { return d.source.texts() }

// Files returns the paths of the files that d refers to with $file.
func (d *Document) Files() []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(d.source.Files)), maps.Keys(d.source.Unreadable))
	slices.Sort(paths)
	return paths
}

// ModuleFiles returns the paths of the files and programs of the modules that d names.
func (d *Document) ModuleFiles() (paths []string) {
	c := compiler{report: d.report(), doc: d}
	for i := range d.modules.Members {
		if m, ok := c.module(&d.modules.Members[i]); ok {
			paths = append(paths, m.Path())
		}
	}
	return paths
}

// report starts the report of a check.
func (d *Document) report() report { return report{d.files, slices.Clone(d.flaws)} }
