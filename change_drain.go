package kin

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// A drain follows the objects that one change removed until they are finalized.
type drain struct {
	left   atomic.Int64
	done   chan struct{}
	order  []*Object        // each after what it depends on
	pinned map[*Object]bool // weak links' targets, kept while their holders drain

	mu   sync.Mutex
	errs error
}

// finish and record do nothing for an object that no change removed.
func (d *drain) finish() {
	if d != nil && d.left.Add(-1) == 0 {
		close(d.done)
	}
}

func (d *drain) record(err error) {
	if d != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.errs = join(d.errs, err)
	}
}

func (c *Change) leavingInOrder() []*Object {
	return inOrder(c.leaving, func(o *Object, _ *node) bool { return c.isLeaving(o) })
}

// beginDrain marks the leaving objects as removed.
func (c *Change) beginDrain(e *edit) {
	d := &drain{}
	for _, o := range c.leavingInOrder() {
		if o.tryRetain() { // else it went when its exclusive parent stopped
			e.release(o)
			d.order = append(d.order, o)
		}
	}
	if len(d.order) == 0 {
		return
	}
	d.done, c.drain = make(chan struct{}), d
	d.left.Store(int64(len(d.order)))
	for _, o := range d.order {
		n := o.node.Load()
		n.drain.Store(d)
		for s := range n.holders {
			if s.prop.weak && c.isLeaving(s.owner) && !d.pinned[o] {
				if d.pinned == nil {
					d.pinned = map[*Object]bool{}
				}
				d.pinned[o] = true
				o.Retain()
			}
		}
	}
}

// retire unrealizes the removed objects and lets go of them.
func (c *Change) retire(ctx context.Context) (err error) {
	c.ended = true
	c.leaving = nil
	d := c.drain
	if d != nil {
		for _, o := range slices.Backward(d.order) {
			err = join(err, o.unrealize(ctx, Realized, Unrealized, false))
			o.announce(Unrealized)
		}
	}
	if c.closing != nil {
		c.held = append(c.held, c.closing)
	}
	c.releaseHeld()
	if d != nil && d.pinned != nil && !d.unpinIfIdle() {
		go poll(context.Background(), d.unpinIfIdle)
	}
	return err
}

// unpinIfIdle breaks the cycles among the removed objects, once they have no other users.
func (d *drain) unpinIfIdle() bool {
	treeMu.Lock()
	busy := slices.ContainsFunc(d.order, d.inUse)
	treeMu.Unlock()
	if !busy {
		for _, o := range slices.Backward(d.order) {
			if d.pinned[o] {
				o.Release()
			}
		}
	}
	return !busy
}

func (d *drain) inUse(o *Object) bool {
	if d.pinned[o] {
		return o.users() > 1
	}
	return o.users() > 0
}

// Drain waits until the objects that the change removed are finalized, and
// returns the errors of their clean-ups. When ctx ends or the drain deadline
// passes, it names those that are still held; they go on draining.
func (c *Change) Drain(ctx context.Context) error {
	d := c.drain
	if d == nil {
		return nil
	}
	var late error
	if d.left.Load() > 0 {
		ctx, cancel := context.WithTimeout(ctx, d.order[0].deadlines().Drain)
		defer cancel()
		select {
		case <-d.done:
		case <-ctx.Done():
			if held := d.held(); held != nil {
				late = fmt.Errorf("%w: still held: %s: %w", ErrInUse, abridge(held), ctx.Err())
			}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return join(d.errs, late)
}

// held names the objects that have users or, failing that, are not yet finalized.
func (d *drain) held() []string {
	treeMu.Lock()
	defer treeMu.Unlock()
	var used, alive []string
	for _, o := range slices.Backward(d.order) {
		if d.inUse(o) {
			used = append(used, o.label())
		} else if o.state() != Finalized {
			alive = append(alive, o.label())
		}
	}
	if used != nil {
		return used
	}
	return alive
}
