package kin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// When a change fails after it has stopped objects, they are realized again, each
// after what it depends on. What cannot be is left in the tree, down and failed.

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
func (c *Change) restartStopped(ctx context.Context, unbuilt *drain, cancelled bool) error {
	if c.stopped == nil {
		return nil
	}
	c.tree.awaitFor(ctx, unbuilt.limit, func() bool { return !slices.ContainsFunc(c.stopped, (*Object).isStranded) })
	w := lockWalk()
	for _, d := range c.stopping.remaining() {
		if d.phase == beforeUnrealize && d.o.state() == Realized {
			w.callOff(d)
		}
	}
	w.unlock()
	if cancelled {
		c.outlastCancellation(ctx, unbuilt)
	}
	c.tree.await(ctx, c.stopping.settled)
	inTheWay := func(d *departure) bool {
		if d.phase == ended || d.o.node.Load().inHooks {
			return false
		}
		old := d.o.heir()
		return d.o.shape().exclusive || old != nil && old.ensureNode().swapped == c.swapped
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

// lastComeback is how long Close lets a stop go on, so that its objects can come back
// for what is queued on their sockets. Some holds end only when the tree goes down.
const lastComeback = 5 * time.Second

// outlastCancellation gives what c had under way the time that the cancellation of c
// cut short. An object can come back only once it has stopped, and an exclusive
// successor that is still in its realize hook may have what the old one needs.
func (c *Change) outlastCancellation(ctx context.Context, unbuilt *drain) {
	deadlines := c.top.deadlines()
	c.tree.awaitFor(ctx, deadlines.Drain, func() bool { return c.tree.closing || c.stopping.finished() })
	c.tree.awaitFor(ctx, min(deadlines.Drain, lastComeback), c.stopping.finished)
	opening := func(d *departure) bool { return d.o.node.Load().inHooks && d.o.shape().exclusive }
	c.tree.awaitFor(ctx, deadlines.Hook, func() bool { return c.tree.closing || !slices.ContainsFunc(unbuilt.departures, opening) })
}

// isStranded reports whether o's state is out of reach for now: it is yet to stop,
// but the hook that added it must run again, and will add another. It needs treeMu.
func (o *Object) isStranded() bool {
	n := o.node.Load()
	if !n.joined || !o.hasState() || n.departure == nil {
		return false
	}
	for n.maker == nil && o.where().parent != nil {
		o = o.where().parent
		n = o.node.Load()
	}
	return n.maker != nil && n.maker.state() != Realized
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
	b.joinable, b.legacies = true, nil
	_ = b.collectLegacies() // what could not be copied is still in its object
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
	for _, o := range top.subtree() {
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
	var needs, makers []*Object
	for t := range o.dependencies() {
		switch maker := b.makers[t]; {
		case maker == nil:
			needs = append(needs, t)
		case checkAcyclic(o, maker, nil) == nil: // else the link is cut until the maker is back
			makers = append(makers, maker)
		}
	}
	treeMu.Unlock()
	for _, maker := range makers {
		b.restart(maker)
	}
	for _, t := range needs {
		b.restart(t)
		if b.lost[t] {
			b.fail(o, "it needs %s", t.label())
			return
		}
	}
	e := lockTree()
	if b.tree.closed {
		e.unlock()
		return
	}
	for _, s := range o.node.Load().slots {
		b.relink(e, s)
	}
	err := o.beginRealize(Unrealized)
	b.realized = []*Object{o}
	left := b.legacyFor(o)
	e.unlock()
	if err == nil {
		err = o.realize(b.ctx, b.Change, nil, left, true)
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
		if heir := t.heir(); heir != nil && (s.prop.weak || checkAcyclic(s.owner, heir, nil) == nil) {
			return heir
		}
		return nil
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
			for _, member := range o.subtree() {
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
	for _, o := range b.orphans { // the failure that kept it down has gone with its old parent
		if o.state() != Realized && !o.retired() && !o.failed() {
			b.fail(o, "its parent had failed")
		}
	}
}

// reattach moves a child that others added to the object that is now at its
// parent's path, and reports whether it could.
func (e *edit) reattach(o *Object) bool {
	at := o.where()
	parent := at.parent.heir()
	if parent == nil || parent.retired() || parent.node.Load().children.Get(at.name) != nil {
		return false
	}
	_, s, err := parent.placeFor(at.name, o)
	if err != nil || checkAdoption(parent, o) != nil {
		return false
	}
	e.settleIn(o, parent, at.name, s)
	e.attach(o, nil)
	if s != nil {
		e.swapOwned(s, nil, o)
	}
	return true
}
