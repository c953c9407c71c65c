package kin

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/graph"
	"github.com/kin/kin/internal/lockfree"
)

// The shape of a tree changes in edits. An edit holds treeMu, and puts off until
// the lock is free whatever could run user code: observers and last releases.

// treeMu guards the shape of every tree: who is whose child, who links to whom,
// and which change has claimed what. One lock serves all trees because links
// and subtrees cross between them while they are built. It is held for
// bookkeeping only: never while user code runs, and not to send, to get or set
// a value, or to follow a link.
var treeMu sync.Mutex

// A position is the part of a node that says where the object stands in its tree.
type position struct {
	// Written under treeMu, and read without it.
	children lockfree.Names[Object]
	owned    atomic.Bool // its parent holds a reference to it

	// Guarded by treeMu.
	shown       bool // watchers of its parent know of it
	embedded    bool
	mark        graph.Mark
	first, last *Object        // of its children
	prev, next  *Object        // of its siblings
	slot        *slot          // of its parent, if it is an inline child
	parentLink  *slot          // its own, if it uses its parent
	slots       []*slot        // its own that have ever held something
	holders     map[*slot]int  // the links to it
	linked      int            // the references that those hold
	index       *pathIndex     // that lists it, unless that has been dropped
	nextIndex   map[string]int // for names that end in [*]
}

// A claim is the part of a node that says what changes are doing with the
// object. It is guarded by treeMu.
type claim struct {
	change   *Change // that is realizing or removing it
	leaving  bool    // its change removes it
	joined   bool    // a realize hook added it, or an ancestor
	stagedBy *Change
	staged   lockfree.Names[Object] // children that changes have yet to commit
	swapped  chan struct{}          // closed when the change that stops it ends
	maker    *Object                // whose realize hook added it
	made     []*Object              // what its own realize hooks added
}

// An edit is a hold on treeMu, with the work that must wait until it is let go.
type edit struct {
	members  []member
	watchers []*watcher
	releases []*Object
}

func lockTree() *edit {
	treeMu.Lock()
	return new(edit)
}

func (e *edit) unlock() {
	treeMu.Unlock()
	e.finish()
}

func (e *edit) finish() {
	for _, notice := range e.takeNotices() {
		notice()
	}
	releaseAll(e.releases)
}

// takeNotices returns the calls that tell observers of the edit, for the caller to make.
func (e *edit) takeNotices() (notices []func()) {
	for _, w := range e.watchers {
		notices = append(notices, w.Kick)
	}
	for _, m := range e.members {
		notices = append(notices, func() { m.o.changed(m.name) })
	}
	e.watchers, e.members = nil, nil
	return notices
}

func (e *edit) changed(o *Object, name string) {
	m := member{o, name}
	if n := len(e.members); o.listened() && (n == 0 || e.members[n-1] != m) {
		e.members = append(e.members, m)
	}
}

func (e *edit) release(o *Object) { e.releases = append(e.releases, o) }

// attach makes o a child at its place, in the position of old or else last.
// The parent takes over a reference. It leaves o's slot to the caller.
func (e *edit) attach(o, old *Object) {
	at, n := o.where(), o.node.Load()
	p := at.parent.node.Load()
	after := p.last
	if old != nil {
		after = old.node.Load().prev
		e.cut(old) // but its name stays until it leads to o, so that no lookup finds a gap
	}
	p.children.Insert(&n.place.Load().entry)
	p.insertAfter(after, o)
	n.owned.Store(true)
	n.shown = true
	n.index.drop() // it was a root
	if index := at.parent.rootIndex(); index != nil {
		index.add(at.name, at.parent)
		index.addSubtree(o)
	}
	e.changed(at.parent, at.name)
}

// embed attaches a child that is a field of its parent.
func (e *edit) embed(parent *Object, name string, child *Object) error {
	parent.ensureNode()
	child.ensureNode().embedded = true
	if link := child.findParentLink(); link != nil {
		if err := link.checkType(parent); err != nil {
			return err
		}
	}
	e.settleIn(child, parent, name, nil)
	e.attach(child, nil)
	return nil
}

// detach undoes attach. The caller takes over the parent's reference.
func (e *edit) detach(o *Object) {
	e.cut(o)
	at := o.where()
	at.parent.node.Load().children.Delete(at.name)
}

