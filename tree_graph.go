package kin

import (
	"iter"
	"slices"
	"strings"

	"github.com/kin/kin/internal/graph"
)

// An object depends on its children and on the targets of its strong links,
// except that a child with a parent link depends on its parent instead.
// Every edit keeps that graph free of cycles, so that there is an order to
// realize in, and so that counts fall to zero. All here needs treeMu.

// dependencies yields what must be realized before o.
func (o *Object) dependencies() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		n := o.node.Load()
		for _, s := range n.slots {
			for _, t := range s.current() {
				if s.orders() && !s.owns(t) && !yield(t) {
					return
				}
			}
		}
		for child := n.first; child != nil; child = child.node.Load().next {
			if !child.usesParent() && !yield(child) {
				return
			}
		}
		for _, child := range n.staged {
			if !child.usesParent() && !yield(child) {
				return
			}
		}
	}
}

// isLeaf reports, quickly, that o is sure to have no dependencies.
func (o *Object) isLeaf() bool {
	n := o.node.Load()
	return n.first == nil && n.slots == nil && n.staged == nil
}

// dependents is the inverse of dependencies.
func (o *Object) dependents() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		n := o.node.Load()
		if parent := o.where().parent; parent != nil && !o.usesParent() && (n.owned.Load() || n.stagedBy != nil) && !yield(parent) {
			return
		}
		for s := range n.holders {
			if s.orders() && !yield(s.owner) {
				return
			}
		}
	}
}

func dependencyGraph(has func(*Object) bool) graph.Graph[*Object] {
	return graph.Graph[*Object]{
		Edges: (*Object).dependencies,
		Mark:  func(o *Object) *graph.Mark { return &o.node.Load().mark },
		Has:   has,
	}
}

// staying reports whether o will outlast c, which may be nil.
func (c *Change) staying(o *Object) bool {
	n := o.node.Load()
	return !n.leaving || n.change != c
}

// checkAcyclic refuses to let user depend on target if target depends on user.
// Objects that the change c removes do not count.
func checkAcyclic(user, target *Object, c *Change) error {
	if user != target && target.isLeaf() {
		return nil
	}
	return cycleError(dependencyGraph(c.staying).Route(target, user, (*Object).dependents))
}

// cycleError describes objects of which each depends on the next, and the last on the first.
func cycleError(cycle []*Object) error {
	if cycle == nil {
		return nil
	}
	labels := []string{cycle[len(cycle)-1].label()}
	for _, o := range cycle {
		labels = append(labels, o.label())
	}
	return errorf(ErrCycle, "cycle: %s (each must be realized after the next; a weak link need not)", strings.Join(labels, " -> "))
}

// inOrder returns the objects for which in is true, from those given and their
// dependencies, with each after what it depends on.
func inOrder(objects []*Object, in func(*Object) bool) []*Object {
	if !slices.ContainsFunc(objects, func(o *Object) bool { return !o.isLeaf() || !in(o) }) {
		return slices.Clone(objects)
	}
	return dependencyGraph(in).Order(objects, nil)
}

// orders reports whether the targets of s are realized before its owner.
func (s *slot) orders() bool { return !s.prop.weak || s.prop.parent }

func (o *Object) usesParent() bool { return o.node.Load().parentLink != nil }

// settleIn gives o its place under parent, before it is attached or staged there.
func (e *edit) settleIn(o, parent *Object, name string, s *slot) {
	n := o.node.Load()
	n.place.Store(&place{parent, name})
	n.slot, n.parentLink = s, o.findParentLink()
	if n.parentLink != nil {
		e.replace(n.parentLink, []*Object{parent})
	}
}

func (o *Object) findParentLink() *slot {
	if p := o.shape().props.parentLink; p != nil {
		return fieldAt[slot](p.at(o))
	}
	return nil
}

// checkAdoption decides whether child, which has no parent, may go under parent.
func checkAdoption(parent, child *Object) error {
	link := child.findParentLink()
	if link == nil {
		if err := checkAcyclic(parent, child, nil); err != nil {
			return &Error{Path: parent.label(), Err: err}
		}
	} else if err := link.checkType(parent); err != nil {
		return err
	} else if err := checkAcyclic(child, parent, nil); err != nil {
		return link.error(err)
	}
	if child.node.Load().first != nil && parent.root() == child {
		return parent.errorf(ErrCycle, "cycle: %s would be its own ancestor", child.label())
	}
	return nil
}
