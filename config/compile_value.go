package config

import (
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// valueOrKept is value, but notes what a $keep stands for, so that a rollback
// can bring that back.
func (c *compiler) valueOrKept(s *spec, p *kin.Property, n *visit.Node) key {
	if !mentions(n, keyKeep) {
		return c.value(s, p, n)
	}
	where := keyAt{s.path, p.Name}
	k, restored := key{prop: p, written: n}, false
	if then := c.doc.restored; then != nil {
		k.value, restored = then.kept[where]
	}
	if !restored {
		k = c.value(s, p, n)
	}
	setEntry(&c.kept, where, k.value)
	return k
}

// value reads a property that holds a value.
func (c *compiler) value(s *spec, p *kin.Property, n *visit.Node) key {
	k := key{prop: p, written: n, node: n}
	if running, ok := c.keptWhole(s, p, n); ok {
		k.node, k.value = nil, running
		return k
	}
	e := expander{doc: c.doc, offline: c.root == nil}
	value, changed := e.rewrite(n, partOf(&p.Field), runningSecrets(s, p, n))
	if value.Kind == visit.NodeNull && emptyKind(p.Type) != visit.NodeNull {
		value.Kind, changed = emptyKind(p.Type), true
	}
	if changed {
		k.node = new(value)
	}
	for _, e := range e.errs {
		c.add(position{e.Line, e.Column}, s.path, p.Name, e.Err)
	}
	for _, e := range e.hints {
		if len(c.hints) < maxProblems {
			c.hints = append(c.hints, c.files.problem(position{e.Line, e.Column}, s.path, p.Name, e.Err).Error())
		}
	}
	if old := s.old.key(p.Name); e.unknown == nil && old.given() && old.node != nil && s.old.class.Class == s.class.Class && old.node.Equal(*k.node) {
		k.value = old.value
		return k
	}
	r := visit.NewReader(k.node)
	r.All = true
	err := errs.Protect(func() (err error) {
		k.value, err = p.Decode(r)
		return err
	})
	for _, err := range visit.Errors(err) {
		// A validator's complaint has no position, and may be about an unknown part too.
		if e.unknown == nil || err.Line > 0 && !slices.Contains(e.unknown, position{err.Line, err.Column}) {
			c.addValueErrors(err, at(n), s.path, p.Name)
		}
	}
	return k
}

// keptWhole returns the running value if n is a $keep for one that has a secret
// inside an interface. See hidesSecret.
func (c *compiler) keptWhole(s *spec, p *kin.Property, n *visit.Node) (running any, ok bool) {
	keep := n.Get(keyKeep)
	if keep == nil || p.Secret || len(n.Members) > 1 || !keep.Typed().Bool {
		return nil, false
	}
	if c.root == nil {
		return nil, holdsAny(p.Type, map[*visit.Type]bool{})
	}
	if s.obj == nil || s.obj.Class().Name() != s.class.Name() {
		return nil, false
	}
	running, _ = get[any](s.obj, p.Name)
	full, err := encodeAny(running)
	return running, err == nil && hidesSecret(running, &full, partOf(&p.Field))
}

// holdsAny reports whether a value of t can have an interface in it.
func holdsAny(t *visit.Type, seen map[*visit.Type]bool) bool {
	if t == nil || seen[t] {
		return false
	}
	seen[t] = true
	for f := range t.Fields() {
		if holdsAny(f.Type, seen) {
			return true
		}
	}
	return t.Kind() == visit.KindAny || holdsAny(t.Elem(), seen)
}

func (r *report) addValueErrors(err error, pos position, path, key string) {
	for _, e := range visit.Errors(err) {
		where, inner := pos, key
		if e.Line > 0 {
			where = position{e.Line, e.Column}
		}
		if inner != "" && e.Path != "" && e.Path[0] != '[' {
			inner += "."
		}
		r.add(where, path, inner+e.Path, e.Err)
	}
}

// emptyKind makes a list or map empty when all its entries are commented out.
func emptyKind(t *visit.Type) visit.NodeKind {
	switch t.Kind() {
	case visit.KindList:
		return visit.NodeList
	case visit.KindMap:
		return visit.NodeMap
	}
	return visit.NodeNull
}

// runningSecrets returns the value that a $keep in n takes from, or nil.
func runningSecrets(s *spec, p *kin.Property, n *visit.Node) *visit.Node {
	if s.obj == nil || s.obj.Class().Name() != s.class.Name() || !mentions(n, keyKeep) {
		return nil
	}
	value, err := get[any](s.obj, p.Name)
	if err != nil {
		return nil
	}
	current, err := encodeAny(value)
	if err != nil {
		return nil
	}
	return &current
}
