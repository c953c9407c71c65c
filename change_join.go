package kin

import (
	"context"
	"slices"
)

// join realizes a child that a hook has attached to parent.
func (c *Change) join(ctx context.Context, parent, child *Object) error {
	undo := func() error { return child.withdraw(ctx) }
	order, err := c.claimJoined(child)
	if err == nil {
		err = new(Change).validate(order)
	}
	if err == nil {
		err = c.build(ctx, order)
	}
	if err != nil {
		return join(err, undo())
	}
	parent.addCleanup(cleanup{f: undo, revertOnly: true})
	return nil
}

func (c *Change) claimJoined(child *Object) ([]*Object, error) {
	treeMu.Lock()
	defer treeMu.Unlock()
	if !c.joinable {
		return nil, child.errorf(ErrBusy, "the change that was realizing its parent has ended")
	}
	first := len(c.arriving)
	if err := join(c.claimNew(child), c.checkNewLinks(c.arriving[first:])); err != nil {
		return nil, err
	}
	for _, o := range c.arriving[first:] {
		o.node.Load().joined = true
	}
	return inOrder([]*Object{child}, func(o *Object, _ *node) bool { return c.isArriving(o) && o.state() == Created }), nil
}

// withdraw takes back a child that a hook added.
func (o *Object) withdraw(ctx context.Context) (err error) {
	e := lockTree()
	if !o.node.Load().owned.Load() {
		e.unlock()
		return nil
	}
	objects := o.subtree(nil)
	members := make(map[*Object]bool, len(objects))
	for _, d := range objects {
		members[d] = true
	}
	order := inOrder(objects, func(d *Object, _ *node) bool { return members[d] })
	if o.node.Load().change == nil || o.node.Load().leaving { // its parent is exclusive, and was in service
		e.postSubtree(o, Removed)
	}
	for _, d := range objects {
		n := d.node.Load()
		if !n.leaving {
			n.change = nil
		}
		for s := range n.holders { // the links of others in service move on, or come back
			if !members[s.owner] && (!n.leaving || s.owner.state() == Unrealizing) {
				e.dropLink(s, d)
			}
		}
	}
	e.disown(o)
	o.node.Load().shown = false
	treeMu.Unlock()
	defer e.finish()
	for _, d := range slices.Backward(order) {
		err = join(err, d.unrealize(ctx, Realized, Created, undoAll))
	}
	return err
}
