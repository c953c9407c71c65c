package kin

import (
	"context"
	"slices"
)

// An added child goes one of three ways. Under a parent in service it is staged
// for the commit. Under one that is not yet realized it is attached at once. And
// from a realize hook it is attached and joins the hook's change.

// add stages child or, if parent is not in service, attaches it. It takes the
// place of the unrealized child old, if that is not nil. If ctx is that of a
// realize hook whose change is adding parent, add returns the hook's run, which
// must then be told of the child.
func (c *Change) add(ctx context.Context, parent *Object, name string, child, old *Object) (r *realizing, err error) {
	err = checkName("child", name)
	if err == nil {
		err = c.hold(parent)
	}
	if err == nil && child.refs.Load() == 0 {
		err = &Error{Path: child.label(), Err: ErrFinalized}
	}
	// A staged child is put to the veto at the commit, when it has its properties.
	live := err == nil && parent.state() == Realized && parent.claimedBy() == nil
	if err == nil && !live {
		err = parent.askVetoes(ctx, "attach", parent.shape().attach, name, child)
	}
	if err == nil {
		hook, _ := ctx.Value(realizingKey{}).(*realizing)
		r, err = c.place(hook, parent, name, child, old, live)
	}
	if err != nil {
		child.releaseIfNew(parent)
	}
	return r, err
}

// releaseIfNew drops the reference that a failed Add takes over. That of an
// object that is in a tree, or is the tree, was probably never the caller's to give.
func (o *Object) releaseIfNew(parent *Object) {
	o.ensureNode()
	treeMu.Lock()
	isNew := o.count() > 0 && parent.root() != o && o.checkUnplaced() == nil
	treeMu.Unlock()
	if isNew {
		o.Release()
	}
}

func (o *Object) claimedBy() *Change {
	treeMu.Lock()
	defer treeMu.Unlock()
	return o.node.Load().change
}

// place is the part of add that needs treeMu. Hook is the caller's, or nil.
func (c *Change) place(hook *realizing, parent *Object, name string, child, old *Object, live bool) (*realizing, error) {
	n, p := child.ensureNode(), parent.node.Load()
	e := lockTree()
	defer e.unlock()
	if err := checkAdoption(parent, child); err != nil {
		return nil, err
	}
	if err := child.checkUnplaced(); err != nil {
		return nil, err
	}
	switch state := parent.state(); {
	case p.change != nil && !p.leaving && (hook == nil || hook.change != p.change):
		return nil, parent.errorf(ErrBusy, "another change is adding it (a realize hook must pass its own context to Add)")
	case p.change != nil && (p.leaving || hook.ended || !p.change.joinable || live),
		p.change == nil && !parent.retired() && (state == Realizing || state == Unrealizing || live != (state == Realized)):
		return nil, parent.errorf(ErrBusy, "another change is adding or removing it")
	case state > Realized || parent.retired():
		return nil, parent.errorf(ErrState, "it has been taken out of service")
	}
	name, s, err := parent.placeFor(name, child)
	if err != nil {
		return nil, err
	}
	if other := p.children.Get(name); other != nil && other != old && !c.isRemoved(other) {
		return nil, parent.errorf(ErrExists, "it already has a child %q", name)
	} else if other := p.staged.Get(name); other != nil && other.node.Load().stagedBy == c {
		return nil, parent.errorf(ErrExists, "the change already adds a child %q", name)
	} else if other != nil {
		return nil, parent.errorf(ErrBusy, "another change is adding a child %q", name)
	}
	if s != nil && n.holders[s] > 0 {
		return nil, s.error(errorf(ErrExists, "it already links to the object that it is to own"))
	}
	if old != nil {
		if err := old.checkRemovable(); err != nil {
			return nil, err
		}
		if err := e.removeUnrealized(old); err != nil {
			return nil, err
		}
	}
	e.settleIn(child, parent, name, s)
	n.shown, n.joined = false, false
	if live {
		p.staged.Insert(&n.place.Load().entry)
		n.stagedBy, c.adds = c, append(c.adds, child)
		return nil, nil
	}
	e.attach(child, nil)
	if s != nil {
		e.swapOwned(s, nil, child)
	}
	if p.change == nil {
		e.postSubtree(child, Added)
		return nil, nil
	}
	hook.adds.Add(1)
	hook.claim(child)
	return hook, nil
}

