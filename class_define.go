package kin

import (
	"errors"
	"fmt"
	"slices"
)

// Define makes the struct T a class. The first field of T, embedded by value,
// is its parent, which may be defined before or after. Fields with a kin tag
// are its properties; see [Property]. The function, which may be nil, adds the
// rest. Define is meant for init functions, and panics on a mistake.
func Define[T any](name string, configure func(*Def[T])) *Class {
	l := layoutFor[T]()
	c := newClass(name, l, linkedModule(l.goType.PkgPath()))
	p := new(patch)
	p.props, p.err = fieldProperties(c)
	d := record(c, p, configure)
	must(c.configure(p))
	must(c.register(nil, func() *Object { return objectAt(new(T)) }))
	must(d.defineVariants())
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
// [Def.Property] and its overrides reach the parent through [Override].
func Subclass[T any](parent *Class, name string, configure func(*Def[T])) (*Class, error) {
	return subclass(parent, name, callerModule(), configure)
}

func subclass[T any](parent *Class, name string, m *Module, configure func(*Def[T])) (*Class, error) {
	c := newClass(name, parent.layout, m)
	d := record(c, new(patch), configure)
	if err := c.configure(d.patch); err != nil {
		return nil, err
	}
	if err := c.register(parent, nil); err != nil {
		return nil, err
	}
	return c, d.defineVariants()
}

// Extend adds methods, properties, interfaces and hooks to a class that may be
// in use, and so to its subclasses. A method that the class already implements
// is replaced. Undo takes it all back, and may be called twice.
func Extend[T any](c *Class, configure func(*Def[T])) (undo func(), err error) {
	d := record(c, new(patch), configure)
	if p := d.patch; p.abstract || p.final || p.doc != "" || d.variants != nil {
		p.fail(errors.New("Abstract, Final, Doc and Variant apply only to a new class"))
	}
	return c.apply(d.patch)
}

// RemoveProperty takes a property, its own or inherited, from the class and its
// subclasses. Values that objects hold stay until they are finalized.
func (c *Class) RemoveProperty(name string) error {
	_, err := c.apply(&patch{dropped: []string{name}})
	return err
}

func (c *Class) apply(p *patch) (undo func(), err error) {
	if err := join(p.err, c.shape.Load().props.rehearse(p)); err != nil {
		return nil, fmt.Errorf("class %q: %w", c.name, err)
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if err := c.usable(); err != nil {
		return nil, err
	}
	if err := c.addPatch(p); err != nil {
		c.removePatch(p)
		return nil, err
	}
	return func() {
		registry.mu.Lock()
		defer registry.mu.Unlock()
		c.removePatch(p)
	}, nil
}

func (c *Class) addPatch(p *patch) error {
	if c.isInterface {
		return errorf(ErrType, "interface %q cannot be changed", c.name)
	}
	c.patches = append(c.patches, p)
	if err := errors.Join(c.addLayers(p.layers), c.refresh(p)); err != nil || p.meta == nil {
		return err
	}
	return c.ensureMeta().addPatch(p.meta)
}

func (c *Class) removePatch(p *patch) {
	if !slices.Contains(c.patches, p) {
		return
	}
	c.patches = without(c.patches, p)
	c.removeLayers(p.layers)
	// What came to depend on the patch keeps its last good shape.
	_ = c.refresh(p)
	if p.meta != nil {
		c.ensureMeta().removePatch(p.meta)
	}
}

// refresh brings c and its subclasses up to date after p came or went.
func (c *Class) refresh(p *patch) (err error) {
	if len(p.layers) > 0 || len(p.adopts) > 0 {
		c.forget()
	}
	if p.reshapes() {
		c.descend(func(k *Class) {
			if e := k.reshape(); err == nil {
				err = e
			}
			k.eachIsa(func(i *isa) { i.casts.Clear() })
		})
		shapeEpoch.Add(1)
	}
	return err
}

// Duplicate registers a sibling of c under another name, with the same
// properties, hooks and methods but none of its wrappers.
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
	c.status.Store(classClosing)
	if n := c.count.sum(); n > 0 {
		c.status.Store(classOpen)
		return errorf(ErrInUse, "class %q has %d instances", c.name, n)
	}
	c.withdraw()
	return nil
}
