package kin

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/graph"
	"github.com/kin/kin/internal/timed"
)

// A Change stages its edits without touching the tree: new objects only reserve
// their names. change_plan.go works out what the edits amount to, and
// change_commit.go makes them. Add and Remove are changes of one edit.

// A Change is a transaction on one tree. Add, Remove, Replace and Set stage
// edits, and Commit makes all of them or none. Edits to objects that are not yet
// realized take effect at once, which is how a new subtree is put together.
//
// The zero value is ready. A Change belongs to one goroutine, must not be
// copied, and must end in Commit or Discard, since it reserves names.
type Change struct {
	adds     []*Object // the tops of the new subtrees
	removes  []*Object // the tops of the old ones
	restarts map[*Object]bool
	links    []linkEdit
	linked   map[*slot]int // the positions in links
	values   []valueEdit
	latest   map[valueKey]reflect.Value // of the properties that merge, which later sets build on
	held     []*Object                  // references that last until it ends
	tree     *tree                      // set by Commit, as are the next two
	ctx      *timed.Context             // of Commit, which Close cancels
	top      *Object                    // one of its objects, for deadlines and messages

	// Guarded by treeMu, since hooks add to them.
	removing map[*Object]bool // the members of removes but the first, so that one removal needs no map
	arriving []*Object
	leaving  []*Object
	realized []*Object   // in order
	deferred []*Object   // added by hooks, and waiting for the parents that they use
	joinable bool        // hooks may add children
	joined   atomic.Bool // one has, and if it overran it may still be at work on the change

	occupants []*departure  // of earlier changes, that have the paths of new objects
	stopped   []*Object     // that make way for the new objects
	stopping  *drain        // that takes them down
	swapped   chan struct{} // closed when their users may go on
	passage   passage       // guarded by treeMu

	legacies map[string]*legacy          // the state that new objects start with, by path; set before each build
	loads    bool                        // it loads a snapshot, and stops all that leaves
	lastStep func(context.Context) error // before the switch, for a save or load

	ended     bool
	committed bool
	drain     *drain
	room      [6][2]*Object // see useRoom
}

type linkEdit struct {
	slot    *slot
	targets []*Object
}

type valueKey struct {
	o    *Object
	prop *property
}

type valueEdit struct {
	o     *Object
	prop  *property
	value reflect.Value
}

// holds counts the references that c has to each object.
func (c *Change) holds() map[*Object]int {
	holds := map[*Object]int{}
	for _, o := range c.held {
		holds[o]++
	}
	return holds
}

func (c *Change) checkOpen() {
	if c.ended {
		panic("kin: Change used after Commit or Discard")
	}
}

func (c *Change) hold(o *Object) error {
	if o.peer() != nil {
		return notInModule("change the tree")
	}
	c.checkOpen()
	if err := o.own(); err != nil {
		return err
	}
	o.ensureNode()
	if c.held == nil {
		c.useRoom()
	}
	c.held = append(c.held, o)
	return nil
}

// useRoom starts c's empty lists inside c, which is all that a change of one object needs.
func (c *Change) useRoom() {
	for i, list := range [...]*[]*Object{&c.adds, &c.removes, &c.arriving, &c.leaving, &c.realized, &c.held} {
		if *list == nil {
			*list = c.room[i][:0]
		}
	}
}

// Add stages what the function [Add] does, and takes over the caller's
// reference likewise. From now on child has its path, so its links can be set
// by path, but nothing else in the tree can see it. To add under a name that
// the change has removed is to replace.
func (c *Change) Add(parent Instance, name string, child Instance) error {
	_, err := c.add(context.Background(), handle(parent), name, handle(child), nil)
	return err
}

// Replace stages the replacement of old, with its descendants, by successor,
// and takes over the caller's reference to that. Links to an old object move to
// the new one at the same path, without their holders being rebuilt.
func (c *Change) Replace(old, successor Instance) error {
	o, next := handle(old), handle(successor)
	at, before := o.where(), len(c.removes)
	if o.state() == Created && at.parent != nil {
		return c.replaceUnrealized(o, next)
	}
	if err := c.Remove(o); err != nil {
		next.releaseIfNew(o)
		return err
	}
	err := c.Add(at.parent, at.name, next)
	if err != nil && len(c.removes) > before {
		delete(c.removing, c.removes[before])
		c.removes = c.removes[:before]
	}
	return err
}

// Restart is Replace for a successor that is to be the same object afresh. The
// old one stops first. But unless it is exclusive or has state, the change goes on
// beside it if its last flush asks for the [Successor], or if it is still held after
// [Deadlines].Quiet. It counts in [Health].Restarts. A failed object is always replaced in this way.
func (c *Change) Restart(old, successor Instance) error {
	if err := c.Replace(old, successor); err != nil {
		return err
	}
	if c.restarts == nil {
		c.restarts = map[*Object]bool{}
	}
	c.restarts[old.object()] = true
	return nil
}

