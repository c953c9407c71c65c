package kin

import (
	"context"
	"time"

	"github.com/kin/kin/internal/graph"
)

// A restart stops an object first only so that what it has open is free. Unless it
// is exclusive or has state, it can run beside its successor, as in any replacement.
// So the change does not wait for the rest of its stop if its last flush asks for
// the successor, or if it is out of service and still held at the deadline. The
// departure then overlaps the build, and at the switch becomes a removal.

// overlap lets c go on without d and the stops that wait for d, if all of them can
// do without stopping first. It reports whether it did, and needs treeMu.
func (c *Change) overlap(d *departure) bool {
	if d.drain != c.stopping || c.loads {
		return false
	}
	all, mark := []*departure{d}, graph.NewWalk()
	for i := 0; i < len(all); i++ {
		o := all[i].o
		if o.hasState() || o.withinExclusive() || i > 0 && c.mustStopFirst(o) {
			return false
		}
		for _, next := range all[i].feeds {
			if next.drain == d.drain && next.o.node.Load().mark.Visit(mark) {
				all = append(all, next)
			}
		}
	}
	for _, d := range all {
		d.drain.letOverlap(d)
	}
	return true
}

// withinExclusive reports whether o stops as an exclusive object, or as part of one. It needs treeMu.
func (o *Object) withinExclusive() bool {
	for swapped := o.node.Load().swapped; o != nil && o.node.Load().swapped == swapped; o = o.where().parent {
		if o.shape().exclusive {
			return true
		}
	}
	return false
}

// overlapHeld is for a stop that has run out of time. It reports whether c can go on all the same.
func (c *Change) overlapHeld() bool {
	treeMu.Lock()
	defer treeMu.Unlock()
	for _, d := range c.stopping.remaining() {
		if d.phase == beforeFlush && d.step == nil && !d.overlaps {
			c.overlap(d)
		}
	}
	return c.stopping.outOfTheWay()
}

// awaitSuccessor is for the last flush of o. If a change has stopped o and can
// build its successor meanwhile, it waits until that change has succeeded or failed.
func (o *Object) awaitSuccessor(ctx context.Context) {
	n := o.ensureNode()
	treeMu.Lock()
	c, d := n.change, n.departure
	building := func() bool { return n.change == c && n.leaving && c.joinable }
	coming := c != nil && d != nil && building() && c.succeedsInKind(o) && (d.overlaps || c.overlap(d))
	treeMu.Unlock()
	if coming {
		ctx, cancel := halfOf(ctx)
		defer cancel()
		o.tree().await(ctx, func() bool { return !building() })
	}
}

// succeedsInKind reports whether old may get a successor of its own class. It needs treeMu.
func (c *Change) succeedsInKind(old *Object) bool {
	if next := c.successor(old); next != nil {
		return next.Class().name == old.Class().name
	}
	return old.node.Load().joined && c.mayGainSuccessor(old)
}

// halfOf returns a context with half of the time that ctx has left, so that a last
// flush which has waited in vain can still send.
func halfOf(ctx context.Context) (context.Context, context.CancelFunc) {
	if end, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(end)/2)
	}
	return context.WithCancel(ctx)
}
