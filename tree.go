package kin

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"
	"weak"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/graph"
)

// NewRoot returns the root of a new tree: a realized container. End it with [Close].
func NewRoot() *Object {
	o := &New[Container]().Object
	must(Realize(context.Background(), o))
	return o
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
	var c Change
	defer c.Discard()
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
	var c Change
	defer c.Discard()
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

// Name returns the name that o has under its parent, or "" for a root.
func Name(o Instance) string { return handle(o).where().name }

// Parent returns the parent of o, borrowed, or nil if o is a root or has been removed.
func Parent(obj Instance) *Object {
	if p := handle(obj).peer(); p != nil {
		return obj.object().findOne(p, bridge.Parent, "")
	}
	o := handle(obj)
	n := o.node.Load()
	if n == nil {
		return nil
	}
	if !n.owned.Load() {
		treeMu.Lock()
		defer treeMu.Unlock()
		if n.stagedBy == nil && !o.isListed() {
			return nil
		}
	}
	return o.where().parent
}

// Root returns the root of the tree that o is or was in, borrowed.
func Root(o Instance) *Object {
	if p := handle(o).peer(); p != nil {
		return o.object().findOne(p, bridge.Root, "")
	}
	return handle(o).root()
}

func (o *Object) root() *Object {
	for parent := o.where().parent; parent != nil; parent = o.where().parent {
		o = parent
	}
	return o
}

// Path returns the canonical path of o, which is "/" for a root. A removed
// object keeps the path that it had.
func Path(o Instance) string {
	var room [8]string
	names := room[:0]
	for at := handle(o).where(); at.parent != nil; at = at.parent.where() {
		names = append(names, at.name)
	}
	slices.Reverse(names)
	return "/" + strings.Join(names, "/")
}

// label names o in a message.
func (o *Object) label() string {
	if root := o.root(); !root.has(flagFrozen) {
		return "<" + root.check().class.name + ">" + strings.TrimSuffix(Path(o), "/")
	}
	return Path(o)
}

// ChildOf returns the child of that name, borrowed, or nil.
func ChildOf(o Instance, name string) *Object {
	if p := handle(o).peer(); p != nil {
		return o.object().findOne(p, bridge.Child, name)
	}
	n := handle(o).node.Load()
	if n == nil {
		return nil
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	return n.children[name]
}

// ChildrenOf returns the children of o, borrowed, in the order they were added
// or that their list gives them. A successor has its predecessor's position.
func ChildrenOf(o Instance) []*Object {
	if p := handle(o).peer(); p != nil {
		return o.object().find(p, bridge.Children, "")
	}
	n := handle(o).node.Load()
	if n == nil {
		return nil
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	children := make([]*Object, 0, len(n.children))
	for child := n.first; child != nil; child = child.node.Load().next {
		children = append(children, child)
	}
	return children
}

// NumChildren returns the number of children that o has.
func NumChildren(o Instance) int {
	if p := handle(o).peer(); p != nil {
		return o.object().ask(p, bridge.NumChildren, "")
	}
	n := handle(o).node.Load()
	if n == nil {
		return 0
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	return len(n.children)
}

// Walk yields o and its descendants, borrowed, each before its children, as
// they were at one moment. The loop may change the tree.
func Walk(obj Instance) iter.Seq[*Object] {
	if p := handle(obj).peer(); p != nil {
		return slices.Values(obj.object().find(p, bridge.Subtree, ""))
	}
	o := handle(obj)
	return func(yield func(*Object) bool) {
		treeMu.Lock()
		objects := o.subtree(nil)
		treeMu.Unlock()
		slices.Values(objects)(yield)
	}
}

// Holders yields each object that links to o, borrowed, with the name of the
// link, ordered by path. Those that are unfinished or removed are left out.
func Holders(obj Instance) iter.Seq2[*Object, string] {
	handle(obj).mustBeReal("list the holders of an object")
	o := handle(obj)
	return func(yield func(*Object, string) bool) {
		type holder struct {
			*slot
			label string
		}
		var holders []holder
		n := o.ensureNode()
		treeMu.Lock()
		for s := range n.holders {
			if h := s.owner; (h.state() == o.state() || h.inPlace() && o.inPlace()) && h.node.Load().change == n.change {
				holders = append(holders, holder{slot: s})
			}
		}
		treeMu.Unlock()
		for i, h := range holders {
			holders[i].label = h.slot.label()
		}
		slices.SortFunc(holders, func(a, b holder) int { return strings.Compare(a.label, b.label) })
		for _, h := range holders {
			if !yield(h.owner, h.prop.Name) {
				return
			}
		}
	}
}

// placeFor checks that parent can take child under name. It returns the name
// with its number, and the slot that it stands for. It needs treeMu.
func (parent *Object) placeFor(name string, child *Object) (string, *slot, error) {
	n := parent.node.Load()
	if prefix, ok := strings.CutSuffix(name, "[*]"); ok {
		if n.nextIndex == nil {
			n.nextIndex = map[string]int{}
		}
		for taken := true; taken; taken = n.children[name] != nil || n.staged[name] != nil {
			name = prefix + "[" + strconv.Itoa(n.nextIndex[prefix]) + "]"
			n.nextIndex[prefix]++
		}
	}
	p := parent.declared(name)
	if listName, _, ok := strings.Cut(name, "["); p == nil && ok && strings.HasSuffix(name, "]") {
		if p = parent.declared(listName); p != nil && !p.list {
			p = nil
		}
	} else if p != nil && (!p.slotted() || p.list) {
		return "", nil, parent.errorf(ErrExists, "%q is the name of a property", name)
	}
	if p == nil {
		return name, nil, nil
	}
	s := fieldAt[slot](p.at(parent))
	if p.fixed && parent.state() == Realized {
		return "", nil, s.error(errFixed)
	}
	return name, s, s.checkType(child)
}

// roots holds the realized roots, weakly. It is guarded by treeMu.
var roots = map[weak.Pointer[Object]]struct{}{}

func liveRoots() (live []*Object) {
	treeMu.Lock()
	defer treeMu.Unlock()
	for w := range roots {
		if o := w.Value(); o != nil {
			live = append(live, o)
		} else {
			delete(roots, w)
		}
	}
	return live
}

// inPlace reports whether o is in a tree, be it in service or down.
func (o *Object) inPlace() bool {
	return !o.retired() && (o.state() == Realized || o.has(flagStopped))
}
