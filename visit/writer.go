package visit

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Writer is the visitor that builds a [Node]. Its zero value is ready.
// Sizes become numbers. Durations, bytes (in base64), and the floats NaN, +Inf
// and -Inf become strings.
type Writer struct {
	root  Node
	stack []*Node // open lists and maps, whose last entries are being written
}

// Node returns what has been written.
func (w *Writer) Node() Node { return w.root }

// current returns the place of the next value.
func (w *Writer) current() *Node {
	if len(w.stack) == 0 {
		return &w.root
	}
	top := w.stack[len(w.stack)-1]
	if top.Kind == NodeList {
		return &top.Items[len(top.Items)-1]
	}
	return &top.Members[len(top.Members)-1].Value
}

func (w *Writer) put(kind NodeKind, text string) error { return w.Any(&Node{Kind: kind, Text: text}) }

func (w *Writer) Reading() bool { return false }

func (w *Writer) Bool(p *bool) error              { return w.Any(&Node{Kind: NodeBool, Bool: *p}) }
func (w *Writer) Int(p *int64) error              { return w.put(NodeNumber, strconv.FormatInt(*p, 10)) }
func (w *Writer) Uint(p *uint64) error            { return w.put(NodeNumber, strconv.FormatUint(*p, 10)) }
func (w *Writer) Size(p *Size) error              { return w.Uint((*uint64)(p)) }
func (w *Writer) Duration(p *time.Duration) error { return w.put(NodeString, p.String()) }
func (w *Writer) String(p *string) error          { return w.put(NodeString, *p) }
func (w *Writer) Null() error                     { return w.put(NodeNull, "") }
func (w *Writer) Optional(*bool) error            { return w.Null() } // until a value follows

func (w *Writer) Bytes(p *[]byte) error {
	return w.put(NodeString, base64.StdEncoding.EncodeToString(*p))
}

func (w *Writer) Float(p *float64) error {
	kind, format := NodeNumber, byte('g')
	if abs := math.Abs(*p); math.IsNaN(abs) || math.IsInf(abs, 0) {
		kind = NodeString
	} else if 1e-6 <= abs && abs < 1e15 {
		format = 'f'
	}
	text := strconv.FormatFloat(*p, format, -1, 64)
	if kind == NodeNumber && !strings.ContainsAny(text, ".e") {
		text += ".0" // so that it is read into an any as a float again
	}
	return w.put(kind, text)
}

func (w *Writer) Any(p *Node) error {
	*w.current() = *p
	return nil
}

func (w *Writer) begin(n Node) error {
	at := w.current()
	*at = n
	w.stack = append(w.stack, at)
	return nil
}

func (w *Writer) end() error {
	w.stack = w.stack[:len(w.stack)-1]
	return nil
}

func (w *Writer) BeginStruct(t *Type) error {
	n := len(t.fields)
	return w.BeginMap(&n)
}

func (w *Writer) Member(f *Field, present *bool) error {
	if !*present {
		return nil
	}
	return w.Key(&f.Name)
}

func (w *Writer) EndStruct() error { return w.end() }

func (w *Writer) BeginList(n *int) error {
	return w.begin(Node{Kind: NodeList, Items: make([]Node, 0, *n)})
}

func (w *Writer) Item(int) error {
	top := w.stack[len(w.stack)-1]
	top.Items = append(top.Items, Node{})
	return nil
}

func (w *Writer) EndList() error { return w.end() }

func (w *Writer) BeginMap(n *int) error {
	return w.begin(Node{Kind: NodeMap, Members: make([]Member, 0, *n)})
}

func (w *Writer) Key(p *string) error {
	top := w.stack[len(w.stack)-1]
	top.Members = append(top.Members, Member{Name: *p})
	return nil
}

func (w *Writer) EndMap() error { return w.end() }
