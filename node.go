package kin

import (
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/graph"
)

// treeMu guards the shape of every tree: who is whose child, who links to whom,
// and which change has claimed what. One lock serves all trees because links
// and subtrees cross between them while they are built. It is held for
// bookkeeping only: never while user code runs, and not to send, to get or set
// a value, or to follow a link.
var treeMu sync.Mutex

// A node holds what only some objects need.
type node struct {
	// What every change visits comes first, to share cache lines.
	place atomic.Pointer[place]
	tree  atomic.Pointer[tree] // of a root
	owned atomic.Bool          // its parent holds it as a child

	// Guarded by treeMu.
	leaving     bool // its change removes it
	shown       bool // watchers of its parent know of it
	embedded    bool
	joined      bool    // a realize hook added it, or an ancestor
	change      *Change // that is realizing or removing it
	departure   *departure
	swapped     chan struct{} // closed when the change that stops it ends
	inHooks     bool          // its realize hooks have not returned
	creatorRefs int           // its users when realize began
	linked      int           // the references that links hold
	maker       *Object       // whose realize hook added it
	made        []*Object     // what its own realize hooks added
	mark        graph.Mark
	parentLink  *slot   // if it uses its parent
	first, last *Object // of its children
	prev, next  *Object // of its siblings
	children    map[string]*Object
	staged      map[string]*Object // children that a change has yet to commit
	slot        *slot              // of its parent, if it is an inline child
	slots       []*slot            // its own that have ever held something
	holders     map[*slot]int      // the links to it
	stagedBy    *Change
	index       *pathIndex
	nextIndex   map[string]int // for names that end in [*]
	watchers    []*watcher

	health       atomic.Pointer[Health] // replaced under treeMu
	services     atomic.Pointer[[]keyed]
	weak         atomic.Pointer[atomic.Pointer[Object]]
	properties   atomic.Pointer[objectProperties]
	observations atomic.Pointer[observations]

	life life
}

// A place is where an object is, is staged to be, or was. It outlasts removal,
// so that a draining object keeps its path and services.
type place struct {
	parent *Object
	name   string
}

func (o *Object) ensureNode() *node { return o.node.ensure() }

func (o *Object) where() place {
	if n := o.node.Load(); n != nil {
		if p := n.place.Load(); p != nil {
			return *p
		}
	}
	return place{}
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
		e.detach(old)
	}
	if p.children == nil {
		p.children = map[string]*Object{}
	}
	p.children[at.name] = o
	p.insertAfter(after, o)
	n.owned.Store(true)
	n.shown, n.index = true, nil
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
	at, n := o.where(), o.node.Load()
	p := at.parent.node.Load()
	p.unlist(o)
	n.owned.Store(false)
	if root := at.parent.root().node.Load(); root.index != nil && root.index.forget(o) {
		root.index = nil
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

// subtree appends o and its descendants, parents first. It needs treeMu.
func (o *Object) subtree(list []*Object) []*Object {
	list = append(list, o)
	if n := o.node.Load(); n != nil {
		for child := n.first; child != nil; child = child.node.Load().next {
			list = child.subtree(list)
		}
	}
	return list
}

// postSubtree reports that o and its descendants came or went.
func (e *edit) postSubtree(o *Object, kind EventKind) {
	if watchers.Load() == 0 {
		return
	}
	objects := o.subtree(nil)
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
		if c.departure == nil {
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
	n.index, n.made = nil, nil
	held, e.releases = e.releases, nil
	e.unlock()
	return held
}

// isListed reports whether o is among its parent's children. It needs treeMu.
func (o *Object) isListed() bool {
	at := o.where()
	return at.parent != nil && at.parent.node.Load().children[at.name] == o
}

func (p *node) unlist(o *Object) {
	delete(p.children, o.where().name)
	if len(p.children) == 0 {
		p.children = nil // a map never shrinks
	}
	p.unlink(o)
}

// heir returns the object that has o's path now, or nil. It needs treeMu.
func (o *Object) heir() *Object {
	at := o.where()
	if at.parent == nil {
		return o
	}
	if parent := at.parent.heir(); parent != nil {
		return parent.ensureNode().children[at.name]
	}
	return nil
}

// dropLinksInto clears the chosen links that lead into the subtree of top from outside.
func (e *edit) dropLinksInto(top *Object, chosen func(*slot) bool) {
	objects, mark := top.subtree(nil), graph.NewWalk()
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
