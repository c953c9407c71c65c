package kin

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// stopExclusive makes way for new exclusive objects. It stops each exclusive
// one that is leaving, as the new one may want its resource under another name.
func (c *Change) stopExclusive(ctx context.Context, arriving []*Object) error {
	exclusive := func(o *Object) bool { return o.shape().exclusive }
	if len(arriving) == 0 || !slices.ContainsFunc(c.leaving, exclusive) {
		return nil
	}
	all := slices.ContainsFunc(arriving, exclusive)
	treeMu.Lock()
	order := slices.DeleteFunc(c.leavingInOrder(), func(o *Object) bool {
		return !exclusive(o) || !all && c.successor(o) == nil && !c.mayGainSuccessor(o)
	})
	treeMu.Unlock()
	ours := map[*Object]int{}
	for _, o := range c.held {
		ours[o]++
	}
	for _, o := range slices.Backward(order) {
		if err := ctx.Err(); err != nil {
			return o.phaseError("stop", err)
		}
		if o.state() == Realized {
			c.stopped = append(c.stopped, o)
			o.report(o.stop(ctx, ours[o]))
		}
	}
	return nil
}

// stop unrealizes o and, once its users have let go or time is up, runs the
// clean-ups of its realize. The change itself holds ours references.
func (o *Object) stop(ctx context.Context, ours int) error {
	o.flags.Or(flagStopped)
	err := o.unrealize(ctx, Realized, Unrealized, undoNothing)
	wait, cancel := context.WithTimeout(ctx, o.deadlines().Drain)
	defer cancel()
	poll(wait, func() bool {
		treeMu.Lock()
		defer treeMu.Unlock()
		return o.users() <= ours
	})
	return join(err, o.unrealize(ctx, Unrealized, Unrealized, undoResources))
}

// restart realizes a stopped object again, as a change of its own.
func (o *Object) restart(ctx context.Context) error {
	again := &Change{joinable: true}
	n := o.node.Load()
	o.report(o.unrealize(ctx, Unrealized, Unrealized, undoAll))
	o.Retain()
	treeMu.Lock()
	n.change, n.leaving, again.arriving = again, false, []*Object{o}
	treeMu.Unlock()
	err := o.realize(ctx, nil, Unrealized)
	e := lockTree()
	realized := append(again.realized, o)
	for _, added := range again.arriving[1:] {
		if again.isArriving(added) {
			e.post(added, Event{Kind: Added})
		}
	}
	again.unclaim()
	e.unlock()
	if err == nil {
		o.flags.And(^uint32(flagStopped))
		for _, r := range realized {
			r.serve()
		}
	} else {
		o.announce(Unrealized)
	}
	return join(err, again.releaseHeld(ctx))
}

// restartStopped brings back the exclusive objects of a change that failed. Their
// hooks add their children anew, and what others had put under those, or linked
// to them, moves over to the new ones.
func (c *Change) restartStopped(ctx context.Context) (err error) {
	if c.stopped == nil {
		return nil
	}
	e := lockTree()
	var guests []*Object
	for _, o := range c.stopped {
		guests = e.liftGuests(o, false, guests)
	}
	e.unlock()
	for _, o := range slices.Backward(c.stopped) {
		if e := o.restart(context.WithoutCancel(ctx)); e != nil {
			err = join(err, fmt.Errorf("%s is down, as it did not come back: %w", o.label(), e))
		}
	}
	e = lockTree()
	guests = slices.DeleteFunc(guests, e.rehouse)
	err = join(err, c.relinkWithdrawn(e))
	e.unlock()
	for _, o := range guests {
		err = join(err, fmt.Errorf("%s is down, as its parent did not come back", o.label()))
		for _, d := range slices.Collect(Walk(o)) {
			err = join(err, d.unrealize(ctx, Realized, Unrealized, undoNothing))
		}
		o.Release()
	}
	return err
}

// liftGuests detaches, and appends, the objects that others added under the
// children of o's hooks.
func (e *edit) liftGuests(o *Object, inside bool, guests []*Object) []*Object {
	for child := o.node.Load().first; child != nil; {
		n, this := child.node.Load(), child
		if child = n.next; n.joined {
			guests = e.liftGuests(this, true, guests)
		} else if inside {
			this.Retain()
			e.disown(this)
			guests = append(guests, this)
		}
	}
	return guests
}

// rehouse attaches a guest to its parent's heir, and reports whether it could.
func (e *edit) rehouse(o *Object) bool {
	at := o.where()
	parent := heir(at.parent)
	if parent == nil || parent.node.Load().children[at.name] != nil {
		return false
	}
	_, s, err := parent.placeFor(at.name, o)
	if err != nil {
		return false
	}
	n := o.node.Load()
	n.place.Store(&place{parent, at.name})
	n.slot = s
	if e.attach(o, nil); s != nil {
		e.swapOwned(s, nil, o)
	}
	return true
}

// heir returns o or, if it was withdrawn, what has its path now.
func heir(o *Object) *Object {
	if o.state() == Created || o.state() == Finalized {
		at := o.where()
		if o = heir(at.parent); o != nil {
			o = o.node.Load().children[at.name]
		}
	}
	return o
}

func (c *Change) relinkWithdrawn(e *edit) (err error) {
	for _, old := range c.leaving {
		next := heir(old)
		for s := range old.node.Load().holders {
			switch {
			case next == old || s.owner.state() != Realized:
			case next != nil && s.checkType(next) == nil:
				items := slices.Clone(s.current())
				for i, t := range items {
					if t == old {
						items[i] = next
					}
				}
				e.replace(s, items)
			default:
				e.dropLink(s, old)
				err = join(err, s.error(errorf(ErrNoObject, "its target %s is down", old.label())))
			}
		}
	}
	return err
}

// users counts the references to o other than its parent's and its links'. It needs treeMu.
func (o *Object) users() int {
	n := o.node.Load()
	refs := int(o.refs.Load())
	if n.owned.Load() {
		refs--
	}
	for s, count := range n.holders {
		if !s.prop.weak {
			refs -= count
		}
	}
	return refs
}

// poll waits for a condition on reference counts, which cannot signal without
// slowing every Release.
func poll(ctx context.Context, done func() bool) {
	for pause := 100 * time.Microsecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
