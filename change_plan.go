package kin

import (
	"cmp"
	"slices"

	"github.com/kin/kin/internal/graph"
)

// This file works out what a change amounts to, and whether it is allowed. All
// of it needs treeMu.

// claim takes the old and new subtrees for c.
func (c *Change) claim() error {
	for _, l := range c.links {
		for _, o := range l.slot.ownedOutside(l.targets) {
			c.markRemoved(o)
		}
	}
	for _, top := range c.removes {
		if n := top.node.Load(); n.change == c {
			continue
		} else if top.retired() || !n.owned.Load() {
			return top.errorf(ErrNoObject, "it has been removed")
		}
		for o := range top.descent() {
			n := o.node.Load()
			if n.change == c {
				continue
			}
			if n.change == nil && n.swapped != nil {
				return o.errorf(ErrBusy, "its state is being saved or loaded")
			}
			if n.change != nil || n.staged.Len() > 0 || o.state() != Realized && !o.has(flagStopped) {
				return o.errorf(ErrBusy, "another change is adding or removing it or its children")
			}
			n.change, n.leaving, c.leaving = c, true, append(c.leaving, o)
		}
	}
	// A top that lies inside another goes with that one.
	c.removes = slices.DeleteFunc(c.removes, func(o *Object) bool {
		parent := o.where().parent
		return parent != nil && c.isLeaving(parent)
	})
	for _, top := range c.adds {
		if err := c.claimNew(top); err != nil {
			return err
		}
	}
	return nil
}

func (c *Change) claimNew(top *Object) error {
	for o := range top.descent() {
		if o.state() != Created || o.retired() {
			return o.errorf(ErrBusy, "it is %v", o.state())
		}
		o.Retain()
		o.node.Load().change, c.arriving = c, append(c.arriving, o)
	}
	return nil
}

// unclaim lets other changes have c's objects, and the users of those that it
// stopped go on. It leaves the references that claimNew took to be released.
func (c *Change) unclaim() {
	c.joinable = false
	for o := range both(c.arriving, c.leaving) {
		if n := o.node.Load(); n.change == c {
			n.change, n.leaving = nil, false
		}
	}
	for _, o := range c.stopped {
		o.node.Load().swapped = nil
	}
	if c.swapped != nil {
		close(c.swapped)
	}
	if len(c.arriving) > 0 {
		c.held = append(c.arriving, c.held...)
	}
	c.arriving, c.leaving, c.realized, c.stopped, c.swapped = nil, nil, nil, nil, nil
}

func (c *Change) isLeaving(o *Object) bool {
	n := o.node.Load()
	return n.change == c && n.leaving
}

func (c *Change) isArriving(o *Object) bool {
	n := o.node.Load()
	return n.change == c && !n.leaving
}

// staged returns the object that c adds at a place, or nil.
func (c *Change) staged(at place) *Object {
	if at.parent != nil {
		if o := at.parent.node.Load().staged.Get(at.name); o != nil && o.node.Load().stagedBy == c {
			return o
		}
	}
	return nil
}

// successor returns the new object that will have the path of old, or nil.
func (c *Change) successor(old *Object) *Object {
	at := old.where()
	if at.parent == nil || !c.isLeaving(at.parent) {
		return c.staged(at)
	}
	if parent := c.successor(at.parent); parent != nil {
		return parent.node.Load().children.Get(at.name)
	}
	return nil
}

// predecessor is the inverse of successor.
func (c *Change) predecessor(o *Object) *Object {
	at := o.where()
	parent := at.parent
	if parent != nil && c.isArriving(parent) {
		parent = c.predecessor(parent)
	}
	if parent != nil {
		if old := parent.node.Load().children.Get(at.name); old != nil && c.isLeaving(old) {
			return old
		}
	}
	return nil
}

// mayGainSuccessor reports whether a realize hook could yet add old's successor.
func (c *Change) mayGainSuccessor(old *Object) bool {
	for ; c.isLeaving(old); old = old.where().parent {
		if s := c.successor(old); s != nil {
			return len(s.shape().stages) > 0
		} else if old.where().parent == nil {
			break
		}
	}
	return false
}

// A relinking is the final content of the slots that a change touches, apart
// from lists that only gain or lose inline children.
type relinking struct {
	slots []*slot
	items map[*slot][]*Object
}

func (r *relinking) set(s *slot, items []*Object) {
	if _, ok := r.items[s]; !ok {
		r.slots = append(r.slots, s)
	}
	if r.items == nil {
		r.items = map[*slot][]*Object{}
	}
	r.items[s] = items
}

