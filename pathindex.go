package kin

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/internal/graph"
	"github.com/kin/kin/internal/spell"
)

// shapeEpoch changes when a live object may have gained a property from its class.
var shapeEpoch atomic.Uint64

// A pathIndex finds the objects that a partial path can start from. A root gets
// one when it is first needed. Removals leave stale entries, until there are
// enough to start afresh.
type pathIndex struct {
	holders     map[string][]*Object
	size, stale int
	epoch       uint64
}

// The index's methods, and rootIndex, need treeMu.

func (o *Object) rootIndex() *pathIndex {
	for at := o; ; at = at.where().parent {
		if n := at.node.Load(); at.where().parent == nil {
			return n.index
		} else if !n.owned.Load() {
			return nil
		}
	}
}

func (x *pathIndex) add(name string, holder *Object) {
	x.holders[name] = append(x.holders[name], holder)
	x.size++
}

func (x *pathIndex) addSubtree(top *Object) {
	for _, o := range top.subtree(nil) {
		if at := o.where(); o != top {
			x.add(at.name, at.parent)
		}
		for _, p := range o.allProperties() {
			if p.passable() {
				x.add(p.Name, o)
			}
		}
	}
}

// forget notes that a subtree has left, and reports whether the index should go.
func (x *pathIndex) forget(top *Object) bool {
	x.stale += len(top.subtree(nil))
	return x.stale > x.size/8+16
}

func (root *Object) holdersOfName(name string) []*Object {
	n := root.ensureNode()
	treeMu.Lock()
	defer treeMu.Unlock()
	if epoch := shapeEpoch.Load(); n.index == nil || n.index.epoch != epoch {
		n.index = &pathIndex{holders: map[string][]*Object{}, epoch: epoch}
		n.index.addSubtree(root)
	}
	mark := graph.NewWalk()
	holders := slices.DeleteFunc(n.index.holders[name], func(o *Object) bool {
		return !o.node.Load().mark.Visit(mark) || o.rootIndex() != n.index
	})
	if len(holders) > 0 {
		n.index.holders[name] = holders
	} else {
		delete(n.index.holders, name)
	}
	return slices.Clone(holders)
}

func (root *Object) hintName(name string) string {
	treeMu.Lock()
	var names []string
	if index := root.node.Load().index; index != nil && index.holders[name] == nil {
		names = slices.AppendSeq(names, maps.Keys(index.holders))
	}
	treeMu.Unlock()
	return spell.Hint(name, slices.Values(names))
}
