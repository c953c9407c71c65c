package config

import (
	"reflect"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// present returns a value of the property p as a plan or a dump may show it.
// Where written, which may be nil, has a reference, so has the result; other
// secrets become $keep.
func present(value any, p *kin.Property, written *visit.Node, src *Source) (visit.Node, error) {
	n, err := encodeAny(value)
	whole := partOf(&p.Field)
	whole.secret = whole.secret || hidesSecret(value, &n, whole)
	return redact(&n, whole, written, src), err
}

// hidesSecret reports whether value, which n spells in full, has a secret
// member inside an interface. No document can give that member back its tag,
// so such a value is kept or replaced whole.
func hidesSecret(value any, n *visit.Node, p part) bool {
	if value == nil || len(n.Items)+len(n.Members) == 0 {
		return false
	}
	t, err := visit.TypeOf(reflect.TypeOf(value))
	if err != nil {
		return true
	}
	var public publicWriter
	return t.Visit(&public, reflect.ValueOf(value)) != nil || differsInAny(n, new(public.Node()), p)
}

// A publicWriter is a valueWriter that leaves out secret members.
type publicWriter struct{ valueWriter }

func (*publicWriter) Secrets() bool { return false }

// differsInAny reports whether public lacks a member of full whose place p cannot describe.
func differsInAny(full, public *visit.Node, p part) bool {
	if p.kind() == visit.KindAny && len(full.Members) != len(public.Members) {
		return true
	}
	for i := range min(len(full.Items), len(public.Items)) {
		if differsInAny(&full.Items[i], &public.Items[i], p.within("")) {
			return true
		}
	}
	// Both have their members in the same order.
	rest := public.Members
	for i := 0; i < len(full.Members) && len(rest) > 0; i++ {
		if m := &full.Members[i]; m.Name == rest[0].Name {
			if differsInAny(&m.Value, &rest[0].Value, p.within(m.Name)) {
				return true
			}
			rest = rest[1:]
		}
	}
	return false
}

func redact(value *visit.Node, p part, written *visit.Node, src *Source) visit.Node {
	if written != nil && p.isReference(written) {
		if ref, ok := showReference(written, p, src); ok {
			return ref
		}
		written = nil
	}
	if p.secret {
		return object(member(keyKeep, boolean(true)))
	}
	out := *value
	if isFileMode(p.t) {
		out, _ = octalMode(out)
	}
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
		if looksLikeReferenceKey(value, &m) {
			name = "$" + name
		}
		out.Members[i] = member(name, redact(&m.Value, p.within(m.Name), given.value(name), src))
	}
	return out
}

// showReference returns the reference n without any secret that is written in
// it. It reports false if what is left would not stand for the same value.
func showReference(n *visit.Node, p part, src *Source) (visit.Node, bool) {
	ref, fallback := referenceIn(n), n.Get(keyDefault)
	out := object(member(ref.Name, text(ref.Value.Text)))
	switch {
	case ref.Name == keyKeep, ref.Name == keyExpand && p.holdsSecret():
		return out, false
	case fallback == nil:
		return out, true
	}
	shown, ok := showDefault(fallback, p, src)
	if ok {
		put(&out, keyDefault, shown)
	}
	return out, ok || src.fallback(n) == nil
}

func showDefault(n *visit.Node, p part, src *Source) (visit.Node, bool) {
	switch {
	case p.isReference(n):
		return showReference(n, p, src)
	case n.Text == "" && len(n.Items)+len(n.Members) == 0:
		return *n, true
	case p.holdsSecret():
		return *n, false
	case p.t != nil && len(n.Items)+len(n.Members) == 0:
		// JSON has no unquoted text, in which to say "on" or "0x10".
		respelt, _ := p.respell(n)
		value, err := canonical(&visit.Field{Type: p.t}, &respelt)
		return value, err == nil
	}
	out := *n
	out.Items, out.Members = slices.Clone(n.Items), slices.Clone(n.Members)
	ok := true
	for i := 0; ok && i < len(out.Items); i++ {
		out.Items[i], ok = showDefault(&n.Items[i], p.within(""), src)
	}
	for i := 0; ok && i < len(out.Members); i++ {
		out.Members[i].Value, ok = showDefault(&n.Members[i].Value, p.within(n.Members[i].Name), src)
	}
	return out, ok
}
