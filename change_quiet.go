package kin

import (
	"context"
	"fmt"
	"slices"
)

// A snapshot needs objects to be quiet without going down. It closes the gate that a
// stop closes, at which new users wait in Use, and opens it again afterwards.

// A lull is one closing of the gates of some objects.
type lull struct {
	change  *Change
	members []*Object // targets before their users; the change holds them
	gated   []*Object // those of them that have state, or hooks for it
	over    chan struct{}
}

func (o *Object) needsQuiet() bool {
	s := o.shape()
	return o.state() == Realized && (o.hasState() || len(s.beforeSave)+len(s.afterLoad) > 0)
}

// claimLull keeps other changes from replacing what scope returns, once none is at
// work on it. Scope runs under treeMu. The caller must end the lull.
func (c *Change) claimLull(ctx context.Context, scope func() []*Object) (*lull, error) {
	q := &lull{change: c, over: make(chan struct{})}
	var busy *Object
	claimed := c.tree.awaitFor(ctx, c.top.deadlines().Quiet, func() bool {
		members, in := scope(), map[*Object]bool{}
		for _, o := range members {
			if n := o.node.Load(); n.swapped != nil || n.change != nil && n.change != c {
				busy = o
				return false
			}
			in[o] = true
		}
		if members == nil {
			return true
		}
		// A call may pass from one member to another through objects that are none.
		q.members = slices.DeleteFunc(inOrder(members, c.staying), func(o *Object) bool { return !in[o] })
		if len(q.members) < len(members) { // they are leaving
			q.members = inOrder(members, func(o *Object) bool { return in[o] })
		}
		for _, o := range q.members {
			o.Retain()
			if o.needsQuiet() && !c.isArriving(o) {
				o.node.Load().swapped, q.gated = q.over, append(q.gated, o)
			}
		}
		return true
	})
	if !claimed {
		return nil, busy.errorf(ErrBusy, "another change, save or load is at work on it")
	}
	return q, nil
}

// begin closes the gates and waits for the calls in flight, users before their
// targets, so that no call waits for one that waits for it. If then is not nil, it
// is called for each object as soon as that is quiet.
func (q *lull) begin(ctx context.Context, then func(*Object) error) error {
	c, ours := q.change, q.change.holds()
	for _, o := range q.members {
		ours[o]++
	}
	treeMu.Lock()
	early := carriers(q.gated)
	c.passage = passage{slices.Clone(early), ours}
	treeMu.Unlock()
	for _, o := range early {
		if err := q.quieten(ctx, o, ours[o]); err != nil {
			return err
		}
	}
	for _, o := range slices.Backward(q.gated) {
		treeMu.Lock()
		c.passage.gates = without(c.passage.gates, o)
		treeMu.Unlock()
		err := q.quieten(ctx, o, ours[o])
		if err == nil && then != nil {
			err = then(o)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// quieten closes the gate of o, and waits until only the excused references are left.
func (q *lull) quieten(ctx context.Context, o *Object, excused int) (held error) {
	if o.where().parent == nil {
		excused++ // its owner's
	}
	treeMu.Lock()
	if !o.retired() {
		o.gatherCount()
		o.setMode(watched)
		o.flags.Or(flagStopped | flagQuiet)
	}
	treeMu.Unlock()
	q.change.tree.awaitFor(ctx, o.deadlines().Quiet, func() bool {
		held = nil
		if users := o.users() - excused; users > 0 {
			held = o.notQuiet(users)
		}
		return held == nil
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return held
}

// end opens the gates.
func (q *lull) end() {
	treeMu.Lock()
	for _, o := range q.gated {
		n := o.node.Load()
		if n.swapped = nil; !o.retired() {
			o.reopen()
		}
	}
	close(q.over)
	q.change.tree.signal()
	treeMu.Unlock()
	releaseAll(q.members)
}

// run runs user code of o, with a context that passes the gates.
func (q *lull) run(ctx context.Context, o *Object, phase string, f func(context.Context) error) error {
	return o.phaseError(phase, o.await(context.WithValue(ctx, passKey{}, q.over), f))
}

// describeUsers says who may have the references that keep o from getting quiet. It needs treeMu.
func (o *Object) describeUsers(users int) string {
	text := "1 call or other hold is in flight"
	if users > 1 {
		text = fmt.Sprintf("%d calls or other holds are in flight", users)
	}
	var links []string
	for s := range o.node.Load().holders {
		links = append(links, s.label())
	}
	if s := o.node.Load().slot; s != nil {
		links = append(links, s.label())
	}
	if links == nil {
		return text
	}
	slices.Sort(links)
	return text + "; it is used through " + abridge(links)
}

func (o *Object) notQuiet(users int) error {
	return o.errorf(ErrInUse, "it did not get quiet in %v: %s", o.deadlines().Quiet, o.describeUsers(users))
}
