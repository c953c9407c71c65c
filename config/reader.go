package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kin/kin/visit"
)

// A parsedFile is one file of a document. It is immutable and depends on no
// other file, so documents share it for as long as its bytes stay the same.
type parsedFile struct {
	File
	root  visit.Node
	flaws Problems
	cost  cost

	// Its nodes have the lines from base+1 to base+lines; see fileSet.
	base, lines int
	references  bool // whether it may have any

	outline   yamlOutline
	mayBeDump func() bool // see filemode.go
}

// A cost is what counts against the limits of a document.
type cost struct {
	values   int // see MaxValues
	expanded int // see MaxExpansion
	mappings int // see maxMappings
}

func (c cost) plus(d cost) cost {
	return cost{c.values + d.values, c.expanded + d.expanded, c.mappings + d.mappings}
}

// err returns the limit that c is past, or nil.
func (c cost) err() error {
	switch {
	case c.values > MaxValues:
		return errValues
	case c.expanded > MaxExpansion:
		return errExpansion
	case c.mappings > maxMappings:
		return errMappings
	}
	return nil
}

// A reader is the state that both syntaxes share as they parse a file.
type reader struct {
	report
	file    *parsedFile
	others  cost        // of the document's earlier files
	earlier yamlOutline // of the file before it was edited
	stopped bool
	keys    []string // that lead to the current value
}

// fence surrounds a document that was copied from Markdown.
const fence = "```"

var errFence = errors.New("this line is a Markdown fence, which is no part of the document; delete it")

// parseFile fails, with Problems, on bad syntax or past a limit.
func parseFile(file File, base int, others cost, earlier yamlOutline) (*parsedFile, error) {
	f := &parsedFile{File: file, base: base, mayBeDump: sync.OnceValue(func() bool { return laidOutAsDump(file.Text) })}
	r := &reader{report: report{files: fileSet{f}}, file: f, others: others, earlier: earlier}
	text, err := toUTF8(file.Text)
	switch {
	case err != nil:
		r.stop(position{}, err)
	case !utf8.Valid(text):
		r.stop(r.place(firstInvalid(text)), errors.New("this text is not UTF-8; save the file as UTF-8"))
	case bytes.HasPrefix(text, []byte(fence)):
		r.stop(r.place(1, 1), errFence)
	case strings.EqualFold(filepath.Ext(file.Name), ".json"):
		f.root = r.json(text)
	default:
		f.root = r.jsonOrYAML(text)
	}
	if r.stopped {
		return nil, r.err()
	}
	f.flaws = r.problems
	return f, nil
}

// toUTF8 decodes text as its byte order mark says, and drops the mark.
func toUTF8(text []byte) ([]byte, error) {
	var order binary.ByteOrder
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe")):
		order = binary.LittleEndian
	case bytes.HasPrefix(text, []byte("\xfe\xff")):
		order = binary.BigEndian
	default:
		return bytes.TrimPrefix(text, []byte("\ufeff")), nil
	}
	units := make([]uint16, len(text)/2-1)
	if n, _ := binary.Decode(text[2:], order, units); n != len(text)-2 {
		return nil, errors.New("the UTF-16 text ends in half a character")
	}
	return []byte(string(utf16.Decode(units))), nil
}

// firstInvalid returns the position of the first byte of text that is not UTF-8.
func firstInvalid(text []byte) (line, column int) {
	for line, column = 1, 1; len(text) > 0; column++ {
		c, size := utf8.DecodeRune(text)
		if c == utf8.RuneError && size == 1 {
			break
		}
		if c == '\n' {
			line, column = line+1, 0
		}
		text = text[size:]
	}
	return line, column
}

// place returns the position in the document of a line and column of the file.
func (r *reader) place(line, column int) position {
	if line == 0 {
		return position{}
	}
	r.file.lines = max(r.file.lines, line)
	return position{r.file.base + line, column}
}

// stop records a problem past which nothing can be read.
func (r *reader) stop(pos position, err error) {
	if !r.stopped {
		r.stopped = true
		r.problems = r.problems[:min(len(r.problems), maxProblems-1)]
		r.add(pos, "", "", err)
	}
}

// namedLevels is how deep keys are known to be names, of a section and of an
// object. Further in they may be part of a secret.
const namedLevels = 2

// flaw records a problem that Check is to report with the rest.
func (r *reader) flaw(pos position, err error) {
	if !r.full() {
		r.add(pos, brief("/"+strings.Join(r.keys[:min(len(r.keys), namedLevels)], "/")), "", err)
	}
}

func (r *reader) charge(pos position, c cost) {
	r.file.cost = r.file.cost.plus(c)
	if err := r.others.plus(r.file.cost).err(); err != nil {
		r.stop(pos, err)
	}
}

func weigh(textLen int) int { return 1 + textLen/64 }

// member adds m to s, unless its name is there already. It makes the path of
// a $file absolute, so that the node means the same apart from its file.
func (r *reader) member(s *memberSet, m visit.Member) {
	if first := s.find(m.Name); first != nil {
		r.flaw(atKey(&m), duplicateKey{m.Name, first.Line - r.file.base, len(r.keys) < namedLevels})
		return
	}
	if m.Name == keyFile && isText(&m.Value) {
		m.Value.Text = locate(r.file.Dir, m.Value.Text)
	}
	r.file.references = r.file.references || strings.HasPrefix(m.Name, "$")
	s.add(m)
}

// A duplicateKey is the error for a key that a mapping has twice.
type duplicateKey struct {
	name   string
	first  int  // its earlier line
	public bool // the name is known to be no part of a secret
}

func (e duplicateKey) Error() string {
	if e.public {
		return fmt.Sprintf("duplicate key %q (first given on line %d)", brief(e.name), e.first)
	}
	return fmt.Sprintf("duplicate key (first given on line %d)", e.first)
}
