package visit

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kin/kin/internal/spell"
)

// Text returns a visitor that reads s as a person types it:
//
//	bool       on, off, true, false, yes, no, y, n, in any case
//	integer    42, 0x2a, 0o52, 0b101010, 1_000; 010 is ten
//	file mode  0640, in octal
//	float      1.5, 1e3, .inf, -.inf, .nan
//	size       4096, 0x1000, 64M and 64MiB (powers of 1024), 64MB (of 1000), 1.5G
//	duration   1.5s, 2h45m, 7d
//	bytes      base64
//	list       a, b, c
//	map or struct   a=1,b.c=2
//
// A string is taken as it is.
func Text(s string) Visitor {
	r := &struct {
		Reader
		node Node
	}{node: Node{Kind: NodeText, Dialect: Person, Text: s}}
	r.at = &r.node
	return &r.Reader
}

// A Reader is the visitor that reads a [Node], which it does not change.
type Reader struct {
	// All makes a visit go on after a bad value and report up to about 100
	// failures, which [Errors] lists.
	All bool

	at    *Node
	stack []readFrame
	first [1]readFrame
}

type readFrame struct {
	node *Node
	t    *Type // of a struct
	used int   // members consumed
}

// NewReader returns a visitor that reads n.
func NewReader(n *Node) *Reader { return &Reader{at: n} }

// AllErrors returns r.All.
func (r *Reader) AllErrors() bool { return r.All }

// Position returns the line and column of the current value.
func (r *Reader) Position() (line, column int) { return r.at.Line, r.at.Column }

func (r *Reader) Reading() bool { return true }

func (r *Reader) mismatch(want string) error {
	return fmt.Errorf("expected %s, got %s", want, r.at.describe())
}

// scalar returns the current text, trimmed if a person typed it, if the node
// is untyped or of the given kind.
func (r *Reader) scalar(kind NodeKind) (text string, d Dialect, ok bool) {
	switch n := r.at; {
	case n.Kind != NodeText:
		return n.Text, Strict, n.Kind == kind
	case n.Dialect == KeyValue:
		return n.Text, KeyValue, true
	default:
		return strings.TrimSpace(n.Text), Person, true
	}
}

func (r *Reader) Bool(p *bool) error {
	s, d, ok := r.scalar(NodeBool)
	if *p = r.at.Bool; d != Strict {
		*p, ok = parseBool(s, d)
	}
	if !ok {
		return r.mismatch("true or false")
	}
	return nil
}

// A rangeError reports an integer that does not fit its type.
type rangeError struct {
	got string
	lo  int64
	hi  uint64
}

func (e rangeError) Error() string {
	return fmt.Sprintf("%s is out of range: expected %d to %d", e.got, e.lo, e.hi)
}

// in gives the range of t, where a visitor knows only that of 64 bits.
func (e rangeError) in(t *Type) rangeError {
	return rangeError{e.got, e.lo >> (64 - t.Bits()), e.hi >> (64 - t.Bits())}
}

// integer returns the current value's sign and magnitude.
func (r *Reader) integer(lo int64, hi uint64) (negative bool, magnitude uint64, err error) {
	s, d, ok := r.scalar(NodeNumber)
	if ok {
		negative, magnitude, err = parseInteger(s, d)
	}
	switch {
	case !ok || err == errSyntax:
		err = r.mismatch("an integer")
	case err != nil || negative && magnitude > -uint64(lo) || !negative && magnitude > hi:
		err = rangeError{r.at.describe(), lo, hi}
	}
	return negative, magnitude, err
}

func (r *Reader) Int(p *int64) error {
	negative, magnitude, err := r.integer(math.MinInt64, math.MaxInt64)
	if *p = int64(magnitude); negative {
		*p = -*p
	}
	return err
}

func (r *Reader) Uint(p *uint64) (err error) {
	_, *p, err = r.integer(0, math.MaxUint64)
	return err
}

// typedByPerson reports whether the current value is in the Person dialect.
func (r *Reader) typedByPerson() bool {
	return r.at.Dialect == Person || r.at.Dialect == Strict && r.at.Kind == NodeText
}

func (r *Reader) Size(p *Size) (err error) {
	s, d, _ := r.scalar(NodeNumber)
	if r.at.Kind == NodeString && r.at.Dialect == Person {
		d = Person
	}
	if d == Strict {
		return r.Uint((*uint64)(p))
	}
	*p, err = parseSize(s, d)
	return err
}

func (r *Reader) Duration(p *time.Duration) (err error) {
	s, _, ok := r.scalar(NodeString)
	parse := time.ParseDuration
	if r.typedByPerson() {
		parse = parseDays
	}
	if *p, err = parse(s); err != nil || !ok && s != "0" {
		return r.mismatch("a duration such as 1.5s or 2h45m")
	}
	return nil
}

func (r *Reader) Float(p *float64) (err error) {
	s, d, ok := r.scalar(NodeNumber)
	if d == Person {
		s = undotFloat(s)
	}
	if ok || r.at.Kind == NodeString && (s == "NaN" || s == "+Inf" || s == "-Inf") {
		if *p, err = parseFloat(s); err != errSyntax {
			return err
		}
	}
	return r.mismatch("a number")
}

