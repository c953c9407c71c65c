package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// Upgrade loads a new version of a module and replaces the objects of its
// classes, as [Manager.Apply] would, whoever created them. Each successor gets
// the properties of its predecessor. The module's ID may be empty.
func (m *Manager) Upgrade(ctx context.Context, module Module) (*Plan, error) {
	return m.transact(ctx, new(Document), func(t *transaction, change *kin.Change) (func() *record, error) {
		if err := t.modules.stage(ctx, module); err != nil {
			return nil, err
		}
		t.modules.named, t.modules.loaded = t.before.modules, t.before.loaded
		t.findStale()
		for _, o := range t.stale {
			if loaded := o.Class().Module(); !loaded.LinkedIn() {
				t.modules.ids[0] = cmp.Or(t.modules.ids[0], loaded.ID())
			}
		}
		t.modules.ids[0] = cmp.Or(t.modules.ids[0], module.File, module.Exec)
		t.modules.named = slices.Clone(t.modules.named)
		for i, named := range t.modules.named {
			if named.ID == t.modules.ids[0] { // so that a dump names the file that runs
				module.ID = named.ID
				t.modules.named[i].Module = module.Inherit(named.Module)
			}
		}
		if err := t.err(); err != nil {
			return nil, err
		}
		t.plan = &Plan{Revision: t.before.revision, Steps: append(t.modules.steps(), t.staleSteps()...)}
		successors, err := t.rebuildStale(change)
		return func() *record { return t.before.with(successors, t.classes) }, err
	})
}

// with returns a copy of r in which successors stand for the objects that they replaced.
func (r *record) with(successors map[*kin.Object]*kin.Object, cs classes) *record {
	next := &record{source: r.source, defining: r.defining, specs: slices.Clone(r.specs), index: maps.Clone(r.index)}
	for i, s := range next.specs {
		if o := successors[s.obj]; o != nil {
			s = new(*s)
			s.obj, s.class, s.keys = o, cs.describe(o.Class()), slices.Clone(s.keys)
			s.keys = slices.DeleteFunc(s.keys, func(k key) bool { return s.class.byName[k.prop.Name] == nil })
			for j := range s.keys {
				k := &s.keys[j]
				was, now := k.prop, s.class.byName[k.prop.Name]
				if k.prop, k.node = now, nil; !isSlot(now) && same(k.initial, was.DefaultValue()) {
					k.initial = now.DefaultValue()
				}
				if !isSlot(now) && !k.given() && same(k.base, was.DefaultValue()) {
					k.base = now.DefaultValue()
				}
			}
			next.specs[i], next.index[s.path] = s, s
		}
	}
	return next
}

// findStale lists the topmost objects whose classes an upgrade has superseded,
// apart from those that the document replaces or removes.
func (t *transaction) findStale() {
	if t.root == nil || !t.modules.upgrades() {
		return
	}
	var search func(*kin.Object)
	search = func(o *kin.Object) {
		path := kin.Path(o)
		if s := t.index[path]; s != nil && s.fate != Keep || s == nil && t.index != nil && t.before.created(o, path) != nil {
			return
		}
		if current, _ := kin.Lookup(o.Class().Name()); current == o.Class() {
			for _, child := range kin.ChildrenOf(o) {
				search(child)
			}
		} else if current == nil {
			t.add(position{}, path, "", kindf(kin.ErrNoClass, "the new version of its module has no class %q", o.Class().Name()))
		} else {
			t.stale = append(t.stale, o)
		}
	}
	search(t.root)
}

func (t *transaction) staleSteps() (steps []Step) {
	for _, o := range t.stale {
		steps = append(steps, Step{Action: Replace, Path: kin.Path(o), Type: o.Class().Name(), Reason: upgraded(o.Class())})
	}
	return steps
}

// A copier builds successors from running objects.
type copier struct {
	*transaction
	change     *kin.Change
	originals  []*kin.Object // parents first
	successors map[*kin.Object]*kin.Object
}

func (t *transaction) rebuildStale(change *kin.Change) (map[*kin.Object]*kin.Object, error) {
	c := copier{t, change, nil, map[*kin.Object]*kin.Object{}}
	return c.successors, errs.Protect(func() error {
		for _, o := range t.stale {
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

// create makes the successor of o and of the children in its slots. Parent is
// the successor of o's parent, or nil if that stays.
func (c *copier) create(o, parent *kin.Object) error {
	var next *kin.Object
	if parent != nil {
		next = kin.ChildOf(parent, kin.Name(o)) // embedded, or made by an init hook
	}
	if next == nil {
		class, err := kin.Lookup(o.Class().Name())
		if err == nil {
			next, err = class.New()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", kin.Path(o), err)
		}
		if parent == nil {
			err = c.change.Replace(o, next)
		} else {
			err = c.change.Add(parent, kin.Name(o), next)
		}
		if err != nil {
			return err
		}
	}
	c.originals, c.successors[o] = append(c.originals, o), next
	for _, child := range kin.ChildrenOf(o) {
		if p := c.classes.describe(o.Class()).byName[slotOf(kin.Name(child))]; p != nil && isSlot(p) {
			if err := c.create(child, next); err != nil {
				return err
			}
		}
	}
	return nil
}

// fill copies the properties that someone gave to o, so that the others get
// the new version's defaults.
func (c *copier) fill(o *kin.Object) error {
	s := c.before.created(o, kin.Path(o))
	for _, p := range c.classes.describe(o.Class()).keys {
		var value any
		var err error
		switch {
		case p.Embedded || p.Kind == kin.AliasProperty:
			continue
		case isSlot(p):
			targets := targetsOf(o, p)
			for i, t := range targets {
				targets[i] = cmp.Or(c.successors[t], t)
			}
			if value = targets; len(targets) == 0 {
				continue
			}
		default:
			if value, err = get[any](o, p.Name); err == nil && !s.key(p.Name).given() && !required(p) && same(value, p.DefaultValue()) {
				continue
			}
			if err == nil {
				value, err = encodeAny(value)
			}
		}
		if err == nil {
			err = c.change.Set(c.successors[o], p.Name, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
