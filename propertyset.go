package kin

import (
	"fmt"
	"slices"

	"github.com/kin/kin/internal/spell"
)

// A propertySet is the properties of a class. It is immutable.
type propertySet struct {
	names nameTable[property]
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
		return 0, errorf(ErrNoProperty, "no property %q%s", name, spell.Hint(name, mapped(slices.Values(order), func(p *property) string { return p.Name })))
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
		if p.inStruct && (s.names.get(p.Name) != p || slices.Contains(patch.dropped, p.Name)) {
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
	s.names.reserve(len(order))
	for _, p := range order {
		slot := s.names.slotFor(p.Name)
		if other := slot.Load(); other != nil {
			return errorf(ErrExists, "property %q is already declared by class %q", p.Name, other.value.owner.name)
		}
		preset(slot, &p.entry)
		if p.inStruct && p.needsStart() {
			s.started = append(s.started, p)
		}
		if p.onInit != nil || p.computed != nil && p.def.IsValid() {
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
