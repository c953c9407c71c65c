package kin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kin/kin/internal/spell"
)

// A class is its parent plus a list of patches. Its methods are kept as layers
// (see class_dispatch.go); everything else is derived from the patches, in one
// place, into an immutable shape that objects read without a lock.

// A patch is what one [Def] recorded.
type patch struct {
	hooks
	props       []*property
	state       []*stateField // that are no properties
	refinements []refinement
	dropped     []*property // origins
	adopts      []*Class
	layers      []*layer
	meta        *patch // for the metaclass

	// Only a new class's own patch has these.
	doc             string
	abstract, final bool
	variants        []func() error

	module *Module       // the loaded module whose extension it is or came from, or nil
	source *patch        // if not nil, the patch that it came from and goes with
	hook   *subclassHook // that recorded it, or nil
	sealed bool          // its Def is no longer valid
	err    error
}

// root returns the patch whose undo takes p away.
func (p *patch) root() *patch { return cmp.Or(p.source, p) }

// offshoot returns an empty patch that goes when p does.
func (p *patch) offshoot() *patch { return &patch{module: p.module, source: p.root()} }

func (p *patch) isUnloaded() bool { return p.module != nil && p.module.status.Load() == classGone }

func (p *patch) refines() bool { return p.refinements != nil }

func (p *patch) changesProperties() bool {
	return len(p.props)+len(p.state)+len(p.refinements)+len(p.dropped) > 0
}

func (p *patch) reshapes() bool {
	return p.changesProperties() || len(p.adopts) > 0 || new(hooks).add(&p.hooks)
}

// requires returns the methods that p, which may be nil, makes compulsory.
func (p *patch) requires() []*selector {
	if p == nil {
		return nil
	}
	required := p.required
	for _, i := range p.adopts {
		extend(&required, i.shape.Load().required)
	}
	return required
}

// hooks are the parts of a class that chain, parent first.
type hooks struct {
	init, postInit, finalize []func(*Object)
	stages                   []*stage
	handOver                 []func(o *Object, ctx context.Context, old *Object) error
	pause, resume            []hook
	beforeSave, afterLoad    []hook
	conversions              []*conversion
	counters                 []*stateField // the Counters that a module keeps, and that are no state
	attach, detach           []func(o *Object, name string, child *Object) error
	subclass                 []*subclassHook
	resolve                  []func(*Class, string)
	redirect                 []func(*Object, string) *Object
	forward                  []ForwardFunc
	exposures                []*exposure
	data                     []keyed
	required                 []*selector
	exclusive                bool
}

// add appends more to h, and reports whether there was anything.
func (h *hooks) add(more *hooks) bool {
	h.exclusive = h.exclusive || more.exclusive
	return slices.Contains([]bool{
		more.exclusive,
		extend(&h.init, more.init),
		extend(&h.postInit, more.postInit),
		extend(&h.finalize, more.finalize),
		extend(&h.stages, more.stages),
		extend(&h.handOver, more.handOver),
		extend(&h.pause, more.pause),
		extend(&h.resume, more.resume),
		extend(&h.beforeSave, more.beforeSave),
		extend(&h.afterLoad, more.afterLoad),
		extend(&h.conversions, more.conversions),
		extend(&h.counters, more.counters),
		extend(&h.attach, more.attach),
		extend(&h.detach, more.detach),
		extend(&h.subclass, more.subclass),
		extend(&h.resolve, more.resolve),
		extend(&h.redirect, more.redirect),
		extend(&h.forward, more.forward),
		extend(&h.exposures, more.exposures),
		extend(&h.data, more.data),
		extend(&h.required, more.required),
	}, true)
}

// A shape is everything but the methods that a class has, inherited parts
// included. It is immutable, and shared with subclasses that add nothing.
type shape struct {
	props *propertySet
	hooks
	interfaces []*Class
	adopted    map[*Class]bool // the same, as a set
}

var emptyShape = &shape{props: new(propertySet)}

