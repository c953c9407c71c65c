package kin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/spell"
)

// A patch is what one [Def] recorded. A class is its parent plus its patches.
type patch struct {
	hooks
	props       []*property
	refinements []refinement
	dropped     []string // names of properties
	adopts      []*Class
	layers      []*layer
	meta        *patch
	module      *Module // if not that of the class

	doc             string
	abstract, final bool
	sealed          bool
	err             error
}

func (p *patch) reshapes() bool {
	return len(p.props)+len(p.refinements)+len(p.dropped)+len(p.adopts) > 0 || new(hooks).add(&p.hooks)
}

// hooks are the parts of a class that chain, parent first.
type hooks struct {
	init, postInit, finalize []func(*Object)
	stages                   []*stage
	handOver                 []func(o *Object, ctx context.Context, old *Object) error
	attach, detach           []func(o *Object, name string, child *Object) error
	subclass                 []func(*Class, *patch)
	resolve                  []func(*Class, string)
	redirect                 []func(*Object, string) *Object
	forward                  []ForwardFunc
	exposures                []*exposure
	data                     []keyed
	required                 []*selector
	exclusive                bool
}

// extend appends to inherited without touching its array.
func extend[E any](inherited *[]E, own []E) bool {
	if len(own) > 0 {
		*inherited = append(slices.Clip(*inherited), own...)
	}
	return len(own) > 0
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
	adopted    map[*Class]bool
}

var emptyShape = &shape{props: new(propertySet)}

// reshape derives c's shape from its parent's and its patches.
func (c *Class) reshape() error {
	inherited := emptyShape
	if n := len(c.chain); n > 1 {
		inherited = c.chain[n-2].shape.Load()
	}
	s := inherited
	for _, p := range c.patches {
		if !p.reshapes() {
			continue
		} else if s == inherited {
			s = new(*inherited)
		}
		s.add(&p.hooks)
		for _, i := range p.adopts {
			s.adopt(i)
		}
		if len(p.props)+len(p.refinements)+len(p.dropped) > 0 {
			var err error
			if s.props, err = s.props.with(p); err != nil {
				return fmt.Errorf("class %q: %w", c.name, err)
			}
		}
	}
	c.shape.Store(s)
	return c.checkRequired(s)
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

func (c *Class) checkRequired(s *shape) error {
	for _, sel := range s.required {
		if !c.abstract && c.implementer(sel) == nil {
			return errorf(ErrNoMethod, "class %q is not abstract, so it must implement %s", c.name, sel)
		}
	}
	return nil
}

// A propertySet is the properties of a class. It is immutable.
type propertySet struct {
	names lockfree.Names[property]
	order []*property

	// Those with work to do at each step.
	started, hooked, checked, released []*property
}

// A refinement changes a copy of a property for a class and its subclasses.
type refinement struct {
	name  string
	apply func(*property) error
}

// rehearse applies patches before registry.mu is taken, for the user code in
// their refinements to run now.
func (s *propertySet) rehearse(patches ...*patch) (err error) {
	if slices.ContainsFunc(patches, func(p *patch) bool { return p.refinements != nil }) {
		for i := 0; i < len(patches) && err == nil; i++ {
			s, err = s.with(patches[i])
		}
	}
	return err
}

// with returns the set that results from a patch.
func (s *propertySet) with(patch *patch) (*propertySet, error) {
	order := slices.Concat(s.order, patch.props)
	find := func(name string) (int, error) {
		if i := slices.IndexFunc(order, func(p *property) bool { return p.Name == name }); i >= 0 {
			return i, nil
		}
		return 0, errorf(ErrNoProperty, "no property %q%s", name, spell.Hint(name, slices.Values(namesOf(order))))
	}
	for _, r := range patch.refinements {
		i, err := find(r.name)
		if err != nil {
			return nil, err
		}
		p := new(*order[i])
		if err := r.apply(p); err != nil {
			return nil, fmt.Errorf("property %q: %w", r.name, err)
		}
		p.finish()
		order[i] = p
	}
	next := new(propertySet)
	for _, p := range s.started { // the struct needs them even when they have lost their names
		if p.inStruct && (s.names.Get(p.Name) != p || slices.Contains(patch.dropped, p.Name)) {
			next.started = append(next.started, p)
		}
	}
	for _, name := range patch.dropped {
		i, err := find(name)
		if err != nil {
			return nil, err
		}
		order = slices.Delete(order, i, i+1)
	}
	return next, next.fill(order)
}

func (s *propertySet) fill(order []*property) error {
	s.order = order
	s.names.Reserve(len(order))
	for _, p := range order {
		other := s.names.Preload(&p.entry)
		if other != nil {
			return errorf(ErrExists, "property %q is already declared by class %q", p.Name, other.owner.name)
		}
		if p.inStruct && p.needsStart() {
			s.started = append(s.started, p)
		}
		if p.onInit != nil || p.onRelease != nil || p.hasSetterDefault() {
			s.hooked = append(s.hooked, p)
		}
		if p.Required || p.kind == PlainProperty && p.constrained() || p.shared != nil {
			s.checked = append(s.checked, p)
		}
		if p.onRelease != nil {
			s.released = append(s.released, p)
		}
	}
	return nil
}

// contains reports whether the set has p, refined or not.
func (s *propertySet) contains(p *property) bool {
	other := s.names.Get(p.Name)
	return other != nil && other.origin == p.origin
}
