package kin

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
)

// These are the ways in which linked-in code makes, changes and removes classes.
// Each records a patch, and hands it to a revision; see class_revise.go.

// Define makes the struct T a class. The first field of T, embedded by value,
// is its parent, which may be defined before or after. Fields with a kin tag
// are its properties; see [Property]. The function, which may be nil, adds the
// rest. Define is meant for init functions, and panics on a mistake.
func Define[T any](name string, configure func(*Def[T])) *Class {
	l := layoutFor[T]()
	c := newClass(name, l, linkedModule(l.goType.PkgPath()))
	p := new(patch)
	p.props, p.state, p.err = fieldProperties(c)
	must(c.configure(record(c, p, configure)))
	must(c.register(nil, memoryOf[T]{}))
	must(p.defineVariants())
	return c
}

// DefineInterface makes a named interface, which classes take on with
// [Def.Adopt]. The function may call Doc, Require, Optional, Remote and Adopt.
func DefineInterface(name string, configure func(*Def[Object])) *Class {
	c, err := newInterface(name, callerModule(), configure)
	must(err)
	must(c.register(nil, nil))
	return c
}

// Subclass makes and registers a class at run time. It shares its parent's Go
// type, of which T is the struct or an ancestor's, so its properties come from
// [Def.Property] and its overrides reach the parent through [Override]. If it
// or one of its variants fails, nothing stays registered.
func Subclass[T any](parent *Class, name string, configure func(*Def[T])) (*Class, error) {
	return subclass(parent, name, callerModule(), configure)
}

func subclass[T any](parent *Class, name string, m *Module, configure func(*Def[T])) (*Class, error) {
	c := newClass(name, parent.layout, m)
	p := record(c, new(patch), configure)
	if err := c.configure(p); err != nil {
		return nil, err
	}
	if err := c.register(parent, nil); err != nil {
		return nil, err
	}
	done := false
	defer func() {
		if !done { // a variant failed or panicked
			registry.mu.Lock()
			defer registry.mu.Unlock()
			c.unregister()
		}
	}()
	if err := p.defineVariants(); err != nil {
		return nil, err
	}
	done = true
	return c, nil
}

// newInterface records a named interface, and does not register it.
func newInterface(name string, m *Module, configure func(*Def[Object])) (*Class, error) {
	c := newClass(name, layoutFor[Object](), m)
	c.isInterface = true
	p := record(c, &patch{abstract: true}, configure)
	others := p.hooks
	others.required = nil
	if new(hooks).add(&others) || p.changesProperties() || p.variants != nil || slices.ContainsFunc(p.layers, (*layer).runs) {
		p.fail(errors.New("an interface has no hooks, properties or implementations"))
	}
	return c, c.configure(p)
}