// replaceUnrealized swaps at once a child that is not in service. It asks the
// vetoes first, so that the child stays if anything refuses.
func (c *Change) replaceUnrealized(old, next *Object) error {
	at := old.where()
	err := c.hold(old)
	if err == nil {
		err = at.parent.askVetoes(context.Background(), "detach", at.parent.shape().detach, at.name, old)
	}
	if err == nil {
		_, err = c.add(context.Background(), at.parent, at.name, next, old)
		return err
	}
	next.releaseIfNew(old)
	return err
}

// Set stages what the function [Set] does. The value is converted and checked
// now. The inline children that a link or list no longer names are removed, and
// staged ones that a list does not name come last.
func (c *Change) Set(o Instance, name string, value any) error {
	c.checkOpen()
	return handle(o).set(name, value, c)
}

// setValue checks a value and stages it or, if o is not yet realized, stores it.
func (c *Change) setValue(o *Object, p *property, x any) error {
	var v reflect.Value
	staged, atOnce := c.latest[valueKey{o, p.origin}], o.state() == Created
	decode := func(context.Context) (err error) {
		v, err = p.decode(x, func() (reflect.Value, error) {
			if staged.IsValid() {
				return p.Type.Clone(staged), nil
			}
			return p.load(o)
		})
		if err == nil && atOnce {
			err = p.store(o, v)
		}
		return err
	}
	var err error
	if p.validators != nil || p.computed != nil {
		err = o.await(context.Background(), decode)
	} else {
		err = decode(context.Background())
	}
	if err != nil || atOnce {
		return err
	}
	if p.merge {
		if c.latest == nil {
			c.latest = map[valueKey]reflect.Value{}
		}
		c.latest[valueKey{o, p.origin}] = v
	}
	c.values = append(c.values, valueEdit{o, p, v})
	return c.hold(o)
}

func (c *Change) stageLink(s *slot, targets []*Object) error {
	held, err := s.retainTargets(targets)
	if err != nil {
		return err
	}
	c.held = append(c.held, held...)
	c.stageItems(s, targets)
	return nil
}

func (c *Change) stageItems(s *slot, targets []*Object) {
	if c.linked == nil {
		c.linked = map[*slot]int{}
	}
	if _, ok := c.linked[s]; !ok {
		c.linked[s], c.links = len(c.links), append(c.links, linkEdit{slot: s})
	}
	c.links[c.linked[s]].targets = targets
}

// Remove stages what the function [Remove] does.
func (c *Change) Remove(obj Instance) error {
	o := handle(obj)
	if err := c.hold(o); err != nil {
		return err
	}
	at := o.where()
	if at.parent != nil && at.parent.state() == Created {
		if err := at.parent.askVetoes(context.Background(), "detach", at.parent.shape().detach, at.name, o); err != nil {
			return err
		}
	}
	e := lockTree()
	defer e.unlock()
	if err := o.checkRemovable(); err != nil {
		return err
	}
	if o.state() == Created {
		return e.removeUnrealized(o)
	}
	c.markRemoved(o)
	return nil
}

