package config

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kin/kin/visit"
)

// The limits of a document.
const (
	MaxSize      = 32 << 20 // bytes of text, and again of the files that it refers to
	MaxObjects   = 1_000_000
	MaxValues    = 4 << 20 // as written; in YAML, estimated from the punctuation
	MaxDepth     = 200     // levels of nesting, with aliases expanded
	MaxExpansion = 4 << 20 // values that aliases and references add; 64 bytes of text count as one
)

var (
	errSize      = fmt.Errorf("the document is larger than %d MiB", MaxSize>>20)
	errValues    = fmt.Errorf("the document has more than %d values", MaxValues)
	errDepth     = fmt.Errorf("the document is nested more than %d deep", MaxDepth)
	errExpansion = fmt.Errorf("aliases and references add more than %d values to the document", MaxExpansion)
)

// A Document is a parsed configuration, with the values of its references as
// they were when it was read. It is immutable and safe for concurrent use.
type Document struct {
	source Source
	remote bool
	root   visit.Node
	flaws  Problems // left for Check, which reports them with the rest
}

// A Source is a document and everything that it refers to, as a client sends
// it to a host.
type Source struct {
	Name       string            `kin:"name,optional" doc:"for messages; a name ending in .json is read as JSON"`
	Dir        string            `kin:"dir,optional" doc:"where relative paths of modules start"`
	Text       []byte            `kin:"text,required,secret" doc:"the document"`
	Env        map[string][]byte `kin:"env,optional,secret" doc:"the value of each $env"`
	Files      map[string][]byte `kin:"files,optional,secret" doc:"the content of each $file"`
	Unreadable map[string]string `kin:"unreadable,optional" doc:"why a $file is missing"`
}

// ReadFile reads the named document, as [Parse] does.
func ReadFile(name string) (*Document, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(name, f)
}

// Read reads a document from r, as [Parse] does.
func Read(name string, r io.Reader) (*Document, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	return Parse(name, text)
}

// ReadSource returns the [Document.Source] of what [Read] would, for a client
// to send. It leaves the parsing to the host if there can be no reference.
func ReadSource(name string, r io.Reader) (Source, error) {
	text, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return Source{}, err
	}
	src, err := newSource(name, text)
	if err != nil || len(text) <= MaxSize && !bytes.ContainsAny(text, `$\`) {
		return src, err
	}
	d, err := parse(src, false)
	if err != nil {
		return Source{}, err
	}
	return d.source, nil
}

func newSource(name string, text []byte) (Source, error) {
	dir, err := filepath.Abs(filepath.Dir(name))
	return Source{Name: name, Dir: dir, Text: text}, err
}

// Parse parses a document, as JSON if name ends in ".json" and as YAML
// otherwise, and reads the environment variables and files that it refers to.
// Relative paths start from the directory of name. The document keeps text.
//
// Parse fails, with [Problems], only on bad syntax or past a limit. Whatever
// else is wrong is reported all at once when the document is checked.
func Parse(name string, text []byte) (*Document, error) {
	src, err := newSource(name, text)
	if err != nil {
		return nil, err
	}
	return parse(src, false)
}

// ParseRemote parses a document that a remote caller sent. References take
// their values from src alone, never from this process's files or environment.
func ParseRemote(src Source) (*Document, error) { return parse(src, true) }

// Source returns what [ParseRemote] needs to read d in another process.
// It includes secrets, and shares memory with d: do not change it.
func (d *Document) Source() Source { return d.source }

// Files returns the paths of the files that d refers to with $file.
func (d *Document) Files() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(d.source.Files)), maps.Keys(d.source.Unreadable))
	for i, name := range names {
		names[i] = d.source.locate(name)
	}
	slices.Sort(names)
	return names
}

func (s *Source) locate(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.Dir, name)
}

func parse(src Source, remote bool) (*Document, error) {
	d := &Document{source: src, remote: remote}
	r := &reader{report: report{file: src.Name}}
	switch {
	case len(src.Text) > MaxSize:
		r.stop(position{}, errSize)
	case strings.EqualFold(filepath.Ext(src.Name), ".json") && utf8.Valid(src.Text):
		d.root = r.json(bytes.TrimPrefix(src.Text, byteOrderMark))
	default: // YAML includes JSON, and its reader knows UTF-16
		d.root = r.yaml(src.Text)
	}
	if !r.stopped {
		(&gatherer{reader: r, doc: d}).gather(&d.root)
	}
	if r.stopped {
		return nil, r.err()
	}
	d.flaws = r.problems
	return d, nil
}

var byteOrderMark = []byte("\ufeff")

// A reader is the state that both syntaxes share.
type reader struct {
	report
	stopped  bool
	keys     []string // that lead to the current value
	expanded int      // see MaxExpansion
}

// stop records a problem past which nothing can be read.
func (r *reader) stop(pos position, err error) {
	if !r.stopped {
		r.stopped = true
		r.problems = r.problems[:min(len(r.problems), maxProblems-1)]
		r.add(pos, "", "", err)
	}
}

func (r *reader) flaw(pos position, format string, args ...any) {
	if !r.full() {
		r.addf(pos, brief("/"+strings.Join(r.keys, "/")), "", format, args...)
	}
}

func (r *reader) expand(pos position, values int) {
	if r.expanded += values; r.expanded > MaxExpansion {
		r.stop(pos, errExpansion)
	}
}

func weigh(textLen int) int { return 1 + textLen/64 }

// A memberSet builds a map's members and finds them by name.
type memberSet struct {
	list  []visit.Member
	index map[string]int // made once a search would be slow
}

func (s *memberSet) find(name string) *visit.Member {
	if s.index != nil {
		if i, ok := s.index[name]; ok {
			return &s.list[i]
		}
		return nil
	}
	for i := range s.list {
		if s.list[i].Name == name {
			return &s.list[i]
		}
	}
	return nil
}

func (s *memberSet) add(m visit.Member) {
	s.list = append(s.list, m)
	if s.index == nil && len(s.list) > 16 {
		s.index = make(map[string]int, cap(s.list))
	}
	for i := len(s.index); s.index != nil && i < len(s.list); i++ {
		s.index[s.list[i].Name] = i
	}
}

// member adds m to s, unless its name is there already.
func (r *reader) member(s *memberSet, m visit.Member) {
	if first := s.find(m.Name); first != nil {
		r.flaw(atKey(&m), "duplicate key %q (first given on line %d)", brief(m.Name), first.Line)
	} else {
		s.add(m)
	}
}
