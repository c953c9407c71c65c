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

// NewShadow returns a shadow that has its defaults. No hook has run.
func (seam) NewShadow(c *Class) *Object {
	o := c.layout.memory.alloc()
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

// Place gives a shadow the path and state of the host's object, and ends its
// observations as that has: on the way down those since realize, and if it is gone
// for good all. Its ancestors are dummies, which only spell the path.
func (g seam) Place(o *Object, at string, state State, gone bool) {
	if state == Realizing && o.state() != Realizing {
		o.ensureNode()
		o.markCreated()
	}
	o.advance(o.state(), state)
	if state > Created {
		o.flags.Or(flagFrozen)
	}
	if state > Realized {
		mark := o.life().created.endings
		if gone {
			mark = 0
		}
		o.ensureNode().endObservers(mark)
	}
	if at == Path(o) {
		return
	}
	dir, name := path.Split(at)
	parent := g.NewShadow(containerClass())
	g.Place(parent, "/"+strings.Trim(dir, "/"), Realized, false)
	o.setPlace(parent, name)
}

// Bury ends a shadow whose object is finalized.
func (seam) Bury(o *Object) {
	n := o.ensureNode()
	n.endObservers(0)
	o.isa.Store(&o.Class().populate().dead)
	o.releaseValues()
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
		case bridge.Drained:
			for _, s := range p.stages {
				fallible(s.drained)
			}
		case bridge.Finalize:
			for _, prop := range p.props {
				plain(prop.onRelease)
			}
			plain(p.finalize...)
		case bridge.Pause, bridge.Resume, bridge.BeforeSave, bridge.AfterLoad:
			fallible(*p.stateHooks(phase))
		}
	}
	goingDown := bridge.Unrealize <= phase && phase <= bridge.Pause
	if goingDown {
		slices.Reverse(hooks)
	}
	for i := 0; i < len(hooks) && (goingDown || err == nil); i++ {
		err = join(err, protect(hooks[i]))
	}
	return err
}

// Load and Store reach a shadow's own copy of a property, or run its getter and
// setter. The host has checked the value. Only a setter is heard by observers.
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
	s := fieldAt[slot](o.declared(name).at(o))
	if err = s.checkShadows(targets); err != nil {
		targets = nil
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	s.details().items = targets
	s.publish()
	return err
}

// Withhold makes a shadow's link or child refuse to be read, where it would seem empty.
func (seam) Withhold(o *Object, name string) {
	s := fieldAt[slot](o.declared(name).at(o))
	s.details()
	s.one.Store(withheld)
}

// DelegateMetric makes a shadow's property, if it is a Counter or Gauge, stand for the real object's.
func (seam) DelegateMetric(o *Object, name string) {
	switch p := o.declared(name); p.fieldType {
	case reflect.TypeFor[Counter]():
		fieldAt[Counter](p.at(o)).real = &realMetric{o, name}
	case reflect.TypeFor[Gauge]():
		fieldAt[Gauge](p.at(o)).real = &realMetric{o, name}
	}
}

// Notify tells a shadow's observers of what Store or StoreTargets has changed.
func (seam) Notify(o *Object, name string) { o.changed(name) }
