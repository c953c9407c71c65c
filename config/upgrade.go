package config

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kin/kin"
)

// Upgrade loads a new version of a module and replaces the objects of its
// classes, as [Manager.Apply] would, whoever created them. Each successor gets
// the properties of its predecessor. The module's ID may be empty.
func (m *Manager) Upgrade(ctx context.Context, module Module) (*Plan, error) {
	run := func(t *transaction) (*kin.Change, *record, error) {
		err := t.claimModules()
		if err == nil {
			_, err = t.modules.stage(ctx, module)
		}
		if err != nil {
			return nil, nil, err
		}
		return t.execute(func() error { return t.planUpgrade(module) }, func(change *kin.Change) (func() *record, error) {
			successors, err := t.rebuildStale(change)
			return func() *record { return t.before.with(successors, t.classes) }, err
		})
	}
	return m.transact(ctx, operation{doc: new(Document), source: "upgrade of module " + printable(brief(cmp.Or(module.ID, module.File, module.Exec))), upgrade: true, run: run})
}

func (t *transaction) planUpgrade(module Module) error {
	t.findStale()
	for _, o := range t.stale {
		if loaded := o.Class().Module(); !loaded.LinkedIn() {
			t.modules.ids[0] = cmp.Or(t.modules.ids[0], loaded.ID())
		}
	}
	t.modules.ids[0] = cmp.Or(t.modules.ids[0], module.File, module.Exec)
	t.modules.named, t.modules.loaded = slices.Clone(t.before.modules), t.before.loaded
	for i, named := range t.modules.named {
		if named.ID == t.modules.ids[0] { // so that a dump names the file that runs
			module.ID = named.ID
			t.modules.named[i] = namedModule{module.Inherit(named.Module), named.written, digestOf(t.modules.staged[0])}
		}
	}
	if err := t.err(); err != nil {
		return err
	}
	t.plan = &Plan{Revision: t.before.revision, Steps: append(t.modules.steps(), t.staleSteps()...)}
	return nil
}

// with returns a copy of r in which successors stand for the objects that they replaced.
func (r *record) with(successors map[*kin.Object]*kin.Object, cs classes) *record {
	next := &record{source: r.source, files: r.files, specs: slices.Clone(r.specs), index: maps.Clone(r.index), heldBack: r.heldBack, pending: r.pending}
	byPath := make(map[string]*kin.Object, len(successors))
	for _, o := range successors {
		byPath[kin.Path(o)] = o
	}
	for i, s := range next.specs {
		if o := byPath[s.path]; o != nil && r.created(o, s.path) != nil {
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

func (t *transaction) rebuildStale(change *kin.Change) (map[*kin.Object]*kin.Object, error) {
	c := copier{record: t.before, classes: t.classes, change: change}
	err := c.rebuild(t.stale)
	return c.successors, err
}