// Extend adds methods, properties, interfaces and hooks to a class that may be
// in use, and so to its subclasses. A method that the class already implements
// is replaced. Undo takes it all back, and may be called twice.
func Extend[T any](c *Class, configure func(*Def[T])) (undo func(), err error) {
	x, err := newExtension(c, nil, configure)
	if err == nil {
		err = x.rehearse(nil)
	}
	if err != nil {
		return nil, err
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if err := x.apply(); err != nil {
		return nil, err
	}
	return func() {
		registry.mu.Lock()
		defer registry.mu.Unlock()
		x.undo()
	}, nil
}

// newExtension records an extension of c by the loaded module m, or by linked-in code if m is nil.
func newExtension[T any](c *Class, m *Module, configure func(*Def[T])) (extension, error) {
	p := recordAddition(c, &patch{module: m}, configure)
	if p.err != nil {
		return extension{}, fmt.Errorf("class %q: %w", c.name, p.err)
	}
	return extension{c, p}, nil
}

// apply makes x a revision of its own. It needs registry.mu.
func (x extension) apply() error {
	r, err := revise([]extension{x})
	if err == nil {
		r.commit()
	}
	return err
}

// RemoveProperty takes a property, its own or inherited, from the class and its
// subclasses. Objects that have it keep its value, and run its Release when they
// are finalized. A later property of the same name is not affected.
func (c *Class) RemoveProperty(name string) error {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if err := c.usable(); err != nil {
		return err
	}
	prop := c.shape.Load().props.names.Get(name)
	if prop == nil {
		return c.noProperty(name)
	}
	removal := &patch{dropped: []*property{prop.origin}}
	if prop.patch != nil {
		removal.source = prop.patch.root()
	}
	return extension{c, removal}.apply()
}

// Duplicate registers a sibling of c under another name, with the same
// properties, hooks and methods but none of its wrappers. The sibling keeps what
// [Extend] has added so far, and what [Load.Extend] has until that module goes.
func (c *Class) Duplicate(name string) (*Class, error) {
	twin := newClass(name, c.layout, callerModule())
	if err := twin.configure(&patch{doc: c.doc, abstract: c.abstract, final: c.final}); err != nil {
		return nil, err
	}
	registry.mu.Lock()
	err := c.usable()
	twin.patches = slices.Clone(c.patches)
	registry.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if c.Parent() == nil || c.isMeta || c.module.loaded {
		return nil, errorf(ErrType, "%q is a root, an interface, a metaclass or part of a loaded module, and cannot be duplicated", c.name)
	}
	twin.duplicate = true
	if err := twin.register(c.Parent(), nil); err != nil {
		return nil, err
	}
	return twin, nil
}

// Dispose unregisters a class made by [Subclass] or [Class.Duplicate]. It
// returns [ErrInUse] while the class has instances or subclasses. Afterwards
// the handle gives [ErrUnloaded].
func (c *Class) Dispose() error {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if err := c.usable(); err != nil {
		return err
	}
	if c.layout.class == c || c.isMeta || c.isInterface || c.module.loaded {
		return errorf(ErrInUse, "class %q lasts as long as module %s", c.name, c.module.id)
	}
	if len(c.subclasses) > 0 {
		return errorf(ErrInUse, "class %q has the subclass %q", c.name, c.subclasses[0].name)
	}
	c.status.Store(classClosing) // before counting; see admit
	if n := c.count.sum(); n > 0 {
		c.status.Store(classOpen)
		return errorf(ErrInUse, "class %q has %d instances", c.name, n)
	}
	c.withdraw()
	return nil
}

// A Def records what a class has. It is valid only inside the function that
// receives it. Hooks add to those of the parent class: they run parent first on
// the way up, and in reverse on the way down.
type Def[T any] struct {
	_     [0]*T // prevents conversion to another Def
	class *Class
	patch *patch
}

// record runs configure, which may be nil, on a Def that fills p. It returns p.
func record[T any](c *Class, p *patch, configure func(*Def[T])) *patch {
	if l := layoutFor[T](); !c.layout.extends(l) {
		p.fail(errorf(ErrType, "its objects are %v, which is no %v", c.layout.goType, l.goType))
	} else if configure != nil {
		configure(&Def[T]{class: c, patch: p})
	}
	if p.meta != nil {
		p.meta.refuseNewClassParts()
		p.fail(p.meta.err)
		p.meta.sealed = true
	}
	p.sealed = true
	return p
}

// recordAddition is record for any patch but the one that defines c.
func recordAddition[T any](c *Class, p *patch, configure func(*Def[T])) *patch {
	record(c, p, configure).refuseNewClassParts()
	return p
}

func (p *patch) refuseNewClassParts() {
	if p.abstract || p.final || p.doc != "" || p.variants != nil {
		p.fail(errors.New("Abstract, Final, Doc and Variant apply only to a new class"))
	}
}

func (p *patch) fail(err error) { p.err = join(p.err, err) }

// open returns the patch, which may change only while the Def is valid.
func (d *Def[T]) open() *patch {
	if d.patch == nil || d.patch.sealed {
		panic("kin: Def used outside the function that received it")
	}
	return d.patch
}

func (p *patch) defineVariants() (err error) {
	for _, define := range p.variants {
		err = join(err, define())
	}
	return err
}

// Class returns the class being described, which may not be complete yet.
func (d *Def[T]) Class() *Class { return d.class }

// Doc describes the class, for help and inspectors.
func (d *Def[T]) Doc(text string) { d.open().doc = text }

// Abstract bars instances of this class itself, and lets it leave required
// methods to its subclasses.
func (d *Def[T]) Abstract() { d.open().abstract = true }

// Final bars subclasses in other modules.
func (d *Def[T]) Final() { d.open().final = true }

// UserCreatable lets documents, QMP and the command line create objects of the
// class and of its subclasses. It adopts the interface user-creatable.
func (d *Def[T]) UserCreatable() { d.Adopt(builtin.userCreatable) }

// Adopt takes on named interfaces. A class that is not abstract must
// implement their required methods.
func (d *Def[T]) Adopt(interfaces ...*Class) {
	p := d.open()
	for _, i := range interfaces {
		if i == nil || !i.isInterface {
			p.fail(errorf(ErrType, "Adopt needs the result of DefineInterface"))
		} else {
			p.adopts = append(p.adopts, i)
		}
	}
}

// Variant defines a subclass that shares the Go type, and typically differs in
// defaults or class data.
func (d *Def[T]) Variant(name string, configure func(*Def[T])) {
	p, parent := d.open(), d.class
	p.variants = append(p.variants, func() error {
		_, err := subclass(parent, name, parent.module, configure)
		return err
	})
}

// Meta returns the Def of the metaclass. Methods implemented on it are class
// methods: they are inherited and overridden, and receive the class they were sent to.
func (d *Def[T]) Meta() *Def[Class] {
	p := d.open()
	if d.class.isMeta {
		panic("kin: a metaclass has no Meta")
	}
	if p.meta == nil {
		p.meta = p.offshoot()
	}
	return &Def[Class]{class: d.class.metaclass(), patch: p.meta}
}

// Property adds properties that are not fields of the struct.
func (d *Def[T]) Property(props ...PropertyDef) {
	p := d.open()
	built := make([]property, len(props))
	p.props = slices.Grow(p.props, len(props))
	for i := range props {
		if err := props[i].build(d.class, &built[i]); err != nil {
			p.fail(err)
		} else {
			built[i].patch = p
			p.props = append(p.props, &built[i])
		}
	}
}

// Default gives a property, perhaps inherited, another default in this class.
// A string is read as a default tag is.
func (d *Def[T]) Default(name string, value any) {
	p := d.open()
	var first atomic.Pointer[property] // decoding may run user code, so it happens once, in rehearse
	p.refinements = append(p.refinements, refinement{name, func(prop *property) error {
		known := first.Load()
		switch {
		case known == nil:
			if err := prop.setDefault(value); err != nil {
				return err
			}
			first.Store(prop)
		case known.Type == prop.Type && prop.holdsValue():
			prop.takeDefault(known.def, known.Default)
		default: // another property has taken the name
			return errorf(ErrType, "the default is for a %v", known.Type.Go())
		}
		return nil
	}})
}

// Validate adds a check to a property of type V, perhaps inherited. It sees
// every value before it is stored, and may run on any goroutine. One that
// [Extend] adds is not asked by the [Var.Set] of objects that already exist.
func Validate[T, V any](d *Def[T], name string, check func(V) error) {
	p := d.open()
	p.refinements = append(p.refinements, refinement{name, func(prop *property) error {
		if t := reflect.TypeFor[V](); prop.Type == nil || !prop.Type.Go().AssignableTo(t) {
			return fmt.Errorf("its values are not of the validator's type %v", t)
		}
		extend(&prop.validators, []func(reflect.Value) error{func(v reflect.Value) error {
			x, _ := reflect.TypeAssert[V](v) // fails only for a nil interface
			return check(x)
		}})
		return nil
	}})
}

// plainHook erases the type of a hook's receiver.
func plainHook[T any](f func(*T)) func(*Object) { return func(o *Object) { f(instance[T](o)) } }

// OnInit adds a hook that runs in [New], once the defaults are in place.
func (d *Def[T]) OnInit(f func(*T)) { extend(&d.open().init, []func(*Object){plainHook(f)}) }

// OnPostInit adds a hook that runs in [New], after the init hooks of all classes.
func (d *Def[T]) OnPostInit(f func(*T)) { extend(&d.open().postInit, []func(*Object){plainHook(f)}) }

// OnFinalize adds a hook that runs at the last release, after the clean-ups of
// [Defer] and while the object still has its children and links.
func (d *Def[T]) OnFinalize(f func(*T)) { extend(&d.open().finalize, []func(*Object){plainHook(f)}) }

// OnSubclass adds a hook that runs for every later subclass, at any depth, as
// QOM's class_base_init does. It may add anything but Doc, Abstract, Final and
// variants; what the subclass says itself takes precedence. If the hook's own
// extension is undone, what it added goes too.
func (d *Def[T]) OnSubclass(f func(sub *Def[T])) {
	p := d.open()
	p.subclass = append(p.subclass, &subclassHook{func(c *Class) *patch { return recordAddition(c, p.offshoot(), f) }})
}

// SetData gives the class a value for k. Subclasses inherit it, and may set their own.
func SetData[T, V any](d *Def[T], k *Key[V], v V) {
	p := d.open()
	p.data = append(p.data, keyed{key: keyOf(k), value: addrOf(&v)})
}

// Data returns the value that [SetData] gave to c or to its nearest ancestor.
func (k *Key[V]) Data(c *Class) (V, bool) {
	return valueOrZero[V](valueIn(c.shape.Load().data, keyOf(k)))
}
