package kin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/kin/kin/internal/graph"
)

// An exclusive object goes down before its successor is built. Its children stop
// with it, and so do the departing users that could not follow it to a successor.
// Its other users stay up: they wait in Use until the change ends, and then find
// their link on the successor or, if the change has failed, the object realized again.

// stopExclusive makes way for the arriving objects.
func (c *Change) stopExclusive(ctx context.Context, arriving []*Object) error {
	if len(arriving) == 0 || !slices.ContainsFunc(c.leaving, c.mustStopFirst) {
		return nil
	}
	w := lockWalk()
	dr := c.beginStop(ctx, c.chooseStopped(arriving))
	w.begin(dr)
	w.unlock()

	t, steps := c.tree, -1
	overrun := func(d *departure) bool { return d.step != nil && d.step.overrun }
	for progress := true; progress && t.await(ctx, dr.settled); {
		treeMu.Lock()
		finished, stuck := dr.finished(), slices.ContainsFunc(dr.departures, overrun)
		steps = dr.steps
		treeMu.Unlock()
		if finished {
			return nil
		}
		progress = !stuck && t.awaitFor(ctx, dr.limit, func() bool { return dr.steps != steps || dr.finished() })
	}
	cause := context.Cause(ctx)
	if cause == nil {
		cause = context.DeadlineExceeded
	}
	if err := unfinished(cause, dr); err != nil {
		return fmt.Errorf("could not stop what must make way: %w", err)
	}
	return nil
}

func (c *Change) mustStopFirst(o *Object) bool {
	return o.shape().exclusive || c.restarts[o] || o.failed()
}

// chooseStopped returns the leaving objects that must go down before the build.
// It needs treeMu, as do the functions down to restartStopped.
func (c *Change) chooseStopped(arriving []*Object) (chosen []*Object) {
	// A new exclusive object may want an old one's resource under another name.
	all := slices.ContainsFunc(arriving, func(o *Object) bool { return o.shape().exclusive })
	known := map[*Object]bool{}
	choose := func(o *Object) {
		down := o.state() != Realized && o.node.Load().departure == nil
		if c.isLeaving(o) && !down && !known[o] {
			known[o], chosen = true, append(chosen, o)
		}
	}
	for _, o := range c.leaving {
		if c.mustStopFirst(o) && (all && o.shape().exclusive || c.successor(o) != nil || c.mayGainSuccessor(o)) {
			choose(o)
		}
	}
	for i := 0; i < len(chosen); i++ {
		o := chosen[i]
		n, parent := o.node.Load(), o.where().parent
		for child := n.first; child != nil; child = child.node.Load().next {
			choose(child)
		}
		for s := range n.holders {
			if !s.prop.weak && !c.canFollow(s, o) {
				choose(s.owner)
			}
		}
		// A parent with hooks may use its child in ways that no link shows.
		unfollowed := n.slot != nil && !c.canFollow(n.slot, o) || n.slot == nil && parent.shape().stages != nil
		if unfollowed && !o.usesParent() {
			choose(parent)
		}
	}
	return chosen
}

// canFollow reports whether a link can move from t, which stops, to its successor.
func (c *Change) canFollow(s *slot, t *Object) bool {
	if next := c.successor(t); next != nil {
		return !s.prop.fixed && s.prop.accepts(next.Class())
	}
	return !s.prop.fixed && c.mayGainSuccessor(t)
}

func (c *Change) beginStop(ctx context.Context, chosen []*Object) *drain {
	dr := newDrain(ctx, c.tree, c.top)
	ours := map[*Object]int{}
	for _, o := range c.held {
		ours[o]++
	}
	c.stopping, c.swapped = dr, make(chan struct{})
	for _, o := range chosen {
		n := o.node.Load()
		n.swapped, c.stopped = c.swapped, append(c.stopped, o)
		dr.depart(o, stop).excused = ours[o]
	}
	for _, d := range dr.departures {
		c.connectStop(d)
	}
	return dr
}

// connectStop orders a stop after those of its users, near or far, since a last
// flush may pass through objects that stay up.
func (c *Change) connectStop(d *departure) {
	for s := range d.o.node.Load().holders {
		if user := s.owner.node.Load().departure; user != nil && user.course != stop && s.orders() && (s.prop.parent || !c.canFollow(s, d.o)) {
			d.waitFor(user) // an earlier change removed it
		}
	}
	d.countInParent()
	mark := graph.NewWalk()
	var reach func(*Object)
	reach = func(o *Object) {
		for t := range o.dependencies() {
			switch n := t.node.Load(); {
			case !n.mark.Visit(mark):
			case n.departure != nil && n.departure.drain == d.drain:
				n.departure.waitFor(d)
			default:
				reach(t)
			}
		}
	}
	reach(d.o)
}

