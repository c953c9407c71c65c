package kin

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/spell"
)

// A class is an object too. What it has, with all that it inherits, is one
// immutable shape (class_shape.go), so that reading it takes no lock. Casts are
// answered from a cache in each class, keyed by Go type.

// A Class describes a kind of object, or a named interface. It is itself an
// object, whose class is its metaclass; see [Def.Meta]. Its methods are safe
// for concurrent use and run no user code, except those that make objects.
type Class struct {
	Object
	own      isa // what its instances dispatch through
	shape    atomic.Pointer[shape]
	count    counter
	template atomic.Pointer[template]
	status   atomic.Int32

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

	peer           peer           // holds the real objects, if this program is a module; see object_peer.go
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
	classSealed // it has a peer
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

// State returns the state that c's objects have, inherited fields included.
func (c *Class) State() (fields []StateField) {
	for _, f := range c.shape.Load().props.state {
		fields = append(fields, f.StateField)
	}
	return fields
}

// StateConversions returns the state of earlier versions that [ConvertState] lets c take over.
func (c *Class) StateConversions() (fields []StateField) {
	for _, conv := range c.shape.Load().conversions {
		fields = append(fields, StateField{Name: conv.name, Type: conv.from})
	}
	return fields
}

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

// A cast is one probe of a cache in the object's class, keyed by the target type.
// The entry holds the first word of the result: an itab, or nil if the cast
// fails. Casts to what a class exposes depend on the object, and are never cached
// there.

// As returns o as a T, which is a pointer to the struct of o's class or of an
// ancestor, or an interface that o's real type satisfies. It takes constant
// time. A nil o is no T.
func As[T any](o *Object) (T, bool) {
	w := indirectCast(o, (*T)(nil), cachedCast)
	return *fromWords[T](&w), w.data != nil
}

// findCast is As when the first slot of the cache does not answer.
func findCast(o *Object, target key) words {
	i := o.check()
	if e := i.casts.Find(target); e != nil {
		return castIn(e, o)
	}
	t := typeOfKey(target)
	if k := t.Kind(); k != reflect.Pointer && k != reflect.Interface {
		must(fmt.Errorf("As needs a pointer or interface type, not %v", t))
	}
	if x := i.class.exposureTo(t); x != nil {
		return x.cast(o, t)
	}
	l := i.class.layout
	for _, ancestor := range l.chain {
		if t == reflect.PointerTo(ancestor.goType) {
			l = ancestor
		}
	}
	w := convertWords(o.pointerTo(l.goType), t)
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if i.casts.Find(target) == nil && i.class.exposureTo(t) == nil { // an extension may have come between
		i.casts.Put(target, w.tab)
	}
	return w
}

// An exposure is a value that an object stands in for.
type exposure struct {
	goType reflect.Type
	get    func(*Object) any
	fits   sync.Map // whether goType is assignable to a reflect.Type, which is slow to learn
	tabs   sync.Map // the words of a nil value, by exposedCast
}

type exposedCast struct {
	dynamic key
	target  reflect.Type
}

// Expose makes casts and links see the value that get returns, so that an
// object can stand in for a value that is not one. [As] then gives that value
// for V, if it is a pointer or interface type, and for the interfaces that V
// satisfies. While get returns nil such casts fail. It must be safe for
// concurrent use. A subclass's exposure comes before its parent's.
func Expose[T, V any](d *Def[T], get func(*T) V) {
	p := d.open()
	p.exposures = append(p.exposures, &exposure{
		goType: reflect.TypeFor[V](),
		get:    func(o *Object) any { return get(instance[T](o)) },
	})
}

// exposureTo returns the nearest and newest exposure that can be a t, or nil.
func (c *Class) exposureTo(t reflect.Type) *exposure {
	for _, x := range slices.Backward(c.shape.Load().exposures) {
		fits, ok := x.fits.Load(t)
		if !ok {
			fits = x.goType.AssignableTo(t)
			x.fits.Store(t, fits)
		}
		if fits.(bool) {
			return x
		}
	}
	return nil
}

func (x *exposure) cast(o *Object, t reflect.Type) words {
	value := x.get(o)
	if value == nil {
		return words{}
	}
	k := exposedCast{typeWord(value), t}
	w, ok := x.tabs.Load(k)
	if !ok {
		w = words{tab: convertWords(reflect.ValueOf(value), t).tab}
		x.tabs.Store(k, w)
	}
	if tab, data := w.(words).tab, wordsOf(value).data; tab != nil && data != nil {
		return words{tab, data}
	}
	return words{}
}

// AssignableTo reports whether [As] can give objects of the class as a t.
func (c *Class) AssignableTo(t reflect.Type) bool {
	for _, l := range c.layout.chain {
		if t.Kind() == reflect.Pointer && t.Elem() == l.goType {
			return true
		}
	}
	return c.exposureTo(t) != nil || t.Kind() == reflect.Interface && reflect.PointerTo(c.Type()).Implements(t)
}

// Each class counts its instances, so that it is not taken away while it has any.

// A counter counts the instances of a class. It is striped by the object's
// page, so that processors that create objects at once rarely share a cache
// line, and an object leaves the stripe that it entered.
type counter struct {
	atomic.Pointer[population] // made for the first instance
}

type population struct {
	stripes [16]struct {
		n atomic.Int64
		_ [56]byte
	}
	dead isa // what finalized objects dispatch through: every method fails
}

func (p *population) add(o *Object, delta int64) {
	p.stripes[o.page()%uintptr(len(p.stripes))].n.Add(delta)
}

// populate returns the population of c, making it if need be.
func (c *Class) populate() *population {
	if p := c.count.Load(); p != nil {
		return p
	}
	p := &population{dead: isa{dead: true}}
	p.dead.init(c)
	c.count.CompareAndSwap(nil, p)
	return c.count.Load()
}

func (c *counter) sum() (n int) {
	if p := c.Load(); p != nil {
		for i := range p.stripes {
			n += int(p.stripes[i].n.Load())
		}
	}
	return n
}

// Instances returns the number of objects of exactly this class that are not
// yet finalized.
func (c *Class) Instances() int { return c.count.sum() }

// UseCount returns [Class.Instances] plus one for each direct subclass whose
// own UseCount is not zero. It is OSMetaClass's instance count.
func (c *Class) UseCount() int {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return c.useCount()
}

func (c *Class) useCount() int {
	n := c.count.sum()
	for _, sub := range c.subclasses {
		n += min(1, sub.useCount())
	}
	return n
}

// admit counts o as an instance, unless c can have none. It counts before it
// reads the status, and a removal marks the class as closing before it reads the
// count. So a concurrent New is either counted by the removal or refused.
func (c *Class) admit(o *Object) error {
	p := c.count.Load()
	if p == nil {
		p = c.populate()
	}
	p.add(o, 1)
	if c.status.Load() == classOpen && !c.abstract {
		return nil
	}
	return c.admitSlow(o)
}

func (c *Class) admitSlow(o *Object) error {
	registry.mu.Lock() // waits for the verdict of a removal under way
	defer registry.mu.Unlock()
	err := c.usable()
	if err == nil && c.abstract {
		err = errorf(ErrAbstract, "class %q is abstract", c.name)
	}
	if err != nil {
		c.count.Load().add(o, -1)
	}
	return err
}
