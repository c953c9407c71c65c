package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin/visit"
)

// A part is the place of a value within a property: its type, which is nil
// where only the data tells, and whether it is secret.
type part struct {
	t      *visit.Type
	secret bool
}

func partOf(f *visit.Field) part { return part{f.Type, f.Secret}.required() }

// required looks through pointers.
func (p part) required() part {
	for p.kind() == visit.KindOptional {
		p.t = p.t.Elem()
	}
	return p
}

func (p part) kind() visit.Kind {
	if p.t == nil {
		return visit.KindAny
	}
	return p.t.Kind()
}

func (p part) compound() bool {
	k := p.kind()
	return k == visit.KindList || k == visit.KindMap || k == visit.KindStruct
}

// within returns the part for an item, or for the member of that name.
func (p part) within(name string) part {
	inner := part{secret: p.secret}
	if p.kind() == visit.KindStruct {
		if f := p.t.Field(name); f != nil {
			inner = part{f.Type, p.secret || f.Secret}
		}
	} else if p.t != nil {
		inner.t = p.t.Elem()
	}
	return inner.required()
}

// An expander replaces the references in one value.
type expander struct {
	doc  *Document
	errs []*visit.Error

	offline bool       // lets $keep pass although there is nothing to keep
	unknown []position // of the parts whose values it could not get
}

// expand returns n with its references followed. $keep takes from current,
// which may be nil. Parts without references share memory with n.
func (e *expander) expand(n *visit.Node, p part, current *visit.Node) visit.Node {
	out := *n
	switch {
	case referenceIn(n) != nil:
		return e.reference(n, p, current)
	case n.Kind == visit.NodeText && p.compound():
		return n.Typed() // else it would be split at commas, as on a command line
	case n.Kind == visit.NodeList:
		out.Items = make([]visit.Node, len(n.Items))
		for i := range n.Items {
			out.Items[i] = e.expand(&n.Items[i], p.within(""), e.sameItem(&n.Items[i], i, p.within(""), current))
		}
	case n.Kind == visit.NodeMap:
		out.Members = slices.Clone(n.Members)
		old := indexOf(current)
		for i := range out.Members {
			m := &out.Members[i]
			if looksLikeReferenceKey(m.Name) {
				m.Name = m.Name[1:]
			}
			m.Value = e.expand(&n.Members[i].Value, p.within(m.Name), old.value(m.Name))
		}
	}
	return out
}

func (e *expander) reference(n *visit.Node, p part, current *visit.Node) visit.Node {
	value, err := e.doc.follow(n, p.kind())
	if keep := n.Get(keyKeep); keep != nil && p.secret {
		switch {
		case len(n.Members) > 1 || !keep.Typed().Bool:
			err = errors.New("to keep a secret, write {$keep: true}")
		case current != nil:
			return *current
		case e.offline:
			e.unknown, err = append(e.unknown, at(n)), nil
		default:
			err = errors.New("there is no running value here for $keep to keep; give the secret")
		}
	}
	if err != nil {
		e.unknown = append(e.unknown, at(n))
		e.errs = append(e.errs, &visit.Error{Line: n.Line, Column: n.Column, Err: err})
	}
	return value
}

// sameItem returns the item of current whose secrets item may keep: the one at
// the same index, if nothing else about it has changed. Anything looser could
// give one user's password to another.
func (e *expander) sameItem(item *visit.Node, i int, p part, current *visit.Node) *visit.Node {
	if current == nil || i >= len(current.Items) || p.t == nil || !mentions(item, keyKeep) {
		return nil
	}
	trial, old := expander{doc: e.doc}, &current.Items[i]
	expanded := trial.expand(item, p, old)
	if value, err := canonical(&visit.Field{Type: p.t}, &expanded); err != nil || !value.Equal(*old) {
		return nil
	}
	return old
}

// mentions reports whether n has a member of that name at any depth.
func mentions(n *visit.Node, key string) bool {
	for i := range n.Items {
		if mentions(&n.Items[i], key) {
			return true
		}
	}
	for i := range n.Members {
		if n.Members[i].Name == key || mentions(&n.Members[i].Value, key) {
			return true
		}
	}
	return false
}

// indexOf returns the members of n, which may be nil, for lookup.
func indexOf(n *visit.Node) (set memberSet) {
	if n != nil {
		for _, m := range n.Members {
			set.add(m)
		}
	}
	return set
}

func (s *memberSet) value(name string) *visit.Node {
	if m := s.find(name); m != nil {
		return &m.Value
	}
	return nil
}

// decode reads n as a value of f, and reports everything that is wrong with it.
func decode(f *visit.Field, n *visit.Node) (reflect.Value, error) {
	value, r := reflect.New(f.Type.Go()).Elem(), visit.NewReader(n)
	r.All = true
	return value, f.Visit(r, value)
}

// encode spells a value of f in the one way that kin does, secrets included.
func encode(f *visit.Field, value reflect.Value) (visit.Node, error) {
	var w valueWriter
	err := f.Visit(&w, value)
	return w.Node(), err
}

// canonical respells n, so that equal values give equal nodes.
func canonical(f *visit.Field, n *visit.Node) (visit.Node, error) {
	value, err := decode(f, n)
	if err != nil {
		return visit.Node{}, err
	}
	return encode(f, value)
}

// A valueWriter writes values as a person would in a document.
type valueWriter struct{ visit.Writer }

func (*valueWriter) Secrets() bool { return true }

func (w *valueWriter) Size(s *visit.Size) error {
	if text := s.String(); strings.Trim(text, "0123456789") != "" {
		return w.Any(&visit.Node{Kind: visit.NodeString, Dialect: visit.Person, Text: text})
	}
	return w.Writer.Size(s)
}

// redact returns value as it may be shown or dumped. Where written, which may
// be nil, has a reference, so has the result; other secrets become $keep.
func redact(value *visit.Node, p part, written *visit.Node, src *Source) visit.Node {
	if written != nil {
		if ref := referenceIn(written); ref != nil && ref.Name == keyFile {
			return object(member(keyFile, text(src.locate(ref.Value.Text))))
		} else if ref != nil && ref.Name == keyEnv {
			return object(member(keyEnv, text(ref.Value.Text)))
		}
	}
	if p.secret {
		return object(member(keyKeep, boolean(true)))
	}
	out := *value
	out.Items, out.Members = slices.Clone(value.Items), slices.Clone(value.Members)
	for i := range out.Items {
		var item *visit.Node
		if written != nil && i < len(written.Items) {
			item = &written.Items[i]
		}
		out.Items[i] = redact(&value.Items[i], p.within(""), item, src)
	}
	given := indexOf(written)
	for i, m := range value.Members {
		name := m.Name
		if looksLikeReferenceKey(name) {
			name = "$" + name
		}
		out.Members[i] = member(name, redact(&m.Value, p.within(m.Name), given.value(name), src))
	}
	return out
}
