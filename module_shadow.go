package kin

import (
	"context"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin/internal/bridge"
)

// A shadow is a guest's stand-in for an object of the host. Its messages and
// references go to the host, and package guest keeps its fields up to date. Its
// count is that of a class, which sends Retain and Release down their slow paths.

const flagShadow = 1 << 30

// NewShadow returns a shadow that has its defaults. No hook has run.
func (seam) NewShadow(c *Class) *Object {
	o := c.layout.alloc()
	o.self = o
	o.isa.Store(&c.own)
	o.refs.Store(immortal)
	o.flags.Store(flagShadow)
	for _, p := range c.shape.Load().props.started {
		if !p.embedded {
			p.startAt(o, p.at(o))
		}
	}
	return o
}

// Place gives a shadow the path and state of the host's object. Its ancestors
// are dummies, since a module is not handed them.
func (g seam) Place(o *Object, at string, state State) {
	o.flags.Store(o.flags.Load()&^stateMask | uint32(state))
	if state > Created {
		o.flags.Or(flagFrozen)
	}
	if state > Realized {
		o.ensureNode().endObservers(0)
	}
	if at == Path(o) {
		return
	}
	dir, name := path.Split(at)
	parent := g.NewShadow(classOfDummies())
	g.Place(parent, "/"+strings.Trim(dir, "/"), Realized)
	o.ensureNode().place.Store(&place{parent, name})
}

func classOfDummies() *Class { return layoutFor[Container]().class }

// Bury ends a shadow whose object is finalized.
func (seam) Bury(o *Object) error {
	n := o.ensureNode()
	n.endObservers(0)
	err := n.life.runCleanups(0, undoResources)
	o.isa.Store(&o.Class().populate().dead)
	o.releaseValues()
	return err
}

// RunHooks runs the hooks that c itself has for a phase.
func (seam) RunHooks(ctx context.Context, c *Class, o *Object, phase bridge.Phase, old *Object) (err error) {
	var hooks []func() error
	plain := func(fs ...func(*Object)) {
		for _, f := range fs {
			if f != nil {
				hooks = append(hooks, func() error { f(o); return nil })
			}
		}
	}
	fallible := func(fs []func(*Object, context.Context) error) {
		for _, f := range fs {
			hooks = append(hooks, func() error { return f(o, ctx) })
		}
	}
	for _, p := range c.ownPatches() {
		switch phase {
		case bridge.Init:
			plain(p.init...)
			for _, prop := range p.props {
				plain(prop.onInit)
			}
		case bridge.PostInit:
			plain(p.postInit...)
		case bridge.HandOver:
			for _, f := range p.handOver {
				hooks = append(hooks, func() error { return f(o, ctx, old) })
			}
		case bridge.Realize:
			for _, s := range p.stages {
				fallible(s.up)
			}
		case bridge.Unrealize:
			for _, s := range p.stages {
				fallible(s.down)
			}
		case bridge.Finalize:
			for _, prop := range p.props {
				plain(prop.onRelease)
			}
			plain(p.finalize...)
		}
	}
	goingDown := phase >= bridge.Unrealize
	if goingDown {
		slices.Reverse(hooks)
	}
	for i := 0; i < len(hooks) && (goingDown || err == nil); i++ {
		err = join(err, protect(hooks[i]))
	}
	return err
}

// MarkCleanUps returns the function that runs the clean-ups registered from now on.
func (seam) MarkCleanUps(o *Object) func() error {
	n := o.ensureNode()
	keep := len(n.life.cleanups)
	return func() error { return n.life.runCleanups(keep, undoResources) }
}

// Load and Store reach a shadow's own copy of a property, or run its getter and
// setter. The host has checked the value.
func (seam) Load(o *Object, name string) (reflect.Value, error) {
	return o.declared(name).load(o)
}

func (seam) Store(o *Object, name string, v reflect.Value) error {
	p := o.declared(name)
	if p.kind == PlainProperty {
		valueAt(p.at(o), p.fieldType).Set(v)
		return nil
	}
	return p.store(o, v)
}

// StoreTargets fills a shadow's link or child, unless a target is not of its type.
func (seam) StoreTargets(o *Object, name string, targets []*Object) (err error) {
	p := o.declared(name)
	s := fieldAt[slot](p.at(o))
	for _, t := range targets {
		if !t.Class().AssignableTo(p.target) {
			targets = nil
			err = s.error(errorf(ErrType, "inside the module %s is a %s, which is no %v", t.label(), t.Class().name, p.target))
		}
	}
	s.items = targets
	s.publish()
	o.changed(name)
	return err
}

// peerFor returns the peer that access to a property by name must go to, or nil.
func (o *Object) peerFor(name string) peer {
	if p := o.peer(); p != nil && !p.Mirrors(o, name) {
		return p
	}
	return nil
}

func (o *Object) getFrom(p peer, name string, t reflect.Type) (reflect.Value, error) {
	x, err := p.Get(o, name)
	if err != nil {
		return reflect.Value{}, err
	}
	v, err := convert(x, t)
	return v, o.propertyError(name, err)
}

// retainInPeer reports whether o is a shadow, and its object could be retained.
func (o *Object) retainInPeer() bool {
	p := o.peer()
	return p != nil && p.Retain(o)
}
