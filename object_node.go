package kin

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kin/kin/internal/lockfree"
)

// An object's header has one pointer for all that only some objects need. It
// leads to an annex, which is small, and from there to the node, which is not. So
// an object that only has associated values does not pay for a place in a tree.

type annex struct {
	values  atomic.Pointer[[]keyed] // see Key
	node    atomic.Pointer[node]
	stripes atomic.Pointer[lockfree.Stripes]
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

// A node has a part for each concern, which that concern owns and locks.
type node struct {
	// These are atomic, and need no lock to read.
	place        atomic.Pointer[place]
	home         atomic.Pointer[Object] // the root of its tree, once it is committed there
	services     atomic.Pointer[[]keyed]
	weak         atomic.Pointer[atomic.Pointer[Object]]
	properties   atomic.Pointer[objectProperties] // made on first use, with a lock of its own
	observations atomic.Pointer[observations]     // likewise

	position      // under treeMu
	claim         // under treeMu
	progress      // under treeMu
	life     life // under life.mu
}

// A place is where an object is, is staged to be, or was. It outlasts removal,
// so that a draining object keeps its path and services.
type place struct {
	parent *Object
	name   string
}

func (o *Object) ensureNode() *node { return o.node.ensure() }

func (o *Object) where() place {
	if n := o.node.Load(); n != nil {
		if p := n.place.Load(); p != nil {
			return *p
		}
	}
	return place{}
}

func (o *Object) root() *Object {
	for {
		n := o.node.Load()
		if n == nil {
			return o
		}
		if home := n.home.Load(); home != nil {
			return home
		}
		at := n.place.Load()
		if at == nil {
			return o
		}
		o = at.parent
	}
}

// label names o in a message.
func (o *Object) label() string {
	if root := o.root(); !root.has(flagFrozen) {
		return "<" + root.check().class.name + ">" + strings.TrimSuffix(Path(o), "/")
	}
	return Path(o)
}

// Path returns the canonical path of o, which is "/" for a root. A removed
// object keeps the path that it had.
func Path(o Instance) string {
	var room [8]string
	names := room[:0]
	for at := handle(o).where(); at.parent != nil; at = at.parent.where() {
		names = append(names, at.name)
	}
	names = append(names, "") // for the leading slash
	slices.Reverse(names)
	return cmp.Or(strings.Join(names, "/"), "/")
}
