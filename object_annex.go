package kin

import (
	"sync/atomic"

	"github.com/kin/kin/internal/lockfree"
)

// An object's header has one pointer for all that only some objects need. It
// leads to an annex, which is small, and from there to the node, which is not. So
// an object that only has associated values does not pay for a place in a tree.

type annex struct {
	values atomic.Pointer[[]keyed] // see Key
	node   atomic.Pointer[node]
}

// A nodeRef is that pointer. Neither the annex nor the node changes once it is made.
type nodeRef struct{ annex atomic.Pointer[annex] }

// Load returns the node, or nil.
func (r *nodeRef) Load() *node {
	if a := r.annex.Load(); a != nil {
		return a.node.Load()
	}
	return nil
}

// ensure returns the node, making it if need be.
func (r *nodeRef) ensure() *node {
	if r.annex.Load() == nil {
		both := new(struct { // one allocation, and one cache line for the two pointers
			annex annex
			node  node
		})
		lockfree.Preset(&both.annex.node, &both.node)
		r.annex.CompareAndSwap(nil, &both.annex)
	}
	return ensure(&r.annex.Load().node)
}
