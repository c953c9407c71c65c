// Package jsonvisit reads and writes JSON through package visit.
//
// Numbers stay exact. Duplicate names, invalid UTF-8, lone surrogates and
// nesting past [visit.MaxDepth] are refused. Every function is safe for
// concurrent use.
package jsonvisit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kin/kin/visit"
)

// Marshal returns x as compact JSON, without its secret members.
func Marshal[T any](x T) ([]byte, error) {
	n, err := visit.NodeOf(x)
	if err != nil {
		return nil, err
	}
	return Append(nil, &n)
}

// Unmarshal reads one JSON value into *p, as [visit.Type.Visit] does.
func Unmarshal[T any](data []byte, p *T) error {
	n, err := Parse(data)
	if err != nil {
		return err
	}
	return visit.Value(visit.NewReader(&n), p)
}

// Parse parses one JSON value that a program wrote. The node shares no memory
// with data. An error is a [*visit.Error] with a position.
func Parse(data []byte) (visit.Node, error) { return parse(data, visit.Strict) }

// MaxFileValues is how many values, at all depths, [ParseFile] reads.
const MaxFileValues = 1 << 22

var errFileValues = fmt.Errorf("%w: there may be %d", visit.ErrTooMany, MaxFileValues)

// ParseFile is Parse for JSON that a person wrote: it skips a byte order mark,
// records each node's position, and lets a size be a string such as "64M".
// It keeps duplicate names, for a [visit.Reader] to refuse among other mistakes.
func ParseFile(data []byte) (visit.Node, error) {
	return parse(bytes.TrimPrefix(data, []byte("\ufeff")), visit.Person)
}

