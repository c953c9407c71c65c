package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// diff decides the fate of each spec, and returns the records of the objects
// that go without a successor.
func (c *compiler) diff() (removed []*spec) {
	for _, s := range c.specs {
		if s.fate = Keep; s.old == nil {
			s.fate = Add
		}
	}
	for _, s := range c.specs {
		for i := range s.keys {
			for _, it := range s.keys[i].items {
				if it.spec != nil && !s.keys[i].prop.Live {
					it.spec.pinned, it.spec.rebuilt = true, append(it.spec.rebuilt, s)
				}
			}
		}
	}
	for _, s := range c.specs {
		if s.old != nil {
			c.compare(s)
		}
	}
	removed = c.findRemoved()
	c.replaceWhatIsDown(removed)
	for _, s := range c.specs {
		if s.foreign && s.changes() &&
			(s.parent == nil || !s.parent.foreign && s.parent.fate != Replace) {
			c.add(s.pos, s.path, "", kindf(kin.ErrExists, "a different object, which no document created, has this name; delete it first"))
		}
	}
	return removed
}

func (c *compiler) findRemoved() (removed []*spec) {
	for _, old := range c.before.specs {
		if c.index[old.path] != nil {
			continue
		}
		o := c.before.running(c.root, old)
		if o != nil && o != old.obj {
			old = new(*old)
			old.obj = o
		}
		if o != nil {
			removed = append(removed, old)
		}
	}
	return removed
}

// replaceWhatIsDown replaces the objects that are down and would have to change
// in place. The others are restarted afterwards, so that they cannot fail the apply.
func (c *compiler) replaceWhatIsDown(removed []*spec) {
	raise := func(s *spec) (replaced bool) {
		for ; s != nil; s = s.parent {
			if s.fate == Keep && isDown(s.obj) {
				s.replace("it is down")
				replaced = true
			}
		}
		return replaced
	}
	for _, old := range removed {
		raise(c.index[parentPath(old.path)])
	}
	for again := true; again; {
		again = false
		for _, s := range c.specs {
			if s.fate != Keep || s.updates() {
				again = raise(s) || again // it may have holders that are down too
			}
		}
	}
}

func (c *compiler) compare(s *spec) {
	switch running := s.obj.Class(); {
	case running.Name() != s.class.Name():
		s.replace(fmt.Sprintf("its type changed from %s", running.Name()))
	case running != s.class.Class && !s.foreign:
		s.replace(upgraded(running))
	}
	for i := range s.keys {
		c.compareKey(s, &s.keys[i], s.old.key(s.keys[i].prop.Name))
	}
	for i := range s.old.keys {
		old := &s.old.keys[i]
		p := s.class.byName[old.prop.Name]
		if !old.given() || p == nil || p.ReadOnly || s.key(p.Name) != nil {
			continue
		}
		if p.Live { // an alias
			s.keys = append(s.keys, key{prop: p})
			c.compareKey(s, &s.keys[len(s.keys)-1], old)
		} else if !same(old.value, old.initial) {
			s.replace(p.Name + " was removed, and is not live")
		}
	}
	if s.foreign && s.parent != nil && s.parent.foreign && s.updates() {
		s.replace("")
	}
}

func upgraded(c *kin.Class) string { return "module " + c.Module().ID() + " was upgraded" }

