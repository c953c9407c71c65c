package config

import (
	"errors"
	"iter"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

// classOf returns nil if it has reported a problem.
func (c *compiler) classOf(s *spec, n *visit.Node) *class {
	var found *kin.Class
	pos := s.pos
	if t := n.Get("type"); t != nil {
		name, ok := c.name(t, s.path, "type", "the name of a class")
		if pos = at(t); !ok {
			return nil
		}
		if found = c.find(name, s, pos); found == nil {
			return nil
		}
	} else if found = impliedClass(s.slot); found == nil {
		c.add(pos, s.path, "type", kindf(kin.ErrRequired, "a value is required%s", c.choices(s.slot)))
		return nil
	}
	switch {
	case s.embedded() && found != s.slot.TargetClass:
		c.add(pos, s.path, "type", kindf(kin.ErrType, "it is part of its parent, and always a %s", s.slot.TargetClass.Name()))
	case s.embedded():
		return c.classes.describe(found)
	case found.Abstract():
		c.add(pos, s.path, "type", kindf(kin.ErrAbstract, "class %q is abstract%s", found.Name(), c.choices(s.slot)))
	case !found.UserCreatable():
		c.add(pos, s.path, "type", kindf(kin.ErrType, "class %q is not user-creatable", found.Name()))
	default:
		if s.slot != nil && !s.slot.Accepts(found) {
			c.add(pos, s.path, "type", kindf(kin.ErrType, "expected a %s, got a %s%s", wanted(s.slot), found.Name(), c.choices(s.slot)))
		}
		return c.classes.describe(found)
	}
	return nil
}

// impliedClass returns the class of a mapping without a type, or nil.
func impliedClass(slot *kin.Property) *kin.Class {
	if slot == nil || slot.TargetClass == nil || slot.TargetClass.Abstract() {
		return nil
	}
	return slot.TargetClass
}

func wanted(slot *kin.Property) string {
	if slot.TargetClass != nil {
		return slot.TargetClass.Name()
	}
	return slot.Target.String()
}

func (c *compiler) find(name string, s *spec, pos position) *kin.Class {
	if found := c.named[name]; found != nil || c.full() {
		return found
	}
	found, err := kin.Find(c.ctx, name)
	if errors.Is(err, kin.ErrNoClass) {
		err = kindf(kin.ErrNoClass, "unknown class %q%s", brief(name), spell.Hint(name, creatable(nil)))
	} else if err == nil && slices.Contains(c.dropped, found.Module().ID()) {
		err = kindf(kin.ErrNoClass, "class %q belongs to module %s, which the document no longer loads", name, found.Module().ID())
	}
	if err != nil {
		c.add(pos, s.path, "type", err)
		return nil
	}
	c.named[name] = found
	return found
}

// creatable yields the names of the classes that a document may put in a slot,
// or if that is nil at the top.
func creatable(slot *kin.Property) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, c := range kin.Classes() {
			if c.UserCreatable() && (slot == nil || slot.Accepts(c)) && !yield(c.Name()) {
				return
			}
		}
	}
}

func (c *compiler) choices(slot *kin.Property) string {
	if c.full() {
		return ""
	}
	names := slices.Collect(creatable(slot))
	if len(names) == 0 {
		return ""
	}
	return " (choose from " + abridge(names, ", ") + ")"
}