type parser struct {
	dec     jsontext.Decoder
	in      bytes.Buffer
	data    []byte
	dialect visit.Dialect
	values  int
	sizes   []int32 // of the lists and objects still to come

	offset, line, column int // the last position found
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

func parse(data []byte, d visit.Dialect) (n visit.Node, err error) {
	p := parsers.Get().(*parser)
	p.in, p.data, p.dialect = *bytes.NewBuffer(data), data, d
	p.values, p.offset, p.line, p.column = 0, 0, 1, 1
	p.sizes = measure(data)
	if d == visit.Person {
		p.dec.Reset(&p.in, jsontext.AllowDuplicateNames(true))
	} else {
		p.dec.Reset(&p.in)
	}
	if err = p.value(&n); err == nil && p.next() < len(data) {
		err = errors.New("more follows the value")
	}
	if err != nil {
		n, err = visit.Node{}, p.explain(err)
	}
	p.in, p.data, p.sizes = bytes.Buffer{}, nil, nil
	p.dec.Reset(&p.in)
	parsers.Put(p)
	return n, err
}

// measure returns the number of entries of each list and object in data, in the
// order in which they open, so that none has to grow or has room to spare.
// For JSON that is invalid or past a limit the numbers may be too low.
func measure(data []byte) (sizes []int32) {
	var open []int // indexes into sizes
	for i, total := 0, 0; i < len(data) && total < MaxFileValues && len(open) <= visit.MaxDepth; i++ {
		switch c := data[i]; {
		case c == '"':
			i = closingQuote(data, i)
		case c == '[', c == '{':
			open, sizes, total = append(open, len(sizes)), append(sizes, 1), total+1
		case len(open) == 0:
		case c == ']', c == '}':
			open = open[:len(open)-1]
		case c == ',':
			sizes[open[len(open)-1]]++
			total++
		}
	}
	return sizes
}

// closingQuote returns the end of the string that opens at data[i], or len(data).
func closingQuote(data []byte, i int) int {
	for {
		next := bytes.IndexByte(data[i+1:], '"')
		if next < 0 {
			return len(data)
		}
		i += 1 + next
		backslashes := 0
		for data[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

// nextSize returns the room to make for the list or object that has just opened.
func (p *parser) nextSize() (size int) {
	if len(p.sizes) > 0 {
		size, p.sizes = int(p.sizes[0]), p.sizes[1:]
	}
	return size
}

func (p *parser) explain(err error) error {
	offset := p.next()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = int(syntax.ByteOffset), syntax.Err
		if err == jsontext.ErrDuplicateName {
			err = errors.New("a member is given twice") // the keys of a secret map are secret too
		}
	}
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		err = errors.New("unexpected end of input")
	}
	e := &visit.Error{Err: invalidError{err}}
	e.Line, e.Column = p.position(offset)
	return e
}

type invalidError struct{ error }

func (e invalidError) Error() string { return "invalid JSON: " + e.error.Error() }
func (e invalidError) Unwrap() error { return e.error }

// next returns the offset of the next token.
func (p *parser) next() int {
	i, nested := int(p.dec.InputOffset()), p.dec.StackDepth() > 0
	for ; i < len(p.data); i++ {
		c := p.data[i]
		if c != ' ' && c != '\t' && c != '\r' && c != '\n' && (!nested || c != ',' && c != ':') {
			break
		}
	}
	return i
}

// position advances to offset, so that all positions cost one pass.
func (p *parser) position(offset int) (line, column int) {
	for ; p.offset < min(offset, len(p.data)); p.offset++ {
		if c := p.data[p.offset]; c == '\n' {
			p.line, p.column = p.line+1, 1
		} else if utf8.RuneStart(c) {
			p.column++
		}
	}
	return p.line, p.column
}

func (p *parser) token() (t jsontext.Token, line, column int, err error) {
	if p.dialect == visit.Person {
		line, column = p.position(p.next())
	}
	t, err = p.dec.ReadToken()
	return t, line, column, err
}

func (p *parser) value(n *visit.Node) (err error) {
	var t jsontext.Token
	if t, n.Line, n.Column, err = p.token(); err != nil {
		return err
	}
	if p.dec.StackDepth() > visit.MaxDepth {
		return visit.ErrDepth
	}
	if p.values++; p.values > MaxFileValues && p.dialect == visit.Person {
		return errFileValues
	}
	switch n.Dialect = p.dialect; t.Kind() {
	case 't', 'f':
		n.Kind, n.Bool = visit.NodeBool, t.Bool()
	case '0':
		n.Kind, n.Text = visit.NodeNumber, t.String()
	case '"':
		n.Kind, n.Text = visit.NodeString, t.String()
	case '[':
		size := p.nextSize()
		for n.Kind = visit.NodeList; p.dec.PeekKind() != ']'; {
			if n.Items == nil {
				n.Items = make([]visit.Node, 0, size)
			}
			n.Items = append(n.Items, visit.Node{})
			if err := p.value(&n.Items[len(n.Items)-1]); err != nil {
				return err
			}
		}
		_, err = p.dec.ReadToken()
	case '{':
		size := p.nextSize()
		for n.Kind = visit.NodeMap; ; {
			t, line, column, err := p.token()
			if err != nil || t.Kind() == '}' {
				return err
			}
			if n.Members == nil {
				n.Members = make([]visit.Member, 0, size)
			}
			n.Members = append(n.Members, visit.Member{Name: t.String(), Line: line, Column: column})
			if err := p.value(&n.Members[len(n.Members)-1].Value); err != nil {
				return err
			}
		}
	}
	return err
}

// Append appends n to dst as compact JSON. Untyped text is written as
// [visit.Node.Typed] reads it. A string that is not UTF-8 is an error.
func Append(dst []byte, n *visit.Node) (_ []byte, err error) {
	switch n.Kind {
	case visit.NodeBool:
		return strconv.AppendBool(dst, n.Bool), nil
	case visit.NodeNumber:
		return append(dst, n.Text...), nil
	case visit.NodeString:
		return appendString(dst, n.Text)
	case visit.NodeText:
		if n.Typed().Kind == visit.NodeString {
			return appendString(dst, n.Text)
		}
		return append(dst, n.Text...), nil
	case visit.NodeList:
		dst = append(dst, '[')
		for i := 0; i < len(n.Items) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, err = Append(dst, &n.Items[i])
		}
		return append(dst, ']'), err
	case visit.NodeMap:
		dst = append(dst, '{')
		for i := 0; i < len(n.Members) && err == nil; i++ {
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, err = appendString(dst, n.Members[i].Name); err == nil {
				dst, err = Append(append(dst, ':'), &n.Members[i].Value)
			}
		}
		return append(dst, '}'), err
	}
	return append(dst, "null"...), nil
}

func appendString(dst []byte, s string) ([]byte, error) {
	dst, err := jsontext.AppendQuote(dst, s)
	if err != nil {
		err = errors.New("JSON cannot hold a string that is not UTF-8")
	}
	return dst, err
}

// Indent returns JSON laid out for people, with two spaces a level.
func Indent(data []byte) ([]byte, error) {
	return jsontext.AppendFormat(nil, data, jsontext.WithIndent("  "))
}
