package kin

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"weak"

	"github.com/kin/kin/internal/bridge"
)

// This file looks things up in a tree, and defines the classes that every program
// has. Lookups return borrowed objects, as they were at one moment.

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

// ChildOf returns the child of that name, borrowed, or nil.
func ChildOf(o Instance, name string) *Object {
	if p := handle(o).peer(); p != nil {
		return o.object().findOne(p, bridge.Child, name)
	}
	return handle(o).child(name)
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
	children := make([]*Object, 0, n.children.Len())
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
	return n.children.Len()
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
		objects := o.subtree()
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
		for taken := true; taken; taken = n.children.Get(name) != nil || n.staged.Get(name) != nil {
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
	if link := child.findParentLink(); link != nil && p.kind == LinkProperty {
		return "", nil, s.error(errorf(ErrCycle, "cycle: a %s starts after its parent, because of its link %q, so the parent cannot link to it; make that link weak, or this field a kin.Child",
			child.Class().name, link.prop.Name))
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

// A Container is an object that only has children. Its class is "container".
type Container struct{ Object }

func containerClass() *Class { return layoutFor[Container]().class }

// A Bus is the base, "bus", of what devices plug into. [Holders] finds them.
type Bus struct{ Object }

// A Device is the base, "device", of what QMP's device_add creates, if the
// class is also user-creatable.
type Device struct {
	Object
	ParentBus Link[*Bus] `kin:"parent_bus,fixed" doc:"the bus that it is plugged into"`
}

func init() {
	object := Define("object", func(c *Def[Object]) {
		c.Doc("the root of all classes")
		c.Abstract()
		c.Property(Computed(`type doc:"the name of its class"`, func(o *Object) (string, error) { return o.Class().name, nil }, nil))
	})
	builtin.typeProperty = object.shape.Load().props.order[0]
	builtin.userCreatable = DefineInterface("user-creatable", func(c *Def[Object]) {
		c.Doc("classes that documents and remote callers may create")
	})
	Define("container", func(c *Def[Container]) { c.Doc("holds other objects") })
	Define("bus", func(c *Def[Bus]) {
		c.Doc("what devices plug into")
		c.Abstract()
	})
	Define("device", func(c *Def[Device]) {
		c.Doc("what device_add creates")
		c.Abstract()
		c.Property(Computed(`realized doc:"whether it is in service"`, func(d *Device) (bool, error) { return d.state() == Realized, nil }, nil))
	})
}
