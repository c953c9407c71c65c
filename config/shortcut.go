package config

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// Most edits change a few values. The shortcut finds them by comparing the
// document with the last one, and compiles only the objects that they touch or
// that have values set by hand. Whenever it is in doubt it gives up, having
// changed nothing, and the whole document is compiled.

// maxEdits is where the shortcut stops being one.
const maxEdits = 256

// A shortcut is the search for what differs from the last document.
type shortcut struct {
	*compiler
	trail     []int // the indexes that lead from the document's objects
	touched   map[*spec]*spec
	replacing bool
}

// takeShortcut reports whether it has done the work of compile and diff.
func (c *compiler) takeShortcut() bool {
	last, now := &c.before.source, &c.doc.source
	if c.before.root == nil || c.problems != nil || !maps.Equal(last.Unreadable, now.Unreadable) ||
		!maps.EqualFunc(last.Env, now.Env, bytes.Equal) || !maps.EqualFunc(last.Files, now.Files, bytes.Equal) {
		return false
	}
	for name, class := range c.before.named {
		if current, _ := kin.Lookup(name); current != class {
			return false
		}
	}
	trial := *c
	trial.index = c.before.index
	s := shortcut{compiler: &trial, touched: map[*spec]*spec{}}
	if !s.compareNodes(c.before.root, &c.doc.objects) || trial.problems != nil {
		return false
	}
	for _, old := range c.before.specs {
		if kin.StateOf(old.obj) != kin.Realized || old.obj.Class() != old.class.Class {
			return false
		}
		for i := range old.keys {
			if k := &old.keys[i]; settableByHand(k.prop) && !k.atBase(old.obj) {
				s.touch(old)
			}
		}
		if len(s.touched) > 0 && !s.decide(old) {
			return false
		}
	}
	for _, next := range trial.specs {
		if next.fate == Replace {
			s.repoint(next)
		}
	}
	trial.partial = true
	*c = trial
	return true
}

// touch returns a copy of a record that stands for the new document's spec.
func (s *shortcut) touch(old *spec) *spec {
	if s.touched[old] == nil {
		next := *old
		next.keys, next.children, next.old = slices.Clone(old.keys), nil, old
		s.touched[old] = &next
	}
	return s.touched[old]
}

// decide settles the fate of an object, after that of its parent. It reports
// false if a replacement could reach beyond the object's descendants.
func (s *shortcut) decide(old *spec) bool {
	if s.replacing && old.parent != nil {
		if owner := s.touched[s.index[old.parent.path]]; owner != nil && owner.fate == Replace {
			next := s.touch(old)
			next.parent, next.fate, next.reason = owner, Replace, ownerReplaced
		}
	}
	next := s.touched[old]
	if next == nil {
		return true
	}
	parent, slot := next.parent, next.slot
	if parent != nil && parent.fate != Replace {
		parent = s.index[parent.path]
	}
	next.parent, next.slot = nil, nil // so that compare leaves the records alone
	s.compare(next)
	next.parent, next.slot, s.specs = parent, slot, append(s.specs, next)
	if next.fate != Replace {
		return true
	}
	s.replacing = true
	return !next.pinned && (!next.embedded() || parent.fate == Replace) &&
		!slices.ContainsFunc(next.keys, func(k key) bool { return k.byHand && isSlot(k.prop) })
}

// repoint leads the items of a successor to the newest specs of their targets.
func (s *shortcut) repoint(next *spec) {
	for i := range next.keys {
		items := slices.Clone(next.keys[i].items)
		for j, it := range items {
			if it.spec != nil {
				old := s.index[it.spec.path]
				items[j].spec = cmp.Or(s.touched[old], old)
			}
		}
		next.keys[i].items = items
	}
}

// compareNodes reports whether all differences are within values.
func (s *shortcut) compareNodes(a, b *visit.Node) bool {
	if a.Kind != b.Kind || a.Text != b.Text || a.Bool != b.Bool || len(a.Items) != len(b.Items) || len(a.Members) != len(b.Members) {
		return s.edit(b)
	}
	depth := len(s.trail)
	if len(a.Items)+len(a.Members) == 0 {
		return true
	}
	for i := range a.Members {
		if name := b.Members[i].Name; name == keyKeep { // its value is the running one
			return false
		} else if name != a.Members[i].Name {
			return s.edit(b)
		}
	}
	ok := true
	s.trail = append(s.trail, 0)
	for i := 0; ok && i < len(a.Items); i++ {
		s.trail[depth] = i
		ok = s.compareNodes(&a.Items[i], &b.Items[i])
	}
	for i := 0; ok && i < len(a.Members); i++ {
		s.trail[depth] = i
		ok = s.compareNodes(&a.Members[i].Value, &b.Members[i].Value)
	}
	s.trail = s.trail[:depth]
	return ok
}

// edit compiles the property that the trail leads into, if that holds a value.
// Changed is the node at its end.
func (s *shortcut) edit(changed *visit.Node) bool {
	if len(s.trail) < 2 || len(s.touched) == maxEdits || mentions(changed, keyKeep) {
		return false
	}
	top := &s.doc.objects.Members[s.trail[0]]
	old, n := s.before.index[objectsPath+"/"+top.Name], &top.Value
	for trail := s.trail[1:]; old != nil && len(trail) > 0 && referenceIn(n) == nil; {
		m := &n.Members[trail[0]]
		k := old.key(m.Name)
		switch n, trail = &m.Value, trail[1:]; {
		case k == nil: // an embedded object, or the type or id
			old = s.before.index[old.path+"/"+m.Name]
		case !isSlot(k.prop):
			next := s.touch(old)
			if k = next.key(m.Name); k.written != n {
				*k = s.value(next, k.prop, n)
			}
			return k.prop.Kind != kin.AliasProperty && m.Name != "id"
		case len(trail) == 0, referenceIn(n) != nil:
			return false
		default:
			i := 0
			if k.prop.List {
				i, n, trail = trail[0], &n.Items[trail[0]], trail[1:]
			}
			if !k.items[i].inline {
				return false
			}
			old = s.before.index[k.items[i].spec.path]
		}
	}
	return false
}

// atBase is a quick test that the recorded key has not been set by hand. When
// it reports false the key may still be at its base.
func (k *key) atBase(o *kin.Object) bool {
	name := k.prop.Name
	if isSlot(k.prop) {
		paths, _ := k.base.([]string)
		return len(paths) == len(k.items) && slices.EqualFunc(targetsOf(o, k.prop), k.items, func(t *kin.Object, it item) bool { return t == it.object() })
	}
	if k.prop.Kind == kin.VarProperty {
		switch base := k.base.(type) {
		case string:
			return holds(o, name, base)
		case bool:
			return holds(o, name, base)
		case int:
			return holds(o, name, base)
		case int64:
			return holds(o, name, base)
		case uint32:
			return holds(o, name, base)
		case uint64:
			return holds(o, name, base)
		}
	}
	value, err := get[any](o, name)
	return err == nil && same(value, k.base)
}

// holds allocates nothing.
func holds[V comparable](o *kin.Object, name string, want V) bool {
	value, err := kin.Get[V](o, name)
	return err == nil && value == want
}

// patch returns r with the specs of a shortcut in place of those that they copy.
func (r *record) patch(touched []*spec) *record {
	next := *r
	if len(touched) > 0 {
		next.specs, next.index = slices.Clone(r.specs), maps.Clone(r.index)
	}
	for i := 0; len(touched) > 0; i++ {
		if s := touched[0]; s.old == next.specs[i] {
			next.specs[i], next.index[s.path], touched = s, s, touched[1:]
		}
	}
	return &next
}