// relink works out r, which is empty, and checks it. Before the new objects are
// built, it passes over links whose successor a hook may add.
func (c *Change) relink(r *relinking, built bool) error {
	for _, l := range c.links {
		if c.isLeaving(l.slot.owner) {
			continue
		}
		if slices.ContainsFunc(l.slot.ownedOutside(l.targets), func(o *Object) bool { return !c.isLeaving(o) }) {
			return l.slot.error(errorf(ErrBusy, "another change has given it a child"))
		}
		r.set(l.slot, l.targets)
	}
	touch := func(s *slot) {
		if _, ok := r.items[s]; !ok {
			r.set(s, s.current())
		}
	}
	for o := range both(c.removes, c.adds) {
		if s := o.node.Load().slot; s != nil && (!s.prop.list || s.prop.Required && s.len() <= len(c.removes)) {
			touch(s)
		}
	}
	for _, o := range c.leaving {
		for s := range o.node.Load().holders {
			if !c.isLeaving(s.owner) && !s.owner.retired() {
				touch(s)
			}
		}
	}
	if r.slots == nil {
		return c.checkNewLinks(c.arriving)
	}
	if err := c.checkRemovable(r, built); err != nil {
		return err
	}
	for _, s := range r.slots {
		items, err := c.retarget(s, r.items[s], built)
		if err != nil {
			return err
		}
		r.items[s] = items
	}
	if err := c.addInline(r); err != nil {
		return err
	}
	return c.checkLinks(r)
}

// checkRemovable refuses to remove what a strong link would still lead to.
func (c *Change) checkRemovable(r *relinking, built bool) error {
	var lost *Object
	for _, s := range r.slots {
		for _, t := range r.items[s] {
			if !s.prop.weak && !s.owns(t) && c.isLeaving(t) && c.successor(t) == nil && (built || !c.mayGainSuccessor(t)) {
				lost = cmp.Or(lost, t)
			}
		}
	}
	if lost == nil {
		return nil
	}
	var holders []string
	for _, s := range r.slots {
		if !s.prop.weak && !s.owns(lost) && slices.Contains(r.items[s], lost) {
			holders = append(holders, s.label())
		}
	}
	return lost.inUse(holders)
}

// retarget returns items with each leaving object replaced by its successor.
func (c *Change) retarget(s *slot, items []*Object, built bool) (final []*Object, err error) {
	for _, t := range items {
		if c.isLeaving(t) {
			if next := c.successor(t); next != nil {
				if t, err = next, s.checkType(next); err != nil {
					return nil, err
				}
			} else if s.owns(t) || s.prop.weak && (built || !c.mayGainSuccessor(t)) {
				continue
			}
		}
		final = append(final, t)
	}
	return final, nil
}

// addInline puts the staged inline children in the slots that do not name them.
func (c *Change) addInline(r *relinking) error {
	mark := graph.NewWalk()
	for s, items := range r.items {
		for _, t := range items {
			if s.owns(t) {
				t.node.Load().mark.Visit(mark)
			}
		}
	}
	for _, o := range c.adds {
		n := o.node.Load()
		items, touched := r.items[n.slot]
		_, linked := c.linked[n.slot]
		switch {
		case !touched || n.mark.Visited(mark):
		case n.slot.prop.list:
			r.items[n.slot] = append(items, o)
		case len(items) > 0 && linked:
			return n.slot.error(errorf(ErrExists, "the change gives it both a link and an inline child"))
		default:
			r.items[n.slot] = []*Object{o}
		}
	}
	return nil
}

// checkLinks tries the relinking out, unseen by readers.
func (c *Change) checkLinks(r *relinking) error {
	old := make([][]*Object, len(r.slots))
	for i, s := range r.slots {
		old[i] = s.put(r.items[s])
	}
	defer func() {
		for i, s := range r.slots {
			s.put(old[i])
		}
	}()
	// A search from each link costs little as a rule, but one pass over all bounds the worst case.
	few := len(r.slots) <= 16
	for i, s := range r.slots {
		if n := s.owner.node.Load(); s.owner.retired() {
			return s.error(errorf(ErrNoObject, "the object has been removed"))
		} else if n.change != nil && n.change != c && !s.prop.weak {
			return s.error(ErrBusy)
		}
		if err := s.checkItems(r.items[s], old[i], c, few); err != nil {
			return err
		}
	}
	if !few {
		if err := c.findCycle(r.slots); err != nil {
			return err
		}
	}
	return c.checkNewLinks(c.arriving)
}

// findCycle reports a cycle among all that the owners of the slots depend on.
func (c *Change) findCycle(slots []*slot) (err error) {
	owners := make([]*Object, len(slots))
	for i, s := range slots {
		owners[i] = s.owner
	}
	dependencyGraph(c.staying).Order(owners, func(cycle []*Object) {
		if err == nil {
			err = &Error{Path: cycle[0].label(), Err: cycleError(cycle)}
		}
	})
	return err
}

// checkNewLinks checks the links that new objects were given before they had a tree.
func (c *Change) checkNewLinks(objects []*Object) error {
	for _, o := range objects {
		if !c.isArriving(o) {
			continue
		}
		for _, s := range o.node.Load().slots {
			for _, t := range s.current() {
				if err := s.checkTarget(t, c); err != nil {
					return s.error(err)
				}
			}
		}
	}
	return nil
}

// checkSetting makes sure that the objects with staged values are still there.
func (c *Change) checkSetting() error {
	for _, v := range c.values {
		if n := v.o.node.Load(); v.o.retired() {
			return v.o.errorf(ErrNoObject, "it has been removed")
		} else if n.change != nil && n.change != c {
			return v.o.errorf(ErrBusy, "another change is adding or removing it")
		}
	}
	return nil
}
