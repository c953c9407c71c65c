package kin

import (
	"context"
	"errors"
	"time"
	"weak"

	"github.com/kin/kin/internal/timed"
)

// Taking a whole tree down cannot be refused, so it is no Change: it gives every
// object a departure, whatever has claimed it.

// Unrealize takes a whole tree out of service, users before what they use, and
// waits as [Change.Commit] does. The caller keeps its reference to the root, and
// the clean-ups wait for its release. A root's last release does both.
func Unrealize(ctx context.Context, root Instance) error {
	o := handle(root)
	if err := o.beginClosing(false); err != nil {
		return err
	}
	return o.takeDown(ctx, true).settle(ctx)
}

// closeAbandoned takes down a tree whose root's last reference the caller has.
func (o *Object) closeAbandoned(ctx context.Context) error {
	if err := o.beginClosing(true); err != nil {
		return err
	}
	return o.takeDown(ctx, false).settle(ctx)
}

// Close takes a tree down, and releases the caller's reference to its root. It
// cancels any change that is under way, and waits for all the tree's objects to
// be finalized, those that were removed earlier too. The error names what failed
// or did not finish.
//
// The context is the budget of the whole teardown. When it ends, running hooks
// are cancelled, and the rest get one more second. Without that, each hook and
// the wait for users have their [Deadlines].
func Close(ctx context.Context, root Instance) error {
	o := handle(root)
	if o.state() == Created {
		o.Release()
		return nil
	}
	t := o.tree()
	treeMu.Lock()
	drains := t.allDrains()
	treeMu.Unlock()
	var own *drain
	if o.state() == Unrealized && o.where().parent == nil {
		t.setBudget(ctx)
		o.dropExcused()
	} else {
		if err := o.beginClosing(true); err != nil {
			return err
		}
		t.awaitChanges(ctx, o)
		t.setBudget(ctx)
		own = o.takeDown(ctx, false)
	}
	cause := t.finish(ctx, o.deadlines().Drain)
	var err error
	for _, dr := range drains {
		err = join(err, dr.errors())
	}
	if own != nil {
		failures := own.takeFailures()
		err = errors.Join(err, failures, own.errors())
	}
	treeMu.Lock()
	drains = t.allDrains()
	treeMu.Unlock()
	return join(err, unfinished(cause, drains...))
}

// dropExcused releases the reference that the caller of Unrealize kept.
func (o *Object) dropExcused() {
	treeMu.Lock()
	if d := o.node.Load().departure; d != nil {
		d.excused = 0
	}
	treeMu.Unlock()
	o.Release()
}

var errClosing = errorf(context.Canceled, "the tree is being closed")

// beginClosing refuses all later changes of the tree whose root is o. It cancels
// those under way or, without force, fails if there are any.
func (o *Object) beginClosing(force bool) error {
	if o.peer() != nil {
		return notInModule("change the tree")
	}
	t := o.tree()
	treeMu.Lock()
	defer treeMu.Unlock()
	switch state := o.state(); {
	case state == Finalized:
		return &Error{Path: o.label(), Err: ErrFinalized}
	case o.where().parent != nil:
		return o.errorf(ErrState, "it is not a root; use Remove")
	case state == Created || state == Unrealized:
		return o.errorf(ErrState, "it is %v", state)
	case t.closing || o.node.Load().change != nil || len(t.changes) > 0 && !force:
		return o.errorf(ErrBusy, "another change is under way in its tree")
	}
	t.closing = true
	t.signal()
	for _, c := range t.changes {
		c.ctx.Cancel(errClosing)
	}
	return nil
}

// awaitChanges gives the cancelled changes half of the budget to roll back, so
// that what they had stopped is there for the last flushes.
func (t *tree) awaitChanges(ctx context.Context, root *Object) {
	limit := root.deadlines().Hook
	if end, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(end)/2)
	}
	ended := func() bool { return len(t.changes) == 0 }
	if !t.awaitFor(ctx, limit, ended) {
		t.awaitFor(context.Background(), 2*timed.Grace, ended)
	}
}

// takeDown gives the root o and all below it a departure. Unless the caller keeps
// its reference to o, that is released.
func (o *Object) takeDown(ctx context.Context, keep bool) *drain {
	t := o.tree()
	dr := newDrain(ctx, t, o)
	dr.attended = true
	w := lockWalk()
	t.closed = true
	delete(roots, weak.Make(o))
	w.postSubtree(o, Removed)
	for _, earlier := range t.allDrains() {
		for _, d := range earlier.remaining() {
			w.wake(d)
			if d.step != nil && d.step.overrun {
				w.yield(d, true)
			}
		}
	}
	for _, member := range o.subtree() {
		dr.depart(member, removal)
	}
	dr.connect()
	if keep {
		o.node.Load().departure.excused = 1
	} else {
		o.refs.Add(-1) // its departure has another
	}
	notices := w.takeNotices()
	w.unlock()

	// Watchers hear first, as in a change, but may not use up the budget.
	brief, cancel := context.WithTimeout(ctx, leastTeardown)
	defer cancel()
	if err := o.notify(brief, notices); err != nil {
		dr.fail(o, err)
	}
	dr.start()
	return dr
}

// finish waits for all the drains of a closed tree. If they do not finish, it
// returns why it gave up.
func (t *tree) finish(ctx context.Context, patience time.Duration) error {
	if caller, _ := ctx.Value(taskKey{}).(*task); caller != nil && caller.owner.tree() == t {
		ctx = context.WithoutCancel(ctx) // which this very call has cancelled
		patience = 0
	}
	finished := func() bool { return len(t.drains) == 0 }
	idle := func() bool { return t.running == 0 }
	if t.awaitFor(ctx, patience, finished) {
		return nil
	}
	if ctx.Err() == nil && t.await(ctx, idle) {
		// Only users that have had their time are left. What they hold up may still flush.
		t.despair()
		if t.await(ctx, idle) {
			return context.DeadlineExceeded
		}
	}
	t.hurry(context.Cause(ctx))
	if !t.awaitFor(context.Background(), leastTeardown/2, finished) {
		t.despair()
		t.awaitFor(context.Background(), leastTeardown/2+timed.Grace/2, idle)
	}
	return context.Cause(ctx)
}

// setBudget gives later steps the deadline of ctx, if it has one or has ended.
func (t *tree) setBudget(ctx context.Context) {
	treeMu.Lock()
	defer treeMu.Unlock()
	t.budget, _ = ctx.Deadline()
	if ctx.Err() != nil {
		t.budget = time.Now()
	}
}

// hurry ends the budget, and cancels the steps that began within it.
func (t *tree) hurry(cause error) {
	treeMu.Lock()
	defer treeMu.Unlock()
	if now := time.Now(); t.budget.IsZero() || now.Before(t.budget) {
		t.budget = now
	}
	for _, dr := range t.drains {
		for _, d := range dr.departures {
			if s := d.step; s != nil && !s.extra && !s.overrun {
				s.ctx.Cancel(cause)
				s.watchdog.Reset(timed.Grace)
			}
		}
	}
}

// despair stops objects that are held from holding up their targets.
func (t *tree) despair() {
	w := lockWalk()
	defer w.unlock()
	t.desperate = true
	for _, dr := range t.drains {
		w.begin(dr)
	}
}
