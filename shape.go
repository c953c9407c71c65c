package kin

import (
	"context"
	"fmt"
	"maps"
	"slices"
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

// A stage is one class's part in realizing and unrealizing an object.
type stage struct {
	up, down []func(*Object, context.Context) error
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