// moveLeavingUsers moves the links of old objects, which a change otherwise
// leaves alone, from what it has stopped to the successors.
func (c *Change) moveLeavingUsers(e *edit) {
	var slots []*slot
	seen := map[*slot]bool{}
	note := func(s *slot) {
		if s != nil && !seen[s] && !s.prop.parent && (c.isLeaving(s.owner) || s.owner.retired()) {
			seen[s], slots = true, append(slots, s)
		}
	}
	for _, o := range c.stopped {
		n := o.node.Load()
		for s := range n.holders {
			note(s)
		}
		if !o.where().parent.has(flagStopped) {
			note(n.slot)
		}
	}
	for _, s := range slots {
		e.mapLinks(s, s.current(), func(t *Object) *Object {
			if t.node.Load().swapped != c.swapped {
				return t
			}
			return c.successor(t)
		})
	}
}

// mapLinks sets s to what next makes of the items, leaving out nil and what s
// does not accept. It returns one of the items that were left out, if any.
func (e *edit) mapLinks(s *slot, items []*Object, next func(*Object) *Object) (lost *Object) {
	var mapped []*Object
	for _, t := range items {
		if n := next(t); n == t || n != nil && s.prop.accepts(n.Class()) {
			mapped = append(mapped, n)
		} else {
			lost = t
		}
	}
	if !slices.Equal(mapped, s.current()) {
		e.replace(s, mapped)
	}
	return lost
}

// A comeback realizes again what a failed change had stopped. The children that
// those objects' hooks had added are withdrawn, as the hooks will add them anew.
// Links to the old ones, and what others had put under them, move to the new.
type comeback struct {
	*Change
	ctx       context.Context
	down      map[*Object]bool    // that are yet to be realized again
	lost      map[*Object]bool    // that did not come back
	makers    map[*Object]*Object // for each withdrawn object, whose hook will replace it
	links     map[*slot][]*Object // that lead to withdrawn objects, as they were
	cut       map[*slot][]*Object // those of them that have been changed so far, as they were left
	orphans   []*Object           // that others had added under withdrawn objects
	withdrawn *drain
	err       error
}

// restartStopped brings back what c has stopped, once the new objects that took
// its place have gone in the drain unbuilt.
func (c *Change) restartStopped(ctx context.Context, unbuilt *drain) error {
	if c.stopped == nil {
		return nil
	}
	w := lockWalk()
	for _, d := range c.stopping.remaining() {
		if d.phase == beforeUnrealize && d.o.state() == Realized {
			w.callOff(d)
		}
	}
	w.unlock()
	c.tree.await(ctx, c.stopping.settled)
	inTheWay := func(d *departure) bool {
		return d.phase != ended && d.o.shape().exclusive && !d.o.node.Load().inHooks
	}
	// A successor that hangs in its own realize hook may have nothing, so the old one is tried anyway.
	vacated := c.tree.awaitFor(ctx, unbuilt.limit, func() bool { return !slices.ContainsFunc(unbuilt.departures, inTheWay) })

	b := comeback{Change: c, ctx: ctx, down: map[*Object]bool{}, lost: map[*Object]bool{}, makers: map[*Object]*Object{}, links: map[*slot][]*Object{}, cut: map[*slot][]*Object{}}
	if !b.begin(vacated) {
		return b.err
	}
	for _, o := range c.stopped {
		b.restart(o)
	}
	b.finish()
	return b.err
}

func (b *comeback) fail(o *Object, format string, args ...any) {
	err := fmt.Errorf("%s is down, as "+format, append([]any{o.label()}, args...)...)
	b.err, b.lost[o] = join(b.err, err), true
	o.announce(Unrealized)
	o.fail(err)
}

// begin withdraws what hooks had added, and reports whether there is work to do.
func (b *comeback) begin(vacated bool) bool {
	var stuck []*Object
	defer func() {
		for _, o := range stuck {
			b.fail(o, "it or its successor has not finished going down")
		}
	}()
	w := lockWalk()
	defer w.unlock()
	if b.tree.closed {
		return false
	}
	for _, o := range b.leaving { // so that hooks may add to them and link to them
		o.node.Load().leaving = false
	}
	b.joinable = true
	for _, o := range b.stopped {
		switch {
		case o.state() == Realized:
		case o.failed(): // it would only fail again; its owner will rebuild it
			b.keepDown(o)
		case !vacated || o.node.Load().departure != nil:
			stuck = append(stuck, o)
		default:
			b.down[o] = true
		}
	}
	maps.DeleteFunc(b.down, func(o *Object, _ bool) bool { return b.lost[o] })
	b.withdrawn = newDrain(b.ctx, b.tree, b.top)
	for _, o := range b.stopped { // parents first, as a rule
		if b.down[o] {
			b.withdrawChildren(w, o)
		}
	}
	b.withdrawn.connect()
	w.begin(b.withdrawn)
	return true
}

