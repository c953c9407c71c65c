package kin

import (
	"errors"
	"reflect"
	"slices"

	"github.com/kin/kin/internal/graph"
)

// setFrom sets a link from what Set takes, now or as part of a change.
func (s *slot) setFrom(x any, c *Change) error {
	targets, err := s.targetsFrom(x, c)
	if err != nil {
		return s.error(err)
	}
	if c != nil && s.owner.state() != Created {
		return c.stageLink(s, targets)
	}
	if err = s.set(targets); c != nil && errors.Is(err, ErrCycle) && s.owner.stagedIn() == c {
		return c.stageLink(s, targets) // the change may remove another link of the cycle
	}
	return err
}

func (s *slot) targetsFrom(x any, view *Change) (targets []*Object, err error) {
	switch x := x.(type) {
	case nil:
		return nil, nil
	case []*Object:
		return slices.Clone(x), nil
	case Instance:
		if o := ObjectOf(x); o != nil {
			return []*Object{o}, nil
		}
		return nil, nil
	}
	var paths []string
	if s.prop.list {
		v, err := convert(x, reflect.TypeOf(paths))
		if err != nil {
			return nil, err
		}
		paths = v.Interface().([]string)
	} else if v, err := convert(x, reflect.TypeFor[string]()); err != nil {
		return nil, err
	} else if v.String() != "" {
		paths = []string{v.String()}
	}
	for _, path := range paths {
		t, err := s.owner.resolve(path, view, s.prop.accepts)
		if err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// retainTargets checks what needs no lock, and retains the targets and the owner.
func (s *slot) retainTargets(targets []*Object) (held []*Object, err error) {
	s.check()
	if !s.prop.list && len(targets) > 1 {
		return nil, s.error(errorf(ErrType, "expected one object, got %d", len(targets)))
	}
	for i, t := range append(slices.Clip(targets), s.owner) {
		if t == nil {
			err = s.error(errorf(ErrNoObject, "item %d is nil", i))
		} else if t.check(); i < len(targets) {
			err = s.checkType(t)
		}
		if err == nil {
			err = t.own()
		}
		if err != nil {
			releaseAll(held)
			return nil, err
		}
		t.ensureNode()
		held = append(held, t)
	}
	return held, nil
}

// set makes targets the items, at once. It keeps the slice.
func (s *slot) set(targets []*Object) error {
	s.check()
	if p := s.owner.peer(); p != nil {
		return p.SetLink(s.owner, s.prop.Name, targets)
	}
	held, err := s.retainTargets(targets)
	if err != nil {
		return err
	}
	defer releaseAll(held)
	e := lockTree()
	defer e.unlock()
	n := s.owner.node.Load()
	switch state := s.owner.state(); {
	case n.leaving || state == Unrealizing:
		return s.error(ErrBusy)
	case state > Realized || s.owner.retired():
		return s.error(errorf(ErrState, "the object has been taken out of service"))
	case s.prop.fixed && s.owner.has(flagFrozen):
		return s.error(errFixed)
	}
	if left := s.ownedOutside(targets); len(left) > 0 {
		return s.error(errorf(ErrInUse, "it owns %s, which must be removed first", left[0].label()))
	}
	if err := s.checkItems(targets, s.current(), n.change, true); err != nil {
		return err
	}
	for _, t := range targets {
		if !s.prop.weak && s.owner.state() != Created && t.state() == Created {
			return s.error(errorf(ErrState, "%s is not realized yet; link to it before the change", t.label()))
		}
	}
	e.replace(s, targets)
	return nil
}

// The rest needs treeMu.

// committing reports whether o is past being put together.
func (o *Object) committing() bool { return o.state() != Created || o.node.Load().change != nil }

// ownedOutside returns the slot's inline children that are not among items.
func (s *slot) ownedOutside(items []*Object) (left []*Object) {
	mark := graph.NewWalk()
	for _, t := range items {
		t.node.Load().mark.Visit(mark)
	}
	for _, t := range s.current() {
		if s.owns(t) && !t.node.Load().mark.Visited(mark) {
			left = append(left, t)
		}
	}
	return left
}

// checkItems decides whether the slot may go from old to items, within c or at
// once. It looks for cycles only if asked.
func (s *slot) checkItems(items, old []*Object, c *Change, cycles bool) error {
	if len(items) == 0 && s.prop.Required && !s.prop.weak && s.owner.committing() {
		return s.error(ErrRequired)
	}
	var fresh []*Object
	known, owned := graph.NewWalk(), graph.NewWalk()
	for _, t := range old {
		t.node.Load().mark.Visit(known)
	}
	for _, t := range items {
		switch n := t.node.Load(); {
		case s.owns(t) && !n.owned.Load() && (c == nil || n.stagedBy != c):
			return s.error(errorf(ErrNoObject, "%s has been removed, or is not yet added", t.label()))
		case s.owns(t) && !n.mark.Visit(owned):
			return s.error(errorf(ErrExists, "its own child %s is listed twice", t.label()))
		case !s.owns(t) && s.prop.kind == ChildProperty:
			return s.error(errorf(ErrReadOnly, "it holds only its own children, which %s is not", t.label()))
		case !s.owns(t) && n.mark.Visit(known):
			fresh = append(fresh, t)
		}
	}
	for _, t := range fresh {
		err := s.checkTarget(t, c)
		if err == nil && !s.prop.weak && cycles {
			err = checkAcyclic(s.owner, t, c)
		}
		if err != nil {
			return s.error(err)
		}
	}
	return nil
}

// checkTarget decides whether the owner, which c may be realizing, may link to t.
func (s *slot) checkTarget(t *Object, c *Change) error {
	n, state := t.node.Load(), t.state()
	switch {
	case n.leaving && n.change != c || n.change != nil && n.change != c && s.owner.committing():
		return errorf(ErrBusy, "another change is adding or removing %s", t.label())
	case n.leaving && n.change == c:
		return nil // the change retargets the link, or refuses it
	case state > Realized && !t.has(flagStopped) || t.has(flagRetired):
		return errorf(ErrNoObject, "%s has been removed", t.label())
	case !s.owner.committing():
		return nil // checked again when the owner is realized
	case t.root() != s.owner.root():
		return errorf(ErrNoObject, "%s is not in the same tree", t.label())
	case state == Created && n.change == nil:
		return errorf(ErrState, "%s is not realized", t.label())
	}
	return nil
}
