package kin

import (
	"context"
	"slices"
	"weak"
)

// Commit validates the change, realizes the new objects unseen, switches links
// and values, starts the new goroutines, and then unrealizes the old objects,
// which drain. If it fails before the switch, the tree is as it was, or the
// error says what is down. It returns [ErrBusy] rather than wait for a change
// that touches the same objects.
func (c *Change) Commit(ctx context.Context) error {
	c.checkOpen()
	defer c.Discard()
	if len(c.adds)+len(c.removes)+len(c.links)+len(c.values) == 0 {
		c.committed = true
		return nil
	}
	order, err := c.prepare()
	if err == nil {
		err = c.validate(order)
	}
	if err != nil {
		return err
	}
	var restore func() error
	if err = c.stopExclusive(ctx, order); err == nil {
		err = c.build(ctx, order)
	}
	if err == nil {
		restore, err = c.setComputed()
	}
	if err == nil {
		if err = c.commit(); err == nil {
			return c.retire(ctx)
		}
	}
	if restore != nil {
		err = join(err, restore())
	}
	return join(err, c.rollBack(ctx))
}

// prepare claims the objects, and returns the new ones in the order to realize them.
func (c *Change) prepare() ([]*Object, error) {
	e := lockTree()
	defer e.unlock()
	if err := c.claim(); err != nil {
		return nil, err
	}
	r, err := c.relink(false)
	if err = join(err, c.checkSetting()); err != nil {
		return nil, err
	}
	for _, s := range r.slots {
		if c.isArriving(s.owner) { // its hooks must see the new targets
			e.replace(s, r.items[s])
		}
	}
	c.joinable = true
	return inOrder(c.adds, func(o *Object, _ *node) bool { return c.isArriving(o) }), nil
}

// validate runs the checks that are user code.
func (c *Change) validate(order []*Object) (err error) {
	for _, o := range order {
		err = join(err, protect(o.checkProperties))
	}
	for _, o := range c.removes {
		if at := o.where(); err == nil && at.parent != nil {
			err = at.parent.veto("detach", at.parent.shape().detach, at.name, o)
		}
	}
	for _, o := range c.adds {
		if at := o.where(); err == nil && at.parent != nil {
			err = at.parent.veto("attach", at.parent.shape().attach, at.name, o)
		}
	}
	return err
}

func (c *Change) build(ctx context.Context, order []*Object) error {
	for _, o := range order {
		o.freeze()
	}
	for _, o := range order {
		if err := ctx.Err(); err != nil {
			return o.phaseError("realize", err)
		}
		if o.state() == Realized { // as the target of a child that a hook added
			continue
		}
		var old *Object
		if o.shape().handOver != nil {
			treeMu.Lock()
			old = c.predecessor(o)
			treeMu.Unlock()
		}
		if err := o.realize(ctx, old, Created); err != nil {
			return err
		}
		treeMu.Lock()
		wanted := c.joinable
		if wanted {
			c.realized = append(c.realized, o)
		}
		treeMu.Unlock()
		if !wanted { // a late hook added it
			return join(o.errorf(ErrState, "its change has failed"), o.unrealize(ctx, Realized, Created, undoAll))
		}
	}
	return nil
}

// commit makes the switch, unless the tree has changed so as to forbid it.
func (c *Change) commit() error {
	e := lockTree()
	r, err := c.relink(true)
	if err = join(err, c.checkSetting()); err != nil {
		e.unlock()
		return err
	}
	c.committed = true
	c.beginDrain(e)
	c.switchChildren(e, r)
	for _, s := range r.slots {
		e.replace(s, r.items[s])
	}
	for _, o := range c.realized {
		if c.isArriving(o) {
			e.post(o, Event{Kind: StateChanged, State: Realized})
		}
	}
	realized := c.realized
	c.unclaim()
	c.adds = nil
	treeMu.Unlock()

	c.setVars()
	for _, o := range realized {
		o.serve()
	}
	c.held, e.releases = append(c.held, e.releases...), nil // nothing is finalized before it is unrealized
	e.finish()
	return nil
}

func (c *Change) switchChildren(e *edit, r *relinking) {
	swapInList := func(s *slot, old, child *Object) {
		if _, relinked := r.items[s]; s != nil && !relinked {
			e.swapOwned(s, old, child)
		}
	}
	for _, old := range c.removes {
		if at := old.where(); at.parent != nil {
			e.postSubtree(old, Removed)
			e.release(old)
			if c.staged(at) == nil {
				swapInList(old.node.Load().slot, old, nil)
				e.detach(old)
			}
		} else {
			delete(roots, weak.Make(old))
		}
	}
	for _, o := range c.adds {
		if at := o.where(); c.unstage(o) {
			old := at.parent.node.Load().children[at.name]
			swapInList(o.node.Load().slot, old, o)
			e.attach(o, old)
			e.postSubtree(o, Added)
		} else {
			roots[weak.Make(o)] = struct{}{}
			e.postSubtree(o, Added)
		}
	}
}

// rollBack undoes the realizing, and brings back what was stopped.
func (c *Change) rollBack(ctx context.Context) (err error) {
	treeMu.Lock()
	c.joinable = false
	realized := c.realized
	treeMu.Unlock()
	for _, o := range slices.Backward(realized) {
		err = join(err, o.unrealize(ctx, Realized, Created, undoAll))
	}
	return join(err, c.restartStopped(ctx))
}
