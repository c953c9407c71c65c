package config

import (
	"errors"
	"slices"

	"github.com/kin/kin/visit"
)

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
