package config

import (
	"fmt"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// A restart leaves the record alone, so that it costs the same in a tree of any
// size. It marks the successor of a document's object instead.
var standsIn = kin.NewKey[bool](kin.Assigned)

// A copier builds successors from running objects, for an upgrade or a restart.
type copier struct {
	record  *record
	classes classes
	change  *kin.Change
	restart bool

	originals  []*kin.Object // parents first
	successors map[*kin.Object]*kin.Object
}

// rebuild stages the replacement of each of the tops.
func (c *copier) rebuild(tops []*kin.Object) error {
	c.successors = map[*kin.Object]*kin.Object{}
	return errs.Protect(func() error {
		for _, o := range tops {
			if err := c.create(o, nil); err != nil {
				return err
			}
		}
		for _, o := range slices.Backward(c.originals) {
			if err := c.fill(o); err != nil {
				return err
			}
		}
		return nil
	})
}

// create makes the successor of o and of its children. Parent is the successor
// of o's parent, or nil if that stays.
func (c *copier) create(o, parent *kin.Object) error {
	next, err := c.place(o, parent)
	if err != nil {
		return err
	}
	c.originals, c.successors[o] = append(c.originals, o), next
	kin.SetOptional(next, kin.Optional(o))
	kin.SetLogLevel(next, kin.LogLevel(o))
	if build, ok := builders.Get(o); ok {
		builders.Set(next, build)
	}
	if c.record.created(o, kin.Path(o)) != nil {
		standsIn.Set(next, true)
	}
	for _, child := range kin.ChildrenOf(o) {
		if kin.ChildOf(next, kin.Name(child)) == nil && !c.copies(o, child) {
			continue
		}
		if err := c.create(child, next); err != nil {
			return err
		}
	}
	return nil
}

// copies reports whether a child that the successor of o lacks is to be made
// for it. The others are left to the code that added them.
func (c *copier) copies(o, child *kin.Object) bool {
	if _, supervised := builders.Get(child); supervised || c.record.created(child, kin.Path(child)) != nil {
		return true
	}
	p := c.classes.describe(o.Class()).byName[slotOf(kin.Name(child))]
	if p == nil || !isSlot(p) {
		return false
	}
	build, _ := builders.Get(o)
	return !c.restart || build == nil && c.record.created(o, kin.Path(o)) == nil && child.Class().UserCreatable()
}

// place gives the successor of o its place, unseen.
func (c *copier) place(o, parent *kin.Object) (*kin.Object, error) {
	var made *kin.Object // embedded, or by an init hook or a builder
	if parent != nil {
		made = kin.ChildOf(parent, kin.Name(o))
	}
	if made != nil && made.Class().Name() == o.Class().Name() {
		return made, nil
	}
	next, err := newLike(o)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", kin.Path(o), err)
	case made != nil:
		return next, c.change.Replace(made, next)
	case parent != nil:
		return next, c.change.Add(parent, kin.Name(o), next)
	case c.restart:
		return next, c.change.Restart(o, next)
	}
	return next, c.change.Replace(o, next)
}

// newLike finds the class by name, as its module may have been loaded anew.
func newLike(o *kin.Object) (*kin.Object, error) {
	if build, _ := builders.Get(o); build != nil {
		next, err := build()
		if err != nil {
			return nil, err
		}
		return kin.ObjectOf(next), nil
	}
	class, err := kin.Lookup(o.Class().Name())
	if err != nil {
		return nil, err
	}
	return class.New()
}

// fill copies the properties that someone gave to o. The others are left to
// the successor's own defaults and hooks.
func (c *copier) fill(o *kin.Object) error {
	s := c.record.created(o, kin.Path(o))
	for _, p := range c.classes.describe(o.Class()).keys {
		var value any
		var wanted bool
		var err error
		switch k := s.key(p.Name); {
		case p.Embedded, p.Kind == kin.AliasProperty && !k.given():
		case s != nil && k == nil && c.restart:
		case isSlot(p):
			value, wanted = c.targets(o, p, k)
		default:
			value, wanted, err = valueToCopy(o, p, k)
		}
		if wanted && err == nil {
			err = c.change.Set(c.successors[o], p.Name, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// targets returns what the link or list p of o's successor is to hold, if it is to be set.
func (c *copier) targets(o *kin.Object, p *kin.Property, k *key) (targets []*kin.Object, wanted bool) {
	for _, t := range targetsOf(o, p) {
		if next := c.successors[t]; next != nil {
			targets = append(targets, next)
		} else if !ownedBy(o, p, t) {
			targets = append(targets, t)
		}
	}
	if c.restart && k != nil && !k.given() {
		current, _ := c.record.read(o, p, nil)
		return targets, !same(current, k.base)
	}
	return targets, len(targets) > 0 || k.given()
}

// valueToCopy falls back on the document where a getter fails, as it may on a
// failed object. K is nil if no document has a say in p.
func valueToCopy(o *kin.Object, p *kin.Property, k *key) (value any, wanted bool, err error) {
	value, err = get[any](o, p.Name)
	switch {
	case k.given() && p.Kind != kin.AliasProperty && (err != nil || !p.Live || same(value, k.base)), k.given() && err != nil:
		value = k.value
	case err != nil && (k != nil || kin.HealthOf(o).Condition == kin.Failed):
		return nil, false, nil
	case err != nil:
		return nil, false, err
	case k != nil && !k.given() && !required(p) && same(value, k.base),
		k == nil && !required(p) && same(value, p.DefaultValue()):
		return nil, false, nil
	}
	if current, _ := kin.Lookup(o.Class().Name()); current == o.Class() {
		return value, true, nil
	}
	value, err = encodeAny(value) // the new class has Go types of its own
	return value, true, err
}