// derive returns the shape that results from patches of c on an inherited one.
// It runs no user code, provided that the patches were rehearsed.
func (c *Class) derive(inherited *shape, patches []*patch) (*shape, error) {
	if !slices.ContainsFunc(patches, (*patch).reshapes) {
		return inherited, nil
	}
	s := new(*inherited)
	for _, p := range patches {
		s.add(&p.hooks)
		for _, i := range p.adopts {
			s.adopt(i)
		}
	}
	if slices.ContainsFunc(patches, (*patch).changesProperties) {
		var err error
		if s.props, err = s.props.with(patches); err != nil {
			return nil, fmt.Errorf("class %q: %w", c.name, err)
		}
	}
	return s, nil
}

func (s *shape) adopt(i *Class) {
	if s.adopted[i] {
		return
	}
	is := i.shape.Load()
	for _, base := range is.interfaces {
		s.adopt(base)
	}
	adopted := map[*Class]bool{i: true}
	maps.Copy(adopted, s.adopted)
	s.adopted = adopted
	extend(&s.interfaces, []*Class{i})
	extend(&s.required, is.required)
}

// A refinement changes a copy of a property for a class and its subclasses.
type refinement struct {
	name  string
	apply func(*property) error
}

// applyTo refines the newest property of its name in order.
func (r refinement) applyTo(order []*property) error {
	for i, old := range slices.Backward(order) {
		if old.Name != r.name {
			continue
		}
		p := new(*old)
		if err := r.apply(p); err != nil {
			return fmt.Errorf("property %q: %w", r.name, err)
		}
		p.finish()
		order[i] = p
		return nil
	}
	return errorf(ErrNoProperty, "no property %q%s", r.name, spell.Hint(r.name, slices.Values(namesOf(order))))
}

// rehearse reports the first refinement of new patches that does not apply. Any
// user code in them runs now, and never again under registry.mu.
func (s *propertySet) rehearse(patches ...*patch) error {
	if !slices.ContainsFunc(patches, (*patch).refines) {
		return nil
	}
	order := slices.Clone(s.order)
	for _, p := range patches {
		order = append(order, p.props...)
		for _, r := range p.refinements {
			if err := r.applyTo(order); err != nil {
				return err
			}
		}
	}
	return nil
}

// with returns the set that results from patches. It fails only if a name is taken twice.
func (s *propertySet) with(patches []*patch) (*propertySet, error) {
	next := new(propertySet)
	for _, p := range s.started {
		if !s.contains(p) {
			next.started = append(next.started, p)
		}
	}
	order := slices.Clone(s.order)
	state := slices.DeleteFunc(slices.Clone(s.state), func(f *stateField) bool { return !f.hidden })
	for _, patch := range patches {
		order, state = append(order, patch.props...), append(state, patch.state...)
		for _, f := range patch.state {
			if f.prop != nil && f.prop.needsStart() {
				next.started = append(next.started, f.prop)
			}
		}
		for _, r := range patch.refinements {
			_ = r.applyTo(order) // it passed its rehearsal, so its property has gone or changed since
		}
		for _, origin := range patch.dropped {
			i := slices.IndexFunc(order, func(p *property) bool { return p.origin == origin })
			if i < 0 {
				continue // an ancestor has removed it too
			}
			if p := order[i]; p.inStruct && p.needsStart() { // the struct still has the field
				next.started = append(next.started, p)
			}
			order = slices.Delete(order, i, i+1)
		}
	}
	return next, join(next.fill(order), next.fillState(state))
}

// A hook is one function of a class for one step of the life cycle.
type hook = func(*Object, context.Context) error

// A stage is one class's part in bringing an object up and taking it down.
type stage struct {
	up, down, drained []hook
	module            *Module // if not that of the class
}

// A veto may refuse to let a parent gain or lose a child.
type veto = func(parent *Object, name string, child *Object) error

// A template is a class's struct with its defaults in place, as far as a plain
// copy gives them to a new object.
type template struct {
	props  *propertySet // that it was made for
	fields *Object      // not itself an object
	slots  []uintptr    // the offsets of the links and children, which know their owner
	rest   []*property  // that each object must start for itself
}
