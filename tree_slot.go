package kin

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/internal/graph"
)

// A slot keeps its items twice: as the truth, under treeMu, and published for
// readers. Each target also lists the slots that hold it, so that a change can find
// the links that it must move or refuse.

// A slot is the field behind a link, a child, or a list of either.
type slot struct {
	one   atomic.Pointer[Object] // what readers of a single link see
	more  atomic.Pointer[slotDetails]
	owner *Object
	prop  *property
}

// slotDetails is the rest of a slot, which one that stays empty does without.
type slotDetails struct {
	many  atomic.Pointer[itemList] // what readers of a list see; nil while it must be made anew
	hides atomic.Bool              // readers do not see the items that are absent

	// Guarded by treeMu.
	listed   bool                // in its owner's node
	items    []*Object           // never changed in place, only appended to
	replaced map[*Object]*Object // edits to items that wait for a reader; nil drops
	dropped  int                 // the items that those edits drop
	trimmed  int                 // the dropped items that the array of items still holds, at most
}

func (s *slot) details() *slotDetails { return ensure(&s.more) }

// len returns the number of items in constant time. It needs treeMu.
func (s *slot) len() int {
	d := s.details()
	return len(d.items) - d.dropped
}

// lenIfEdited returns the number of items if reading them could take a copy, and else 0.
func (s *slot) lenIfEdited() int {
	treeMu.Lock()
	defer treeMu.Unlock()
	if s.details().replaced == nil {
		return 0
	}
	return s.len()
}

func (s *slot) label() string         { return s.owner.label() + " (" + s.prop.Name + ")" }
func (s *slot) error(err error) error { return s.owner.propertyError(s.prop.Name, err) }

// owns reports whether t is an inline child of the slot.
func (s *slot) owns(t *Object) bool { return t.node.Load().slot == s }

func (s *slot) check() {
	if s.owner == nil || fieldAt[slot](s.prop.at(s.owner)) != s {
		panic("kin: a Link or Child must be a tagged field of an object made by kin.New, and must not be copied")
	}
}

func (s *slot) checkType(t *Object) error {
	if c := t.Class(); !s.prop.accepts(c) {
		want := s.prop.target.String()
		if d := s.prop.describe(); d.TargetClass != nil {
			want = d.TargetClass.name
		}
		return s.error(errorf(ErrType, "expected a %s, but %s is a %s", cmp.Or(s.prop.targetClass, want), t.label(), c.name))
	}
	return nil
}

