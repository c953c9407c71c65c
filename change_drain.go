package kin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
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
			err = join(err, o.unrealize(ctx, Realized, Unrealized, undoNothing))
			o.node.Load().endObservers(0) // those of one that was stopped
			o.announce(Unrealized)
		}
	}
	if c.closing != nil {
		c.held = append(c.held, c.closing)
	}
	err = join(err, c.releaseHeld(ctx))
	if d != nil && d.pinned != nil && !d.unpin(false) {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), d.order[0].deadlines().Drain)
			defer cancel()
			poll(ctx, func() bool { return d.unpin(false) })
			d.unpin(true)
		}()
	}
	return err
}

// releaseHeld drops the change's references, which may finalize objects. A
// clean-up that hangs is left behind, and the others go on.
func (c *Change) releaseHeld(ctx context.Context) (err error) {
	held := c.held
	c.held, c.links, c.values = nil, nil, nil
	i := slices.IndexFunc(held, (*Object).mayRunFinalizers)
	if i < 0 {
		releaseAll(held)
		return nil
	}
	var next atomic.Int64
	done := make(chan struct{}, 1)
	var work func()
	work = func() {
		returned := false
		defer func() {
			if !returned { // a finalizer ended the goroutine
				go work()
			}
		}()
		for k := int(next.Add(1)); k <= len(held)+1; k = int(next.Add(1)) {
			if k > len(held) {
				done <- struct{}{}
			} else {
				held[k-1].report(protect(func() error { held[k-1].Release(); return nil }))
			}
		}
		returned = true
	}
	tick := time.NewTicker(max(1, held[i].teardownTime(ctx)/2)) // stuck is no progress between two ticks
	defer tick.Stop()
	go work()
	for seen := int64(-1); ; {
		select {
		case <-done:
			return err
		case <-tick.C:
		}
		if k := next.Load(); k == seen && k > 0 && int(k) <= len(held) {
			err = join(err, stuckAmong(held, held[k-1]).phaseError("finalize", fmt.Errorf("a clean-up or hook has not returned: %w", context.DeadlineExceeded)))
			go work()
		} else {
			seen = k
		}
	}
}

func (o *Object) mayRunFinalizers() bool {
	return (o.has(flagCleanups) || o.shape().finalize != nil) && o.state() != Realized
}

// stuckAmong returns an object that is in the midst of its finalizers.
func stuckAmong(objects []*Object, otherwise *Object) *Object {
	for _, o := range slices.Concat([]*Object{otherwise}, objects) {
		if o.refs.Load() == 0 && o.state() != Finalized {
			return o
		}
	}
	return otherwise
}

// unpin lets go of the weak links' targets that no user can reach any longer, or
// of all. This breaks the cycles among the removed. It reports whether none is left.
func (d *drain) unpin(all bool) bool {
	e := lockTree()
	defer e.unlock()
	mark := newMark()
	var reach func(*Object)
	reach = func(o *Object) {
		if n := o.node.Load(); n.drain.Load() == d && n.visit(mark) {
			for child := n.first; child != nil; child = child.node.Load().next {
				reach(child)
			}
			for _, s := range n.slots {
				for _, t := range s.current() {
					reach(t)
				}
			}
		}
	}
	for _, o := range d.order {
		if !all && d.inUse(o) {
			reach(o)
		}
	}
	for _, o := range slices.Backward(d.order) {
		if d.pinned[o] && o.node.Load().mark != mark {
			delete(d.pinned, o)
			e.release(o)
		}
	}
	return len(d.pinned) == 0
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
	return errors.Join(d.errs, late)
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
