package config

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin/visit"
)

// A part is the place of a value within a property: its type, which is nil
// where only the data tells, and whether it is secret or required.
type part struct {
	t                *visit.Type
	secret, required bool
}

func partOf(f *visit.Field) part { return part{f.Type, f.Secret, f.Required}.pointee() }

// needed reports whether a reference must yield something here.
func (p part) needed() bool { return p.secret || p.required }

func (p part) holdsSecret() bool { return p.secret || p.t != nil && p.t.HasSecret() }

// pointee looks through pointers.
func (p part) pointee() part {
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
	inner := part{secret: p.secret, required: p.required}
	if p.kind() == visit.KindStruct {
		if f := p.t.Field(name); f != nil {
			inner = part{f.Type, p.secret || f.Secret, f.Required}
		}
	} else if p.t != nil {
		inner.t = p.t.Elem()
	}
	return inner.pointee()
}

// An expander replaces the references in one value.
type expander struct {
	doc         *Document
	errs, hints []*visit.Error

	offline bool       // lets $keep pass although there is nothing to keep
	unknown []position // of the parts whose values it could not get
}

// expand returns n with its references followed. $keep takes from current,
// which may be nil. Parts without references share memory with n.
func (e *expander) expand(n *visit.Node, p part, current *visit.Node) visit.Node {
	out, _ := e.rewrite(n, p, current)
	return out
}

// rewrite is expand that also reports whether the result differs from n.
func (e *expander) rewrite(n *visit.Node, p part, current *visit.Node) (out visit.Node, changed bool) {
	switch out = *n; {
	case p.isReference(n):
		return e.reference(n, p, current), true
	case n.Kind == visit.NodeText && p.compound():
		return n.Typed(), true // else it would be split at commas, as on a command line
	case n.Kind != visit.NodeList && n.Kind != visit.NodeMap:
		out, changed = p.respell(n)
		if isFileMode(p.t) && e.settleMode(&out, p) {
			changed = true
		}
		return out, changed
	}
	for i := range n.Items {
		item, differs := e.rewrite(&n.Items[i], p.within(""), e.sameItem(&n.Items[i], i, p.within(""), current))
		if differs && !changed {
			out.Items, changed = slices.Clone(n.Items), true
		}
		if differs {
			out.Items[i] = item
		}
	}
	old := indexOf(current)
	for i, m := range n.Members {
		if looksLikeReferenceKey(n, &m) {
			m.Name = m.Name[1:]
		}
		value, differs := e.rewrite(&n.Members[i].Value, p.within(m.Name), old.value(m.Name))
		differs = differs || m.Name != n.Members[i].Name
		if differs && !changed {
			out.Members, changed = slices.Clone(n.Members), true
		}
		if differs {
			out.Members[i].Name, out.Members[i].Value = m.Name, value
		}
	}
	return out, changed
}

func (e *expander) reference(n *visit.Node, p part, current *visit.Node) visit.Node {
	if fallback := e.doc.source.fallback(n); fallback != nil {
		return e.expand(fallback, p, current)
	}
	value, err := e.doc.follow(n, p)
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
	if err == nil {
		p.respellAll(&value)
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
	return !each(n, func(n *visit.Node) bool { return n.Get(key) == nil })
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
