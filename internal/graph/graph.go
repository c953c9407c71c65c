// Package graph orders and searches dependency graphs, and follows paths of
// names through them. The running tree and the tree that a document describes
// both use it, so that they agree on what a path and a cycle are.
package graph

import (
	"iter"
	"slices"
	"sync/atomic"
)

// A Mark is a node's note of the last walk that visited it. Keeping it in the
// node spares each walk a map. Walks over the same nodes must not overlap.
type Mark struct{ last Walk }

// A Walk identifies one pass over some nodes.
type Walk uint64

var lastWalk atomic.Uint64

// NewWalk returns a walk that has visited nothing.
func NewWalk() Walk { return Walk(lastWalk.Add(1)) }

// Visit marks a node, and reports whether w had not visited it yet.
func (m *Mark) Visit(w Walk) bool {
	first := m.last != w
	m.last = w
	return first
}

// Visited reports whether w was the last walk to visit the node.
func (m *Mark) Visited(w Walk) bool { return m.last == w }

// A Graph is directed, with nodes of type N.
type Graph[N comparable] struct {
	Edges func(N) iter.Seq[N]
	Mark  func(N) *Mark
	Has   func(N) bool // which nodes count; nil means all
}

func (g Graph[N]) has(n N) bool { return g.Has == nil || g.Has(n) }

// Order returns the nodes that can be reached from starts, each after those that
// its edges lead to. For each edge that closes a cycle it calls cycle, if that is
// not nil, with the nodes on it; the edge leads from the last to the first.
func (g Graph[N]) Order(starts []N, cycle func([]N)) (order []N) {
	entered, left := NewWalk(), NewWalk()
	var trail []N
	var add func(N)
	add = func(n N) {
		switch m := g.Mark(n); {
		case m.Visited(left) || !g.has(n):
		case m.Visit(entered):
			trail = append(trail, n)
			for next := range g.Edges(n) {
				add(next)
			}
			m.Visit(left)
			trail, order = trail[:len(trail)-1], append(order, n)
		case cycle != nil:
			cycle(trail[slices.Index(trail, n):])
		}
	}
	for _, n := range starts {
		add(n)
	}
	return order
}

// Route returns nodes that lead from one node to another, both included, or nil
// if there is no way. Back gives the edges in reverse. It searches from both ends
// with a growing budget, so the end that reaches less sets the cost.
func (g Graph[N]) Route(from, to N, back func(N) iter.Seq[N]) []N {
	for budget := 8; ; budget *= 4 {
		up := search[N]{g, back, from, budget, NewWalk()}
		if route := up.from(to); route != nil || up.budget >= 0 {
			return route
		}
		down := search[N]{g, g.Edges, to, budget, NewWalk()}
		if route := down.from(from); route != nil || down.budget >= 0 {
			slices.Reverse(route)
			return route
		}
	}
}

type search[N comparable] struct {
	Graph[N]
	next   func(N) iter.Seq[N]
	goal   N
	budget int // of edges; negative if it ran out
	walk   Walk
}

// from returns a route from the goal back to n, or nil.
func (s *search[N]) from(n N) []N {
	if n == s.goal {
		return []N{n}
	}
	if !s.Mark(n).Visit(s.walk) || !s.has(n) {
		return nil
	}
	for next := range s.next(n) {
		s.budget--
		if s.budget < 0 {
			break
		}
		if route := s.from(next); route != nil {
			return append(route, n)
		}
	}
	return nil
}