func (r *Reader) String(p *string) error {
	if _, _, ok := r.scalar(NodeString); !ok {
		return r.mismatch("a string")
	}
	*p = r.at.Text
	return nil
}

func (r *Reader) Bytes(p *[]byte) (err error) {
	s, _, ok := r.scalar(NodeString)
	if *p, err = base64.StdEncoding.DecodeString(s); !ok || err != nil {
		return r.mismatch("bytes in base64")
	}
	return nil
}

func (r *Reader) Null() error {
	if s, d, ok := r.scalar(NodeNull); !ok || s != "" && (s != "null" || d != Person) {
		return r.mismatch("null")
	}
	return nil
}

// Any stores the current node, which shares memory with the input.
func (r *Reader) Any(p *Node) error {
	*p = *r.at
	return nil
}

func (r *Reader) Optional(present *bool) error {
	*present = r.at.Kind != NodeNull
	return nil
}

// begin enters the current list or map, which a person may type on one line.
func (r *Reader) begin(kind NodeKind, t *Type) (*Node, error) {
	n := r.at
	if s, d, _ := r.scalar(kind); d == Person {
		switch split, err := splitText(s, kind); err {
		case nil:
			n = &split
			n.place(r.at.Line, r.at.Column)
		case errTextValues:
			return nil, err
		}
	}
	if n.Kind != kind {
		return nil, fmt.Errorf("expected %s, got %s", (&Node{Kind: kind}).shape(), n.shape())
	}
	if r.stack == nil {
		r.stack = r.first[:0]
	}
	r.stack = append(r.stack, readFrame{node: n, t: t})
	return n, nil
}

// splitText reads one line as a list or map.
func splitText(s string, kind NodeKind) (Node, error) {
	if s == "" {
		return Node{Kind: kind}, nil
	}
	if kind == NodeMap {
		return parseKeyValue(s, "", Person)
	}
	count := strings.Count(s, ",") + 1
	if count > MaxTextValues {
		return Node{}, errTextValues
	}
	items := make([]Node, 0, count)
	for item := range strings.SplitSeq(s, ",") {
		items = append(items, Node{Kind: NodeText, Dialect: Person, Text: strings.TrimSpace(item)})
	}
	return Node{Kind: kind, Items: items}, nil
}

func (n *Node) place(line, column int) {
	n.Line, n.Column = line, column
	for i := range n.Items {
		n.Items[i].place(line, column)
	}
	for i := range n.Members {
		n.Members[i].Line, n.Members[i].Column = line, column
		n.Members[i].Value.place(line, column)
	}
}

func (r *Reader) top() *readFrame { return &r.stack[len(r.stack)-1] }

func (r *Reader) end() error {
	r.at = r.top().node
	r.stack = r.stack[:len(r.stack)-1]
	return nil
}

func (r *Reader) BeginStruct(t *Type) error {
	_, err := r.begin(NodeMap, t)
	return err
}

func (r *Reader) Member(f *Field, present *bool) error {
	top := r.top()
	n := top.node.Get(f.Name)
	if *present = n != nil; *present {
		r.at = n
		top.used++
	}
	return nil
}

func (r *Reader) EndStruct() error {
	top := *r.top()
	r.end()
	if top.used == len(top.node.Members) {
		return nil
	}
	var names []string
	for f := range top.t.Fields() {
		names = append(names, f.Name)
	}
	var errs errorList
	for i, m := range top.node.Members {
		e := &Error{Path: pathName(m.Name), Line: m.Line, Column: m.Column, Err: errTwice}
		if !slices.Contains(names, m.Name) {
			e.Err = unknownMember(m.Name, names)
			if top.t.HasSecret() && (top.node.Dialect != Strict || m.Line > 0) {
				// The name may be the tail of a secret, as in pass=a,hunter2=x.
				e.Path, e.Err = "", fmt.Errorf("key %d: %w", i+1, e.Err)
			}
		} else if top.node.Get(m.Name) == &top.node.Members[i].Value {
			continue
		}
		if errs = append(errs, e); !r.All || len(errs) == maxErrors {
			break
		}
	}
	return errs.err()
}

func unknownMember(name string, names []string) error {
	head, _, _ := strings.Cut(name, ":") // of {pass:hunter2}
	return fmt.Errorf("%w%s", ErrUnknown, spell.Hint(head, slices.Values(names)))
}

func (r *Reader) BeginList(count *int) error {
	n, err := r.begin(NodeList, nil)
	if err == nil {
		*count = len(n.Items)
	}
	return err
}

func (r *Reader) Item(i int) error {
	r.at = &r.top().node.Items[i]
	return nil
}

func (r *Reader) EndList() error { return r.end() }

func (r *Reader) BeginMap(count *int) error {
	n, err := r.begin(NodeMap, nil)
	if err == nil {
		*count = len(n.Members)
	}
	return err
}

func (r *Reader) Key(p *string) error {
	top := r.top()
	m := &top.node.Members[top.used]
	top.used++
	*p, r.at = m.Name, &m.Value
	return nil
}

func (r *Reader) EndMap() error { return r.end() }