// compareKey is a three-way merge of the old document, the new one, and the
// running value: a key that the document leaves as it was is left alone.
func (c *compiler) compareKey(s *spec, k, old *key) {
	p := k.prop
	changed := k.given() != old.given() || k.given() && !same(k.value, old.value)
	if old != nil {
		k.initial, k.base = old.initial, old.base
	}
	// Objects deleted by hand come back, and so do the links that went with them.
	changed = changed || slices.ContainsFunc(k.items, func(it item) bool {
		return it.spec != nil && it.spec.fate == Add && (p.Weak || !p.Live || it.spec.parent == s)
	})
	if !changed && (!settableByHand(p) || old != nil && old.atBase(s.obj)) {
		return
	}
	var err error
	if k.current, err = c.before.read(s.obj, p, c.index); err != nil {
		k.current = k.base
	}
	if old == nil {
		k.base = k.current
	}
	if !old.given() {
		k.initial = k.base
	}
	if !changed && !c.standsInWayOfUndo(k) {
		k.byHand = !same(k.current, k.base) && (s.obj.Class() == s.class.Class || suits(p, k.current))
		return
	}
	if k.base = k.initial; k.given() {
		k.base = k.value
	}
	switch {
	case err == nil && same(k.current, k.base):
	case p.Live:
		k.update, k.differs = true, true
	default:
		k.differs = true
		s.replace(p.Name + " changed, and is not live")
	}
}

// standsInWayOfUndo reports whether k was linked by hand to an object that the end of a trial must remove.
func (c *compiler) standsInWayOfUndo(k *key) bool {
	paths, _ := k.current.([]string)
	return c.doc.endsTrial && isSlot(k.prop) && slices.ContainsFunc(paths, func(path string) bool {
		return c.index[path] == nil && c.before.index[path] != nil
	})
}

// suits reports whether a value set by hand can pass to an object of another class.
func suits(p *kin.Property, value any) bool {
	if _, isPaths := value.([]string); isSlot(p) {
		return isPaths
	}
	return errs.Protect(func() error { _, err := p.Decode(value); return err }) == nil
}

const ownerReplaced = "its owner is replaced"

// replace marks s, and whatever cannot outlive it.
func (s *spec) replace(reason string) {
	if s.fate != Keep {
		return
	}
	s.fate, s.reason = Replace, reason
	if s.embedded() || s.foreign && s.parent != nil && s.parent.foreign {
		s.parent.replace("its part " + s.name + " is replaced")
	}
	for _, child := range s.children {
		child.replace(ownerReplaced)
	}
	for _, holder := range s.rebuilt {
		holder.replace("it is fixed to " + s.path + ", which is replaced")
	}
}

// checkRemovals refuses to take an object from a link that the apply leaves in place.
func (c *compiler) checkRemovals(removed []*spec) {
	for _, old := range removed {
		for holder, name := range kin.Holders(old.obj) {
			if !c.stillLinks(holder, name) {
				continue
			}
			if p, _ := kin.PropertyOf(holder, name); !p.Weak {
				c.add(position{}, old.path, "", kindf(kin.ErrInUse, "cannot be removed: %s links to it (%s), which no document asked for", kin.Path(holder), name))
			}
		}
	}
	for _, s := range c.specs {
		for i := range s.keys {
			if k := &s.keys[i]; k.update && s.fate == Keep && !k.prop.List && isSlot(k.prop) && !s.foreign {
				for _, extra := range c.extras(s, k) {
					c.add(at(cmp.Or(k.written, &c.doc.objects)), s.path, k.prop.Name, kindf(kin.ErrExists, "it owns %s, which no document created; delete that first", kin.Path(extra)))
				}
			}
		}
	}
}

func (c *compiler) stillLinks(holder *kin.Object, name string) bool {
	path := kin.Path(holder)
	if s := c.index[path]; s != nil && !s.foreign {
		k := s.key(name)
		return k != nil && k.byHand
	}
	for o := holder; o != nil; o, path = kin.Parent(o), parentPath(path) {
		if s := c.index[path]; s == nil && c.before.created(o, path) != nil || s != nil && s.fate == Replace {
			return false
		}
	}
	return true
}

// extras returns the inline children in a running slot that no document knows of.
func (c *compiler) extras(s *spec, k *key) []*kin.Object {
	return slices.DeleteFunc(targetsOf(s.obj, k.prop), func(t *kin.Object) bool {
		path := kin.Path(t)
		return !ownedBy(s.obj, k.prop, t) || c.index[path] != nil || c.before.created(t, path) != nil
	})
}
