package kin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kin/kin/internal/graph"
)

// An exclusive object, or one with state, goes down before its successor is built. Its children stop
// with it, and so do the departing users that could not follow it to a successor.
// Its other users stay up: they wait in Use until the change ends, and then find
// their link on the successor or, if the change has failed, the object realized again.
// An object that is restarted or has failed stops in the same way; but see change_overlap.go.

// makeWay stops what must stop before the arriving objects are built, and takes its state.
func (c *Change) makeWay(ctx context.Context, arriving []*Object) error {
	if len(c.leaving) == 0 || len(arriving) == 0 && !c.loads {
		return nil
	}
	broken := slices.DeleteFunc(slices.Clone(c.leaving), func(o *Object) bool {
		return !o.hasState() || !o.failed() && o.state() == Realized
	})
	err := c.tryAddedChildren(ctx)
	if err == nil {
		err = c.stopExclusive(ctx, arriving)
	}
	if err != nil {
		return err
	}
	salvaged := make([]*legacy, len(broken))
	for i, o := range broken {
		salvaged[i] = o.salvage(ctx)
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	for i, o := range broken {
		c.noteLegacy(o, salvaged[i])
	}
	return c.collectLegacies()
}

// stopExclusive makes way for the arriving objects.
func (c *Change) stopExclusive(ctx context.Context, arriving []*Object) error {
	mayStop := func(o *Object) bool { return c.mustStopFirst(o) || o.hasState() || c.loads }
	if !slices.ContainsFunc(c.leaving, mayStop) {
		return nil
	}
	treeMu.Lock()
	dr, err := c.beginStop(ctx, c.chooseStopped(arriving))
	treeMu.Unlock()
	if err != nil {
		return err
	}

	overrun := func(d *departure) bool { return d.step != nil && d.step.overrun }
	idle := func() bool { return dr.settled() || dr.outOfTheWay() }
	for progress := c.startStop(ctx, dr); progress && c.tree.await(ctx, idle); {
		treeMu.Lock()
		finished, stuck := dr.outOfTheWay(), slices.ContainsFunc(dr.departures, overrun)
		steps, limit := dr.steps, c.patience()
		treeMu.Unlock()
		if finished {
			return nil
		}
		progress = !stuck && c.awaitUsers(ctx, limit, func() bool { return dr.steps != steps || dr.outOfTheWay() })
	}
	cause := context.Cause(ctx)
	if cause == nil {
		cause = context.DeadlineExceeded
	}
	if err := unfinished(cause, dr); err != nil {
		return fmt.Errorf("could not stop what must make way: %w", join(err, dr.unquiet()))
	}
	return nil
}

// awaitUsers waits until a stop has moved on. After a moment, it goes on without
// what can overlap instead. It reports false if neither happens within the limit.
func (c *Change) awaitUsers(ctx context.Context, limit time.Duration, moved func() bool) bool {
	moment := min(limit, c.top.deadlines().Quiet)
	if c.tree.awaitFor(ctx, moment, moved) {
		return true
	}
	return ctx.Err() == nil && (c.overlapHeld() || c.tree.awaitFor(ctx, limit-moment, moved))
}

// patience returns how long to wait for the users of what c is stopping. An object with
// state gets only a short time, since its callers are waiting. But once it is unrealized,
// to give up would leave it down, so then it gets the full time. It needs treeMu.
func (c *Change) patience() time.Duration {
	remaining := c.stopping.remaining()
	inService := func(d *departure) bool { return d.phase == beforeUnrealize && d.o.has(flagStopped) }
	unrealized := func(d *departure) bool { return d.phase == beforeFlush }
	if slices.ContainsFunc(remaining, unrealized) && !slices.ContainsFunc(remaining, inService) {
		return c.top.deadlines().Drain
	}
	return c.stopping.limit
}

// findOccupants notes the exclusive objects that earlier changes removed and that
// are still draining at the paths of new objects. It needs treeMu.
func (c *Change) findOccupants() {
	if len(c.tree.occupied) == 0 {
		return
	}
	for _, o := range c.arriving {
		if d := c.tree.occupied[Path(o)]; d != nil {
			c.occupants = append(c.occupants, d)
		}
	}
}

// awaitOccupants waits until those have gone, since the new objects are their successors too.
func (c *Change) awaitOccupants(ctx context.Context) error {
	if c.occupants == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.top.deadlines().Drain)
	defer cancel()
	for _, d := range c.occupants {
		if !c.tree.await(ctx, func() bool { return d.phase == ended }) {
			treeMu.Lock()
			reason, _ := d.reason()
			treeMu.Unlock()
			held := d.o.errorf(ErrInUse, "the exclusive object that had this path is still draining (%s)", reason)
			return fmt.Errorf("%w: %w", held, context.Cause(ctx))
		}
	}
	return nil
}

