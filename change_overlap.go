package kin

import (
	"context"
	"slices"
	"time"

	"github.com/kin/kin/internal/graph"
)

// A restart stops an object first only so that what it has open is free. Unless it
// is exclusive or has state, it can run beside its successor, as in any replacement.
// So the change does not wait for the rest of its stop if its last flush asks for
// the successor, or if it is still held after a moment, as by a stream. The
// departure then overlaps the build, and at the switch becomes a removal.

// overlap lets c go on without d and the stops that wait for d, if all of them can
// do without stopping first. It reports whether it did, and needs treeMu.
func (c *Change) overlap(d *departure) bool {
	if d.drain != c.stopping || c.loads {
		return false
	}
	all, mark := []*departure{d}, graph.NewWalk()
	d.o.node.Load().mark.Visit(mark)
	for i := 0; i < len(all); i++ {
		o := all[i].o
		if o.hasState() || o.withinExclusive() || o.life().hasBrokenShare() || i > 0 && c.mustStopFirst(o) {
			return false
		}
		for _, next := range all[i].waiters() {
			if next.drain == d.drain && next.phase < ending && next.o.node.Load().mark.Visit(mark) {
				all = append(all, next)
			}
		}
	}
	for _, d := range all {
		d.drain.letOverlap(d)
	}
	return true
}

// waiters returns the departures that cannot end before d goes on.
func (d *departure) waiters() []*departure {
	waiters := slices.Concat(d.feeds, d.outlived)
	if d.parent != nil && d.inService > 0 {
		waiters = append(waiters, d.parent)
	}
	return waiters
}

// announceOverlaps tells of the overlapping objects that were unrealized unseen, as a stop is. It needs treeMu.
func (c *Change) announceOverlaps(e *edit) {
	for _, o := range c.stopped {
		if o.node.Load().departure.phase > beforeUnrealize {
			e.post(o, Event{Kind: StateChanged, State: Unrealized})
		}
	}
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

// overlapHeld lets c go on without what users still hold, where it can, and reports whether there was any.
func (c *Change) overlapHeld() (found bool) {
	treeMu.Lock()
	defer treeMu.Unlock()
	for _, d := range c.stopping.remaining() {
		if d.o.has(flagStopped) && d.step == nil && d.users() > 0 && !d.overlaps && c.overlap(d) {
			found = true
		}
	}
	return found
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
