package kin

import (
	"context"
	"reflect"
	"slices"
	"strconv"
)

// A Change is a transaction on one tree. Add, Remove, Replace and Set stage
// edits, and Commit makes all of them or none. Edits to objects that are not yet
// realized take effect at once, which is how a new subtree is put together.
//
// The zero value is ready. A Change belongs to one goroutine, must not be
// copied, and must end in Commit or Discard, since it reserves names.
type Change struct {
	adds    []*Object // the tops of the new subtrees
	removes []*Object // the tops of the old ones
	links   []linkEdit
	values  []valueEdit
	held    []*Object // references that last until it ends
	closing *Object   // a root whose creator's reference goes with the commit

	// Guarded by treeMu, since hooks add to them.
	removing     map[*Object]bool // the members of removes
	arriving     []*Object
	leaving      []*Object
	realized     []*Object           // in order
	joinable     bool                // hooks may add children
	predecessors map[*Object]*Object // of new objects that have a hand-over hook

	stopped   []*Object // exclusive objects, in order
	ended     bool
	committed bool
	drain     *drain
}

type linkEdit struct {
	slot    *slot
	targets []*Object
}

type valueEdit struct {
	o     *Object
	prop  *property
	value reflect.Value
}

func (c *Change) checkOpen() {
	if c.ended {
		panic("kin: Change used after Commit or Discard")
	}
}

func (c *Change) hold(o *Object) error {
	if sealed() {
		return notInGuest("change the tree")
	}
	c.checkOpen()
	if err := o.own(); err != nil {
		return err
	}
	o.ensureNode()
	c.held = append(c.held, o)
	return nil
}

// Add stages what the function [Add] does, and takes over the caller's
// reference likewise. From now on child has its path, so its links can be set
// by path, but nothing else in the tree can see it. To add under a name that
// the change has removed is to replace.
func (c *Change) Add(parent Instance, name string, child Instance) error {
	return c.add(nil, handle(parent), name, handle(child))
}

// Replace stages the replacement of old, with its descendants, by successor,
// and takes over the caller's reference to that. Links to an old object move to
// the new one at the same path, without their holders being rebuilt.
func (c *Change) Replace(old, successor Instance) error {
	at := handle(old).where()
	if err := c.Remove(old); err != nil {
		handle(successor).releaseIfNew(handle(old))
		return err
	}
	return c.Add(at.parent, at.name, successor)
}

// Set stages what the function [Set] does. The value is converted and checked
// now. The inline children that a link or list no longer names are removed, and
// staged ones that a list does not name come last.
func (c *Change) Set(o Instance, name string, value any) error {
	c.checkOpen()
	return handle(o).set(name, value, c)
}

func (c *Change) stageValue(o *Object, p *property, v reflect.Value) error {
	c.values = append(c.values, valueEdit{o, p, v})
	return c.hold(o)
}

func (c *Change) stageLink(s *slot, targets []*Object) error {
	held, err := s.retainTargets(targets)
	if err == nil {
		c.held, c.links = append(c.held, held...), append(c.links, linkEdit{s, targets})
	}
	return err
}

// add may join a change under way only if it has a context to realize with.
func (c *Change) add(ctx context.Context, parent *Object, name string, child *Object) error {
	err := checkName("child", name)
	if err == nil {
		err = c.hold(parent)
	}
	if err == nil && child.refs.Load() == 0 {
		err = &Error{Path: child.label(), Err: ErrFinalized}
	}
	// A staged child is put to the veto at the commit, when it has its properties.
	live := parent.state() == Realized && parent.claimedBy() == nil
	if err == nil && !live {
		err = parent.veto("attach", parent.shape().attach, name, child)
	}
	var under *Change
	if err == nil {
		under, err = c.place(parent, name, child, live, ctx != nil)
	}
	if err != nil {
		child.releaseIfNew(parent)
		return err
	}
	if under != nil {
		return under.join(ctx, parent, child)
	}
	return nil
}