// checkRemovable needs treeMu.
func (o *Object) checkRemovable() error {
	switch n := o.node.Load(); {
	case n.change != nil || n.stagedBy != nil:
		return o.errorf(ErrBusy, "another change is adding or removing it")
	case n.embedded:
		return o.errorf(ErrInUse, "it is embedded in its parent")
	case !n.owned.Load() || o.retired():
		return o.errorf(ErrNoObject, "it is not a child in any tree")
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
	c.end()
}

// end gives up all that c has claimed, staged and held.
func (c *Change) end() {
	if c.tree != nil || len(c.adds) > 0 {
		treeMu.Lock()
		c.unclaim()
		for _, o := range slices.Backward(c.adds) {
			if c.unstage(o) {
				o.node.Load().slot = nil
				c.held = append(c.held, o)
			}
		}
		if c.tree != nil {
			c.unexcuse()
			c.tree.changes = without(c.tree.changes, c)
			c.tree.signal()
		}
		treeMu.Unlock()
	}
	held := c.held
	c.held, c.links, c.values = nil, nil, nil
	for _, o := range held {
		if o.refs.Load() != 1 {
			o.Release()
			continue
		}
		// The object never entered service, and this runs its finalizers.
		o.report(o.phaseError("finalize", o.await(context.Background(), func(context.Context) error { o.Release(); return nil })))
	}
}

// Leaving reports whether a [Change] that is under way removes or replaces o,
// if it succeeds. A realize hook can then share what o has, as a hand-over hook
// does with the object at its own path.
func Leaving(o Instance) bool {
	if p := handle(o).peer(); p != nil {
		return o.object().ask(p, bridge.Leaving, "") != 0
	}
	n := handle(o).ensureNode()
	treeMu.Lock()
	defer treeMu.Unlock()
	return n.leaving
}

// unstage gives up o's reservation, and reports whether it has a parent.
func (c *Change) unstage(o *Object) bool {
	at := o.where()
	o.node.Load().stagedBy = nil
	if at.parent == nil {
		return false
	}
	at.parent.node.Load().staged.Delete(at.name)
	return true
}

// Committed reports whether Commit took effect. If it did, Commit's error comes
// from the objects that went.
func (c *Change) Committed() bool { return c.committed }

func (c *Change) markRemoved(o *Object) {
	if c.isRemoved(o) {
		return
	}
	if len(c.removes) == 1 {
		c.removing = map[*Object]bool{}
	}
	if len(c.removes) > 0 {
		c.removing[o] = true
	}
	c.removes = append(c.removes, o)
}

func (c *Change) isRemoved(o *Object) bool {
	return len(c.removes) > 0 && (c.removes[0] == o || c.removing[o])
}

// removeUnrealized removes a subtree that was never in service, if nothing else links to it.
func (e *edit) removeUnrealized(top *Object) error {
	objects, mark := top.subtree(), graph.NewWalk()
	for _, o := range objects {
		o.node.Load().mark.Visit(mark)
	}
	outside := func(s *slot) bool { return !s.owner.node.Load().mark.Visited(mark) }
	for _, o := range objects {
		if err := o.checkUnheld(outside); err != nil {
			return err
		}
	}
	e.dropLinksInto(top, func(s *slot) bool { return s.prop.weak })
	e.postSubtree(top, Removed)
	e.disown(top)
	top.node.Load().place.Store(nil)
	return nil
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

// NewRoot returns the root of a new tree: a realized container. End it with [Close].
func NewRoot() *Object {
	o := &New[Container]().Object
	must(Realize(context.Background(), o))
	return o
}

// spareChanges has Changes for Add and Remove, which would otherwise be their largest allocation.
var spareChanges = sync.Pool{New: func() any { return new(Change) }}

// recycle ends c, and keeps it unless a rollback or a hook may still be using it.
func (c *Change) recycle() {
	c.Discard()
	if c.committed && !c.joined.Load() {
		*c = Change{}
		spareChanges.Put(c)
	}
}

// Add makes child a child of parent. It takes over the caller's reference to
// child, even if it fails; Retain first to keep one. It takes nothing if child is
// not new: if it has a parent, has been realized, or is parent's own root.
//
// If parent is realized, Add realizes child and its descendants, or fails with
// nothing changed. Given the context of a realize hook, and a parent that the
// hook's change adds, it does so as part of that change. If parent is not yet
// realized, child is realized when parent is.
//
// The name of a [Child] or [Link] property makes child that property's inline
// target, and one like "routes[api]" appends it to the list property routes. A
// name that ends in "[*]" gets the next free number.
func Add(ctx context.Context, parent Instance, name string, child Instance) error {
	if p := handle(parent).peer(); p != nil {
		return p.Add(ctx, parent.object(), name, handle(child))
	}
	c := spareChanges.Get().(*Change)
	defer c.recycle()
	hook, err := c.add(ctx, handle(parent), name, handle(child), nil)
	if err != nil {
		return err
	}
	if hook != nil {
		return hook.adopt(ctx, child.object())
	}
	return c.Commit(ctx)
}

// Remove takes o and its descendants out of their tree and down. It waits as
// [Change.Commit] does: for their hooks, and not for their users.
// It returns [ErrInUse] if anything else links to one of them; weak links are
// cleared instead. An error from an unrealize hook does not undo the removal.
func Remove(ctx context.Context, o Instance) error {
	if p := handle(o).peer(); p != nil {
		return p.Remove(ctx, o.object())
	}
	c := spareChanges.Get().(*Change)
	defer c.recycle()
	if err := c.Remove(o); err != nil {
		return err
	}
	return c.Commit(ctx)
}

// Realize realizes an object that has no parent, and its descendants, making it
// the root of a tree. The caller keeps its reference.
func Realize(ctx context.Context, root Instance) error {
	var c Change
	defer c.Discard()
	if err := c.addRoot(handle(root)); err != nil {
		return err
	}
	return c.Commit(ctx)
}

// EnsureContainer returns the object at a path below o, such as
// "machine/peripheral", adding a container for each name that is missing. The
// result is borrowed.
func EnsureContainer(ctx context.Context, obj Instance, path string) (*Object, error) {
	o := handle(obj)
	for _, name := range graph.Split(path) {
		child := ChildOf(o, name)
		if child == nil {
			child = &New[Container]().Object
			if err := Add(ctx, o, name, child); err != nil {
				if child = ChildOf(o, name); child == nil { // unless another caller won
					return nil, err
				}
			}
		}
		o = child
	}
	return o, nil
}