// published returns the items of a list as they are now.
func (s *slot) published() *itemList {
	d := s.more.Load()
	if d == nil {
		return noItems
	}
	if l := d.many.Load(); l != nil {
		return l
	}
	if s.one.Load() == withheld {
		panic(errWithheld)
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	if d.many.Load() == nil {
		s.publish()
	}
	return d.many.Load()
}

// snapshot returns the items as access by name sees them, absent ones too. The
// caller must not change them. After an append it takes constant time, as it
// publishes nothing.
func (s *slot) snapshot() []*Object {
	d := s.more.Load()
	if d == nil {
		return nil
	}
	if l := d.many.Load(); s.prop.list && l != nil && !d.hides.Load() {
		return l.objects
	}
	if t := s.one.Load(); t != nil {
		return []*Object{t}
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	return slices.Clip(s.current())
}

// current returns the items, which the caller must not change.
func (s *slot) current() []*Object {
	d := s.details()
	if d.replaced != nil && (s.prop.weak || !d.trim()) { // a weak list may have an item twice
		items := make([]*Object, 0, len(d.items))
		for _, t := range d.items {
			for next, ok := d.replaced[t]; ok; next, ok = d.replaced[t] {
				t = next
			}
			if t != nil {
				items = append(items, t)
			}
		}
		d.items, d.replaced, d.dropped, d.trimmed = items, nil, 0, 0
	}
	return d.items
}

// trim makes the waiting edits without a copy if they only drop items at the ends,
// as a queue's do, and reports whether it did. It leaves a list to be copied once its
// array holds more dropped items than present ones.
func (d *slotDetails) trim() bool {
	drops := func(t *Object) bool {
		next, ok := d.replaced[t]
		return ok && next == nil
	}
	items := d.items
	for len(items) > 0 && drops(items[0]) {
		items = items[1:]
	}
	for len(items) > 0 && drops(items[len(items)-1]) {
		items = slices.Clip(items[:len(items)-1])
	}
	n := len(d.items) - len(items)
	if n < len(d.replaced) || d.trimmed+n > len(items) {
		return false
	}
	d.items, d.replaced, d.dropped, d.trimmed = items, nil, 0, d.trimmed+n
	return true
}

func (s *slot) enlist() {
	d := s.details()
	if n := s.owner.node.Load(); !d.listed {
		d.listed, n.slots = true, append(n.slots, s)
	}
}

// put changes the items and the targets' record of their holders, unseen by
// readers. It returns the old items, with which it can be undone.
func (s *slot) put(items []*Object) (old []*Object) {
	d := s.details()
	s.enlist()
	old, d.items = s.current(), slices.Clip(items)
	for _, t := range items {
		if n := t.node.Load(); n.slot != s {
			if n.holders == nil {
				n.holders = map[*slot]int{}
			}
			n.holders[s]++
			n.linked += s.weight()
		}
	}
	for _, t := range old {
		if n := t.node.Load(); n.slot != s {
			n.holders[s]--
			n.linked -= s.weight()
			if n.holders[s] == 0 {
				delete(n.holders, s)
			}
		}
	}
	return old
}

// weight is the number of references that a link of s holds.
func (s *slot) weight() int {
	if s.prop.weak {
		return 0
	}
	return 1
}

func (s *slot) publish() {
	items := s.current()
	absent := func(t *Object) bool { return t.has(flagAbsent) }
	hides := slices.ContainsFunc(items, absent)
	if hides {
		items = slices.DeleteFunc(slices.Clone(items), absent)
	}
	d := s.details()
	d.hides.Store(hides)
	s.withdrawList()
	switch {
	case len(items) == 0:
		s.one.Store(nil)
		d.many.Store(noItems)
	case s.prop.list:
		d.many.Store(&itemList{objects: slices.Clip(items)})
	default:
		s.one.Store(items[0])
	}
}

// replace is put for good: it moves the references, and shows the result.
func (e *edit) replace(s *slot, items []*Object) {
	old := s.put(items)
	parent, previous := s.owner.node.Load(), (*Object)(nil)
	for _, t := range items {
		if !s.owns(t) && !s.prop.weak {
			t.Retain()
		} else if n := t.node.Load(); s.owns(t) && n.owned.Load() { // walks follow the list's order
			if previous != nil && n.prev != previous {
				parent.unlink(t)
				parent.insertAfter(previous, t)
			}
			previous = t
		}
	}
	s.publish()
	for _, t := range old {
		if !s.owns(t) && !s.prop.weak {
			e.release(t)
		}
	}
	e.changed(s.owner, s.prop.Name)
}

// swapOwned replaces one inline child with another. Either may be nil. In a
// list it takes constant time, by leaving the copy to the next reader.
func (e *edit) swapOwned(s *slot, old, child *Object) {
	d := s.details()
	switch {
	case !s.prop.list && child == nil:
		e.replace(s, nil)
		return
	case !s.prop.list:
		e.replace(s, []*Object{child})
		return
	case old == nil:
		if _, returns := d.replaced[child]; returns {
			s.current()
		}
		s.enlist()
		d.items = append(d.items, child)
	default:
		if d.replaced == nil {
			d.replaced = map[*Object]*Object{}
		}
		d.replaced[old] = child
		if child == nil {
			d.dropped++
		}
		if max(len(d.replaced), d.dropped) > len(d.items)/2 {
			s.current()
		}
	}
	s.withdrawList()
	e.changed(s.owner, s.prop.Name)
}

// clearWeakLinks takes a finalizing object out of the links that do not keep it.
func (o *Object) clearWeakLinks() {
	e := lockTree()
	defer e.unlock()
	for s := range o.node.Load().holders {
		if s.prop.weak {
			e.dropLink(s, o)
		}
	}
}

// dropLink takes every link to t out of a slot.
func (e *edit) dropLink(s *slot, t *Object) {
	if s.prop.weak && s.prop.list { // in constant time, as its targets may all go one by one
		holders := t.node.Load().holders
		s.details().dropped += holders[s] - 1 // swapOwned counts one of the links
		delete(holders, s)
		e.swapOwned(s, t, nil)
	} else {
		e.replace(s, slices.DeleteFunc(slices.Clone(s.current()), func(o *Object) bool { return o == t }))
	}
}

// retainTargets checks what needs no lock, and retains the targets and the owner.
func (s *slot) retainTargets(targets []*Object) (held []*Object, err error) {
	s.check()
	if !s.prop.list && len(targets) > 1 {
		return nil, s.error(errorf(ErrType, "expected one object, got %d", len(targets)))
	}
	for i, t := range append(slices.Clip(targets), s.owner) {
		if t == nil {
			err = s.error(errorf(ErrNoObject, "item %d is nil", i))
		} else if t.check(); i < len(targets) {
			err = s.checkType(t)
		}
		if err == nil {
			err = t.own()
		}
		if err != nil {
			releaseAll(held)
			return nil, err
		}
		t.ensureNode()
		held = append(held, t)
	}
	return held, nil
}

// set makes targets the items, at once. It keeps the slice.
func (s *slot) set(targets []*Object) error { return s.setUnless(nil, targets) }

// setUnless is set, but fails if overtaken, which may be nil and runs under treeMu, says so.
func (s *slot) setUnless(overtaken func(current []*Object) bool, targets []*Object) error {
	s.check()
	if p := s.owner.peer(); p != nil {
		return p.SetLink(s.owner, s.prop.Name, targets)
	}
	held, err := s.retainTargets(targets)
	if err != nil {
		return err
	}
	defer releaseAll(held)
	e := lockTree()
	defer e.unlock()
	n := s.owner.node.Load()
	switch state := s.owner.state(); {
	case n.leaving || state == Unrealizing:
		return s.error(ErrBusy)
	case state > Realized || s.owner.retired():
		return s.error(errorf(ErrState, "the object has been taken out of service"))
	case s.prop.fixed && s.owner.has(flagFrozen):
		return s.error(errFixed)
	case overtaken != nil && overtaken(s.current()):
		return errOvertaken
	}
	if left := s.ownedOutside(targets); len(left) > 0 {
		return s.error(errorf(ErrInUse, "it owns %s, which must be removed first", left[0].label()))
	}
	if err := s.checkItems(targets, s.current(), n.change, true); err != nil {
		return err
	}
	for _, t := range targets {
		if !s.prop.weak && s.owner.state() != Created && t.state() == Created {
			return s.error(errorf(ErrState, "%s is not realized yet; link to it before the change", t.label()))
		}
	}
	e.replace(s, targets)
	return nil
}

// The rest needs treeMu.

// committing reports whether o is past being put together.
func (o *Object) committing() bool { return o.state() != Created || o.node.Load().change != nil }

// ownedOutside returns the slot's inline children that are not among items.
func (s *slot) ownedOutside(items []*Object) (left []*Object) {
	mark := graph.NewWalk()
	for _, t := range items {
		t.node.Load().mark.Visit(mark)
	}
	for _, t := range s.current() {
		if s.owns(t) && !t.node.Load().mark.Visited(mark) {
			left = append(left, t)
		}
	}
	return left
}

// checkItems decides whether the slot may go from old to items, within c or at
// once. It looks for cycles only if asked.
func (s *slot) checkItems(items, old []*Object, c *Change, cycles bool) error {
	if len(items) == 0 && s.prop.Required && !s.prop.weak && s.owner.committing() {
		return s.error(ErrRequired)
	}
	var fresh []*Object
	known, owned := graph.NewWalk(), graph.NewWalk()
	for _, t := range old {
		t.node.Load().mark.Visit(known)
	}
	for _, t := range items {
		switch n := t.node.Load(); {
		case s.owns(t) && !n.owned.Load() && (c == nil || n.stagedBy != c):
			return s.error(errorf(ErrNoObject, "%s has been removed, or is not yet added", t.label()))
		case s.owns(t) && !n.mark.Visit(owned):
			return s.error(errorf(ErrExists, "its own child %s is listed twice", t.label()))
		case !s.owns(t) && s.prop.kind == ChildProperty:
			return s.error(errorf(ErrReadOnly, "it holds only its own children, which %s is not", t.label()))
		case !s.owns(t) && n.mark.Visit(known):
			fresh = append(fresh, t)
		}
	}
	for _, t := range fresh {
		err := s.checkTarget(t, c)
		if err == nil && !s.prop.weak && cycles {
			err = checkAcyclic(s.owner, t, c)
		}
		if err != nil {
			return s.error(err)
		}
	}
	return nil
}

// checkTarget decides whether the owner, which c may be realizing, may link to t.
func (s *slot) checkTarget(t *Object, c *Change) error {
	n, state := t.node.Load(), t.state()
	switch {
	case n.leaving && n.change != c || n.change != nil && n.change != c && s.owner.committing():
		return errorf(ErrBusy, "another change is adding or removing %s", t.label())
	case n.leaving && n.change == c:
		return nil // the change retargets the link, or refuses it
	case state > Realized && !t.has(flagStopped) || t.has(flagRetired):
		return errorf(ErrNoObject, "%s has been removed", t.label())
	case !s.owner.committing():
		return nil // checked again when the owner is realized
	case t.root() != s.owner.root():
		return errorf(ErrNoObject, "%s is not in the same tree", t.label())
	case state == Created && n.change == nil:
		return errorf(ErrState, "%s is not realized", t.label())
	}
	return nil
}

var errOvertaken = errors.New("another set came between")