// keepDown leaves the descendants of a failed object down with it.
func (b *comeback) keepDown(top *Object) {
	for _, o := range top.subtree(nil) {
		b.lost[o] = b.lost[o] || o.state() != Realized
	}
}

func (b *comeback) withdrawChildren(w *walk, maker *Object) {
	var withdraw func(*Object)
	withdraw = func(o *Object) {
		n := o.node.Load()
		delete(b.down, o)
		b.makers[o] = maker
		for s := range n.holders {
			b.links[s] = s.current()
		}
		for child := n.first; child != nil; {
			this := child
			child = child.node.Load().next
			if this.node.Load().joined {
				withdraw(this)
			} else {
				this.Retain()
				w.disown(this)
				b.orphans = append(b.orphans, this)
			}
		}
		b.withdrawn.depart(o, removal)
	}
	for _, top := range maker.node.Load().made {
		if n := top.node.Load(); n.maker == maker && n.owned.Load() && !top.retired() && b.isArriving(top) {
			withdraw(top)
			w.postSubtree(top, Removed)
			w.disown(top)
		}
	}
}

// restart realizes o again, if it is down, after what it depends on.
func (b *comeback) restart(o *Object) {
	if !b.down[o] {
		return
	}
	delete(b.down, o)
	treeMu.Lock()
	needs := slices.Collect(o.dependencies())
	treeMu.Unlock()
	for _, t := range needs {
		if maker := b.makers[t]; maker != nil {
			b.restart(maker)
			continue
		}
		b.restart(t)
		if b.lost[t] {
			b.fail(o, "it needs %s", t.label())
			return
		}
	}
	e := lockTree()
	for _, s := range o.node.Load().slots {
		b.relink(e, s)
	}
	err := o.errorf(ErrState, "its tree has been closed")
	if !b.tree.closed {
		err = o.beginRealize(Unrealized)
	}
	b.realized = []*Object{o}
	e.unlock()
	if err == nil {
		err = o.realize(b.ctx, b.Change, nil, true)
	}
	if err == nil {
		err = b.buildDeferred(b.ctx)
	}
	w := lockWalk()
	realized := b.takeRealized()
	if err != nil {
		dr := b.unbuild(b.ctx, w, realized, o)
		w.unlock()
		b.fail(o, "it did not come back: %w", join(err, dr.settle(b.ctx)))
		return
	}
	for _, top := range o.node.Load().made {
		if top.node.Load().maker == o {
			w.postSubtree(top, Added)
		}
	}
	if o.node.Load().departure == nil {
		o.reopen()
	}
	w.unlock()
	for _, r := range realized {
		r.serve()
	}
}

// relink moves the links of s from withdrawn objects to their heirs so far. It
// returns one that has none, if any, and leaves alone a link that a hook has set.
func (b *comeback) relink(e *edit, s *slot) (lost *Object) {
	items, affected := b.links[s]
	if !affected || b.makers[s.owner] != nil || s.owner.count() == 0 {
		return nil
	}
	if left, ok := b.cut[s]; !ok || !slices.Equal(left, s.current()) {
		items = s.current()
	}
	b.links[s] = items
	lost = e.mapLinks(s, items, func(t *Object) *Object {
		if b.makers[t] == nil {
			return t
		}
		return t.heir()
	})
	b.cut[s] = s.current()
	return lost
}

// finish moves the remaining links, and gives the orphans their new parents.
func (b *comeback) finish() {
	w := lockWalk()
	b.joinable = false
	for s := range b.links {
		if lost := b.relink(&w.edit, s); lost != nil && !s.prop.weak && !s.owner.retired() {
			b.err = join(b.err, s.error(errorf(ErrNoObject, "its target %s is down", lost.label())))
		}
	}
	homeless := newDrain(b.ctx, b.tree, b.top)
	for _, o := range b.orphans {
		if !w.reattach(o) {
			b.err = join(b.err, fmt.Errorf("%s is down, as its parent did not come back", o.label()))
			for _, member := range o.subtree(nil) {
				homeless.depart(member, removal)
			}
			w.release(o)
		}
	}
	for _, o := range b.orphans {
		if o.retired() {
			w.dropLinksInto(o, func(s *slot) bool { return !s.owner.retired() })
		}
	}
	homeless.connect()
	w.begin(homeless)
	w.unlock()
}

// reattach moves a child that others added to the object that is now at its
// parent's path, and reports whether it could.
func (e *edit) reattach(o *Object) bool {
	at := o.where()
	parent := at.parent.heir()
	if parent == nil || parent.retired() || parent.node.Load().children[at.name] != nil {
		return false
	}
	_, s, err := parent.placeFor(at.name, o)
	if err != nil {
		return false
	}
	e.settleIn(o, parent, at.name, s)
	e.attach(o, nil)
	if s != nil {
		e.swapOwned(s, nil, o)
	}
	return true
}