func (e *edit) cut(o *Object) {
	at, n := o.where(), o.node.Load()
	at.parent.node.Load().unlink(o)
	n.owned.Store(false)
	if index := o.rootIndex(); index != nil {
		index.forget(o)
	}
	e.changed(at.parent, at.name)
}

func (p *node) insertAfter(prev, o *Object) {
	n := o.node.Load()
	forward := &p.first
	if prev != nil {
		forward = &prev.node.Load().next
	}
	n.prev, n.next, *forward = prev, *forward, o
	*p.backLink(n.next) = o
}

func (p *node) backLink(next *Object) **Object {
	if next == nil {
		return &p.last
	}
	return &next.node.Load().prev
}

func (p *node) unlink(o *Object) {
	n := o.node.Load()
	if *p.backLink(n.next) = n.prev; n.prev == nil {
		p.first = n.next
	} else {
		n.prev.node.Load().next = n.next
	}
	n.prev, n.next = nil, nil
}

// descent yields top and its descendants, parents first. It needs treeMu, and the
// loop must not move them.
func (top *Object) descent() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		for o := top; o != nil && yield(o); {
			o = o.nextBelow(top)
		}
	}
}

// nextBelow returns the object that follows o in the descent of top, or nil.
func (o *Object) nextBelow(top *Object) *Object {
	if n := o.node.Load(); n != nil && n.first != nil {
		return n.first
	}
	for ; o != top; o = o.where().parent {
		if next := o.node.Load().next; next != nil {
			return next
		}
	}
	return nil
}

// subtree returns what descent yields.
func (o *Object) subtree() []*Object { return slices.Collect(o.descent()) }

// postSubtree reports that o and its descendants came or went.
func (e *edit) postSubtree(o *Object, kind EventKind) {
	if watchers.Load() == 0 {
		return
	}
	objects := o.subtree()
	for i, d := range objects {
		if kind == Removed {
			d = objects[len(objects)-1-i]
		}
		e.post(d, Event{Kind: kind})
	}
}

// dropEdges cuts a finalizing object from its targets and children, and returns
// the references that it held. Children that are still going down stay listed
// until they are finalized, so that their hooks can find their way about.
func (o *Object) dropEdges() (held []*Object) {
	n := o.node.Load()
	e := lockTree()
	for _, s := range n.slots {
		e.replace(s, nil)
	}
	for child := n.last; child != nil; {
		this, c := child, child.node.Load()
		child = c.prev
		if c.owned.Swap(false) {
			e.release(this)
		}
		if !this.has(flagRetired) {
			n.unlist(this)
		}
	}
	if o.isListed() {
		parent := o.where().parent
		parent.node.Load().unlist(o)
		if n.slot != nil && parent.count() > 0 { // it has gone before its parent
			e.swapOwned(n.slot, o, nil)
		}
	}
	if o.where().parent == nil {
		n.index.drop()
	}
	n.index, n.made = nil, nil
	held, e.releases = e.releases, nil
	e.unlock()
	return held
}

// isListed reports whether o is among its parent's children. It needs treeMu.
func (o *Object) isListed() bool {
	at := o.where()
	return at.parent != nil && at.parent.node.Load().children.Get(at.name) == o
}

func (p *node) unlist(o *Object) {
	p.children.Delete(o.where().name)
	p.unlink(o)
}

// child returns the child of that name, or nil. It does not need treeMu.
func (o *Object) child(name string) *Object {
	n := o.node.Load()
	if n == nil {
		return nil
	}
	return n.children.Get(name)
}

// heir returns the object that has o's path now, or nil. It needs treeMu.
func (o *Object) heir() *Object {
	at := o.where()
	if at.parent == nil {
		return o
	}
	if parent := at.parent.heir(); parent != nil {
		return parent.ensureNode().children.Get(at.name)
	}
	return nil
}

