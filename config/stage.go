package config

import (
	"errors"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/errs"
)

// stage puts the fates that diff decided into a change. Order has each spec
// after what it depends on, which keeps the checks for cycles short.
func (c *compiler) stage(change *kin.Change, order, removed []*spec) error {
	for _, old := range removed {
		parent := c.objects
		if old.parent != nil {
			if s := c.index[old.parent.path]; s == nil || s.fate != Keep {
				continue // it goes with its owner
			}
			parent = c.index[old.parent.path].obj
		}
		if kin.Parent(old.obj) == parent {
			if err := change.Remove(old.obj); err != nil {
				return err
			}
		}
	}
	for _, s := range c.specs {
		if s.fate != Keep {
			if err := errs.Protect(func() error { return c.create(change, s) }); err != nil {
				return c.blame(s, err)
			}
			s.policy.enact(s.obj, policy{})
		}
	}
	// Parents come after their children, so that a value given through an alias wins.
	for _, s := range order {
		for i := range s.keys {
			if err := errs.Protect(func() error { return c.set(change, s, &s.keys[i]) }); err != nil {
				return c.blame(s, err)
			}
		}
	}
	return nil
}

// create makes the object of s and gives it its place, unseen.
func (c *compiler) create(change *kin.Change, s *spec) (err error) {
	parent, old := c.objects, s.obj
	if s.parent != nil {
		parent = s.parent.obj
	}
	if s.foreign = false; s.embedded() {
		s.obj = kin.ChildOf(parent, s.name)
		return nil
	}
	if s.obj, err = s.class.New(); err != nil {
		return err
	}
	if s.fate == Replace && (s.parent == nil || s.parent.fate == Keep) {
		return change.Replace(old, s.obj)
	}
	if made := kin.ChildOf(parent, s.name); made != nil && kin.StateOf(parent) == kin.Created {
		// The owner's init hook supplied a default child, which gives way.
		if err := change.Remove(made); err != nil {
			s.obj.Release()
			return err
		}
	}
	return change.Add(parent, s.name, s.obj)
}

func (c *compiler) set(change *kin.Change, s *spec, k *key) error {
	value := k.base
	switch {
	case s.fate == Keep && !k.update, s.fate != Keep && !k.given() && !k.byHand:
		return nil
	case s.fate != Keep:
		var err error
		if k.initial, err = c.before.read(s.obj, k.prop, nil); err != nil {
			k.initial = k.prop.DefaultValue()
		}
		if k.base = k.initial; k.given() {
			k.base = k.value
		}
		if value = k.base; k.byHand {
			value = k.current
		}
		if k.differs { // an edit counts, as it would if the object stayed
			kin.Seam(bridge.Key{}).Overrule(s.obj, k.prop.Name)
		}
	}
	if isSlot(k.prop) {
		targets, err := c.targets(s, k, value.([]string))
		if value = targets; err != nil {
			return &kin.Error{Path: s.path, Property: k.prop.Name, Err: err}
		}
	}
	return change.Set(s.obj, k.prop.Name, value)
}

// targets returns the objects at paths, followed by the items of a list that
// the class or an operator put there.
func (c *compiler) targets(s *spec, k *key, paths []string) ([]*kin.Object, error) {
	targets := make([]*kin.Object, len(paths))
	for i, path := range paths {
		if k.given() && !k.byHand {
			targets[i] = k.items[i].object()
		} else if t := c.index[path]; t != nil {
			targets[i] = t.obj
		} else if t, err := kin.Resolve(c.root, path); err == nil {
			targets[i] = t
		} else {
			return nil, err
		}
	}
	if k.prop.List || s.fate != Keep && k.byHand && len(targets) == 0 {
		targets = append(targets, c.extras(s, k)...)
	}
	return targets, nil
}

// blame gives an error the position of the object that it names, else that of
// s, which may be nil.
func (c *compiler) blame(s *spec, err error) error {
	path := ""
	if e, ok := errors.AsType[*kin.Error](err); ok {
		if named := c.index[e.Path]; named != nil {
			s = named
		}
	} else if s != nil {
		path = s.path
	}
	if s != nil && c.partial { // the positions of a shortcut are the last document's
		whole := c.fresh()
		whole.compile(c.doc.objects.Members)
		s = whole.index[s.path]
	}
	if s == nil {
		return err
	}
	return c.files.problem(s.pos, path, "", err)
}
