package kin

// add stages or attaches child. If it may join one, it returns the change under
// way that is to realize child.
func (c *Change) add(parent *Object, name string, child *Object, mayJoin bool) (under *Change, err error) {
	err = checkName("child", name)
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
	if err == nil {
		under, err = c.place(parent, name, child, live, mayJoin)
	}
	if err != nil {
		child.releaseIfNew(parent)
	}
	return under, err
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
