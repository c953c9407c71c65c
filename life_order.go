package kin

// Departures are ordered by counting. Each counts the dependents that it waits for,
// and those list it, so that letting go takes no search. All here needs treeMu.

// waitFor makes d go down after its dependent user, which may be nil.
func (d *departure) waitFor(user *departure) {
	if user == nil {
		return
	}
	if d.course != removal && user.course != removal {
		d.outlive(user)
	}
	if user.done {
		return
	}
	d.fedBy++
	user.feeds = append(user.feeds, d)
	if user.keeping {
		d.keptBy++
		user.keeps = append(user.keeps, d)
	}
}

// connect makes each departure of a drain wait for those of its dependents.
func (dr *drain) connect() {
	for _, d := range dr.departures {
		n := d.o.node.Load()
		if n.owned.Load() {
			d.connectParent()
		}
		for s := range n.holders {
			switch user := s.owner.node.Load().departure; {
			case s.prop.parent && user != nil:
				d.waitFor(user)
				d.outlive(user) // no count orders these two
				if !user.done && user.provider == nil {
					user.provider = d
					d.drivers++
				}
			case !s.prop.weak:
				d.waitFor(user)
			case user != nil && user.drain == dr && !user.done && d.course == removal:
				d.pinnedBy++
				user.pins = append(user.pins, d)
				dr.unpinLater()
			}
		}
	}
}

// serveProvider keeps a driver that is unrealized within reach of its provider's
// field, if calls can still come into the provider from outside.
func (d *departure) serveProvider() {
	p := d.provider
	if p == nil || p.done || d.flushes || d.o.node.Load().slot == nil {
		return
	}
	if p.users() > 0 || p.fedBy > p.drivers {
		d.pinnedBy++
		p.pins = append(p.pins, d)
	}
}

// outlive makes the clean-ups of d wait for those of user.
func (d *departure) outlive(user *departure) {
	d.outlives++
	user.outlived = append(user.outlived, d)
}

func (d *departure) connectParent() {
	parent := d.o.where().parent.node.Load().departure
	switch {
	case !d.o.usesParent():
		d.waitFor(parent)
		d.countInParent()
	case parent != nil && d.course == removal: // it must be able to go first
		d.o.node.Load().owned.Store(false)
		d.o.refs.Add(-1)
	}
}

func (d *departure) countInParent() {
	parent := d.o.where().parent.node.Load().departure
	if parent != nil && parent.drain == d.drain && parent.inService > 0 && d.inService > 0 && d.parent == nil {
		d.parent = parent
		parent.inService++
	}
}

// leaveService tells the ancestors of d that it is unrealized, or not worth waiting for.
func (w *walk) leaveService(d *departure) {
	if d.stopped {
		return
	}
	d.stopped = true
	w.countOut(d)
}

func (w *walk) countOut(d *departure) {
	for ; d != nil; d = d.parent {
		d.inService--
		if d.inService > 0 {
			return
		}
		w.wake(d)
	}
}

// outwait stops waiting for the children that came up before d's object did, and
// so can do without it, lest one that is slow hold up its siblings. It takes treeMu.
func (d *departure) outwait() {
	w := lockWalk()
	defer w.unlock()
	for child := d.o.node.Load().first; child != nil; child = child.node.Load().next {
		n := child.node.Load()
		if c := n.departure; c != nil && c.parent == d && c.inService > 0 && n.maker == nil && !n.embedded {
			c.parent = nil
			w.countOut(d)
		}
	}
}

// stopKeeping lets the targets of d be unrealized.
func (w *walk) stopKeeping(d *departure) {
	for _, t := range d.keeps {
		t.keptBy--
		w.wake(t)
	}
	d.keeps, d.keeping = nil, false
}

// letGo tells the targets of d that it is done with them.
func (w *walk) letGo(d *departure) {
	w.stopKeeping(d)
	w.unpin(d)
	for _, t := range d.feeds {
		t.fedBy--
		w.wake(t)
	}
	if d.provider != nil {
		d.provider.drivers--
	}
	d.feeds, d.provider, d.done = nil, nil, true
}

func (w *walk) unpin(d *departure) {
	for _, t := range d.pins {
		t.pinnedBy--
		w.wake(t)
	}
	d.pins = nil
}

// yield is called when d cannot go on for a time that nothing bounds: it is held,
// or its user code has overrun. Only a last flush is worth holding up its targets
// for, and not even that once the tree's time has run out.
func (w *walk) yield(d *departure, overrun bool) {
	t := d.drain.tree
	w.leaveService(d)
	switch {
	case t.desperate || overrun && (t.closed || d.phase > beforeCleanUp):
		w.letGo(d)
	case !d.flushes:
		w.stopKeeping(d)
	}
}