// unquiet names the ways in which the objects with state of a stop are still held.
func (dr *drain) unquiet() (err error) {
	treeMu.Lock()
	defer treeMu.Unlock()
	for _, d := range dr.remaining() {
		if users := d.users(); users > 0 && d.o.hasState() && d.o.has(flagStopped) {
			err = join(err, d.o.notQuiet(users))
		}
	}
	return err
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
		inTheWay := c.mustStopFirst(o) && (all && o.shape().exclusive || c.successor(o) != nil || c.mayGainSuccessor(o))
		if inTheWay || c.heirClass(o) != nil || c.loads {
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

func (c *Change) beginStop(ctx context.Context, chosen []*Object) (*drain, error) {
	waits, err := c.orderStops(chosen)
	if err != nil {
		return nil, err
	}
	dr := newDrain(ctx, c.tree, c.top)
	ours := c.holds()
	c.passage = passage{carriers(chosen), ours}
	c.stopped, c.stopping, c.swapped = chosen, dr, make(chan struct{})
	for _, o := range chosen {
		o.node.Load().swapped = c.swapped
		dr.depart(o, stop).excuse(c, ours[o])
	}
	if i := slices.IndexFunc(chosen, (*Object).hasState); i >= 0 {
		dr.limit = chosen[i].deadlines().Quiet
		for _, o := range chosen {
			o.flags.Or(flagQuiet)
		}
	}
	for _, wait := range waits {
		wait.target.node.Load().departure.waitFor(wait.user.node.Load().departure)
	}
	for _, d := range dr.departures {
		if !d.o.usesParent() {
			d.countInParent()
		}
	}
	return dr, nil
}

// A stopOrder says that a target stops only after a user.
type stopOrder struct{ user, target *Object }

// orderStops finds what each of the chosen objects must wait for: all that the
// stop waits for and that uses it, near or far, since a last flush may pass through
// objects that stay up. Were such a flush to wait in Use, it would wait for itself.
func (c *Change) orderStops(chosen []*Object) (waits []stopOrder, err error) {
	stops := map[*Object]bool{}
	for _, o := range chosen {
		stops[o] = true
	}
	for _, user := range append(c.earlierUsers(chosen), chosen...) {
		mark := graph.NewWalk()
		var reach func(*Object)
		reach = func(o *Object) {
			for t := range o.dependencies() {
				switch n := t.node.Load(); {
				case !n.mark.Visit(mark):
				case stops[t]:
					waits = append(waits, stopOrder{user, t})
				case n.swapped != nil: // the two changes could wait for each other
					err = user.errorf(ErrBusy, "another change is swapping %s, which it needs to stop", t.label())
				default:
					reach(t)
				}
			}
		}
		reach(user)
	}
	return waits, err
}

// earlierUsers returns the objects that earlier changes removed and that must be
// done before the chosen ones stop: those whose links cannot follow, and their users.
func (c *Change) earlierUsers(chosen []*Object) (users []*Object) {
	mark := graph.NewWalk()
	var add func(*Object)
	add = func(o *Object) {
		n := o.node.Load()
		if d := n.departure; d == nil || d.course == stop || d.done || !n.mark.Visit(mark) {
			return
		}
		users = append(users, o)
		for user := range o.dependents() {
			add(user)
		}
	}
	for _, o := range chosen {
		for s := range o.node.Load().holders {
			if s.prop.parent || !s.prop.weak && !c.canFollow(s, o) {
				add(s.owner)
			}
		}
	}
	return users
}

// moveLeavingUsers moves the links of old objects, which a change otherwise
// leaves alone, from what it has stopped to the successors.
func (c *Change) moveLeavingUsers(e *edit) {
	if c.stopped == nil {
		return
	}
	var slots []*slot
	seen := map[*slot]bool{}
	note := func(s *slot) {
		if s == nil || seen[s] || s.prop.parent || !c.isLeaving(s.owner) && !s.owner.retired() {
			return
		}
		if d := s.owner.node.Load().departure; d == nil || !d.overlaps { // else its targets are waiting for it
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

// What a stopped object leaves of its state (life_legacy.go) is kept by path, and
// goes to whatever the change realizes there.

// heirClass returns the class that is to have the state of old, which is leaving,
// or nil. It needs treeMu.
func (c *Change) heirClass(old *Object) *Class {
	if !old.hasState() {
		return nil
	}
	if next := c.successor(old); next != nil {
		if isKin(next.Class(), old.Class().name, old.stateOutline()) {
			return next.Class()
		}
	} else if old.node.Load().joined && c.mayGainSuccessor(old) { // the hook that added it will add another
		return registry.names.Get(old.Class().name)
	}
	return nil
}

// checkState refuses, before anything stops, state that could not cross.
func (c *Change) checkState() (err error) {
	if !slices.ContainsFunc(c.leaving, (*Object).hasState) {
		return nil
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	for _, old := range c.leaving {
		if heir := c.heirClass(old); heir != nil && !c.loads {
			err = join(err, old.phaseError("replace", heir.checkFit(old.stateOutline())))
		}
	}
	return err
}

func (c *Class) checkFit(values []stateValue) (err error) {
	for _, v := range values {
		_, _, misfit := c.fitState(v.name, v.spelling)
		err = join(err, misfit)
	}
	return err
}

// collectLegacies notes what the stopped objects have left. It needs treeMu.
func (c *Change) collectLegacies() (err error) {
	for _, o := range c.leaving {
		left := o.life().legacy.Load()
		if c.noteLegacy(o, left) {
			err = join(err, o.phaseError("save its state", left.err))
		}
	}
	return err
}

// noteLegacy gives o's path a legacy, which may be nil, and reports whether it did. A
// path keeps one that it has already, as from a snapshot. It needs treeMu.
func (c *Change) noteLegacy(o *Object, left *legacy) bool {
	if left == nil || c.legacies[Path(o)] != nil {
		return false
	}
	if c.legacies == nil {
		c.legacies = map[string]*legacy{}
	}
	c.legacies[Path(o)] = left
	return true
}

// legacyFor returns the state that o is to start with, or nil. It needs treeMu.
func (c *Change) legacyFor(o *Object) *legacy {
	if c.legacies == nil {
		return nil
	}
	if left := c.legacies[Path(o)]; left != nil && isKin(o.Class(), left.class, left.values) {
		return left
	}
	return nil
}

// passOn marks the successors of plugged objects, and leaves the legacies of objects
// that did not realize with them, for their own successors. It needs treeMu.
func (c *Change) passOn(realized []*Object) {
	for _, old := range c.leaving {
		if old.has(flagPlugged) && c.successor(old) != nil {
			c.successor(old).flags.Or(flagPlugged)
		}
	}
	for _, o := range realized {
		if o.has(flagAbsent) {
			o.life().legacy.Store(c.legacies[Path(o)])
		}
	}
}

// tryAddedChildren makes sure that the objects with state that hooks have added can
// get quiet. Their makers stop first, and could not be brought back around them.
func (c *Change) tryAddedChildren(ctx context.Context) error {
	if c.loads || !slices.ContainsFunc(c.leaving, (*Object).hasState) {
		return nil
	}
	q, err := c.claimLull(ctx, func() (added []*Object) {
		for _, o := range c.leaving {
			if o.node.Load().joined && c.heirClass(o) != nil {
				added = append(added, o)
			}
		}
		return added
	})
	if err != nil {
		return err
	}
	defer q.end()
	return q.begin(ctx, nil)
}