// checkUnplaced needs treeMu.
func (o *Object) checkUnplaced() error {
	switch n := o.node.Load(); {
	case o.isClass():
		return o.errorf(ErrType, "a class cannot be in a tree")
	case n.change != nil || n.stagedBy != nil:
		return o.errorf(ErrBusy, "another change is adding or removing it")
	case n.owned.Load() || n.embedded:
		return o.errorf(ErrExists, "it already has a parent")
	case o.state() == Realizing || o.state() == Unrealizing || n.departure != nil && n.departure.course == rollback:
		return o.errorf(ErrBusy, "it is %v", o.state())
	case o.state() != Created:
		return o.errorf(ErrState, "it is %v, and an object is realized only once", o.state())
	}
	return nil
}

func (c *Change) addRoot(o *Object) error {
	if err := c.hold(o); err != nil {
		return err
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	if err := o.checkUnplaced(); err != nil {
		return err
	}
	n := o.node.Load()
	n.place.Store(nil)
	n.stagedBy, c.adds = c, append(c.adds, o)
	return nil
}

// Building realizes a change's new objects, which nothing outside it can see yet.
// Their hooks may add more, which join the change and are built on the spot.

// build realizes new objects, in order. If it is lenient, it leaves down what
// is optional and fails.
//
// An object may link to an old child whose successor a hook has yet to add. It is
// put off, with all that depends on it, for as long as others can be built first.
func (c *Change) build(ctx context.Context, order []*Object, lenient bool) error {
	for _, o := range order {
		o.freeze()
	}
	for force := false; len(order) > 0; {
		var later []*Object
		for _, o := range order {
			if o.state() == Realized || o.has(flagAbsent) { // realized as the target of a child that a hook added
				continue
			}
			if !force && c.mustWait(o, later != nil) {
				later = append(later, o)
				continue
			}
			force = false
			if err := c.buildOne(ctx, o); err != nil && !(lenient && c.leaveDown(ctx, o, err)) {
				return err
			}
		}
		force, order = len(later) == len(order), later
	}
	return nil
}

// mustWait reports whether o links to an old object that has no successor yet
// or, if others wait already, whether it depends on one of them.
func (c *Change) mustWait(o *Object, othersWait bool) bool {
	if !othersWait && len(c.removes) == 0 {
		return false
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	for t := range o.dependencies() {
		if othersWait && t.state() == Created || c.isLeaving(t) && c.successor(t) == nil {
			return true
		}
	}
	return false
}

func (c *Change) buildOne(ctx context.Context, o *Object) error {
	if ctx.Err() != nil {
		return o.phaseError("realize", context.Cause(ctx))
	}
	predecessor, left, err := c.beginRealize(o)
	if err == nil {
		err = o.realize(ctx, c, predecessor, left, false)
	}
	if err == nil {
		err = c.moveDevices(ctx, predecessor, o)
	}
	if err == nil {
		err = c.buildDeferred(ctx)
	}
	return err
}

// catchUp moves a link of a new object to the successors that hooks have added.
// An old target that has none yet, and has stopped, is hidden until the switch.
func (c *Change) catchUp(e *edit, s *slot) {
	items := s.current()
	if !slices.ContainsFunc(items, c.isLeaving) {
		return
	}
	lost := e.mapLinks(s, items, func(t *Object) *Object {
		if !c.isLeaving(t) {
			return t
		}
		next := c.successor(t)
		if next != nil && next.state() == Realized && (s.prop.weak || checkAcyclic(s.owner, next, c) == nil) { // else the commit refuses
			return next
		}
		if t.has(flagStopped) {
			return nil
		}
		return t
	})
	if _, staged := c.linked[s]; lost != nil && !staged {
		c.stageItems(s, items)
	}
}

// beginRealize returns what o takes over, if anything.
func (c *Change) beginRealize(o *Object) (predecessor *Object, left *legacy, err error) {
	e := lockTree()
	defer e.unlock()
	if !c.joinable || !c.isArriving(o) {
		return nil, nil, o.errorf(ErrState, "its change has failed")
	}
	for _, s := range o.node.Load().slots {
		c.catchUp(e, s)
	}
	if err := o.beginRealize(Created); err != nil {
		return nil, nil, err
	}
	c.realized = append(c.realized, o)
	if len(c.leaving) > 0 {
		predecessor = c.predecessor(o)
	}
	return predecessor, c.legacyFor(o), nil
}

// optionalAround returns the nearest of o and its ancestors that c may leave
// down if o does not realize, or nil. It needs treeMu.
func (c *Change) optionalAround(o *Object) *Object {
	for ; o.where().parent != nil && c.isArriving(o); o = o.where().parent {
		if !o.has(flagOptional) || o.node.Load().joined {
			continue
		}
		old := c.predecessor(o)
		if o.node.Load().stagedBy == c && old != nil && !old.failed() {
			return nil
		}
		return o
	}
	return nil
}

// leaveDown lets c go on without the new object o, which failed to realize, if
// that is optional or part of something that is. It reports whether it did.
func (c *Change) leaveDown(ctx context.Context, o *Object, cause error) bool {
	w := lockWalk()
	top := c.optionalAround(o)
	if top == nil || ctx.Err() != nil {
		w.unlock()
		return false
	}
	dr := newDrain(ctx, c.tree, top)
	members := top.subtree()
	for _, m := range members {
		n := m.node.Load()
		m.flags.Or(flagAbsent | flagStopped)
		if m.advance(Created, Unrealized) {
			m.setMode(watched)
			c.realized = append(c.realized, m)
		} else if n.departure == nil && m.state() != Unrealized {
			dr.depart(m, stop).excuse(c, n.creatorRefs)
		}
	}
	for _, m := range members {
		n := m.node.Load()
		for s := range n.holders {
			s.publish()
		}
		if n.slot != nil {
			n.slot.publish()
		}
	}
	dr.connect()
	w.begin(dr)
	w.unlock()
	top.fail(cause)
	c.tree.await(ctx, dr.settled)
	return true
}

// claim makes the subtree that a hook has attached a part of its change. It needs treeMu.
func (r *realizing) claim(top *Object) {
	c, maker := r.change, r.o.node.Load()
	c.joined.Store(true)
	top.node.Load().maker, maker.made = r.o, append(maker.made, top)
	for _, o := range top.subtree() {
		o.Retain()
		n := o.node.Load()
		n.change, n.joined, c.arriving = c, true, append(c.arriving, o)
	}
}

// adopt realizes the subtree that the hook has attached, or takes it away again.
func (r *realizing) adopt(ctx context.Context, top *Object) error {
	defer r.adds.Done()
	if top.findParentLink() != nil && top.where().parent.state() != Realized {
		treeMu.Lock()
		defer treeMu.Unlock()
		r.change.deferred = append(r.change.deferred, top)
		return nil
	}
	return r.change.buildAdded(ctx, top)
}

// buildDeferred realizes the children that hooks added to parents that they use,
// as far as those are realized by now.
func (c *Change) buildDeferred(ctx context.Context) error {
	for c.joined.Load() {
		treeMu.Lock()
		var top *Object
		if i := slices.IndexFunc(c.deferred, func(o *Object) bool { return o.where().parent.state() == Realized }); i >= 0 {
			top = c.deferred[i]
			c.deferred = slices.Delete(c.deferred, i, i+1)
		}
		treeMu.Unlock()
		if top == nil {
			return nil
		}
		if err := c.buildAdded(ctx, top); err != nil {
			return err
		}
	}
	return nil
}

func (c *Change) buildAdded(ctx context.Context, top *Object) error {
	treeMu.Lock()
	members := top.subtree()
	err := c.checkNewLinks(members)
	order := inOrder(members, func(o *Object) bool { return c.isArriving(o) && o.state() == Created })
	treeMu.Unlock()
	if err == nil {
		err = checkAllProperties(ctx, order)
	}
	if err == nil {
		err = c.build(ctx, order, false)
	}
	if err == nil {
		return nil
	}
	w := lockWalk()
	failed := slices.DeleteFunc(order, func(o *Object) bool { return o.state() != Realizing })
	members = top.subtree() // its hooks may have added more
	dr := c.unbuild(ctx, w, append(failed, members...), nil)
	for _, o := range members {
		if n := o.node.Load(); n.change == c {
			n.change = nil
		}
	}
	w.unlock()
	return join(err, dr.settle(ctx))
}

// takeRealized returns the objects that a rollback would have to undo, and forgets them.
func (c *Change) takeRealized() []*Object {
	objects := append(c.realized, c.deferred...)
	c.realized, c.deferred = nil, nil
	return objects
}

// unbuild rolls back those of the objects that c is adding. The object
// restarted, which may be nil, was in the tree before, and stays there, down.
func (c *Change) unbuild(ctx context.Context, w *walk, objects []*Object, restarted *Object) *drain {
	dr := newDrain(ctx, c.tree, c.top)
	dr.attended = true
	for _, o := range objects {
		n := o.node.Load()
		if !c.isArriving(o) || n.departure != nil {
			continue
		}
		excused := n.creatorRefs
		if state := o.state(); state == Created || state == Unrealized {
			excused = o.users()
		}
		course := rollback
		if o == restarted {
			course = stop
		}
		dr.depart(o, course).excuse(c, excused)
	}
	dr.connect()
	w.begin(dr)
	return dr
}