// releaseIfNew drops the reference that a failed Add takes over. That of an
// object that is in a tree, or is the tree, was probably never the caller's to give.
func (o *Object) releaseIfNew(parent *Object) {
	o.ensureNode()
	treeMu.Lock()
	isNew := o.refs.Load() > 0 && parent.root() != o && o.checkUnplaced() == nil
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

// place stages or attaches child. It returns the change under way that is to realize it.
func (c *Change) place(parent *Object, name string, child *Object, live, mayJoin bool) (under *Change, err error) {
	n, p := child.ensureNode(), parent.node.Load()
	e := lockTree()
	defer e.unlock()
	if err := checkAcyclic(parent, child, nil); err != nil {
		return nil, &Error{Path: parent.label(), Err: err}
	}
	if err := child.checkUnplaced(); err != nil {
		return nil, err
	}
	switch state := parent.state(); {
	case p.change != nil && (!mayJoin || p.leaving || !p.change.joinable || live),
		p.change == nil && (state == Realizing || state == Unrealizing || live != (state == Realized)):
		return nil, parent.errorf(ErrBusy, "another change is adding or removing it")
	case state > Realized || parent.retired():
		return nil, parent.errorf(ErrState, "it has been taken out of service")
	}
	name, s, err := parent.placeFor(name, child)
	if err != nil {
		return nil, err
	}
	if old := p.children[name]; old != nil && !c.removing[old] {
		return nil, parent.errorf(ErrExists, "it already has a child %q", name)
	} else if other := p.staged[name]; other != nil && other.node.Load().stagedBy == c {
		return nil, parent.errorf(ErrExists, "the change already adds a child %q", name)
	} else if other != nil {
		return nil, parent.errorf(ErrBusy, "another change is adding a child %q", name)
	}
	if s != nil && n.holders[s] > 0 {
		return nil, s.error(errorf(ErrExists, "it already links to the object that it is to own"))
	}
	n.place.Store(&place{parent, name})
	n.slot, n.shown = s, false
	if live {
		if p.staged == nil {
			p.staged = map[string]*Object{}
		}
		p.staged[name], n.stagedBy, c.adds = child, c, append(c.adds, child)
		return nil, nil
	}
	if e.attach(child, nil); s != nil {
		e.swapOwned(s, nil, child)
	}
	if p.change == nil {
		e.postSubtree(child, Added)
	}
	return p.change, nil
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
	case o.state() == Realizing || o.state() == Unrealizing:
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

// Remove stages what the function [Remove] does.
func (c *Change) Remove(obj Instance) error {
	o := handle(obj)
	if err := c.hold(o); err != nil {
		return err
	}
	at := o.where()
	if at.parent != nil && at.parent.state() == Created {
		if err := at.parent.veto("detach", at.parent.shape().detach, at.name, o); err != nil {
			return err
		}
	}
	e := lockTree()
	defer e.unlock()
	switch n := o.node.Load(); {
	case n.change != nil || n.stagedBy != nil:
		return o.errorf(ErrBusy, "another change is adding or removing it")
	case n.embedded:
		return o.errorf(ErrInUse, "it is embedded in its parent")
	case !n.owned.Load() || n.drain.Load() != nil:
		return o.errorf(ErrNoObject, "it is not a child in any tree")
	case o.state() != Created:
		c.markRemoved(o)
		return nil
	}
	return e.removeUnrealized(o)
}

func (c *Change) removeRoot(o *Object) error {
	if err := c.hold(o); err != nil {
		return err
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	switch {
	case o.where().parent != nil:
		return o.errorf(ErrState, "it is not a root; use Remove")
	case o.node.Load().change != nil:
		return o.errorf(ErrBusy, "another change is realizing or unrealizing it")
	case o.state() != Realized:
		return o.errorf(ErrState, "it is %v", o.state())
	}
	c.markRemoved(o)
	return nil
}

func (c *Change) markRemoved(o *Object) {
	if c.removing == nil {
		c.removing = map[*Object]bool{}
	}
	if !c.removing[o] {
		c.removing[o], c.removes = true, append(c.removes, o)
	}
}

// removeUnrealized removes a subtree that was never in service, if nothing else links to it.
func (e *edit) removeUnrealized(top *Object) error {
	objects, mark := top.subtree(nil), newMark()
	for _, o := range objects {
		o.node.Load().visit(mark)
	}
	outside := func(s *slot) bool { return s.owner.node.Load().mark != mark }
	for _, o := range objects {
		if err := o.checkUnheld(outside); err != nil {
			return err
		}
	}
	for _, o := range objects {
		for s := range o.node.Load().holders {
			if s.prop.weak && outside(s) {
				e.replace(s, slices.DeleteFunc(slices.Clone(s.current()), func(t *Object) bool { return t == o }))
			}
		}
	}
	e.postSubtree(top, Removed)
	e.disown(top)
	top.node.Load().place.Store(nil)
	return nil
}

// disown detaches a child at once, and releases it.
func (e *edit) disown(o *Object) {
	n := o.node.Load()
	if n.slot != nil {
		e.swapOwned(n.slot, o, nil)
		n.slot.current()
		n.slot = nil
	}
	e.detach(o)
	e.release(o)
}

// checkUnheld names the strong links to o that count. It needs treeMu.
func (o *Object) checkUnheld(counts func(*slot) bool) error {
	var holders []string
	for s := range o.node.Load().holders {
		if !s.prop.weak && !s.owner.retired() && counts(s) {
			holders = append(holders, s.label())
		}
	}
	return o.inUse(holders)
}

func (o *Object) inUse(holders []string) error {
	if holders == nil {
		return nil
	}
	slices.Sort(holders)
	return o.errorf(ErrInUse, "in use: linked from %s", abridge(holders))
}

// retired reports whether o has been removed, or is being finalized.
func (o *Object) retired() bool { return o.node.Load().drain.Load() != nil || o.refs.Load() == 0 }

func (o *Object) veto(phase string, hooks []func(*Object, string, *Object) error, name string, child *Object) error {
	for _, f := range hooks {
		if err := protect(func() error { return f(o, name, child) }); err != nil {
			return o.phaseError(phase+" "+strconv.Quote(name), err)
		}
	}
	return nil
}

// Discard abandons what is staged and releases the new objects. After Commit,
// or a second time, it does nothing.
func (c *Change) Discard() {
	if c.ended {
		return
	}
	c.ended = true
	if len(c.adds)+len(c.leaving) > 0 {
		e := lockTree()
		c.unclaim()
		for _, o := range slices.Backward(c.adds) {
			if c.unstage(o) {
				o.node.Load().slot = nil
				e.release(o)
			}
		}
		e.unlock()
	}
	c.releaseHeld()
}

func (c *Change) releaseHeld() {
	held := c.held
	c.held, c.links, c.values, c.arriving, c.realized, c.predecessors = nil, nil, nil, nil, nil, nil
	releaseAll(held)
}

// unstage gives up o's reservation, and reports whether it has a parent.
func (c *Change) unstage(o *Object) bool {
	at := o.where()
	if o.node.Load().stagedBy = nil; at.parent == nil {
		return false
	}
	p := at.parent.node.Load()
	if delete(p.staged, at.name); len(p.staged) == 0 {
		p.staged = nil
	}
	return true
}

// Committed reports whether Commit took effect. If it did, Commit's error comes
// from the objects that went.
func (c *Change) Committed() bool { return c.committed }
