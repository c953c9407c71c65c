package kin

import (
	"errors"
	"fmt"
	"slices"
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
	p.props, p.err = fieldProperties(c)
	must(c.configure(record(c, p, configure)))
	must(c.register(nil, func() *Object { return objectAt(new(T)) }))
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
