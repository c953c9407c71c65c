package visit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A NodeKind says what a [Node] holds.
type NodeKind uint8

// The kinds of node.
const (
	NodeNull   NodeKind = iota
	NodeBool            // in Bool
	NodeNumber          // in Text, exactly, in JSON's syntax
	NodeString          // in Text
	NodeText            // in Text: a scalar that the type it is read into interprets
	NodeList            // in Items
	NodeMap             // in Members
)

// A Dialect says how the text of a scalar is read.
type Dialect uint8

const (
	// Strict is for programs. A NodeText in it is read as in Person.
	Strict Dialect = iota
	// Person is the dialect of [Text]. It also lets a NodeString be a size,
	// since a JSON file has no other way to say 64M.
	Person
	// KeyValue is QEMU's: 010 is eight, sizes take one letter, and booleans
	// are in lower case.
	KeyValue
)

// A Node is a parsed value whose Go type is not yet known. The zero Node is
// null. As a member or property it passes its input through unconverted.
type Node struct {
	Kind         NodeKind
	Dialect      Dialect
	Bool         bool
	Text         string
	Items        []Node
	Members      []Member // in the order of the input
	Line, Column int      // from 1; 0 if unknown
}

// A Member is an entry of a NodeMap.
type Member struct {
	Name         string
	Value        Node
	Line, Column int // of the name
}

// NodeOf returns the node that a [Writer] builds from x.
func NodeOf[T any](x T) (Node, error) {
	var w Writer
	err := Value(&w, &x)
	return w.root, err
}

// Get returns the value of a map's member, or nil.
func (n *Node) Get(name string) *Node {
	for i := range n.Members {
		if n.Members[i].Name == name {
			return &n.Members[i].Value
		}
	}
	return nil
}

// Equal reports whether n and m spell the same value, wherever they stand.
func (n Node) Equal(m Node) bool {
	return n.Kind == m.Kind && n.Bool == m.Bool && n.Text == m.Text &&
		(n.Kind != NodeText || (n.Dialect == KeyValue) == (m.Dialect == KeyValue)) &&
		slices.EqualFunc(n.Items, m.Items, Node.Equal) &&
		slices.EqualFunc(n.Members, m.Members, func(a, b Member) bool { return a.Name == b.Name && a.Value.Equal(b.Value) })
}

// Typed returns n, or for a NodeText the likeliest typed node: what a person
// spells as JSON spells a boolean or number is one, and the rest are strings.
func (n Node) Typed() Node {
	if n.Kind == NodeText {
		switch n.Kind = NodeString; {
		case n.Dialect == KeyValue:
		case n.Text == "true", n.Text == "false":
			n.Kind, n.Bool, n.Text = NodeBool, n.Text == "true", ""
		case isNumber(n.Text):
			n.Kind = NodeNumber
		}
	}
	return n
}

// goValue returns what an any holds after reading n: nil, a bool, an int64,
// a uint64 if that is too small, a float64, a string, []any or map[string]any.
func (n Node) goValue(depth int) (_ any, err error) {
	if depth > MaxDepth {
		return nil, ErrDepth
	}
	switch n = n.Typed(); n.Kind {
	case NodeBool:
		return n.Bool, nil
	case NodeString:
		return n.Text, nil
	case NodeNumber:
		if strings.ContainsAny(n.Text, ".eE") {
			return parseFloat(n.Text)
		}
		if i, err := strconv.ParseInt(n.Text, 10, 64); err == nil {
			return i, nil
		}
		if u, err := strconv.ParseUint(n.Text, 10, 64); err == nil {
			return u, nil
		}
		return nil, fmt.Errorf("%s does not fit in 64 bits", quote(n.Text))
	case NodeList:
		list := make([]any, len(n.Items))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = n.Items[i].goValue(depth + 1)
		}
		return list, err
	case NodeMap:
		m := make(map[string]any, len(n.Members))
		for _, e := range n.Members {
			if _, twice := m[e.Name]; twice {
				return nil, fmt.Errorf("%s is %w", quote(e.Name), errTwice)
			}
			if m[e.Name], err = e.Value.goValue(depth + 1); err != nil {
				return nil, err
			}
		}
		return m, nil
	}
	return nil, nil
}

// describe names n in an error. It quotes only scalars, as a secret may be
// anywhere within the rest.
func (n *Node) describe() string {
	switch n.Kind {
	case NodeNull:
		return "null"
	case NodeBool:
		return strconv.FormatBool(n.Bool)
	case NodeNumber:
		return "the number " + strings.ReplaceAll(quote(n.Text), `"`, "")
	case NodeString:
		return "the string " + quote(n.Text)
	case NodeText:
		return quote(n.Text)
	}
	return n.shape()
}

// shape names n without its content.
func (n *Node) shape() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a single value", "a list", "a map"}[n.Kind]
}
