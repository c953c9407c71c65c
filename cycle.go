package kin

import (
	"iter"
	"slices"
	"strings"
)

// An object depends on its children and on the targets of its strong links.
// Every edit keeps that graph free of cycles, so that there is an order to
// realize in, and so that counts fall to zero. All here needs treeMu.

var lastMark uint64

func newMark() uint64 {
	lastMark++
	return lastMark
}

// visit reports whether this is the first visit with the mark.
func (n *node) visit(mark uint64) bool {
	first := n.mark != mark
	n.mark = mark
	return first
}

// dependencies yields what must be realized before o.
func (o *Object) dependencies() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		n := o.node.Load()
		for _, s := range n.slots {
			for _, t := range s.current() {
				if !s.prop.weak && !s.owns(t) && !yield(t) {
					return
				}
			}
		}
		for child := n.first; child != nil; child = child.node.Load().next {
			if !yield(child) {
				return
			}
		}
		for _, child := range n.staged {
			if !yield(child) {
				return
			}
		}
	}
}

// dependents is the inverse of dependencies.
func (o *Object) dependents() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		n := o.node.Load()
		if parent := o.where().parent; parent != nil && (n.owned.Load() || n.stagedBy != nil) && !yield(parent) {
			return
		}
		for s := range n.holders {
			if !s.prop.weak && !yield(s.owner) {
				return
			}
		}
	}
}

// checkAcyclic refuses to let user depend on target if target depends on user.
// It searches from both ends with a growing budget, so the smaller side sets
// the cost. Objects that the change c removes do not count.
func checkAcyclic(user, target *Object, c *Change) error {
	for budget := 8; ; budget *= 4 {
		up := search{target, (*Object).dependents, c, budget, newMark()}
		path := up.from(user)
		if path == nil && up.budget < 0 {
			down := search{user, (*Object).dependencies, c, budget, newMark()}
			if path = down.from(target); path == nil && down.budget < 0 {
				continue
			}
			slices.Reverse(path)
		}
		if path == nil {
			return nil
		}
		labels := []string{user.label()}
		for _, o := range path {
			labels = append(labels, o.label())
		}
		return errorf(ErrCycle, "cycle: %s (each must be realized after the next; a weak link need not)", strings.Join(labels, " -> "))
	}
}

type search struct {
	goal   *Object
	next   func(*Object) iter.Seq[*Object]
	change *Change
	budget int
	mark   uint64
}

// from returns a path from the goal back to o, or nil.
func (s *search) from(o *Object) []*Object {
	if o == s.goal {
		return []*Object{o}
	}
	if n := o.node.Load(); !n.visit(s.mark) || n.leaving && n.change == s.change {
		return nil
	}
	for next := range s.next(o) {
		if s.budget--; s.budget < 0 {
			break
		}
		if path := s.from(next); path != nil {
			return append(path, o)
		}
	}
	return nil
}

// inOrder returns the objects for which in is true, from those given, with
// each after what it depends on.
func inOrder(objects []*Object, in func(*Object) bool) (order []*Object) {
	mark := newMark()
	var add func(*Object)
	add = func(o *Object) {
		if n := o.node.Load(); in(o) && n.visit(mark) {
			for d := range o.dependencies() {
				add(d)
			}
			order = append(order, o)
		}
	}
	for _, o := range objects {
		add(o)
	}
	return order
}
