package kin

import (
	"context"
)

// An added child goes one of three ways. Under a parent in service it is staged
// for the commit. Under one that is not yet realized it is attached at once. And
// from a realize hook it is attached and joins the hook's change (change_build.go).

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
	if other := p.children[name]; other != nil && other != old && !c.removing[other] {
		return nil, parent.errorf(ErrExists, "it already has a child %q", name)
	} else if other := p.staged[name]; other != nil && other.node.Load().stagedBy == c {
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
		if p.staged == nil {
			p.staged = map[string]*Object{}
		}
		p.staged[name], n.stagedBy, c.adds = child, c, append(c.adds, child)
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