// dropLinksInto clears the chosen links that lead into the subtree of top from outside.
func (e *edit) dropLinksInto(top *Object, chosen func(*slot) bool) {
	objects, mark := top.subtree(), graph.NewWalk()
	for _, o := range objects {
		o.node.Load().mark.Visit(mark)
	}
	for _, o := range objects {
		for s := range o.node.Load().holders {
			if !s.owner.node.Load().mark.Visited(mark) && chosen(s) {
				e.dropLink(s, o)
			}
		}
	}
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

// A member is a property or child of one object.
type member struct {
	o    *Object
	name string
}

// withdraw takes back a child that a hook added, with the links to it and its
// descendants. It needs treeMu.
func (e *edit) withdraw(top *Object) {
	n := top.node.Load()
	n.maker = nil
	if !n.owned.Load() {
		return
	}
	e.dropLinksInto(top, func(*slot) bool { return true })
	e.disown(top)
	n.shown = false
}

// An object depends on its children and on the targets of its strong links,
// except that a child with a parent link depends on its parent instead.
// Every edit keeps that graph free of cycles, so that there is an order to
// realize in, and so that counts fall to zero. All here needs treeMu.

// dependencies yields what must be realized before o.
func (o *Object) dependencies() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		n := o.node.Load()
		for _, s := range n.slots {
			for _, t := range s.current() {
				if s.orders() && !s.owns(t) && !yield(t) {
					return
				}
			}
		}
		for child := n.first; child != nil; child = child.node.Load().next {
			if !child.usesParent() && !yield(child) {
				return
			}
		}
		for child := range n.staged.Values() {
			if !child.usesParent() && !yield(child) {
				return
			}
		}
	}
}

// hasDependencies is quick, and may report true of an object that has had some.
func (o *Object) hasDependencies() bool {
	n := o.node.Load()
	return n.first != nil || n.slots != nil || n.staged.Len() > 0
}

// dependents is the inverse of dependencies.
func (o *Object) dependents() iter.Seq[*Object] {
	return func(yield func(*Object) bool) {
		n := o.node.Load()
		if parent := o.where().parent; parent != nil && !o.usesParent() && (n.owned.Load() || n.stagedBy != nil) && !yield(parent) {
			return
		}
		for s := range n.holders {
			if s.orders() && !yield(s.owner) {
				return
			}
		}
	}
}

func dependencyGraph(has func(*Object) bool) graph.Graph[*Object] {
	return graph.Graph[*Object]{
		Edges: (*Object).dependencies,
		Mark:  func(o *Object) *graph.Mark { return &o.node.Load().mark },
		Has:   has,
	}
}

// staying reports whether o will outlast c, which may be nil.
func (c *Change) staying(o *Object) bool {
	n := o.node.Load()
	return !n.leaving || n.change != c
}

// checkAcyclic refuses to let user depend on target if target depends on user.
// Objects that the change c removes do not count.
func checkAcyclic(user, target *Object, c *Change) error {
	if user != target && !target.hasDependencies() {
		return nil
	}
	return cycleError(dependencyGraph(c.staying).Route(target, user, (*Object).dependents))
}

// cycleError describes objects of which each depends on the next, and the last on the first.
func cycleError(cycle []*Object) error {
	if cycle == nil {
		return nil
	}
	labels := []string{cycle[len(cycle)-1].label()}
	for _, o := range cycle {
		labels = append(labels, o.label())
	}
	return errorf(ErrCycle, "cycle: %s (each must be realized after the next; a weak link need not)", strings.Join(labels, " -> "))
}

// inOrder returns the objects for which in is true, from those given and their
// dependencies, with each after what it depends on.
func inOrder(objects []*Object, in func(*Object) bool) []*Object {
	return dependencyGraph(in).Order(objects, nil)
}

// orders reports whether the targets of s are realized before its owner.
func (s *slot) orders() bool { return !s.prop.weak || s.prop.parent }

func (o *Object) usesParent() bool { return o.node.Load().parentLink != nil }

// settleIn gives o its place under parent, before it is attached or staged there.
func (e *edit) settleIn(o, parent *Object, name string, s *slot) {
	n := o.node.Load()
	o.setPlace(parent, name)
	n.slot, n.parentLink = s, o.findParentLink()
	if n.parentLink != nil {
		e.replace(n.parentLink, []*Object{parent})
	}
}

func (o *Object) findParentLink() *slot {
	if p := o.shape().props.parentLink; p != nil {
		return fieldAt[slot](p.at(o))
	}
	return nil
}

// checkAdoption decides whether child, which has no parent, may go under parent.
func checkAdoption(parent, child *Object) error {
	link := child.findParentLink()
	if link == nil {
		if err := checkAcyclic(parent, child, nil); err != nil {
			return &Error{Path: parent.label(), Err: err}
		}
	} else if err := link.checkType(parent); err != nil {
		return err
	} else if err := checkAcyclic(child, parent, nil); err != nil {
		return link.error(err)
	}
	if child.node.Load().first != nil && parent.root() == child {
		return parent.errorf(ErrCycle, "cycle: %s would be its own ancestor", child.label())
	}
	return nil
}
