package kin

import (
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/spell"
)

// A Class describes a kind of object, or a named interface. It is itself an
// object, whose class is its metaclass; see [Def.Meta]. Its methods are safe
// for concurrent use and run no user code, except those that make objects.
type Class struct {
	Object
	own    isa // what its instances dispatch through
	shape  atomic.Pointer[shape]
	count  counter
	status atomic.Int32

	name        string
	doc         string
	layout      *layout
	module      *Module
	abstract    bool
	final       bool
	isMeta      bool
	isInterface bool
	duplicate   bool                  // its patches already include what OnSubclass hooks added
	meta        atomic.Pointer[Class] // made on first use
	chain       []*Class              // from the root to itself; set before it leaves classPending

	peer           peer           // holds the real objects, if this program is a module; see module_seam.go
	layoutInModule *bridge.Layout // if a module has its code

	byName lockfree.Names[selector] // a cache of the methods, with inherited ones

	// Guarded by registry.mu.
	patches    []*patch
	methods    map[string][]*layer // its own, by name, oldest first
	subclasses []*Class
	hidden     map[*isa]struct{} // of its instances that have methods of their own
}

// The status of a class.
const (
	classPending = iota // its parent is not complete
	classLoading        // complete, in a module that is not yet committed
	classOpen
	classClosing // a removal is counting its instances
	classGone
)

// usable says why c can have no instances or subclasses. It needs registry.mu.
func (c *Class) usable() error {
	switch c.status.Load() {
	case classPending:
		return errorf(ErrNoClass, "class %q is incomplete: %s", c.name, c.lacks())
	case classLoading:
		return errorf(ErrBusy, "class %q is still loading", c.name)
	case classSealed:
		return notInModule("change classes once it is loaded, or make indexed objects")
	case classGone:
		return errorf(ErrUnloaded, "class %q is no longer loaded", c.name)
	}
	return nil
}

// Name returns the name of the class. A metaclass has the name of its class.
func (c *Class) Name() string { return c.name }

// Doc returns the class's description.
func (c *Class) Doc() string { return c.doc }

// Type returns the Go struct of the instances, which gives their size and alignment.
func (c *Class) Type() reflect.Type { return c.layout.goType }

// Module returns the module that the class belongs to.
func (c *Class) Module() *Module { return c.module }

// Abstract reports whether the class can have no instances of its own.
// Interfaces and metaclasses are abstract.
func (c *Class) Abstract() bool { return c.abstract }

// Final reports whether other modules are barred from subclassing the class.
func (c *Class) Final() bool { return c.final }

// IsInterface reports whether c was made by [DefineInterface].
func (c *Class) IsInterface() bool { return c.isInterface }

// IsMeta reports whether c is a metaclass.
func (c *Class) IsMeta() bool { return c.isMeta }

// UserCreatable reports whether outside callers may create objects of the class.
func (c *Class) UserCreatable() bool { return !c.abstract && c.Is(builtin.userCreatable) }

// Exclusive reports whether [Def.Exclusive] applies to the class.
func (c *Class) Exclusive() bool { return c.shape.Load().exclusive }

// ancestry returns c's chain, which may be read without the lock once c is not pending.
func (c *Class) ancestry() []*Class {
	if c.status.Load() == classPending {
		return nil
	}
	return c.chain
}

// Parent returns the superclass, or nil for the root class and for interfaces.
func (c *Class) Parent() *Class {
	if chain := c.ancestry(); len(chain) > 1 {
		return chain[len(chain)-2]
	}
	return nil
}

// super is Parent for a class that may be pending. It needs registry.mu.
func (c *Class) super() *Class {
	if n := len(c.chain); n > 1 {
		return c.chain[n-2]
	}
	return nil
}

// Subclasses returns the direct subclasses, oldest first.
func (c *Class) Subclasses() []*Class {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return slices.Clone(c.subclasses)
}

// Interfaces returns the named interfaces of the class, inherited ones first.
func (c *Class) Interfaces() []*Class { return slices.Clone(c.shape.Load().interfaces) }

// Is reports, in constant time, whether c is other, descends from it, or adopts it.
func (c *Class) Is(other *Class) bool {
	if other.isInterface {
		return c == other || c.shape.Load().adopted[other]
	}
	chain, depth := c.ancestry(), len(other.ancestry())
	return 0 < depth && depth <= len(chain) && chain[depth-1] == other
}

// Is reports whether o belongs to the class or named interface of that name.
func Is(o Instance, name string) bool {
	if p := handle(o).peer(); p != nil {
		return o.object().ask(p, bridge.Is, name) != 0
	}
	return handle(o).Class().isNamed(name)
}

// isNamed reports whether c is, descends from or adopts the class of that name.
func (c *Class) isNamed(name string) bool {
	other := registry.names.Get(name)
	// During an upgrade an old class no longer holds its own name.
	return other != nil && c.Is(other) || other != nil && other.module.loaded &&
		slices.ContainsFunc(c.ancestry(), func(a *Class) bool { return a.name == name })
}

// descend calls f for c and all its subclasses, parents first. It needs registry.mu.
func (c *Class) descend(f func(*Class)) {
	f(c)
	for _, sub := range c.subclasses {
		sub.descend(f)
	}
}

// Properties lists the properties of the class, inherited ones first.
func (c *Class) Properties() []Property { return describeAll(c.shape.Load().props.order, false) }

// Signals lists the signals of the class, inherited ones first.
func (c *Class) Signals() []Property { return describeAll(c.shape.Load().props.order, true) }

// Property describes a property or signal of the class.
func (c *Class) Property(name string) (Property, error) {
	if p := c.shape.Load().props.names.Get(name); p != nil {
		return p.describe(), nil
	}
	return Property{}, c.noProperty(name)
}

func (c *Class) noProperty(name string) error {
	return errorf(ErrNoProperty, "class %q has no property %.128q%s", c.name, name, spell.Hint(name, c.shape.Load().props.names.Keys()))
}
