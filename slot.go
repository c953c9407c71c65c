package kin

import (
	"cmp"
	"slices"
	"sync/atomic"
)

// A slot is the field behind a link, a child, or a list of either. Its items
// are the truth, under treeMu; readers see them through one or many.
type slot struct {
	one   atomic.Pointer[Object]
	many  atomic.Pointer[[]*Object] // nil while it must be made anew
	hides atomic.Bool               // readers do not see the items that are absent
	owner *Object
	prop  *property

	items    []*Object           // never changed in place, only appended to
	replaced map[*Object]*Object // edits to items that wait for a reader; nil drops
	listed   bool                // in its owner's node
}

func (s *slot) label() string         { return s.owner.label() + " (" + s.prop.Name + ")" }
func (s *slot) error(err error) error { return s.owner.propertyError(s.prop.Name, err) }

// owns reports whether t is an inline child of the slot.
func (s *slot) owns(t *Object) bool { return t.node.Load().slot == s }

func (s *slot) check() {
	if s.owner == nil || fieldAt[slot](s.prop.at(s.owner)) != s {
		panic("kin: a Link or Child must be a tagged field of an object made by kin.New, and must not be copied")
	}
}

func (s *slot) checkType(t *Object) error {
	if c := t.Class(); !s.prop.accepts(c) {
		want := s.prop.target.String()
		if d := s.prop.describe(); d.TargetClass != nil {
			want = d.TargetClass.name
		}
		return s.error(errorf(ErrType, "expected a %s, but %s is a %s", cmp.Or(s.prop.targetClass, want), t.label(), c.name))
	}
	return nil
}

var noObjects = new([]*Object)

// published returns the items of a list as they are now. They are immutable.
func (s *slot) published() *[]*Object {
	if p := s.many.Load(); p != nil {
		return p
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	if s.many.Load() == nil {
		s.publish()
	}
	return s.many.Load()
}

// snapshot returns the items as access by name sees them, absent ones too.
func (s *slot) snapshot() []*Object {
	if s.prop.list {
		s.published()
	}
	if s.hides.Load() {
		treeMu.Lock()
		defer treeMu.Unlock()
		return s.current()
	}
	if s.prop.list {
		return *s.published()
	}
	if t := s.one.Load(); t != nil {
		return []*Object{t}
	}
	return nil
}

// current returns the items, which the caller must not change.
func (s *slot) current() []*Object {
	if s.replaced != nil {
		items := make([]*Object, 0, len(s.items))
		for _, t := range s.items {
			for next, ok := s.replaced[t]; ok; next, ok = s.replaced[t] {
				t = next
			}
			if t != nil {
				items = append(items, t)
			}
		}
		s.items, s.replaced = items, nil
	}
	return s.items
}

func (s *slot) enlist() {
	if n := s.owner.node.Load(); !s.listed {
		s.listed, n.slots = true, append(n.slots, s)
	}
}

// put changes the items and the targets' record of their holders, unseen by
// readers. It returns the old items, with which it can be undone.
func (s *slot) put(items []*Object) (old []*Object) {
	s.enlist()
	old, s.items = s.current(), slices.Clip(items)
	for _, t := range items {
		if n := t.node.Load(); n.slot != s {
			if n.holders == nil {
				n.holders = map[*slot]int{}
			}
			n.holders[s]++
			n.linked += s.weight()
		}
	}
	for _, t := range old {
		if n := t.node.Load(); n.slot != s {
			n.holders[s]--
			n.linked -= s.weight()
			if n.holders[s] == 0 {
				delete(n.holders, s)
			}
		}
	}
	return old
}

// weight is the number of references that a link of s holds.
func (s *slot) weight() int {
	if s.prop.weak {
		return 0
	}
	return 1
}

func (s *slot) publish() {
	items := s.current()
	absent := func(t *Object) bool { return t.has(flagAbsent) }
	hides := slices.ContainsFunc(items, absent)
	if hides {
		items = slices.DeleteFunc(slices.Clone(items), absent)
	}
	s.hides.Store(hides)
	switch {
	case len(items) == 0:
		s.one.Store(nil)
		s.many.Store(noObjects)
	case s.prop.list:
		s.many.Store(new(slices.Clip(items)))
	default:
		s.one.Store(items[0])
	}
}

// replace is put for good: it moves the references, and shows the result.
func (e *edit) replace(s *slot, items []*Object) {
	old := s.put(items)
	parent, previous := s.owner.node.Load(), (*Object)(nil)
	for _, t := range items {
		if !s.owns(t) && !s.prop.weak {
			t.Retain()
		} else if n := t.node.Load(); s.owns(t) && n.owned.Load() { // walks follow the list's order
			if previous != nil && n.prev != previous {
				parent.unlink(t)
				parent.insertAfter(previous, t)
			}
			previous = t
		}
	}
	s.publish()
	for _, t := range old {
		if !s.owns(t) && !s.prop.weak {
			e.release(t)
		}
	}
	e.changed(s.owner, s.prop.Name)
}

// swapOwned replaces one inline child with another. Either may be nil. In a
// list it takes constant time, by leaving the copy to the next reader.
func (e *edit) swapOwned(s *slot, old, child *Object) {
	switch {
	case !s.prop.list && child == nil:
		e.replace(s, nil)
		return
	case !s.prop.list:
		e.replace(s, []*Object{child})
		return
	case old == nil:
		if _, returns := s.replaced[child]; returns {
			s.current()
		}
		s.enlist()
		s.items = append(s.items, child)
	default:
		if s.replaced == nil {
			s.replaced = map[*Object]*Object{}
		}
		if s.replaced[old] = child; len(s.replaced) > len(s.items)/2 {
			s.current()
		}
	}
	s.many.Store(nil)
	e.changed(s.owner, s.prop.Name)
}

// clearWeakLinks takes a finalizing object out of the links that do not keep it.
func (o *Object) clearWeakLinks() {
	e := lockTree()
	defer e.unlock()
	for s := range o.node.Load().holders {
		if s.prop.weak {
			e.dropLink(s, o)
		}
	}
}

// dropLink takes every link to t out of a slot.
func (e *edit) dropLink(s *slot, t *Object) {
	if s.prop.weak && s.prop.list { // in constant time, as its targets may all go one by one
		delete(t.node.Load().holders, s)
		e.swapOwned(s, t, nil)
	} else {
		e.replace(s, slices.DeleteFunc(slices.Clone(s.current()), func(o *Object) bool { return o == t }))
	}
}
