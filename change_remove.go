package kin

import (
	"slices"

	"github.com/kin/kin/internal/graph"
)

func (c *Change) markRemoved(o *Object) {
	if c.removing == nil {
		c.removing = map[*Object]bool{}
	}
	if !c.removing[o] {
		c.removing[o], c.removes = true, append(c.removes, o)
	}
}

// removeUnrealized removes a subtree that was never in service, if nothing else links to it.
func (e *edit) removeUnrealized(top *Object) error {
	objects, mark := top.subtree(nil), graph.NewWalk()
	for _, o := range objects {
		o.node.Load().mark.Visit(mark)
	}
	outside := func(s *slot) bool { return !s.owner.node.Load().mark.Visited(mark) }
	for _, o := range objects {
		if err := o.checkUnheld(outside); err != nil {
			return err
		}
	}
	e.dropLinksInto(top, func(s *slot) bool { return s.prop.weak })
	e.postSubtree(top, Removed)
	e.disown(top)
	top.node.Load().place.Store(nil)
	return nil
}

// disown detaches a child at once, and releases it.
func (e *edit) disown(o *Object) {
	n := o.node.Load()
	if n.slot != nil {
		e.swapOwned(n.slot, o, nil)
		n.slot.current()
		n.slot = nil
	}
	e.detach(o)
	e.release(o)
}

// checkUnheld names the strong links to o that count. It needs treeMu.
func (o *Object) checkUnheld(counts func(*slot) bool) error {
	var holders []string
	for s := range o.node.Load().holders {
		if !s.prop.weak && !s.owner.retired() && counts(s) {
			holders = append(holders, s.label())
		}
	}
	return o.inUse(holders)
}

func (o *Object) inUse(holders []string) error {
	if holders == nil {
		return nil
	}
	slices.Sort(holders)
	return o.errorf(ErrInUse, "in use: linked from %s", abridge(holders))
}

// retired reports whether o has been removed, or is being finalized.
func (o *Object) retired() bool { return o.has(flagRetired) || o.refs.Load() == 0 }
