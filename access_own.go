package kin

import (
	"reflect"
	"slices"

	"github.com/kin/kin/visit"
)

// An object has the properties of its class, those that AddProperty gave it, and
// one for each other child. This file lists them, and adds and removes the
// object's own.

// Properties lists the properties of an object: its class's, its own, then one
// for each other child. A link that owns its target is labelled as a child, so
// that tools which walk the tree find it.
func Properties(obj Instance) []Property {
	o := handle(obj)
	o.mustBeReal("list the properties of an object")
	list := describeAll(o.allProperties(), false)
	declared, children := len(list), ChildrenOf(o)
	list = slices.Grow(list, len(children))
	for _, child := range children {
		name, i := Name(child), -1
		if o.declared(name) != nil {
			i = slices.IndexFunc(list[:declared], func(p Property) bool { return p.Name == name })
		}
		if i < 0 {
			i, list = len(list), append(list, childProperty(child))
		}
		list[i].Label = "child<" + child.Class().name + ">"
	}
	return list
}

func childProperty(child *Object) Property {
	c := child.Class()
	return Property{
		Field: visit.Field{Name: Name(child), Label: "child<" + c.name + ">"},
		Kind:  ChildProperty, Target: anyChild.target, TargetClass: c, ReadOnly: true, p: anyChild,
	}
}

// PropertyOf describes one property, signal or child of an object.
func PropertyOf(obj Instance, name string) (Property, error) {
	o := handle(obj)
	if p := o.declared(name); p != nil {
		return p.describe(), nil
	}
	if child := ChildOf(o, name); child != nil {
		return childProperty(child), nil
	}
	return Property{}, o.noProperty(name)
}

// FieldOf returns the field behind a property, typically one made by [Stored].
// F must be the field's own type.
func FieldOf[F any](obj Instance, name string) (*F, error) {
	o, p, name, err := handle(obj).property(name)
	if err != nil {
		return nil, err
	}
	if t := reflect.TypeFor[F](); p.fieldType != t {
		return nil, o.propertyError(name, errorf(ErrType, "it is not stored as a %v", t))
	}
	if p.kind == VarProperty && !p.inStruct {
		p.field.bind(p.at(o), o) // since findHolder would not find it
	}
	return fieldAt[F](p.at(o)), nil
}

// AddProperty gives one object a property. One that a realize hook adds is
// removed again if the change fails.
func AddProperty(obj Instance, def PropertyDef) error {
	o := handle(obj)
	if o.peer() != nil {
		return notInModule("add or remove the properties of one object")
	}
	if err := o.own(); err != nil {
		return err
	}
	defer o.Release()
	p := new(property)
	if err := def.build(o.Class(), p); err != nil {
		return &Error{Path: o.label(), Err: err}
	}
	p.owner = nil
	if err := o.declare(p); err != nil {
		return err
	}
	if o.state() == Realizing {
		o.addCleanup(cleanup{revertOnly: true, f: func() error { o.undeclare(p); return nil }})
	}
	done := false
	defer func() {
		if !done { // its Init panicked, or its setter refused the default
			o.undeclare(p)
		}
	}()
	err := o.initProperty(p)
	done = err == nil
	return err
}

func (o *Object) declare(p *property) error {
	n := o.ensureNode()
	e := lockTree()
	defer e.unlock()
	if o.declared(p.Name) != nil || n.children.Get(p.Name) != nil || n.staged.Get(p.Name) != nil {
		return o.propertyError(p.Name, ErrExists)
	}
	own := o.ensureProperties()
	own.names.Insert(&p.entry)
	own.mu.Lock()
	own.order = append(own.order, p)
	own.mu.Unlock()
	if index := o.rootIndex(); index != nil && p.passable() {
		index.add(p.Name, o)
	}
	e.changed(o, p.Name)
	e.post(o, Event{Kind: propertiesChanged})
	return nil
}

// RemoveProperty takes away a property that [AddProperty] gave. A link must
// not own its target.
func RemoveProperty(obj Instance, name string) error {
	o := handle(obj)
	if o.peer() != nil {
		return notInModule("add or remove the properties of one object")
	}
	p := o.declared(name)
	switch {
	case p == nil:
		return o.noProperty(name)
	case p.owner != nil:
		return o.propertyError(name, errorf(ErrReadOnly, "it belongs to class %q", p.owner.name))
	case p.slotted():
		if s := fieldAt[slot](p.at(o)); len(s.snapshot()) > 0 {
			if err := s.set(nil); err != nil {
				return err
			}
		}
	}
	if !o.undeclare(p) {
		return o.noProperty(name)
	}
	return nil
}

// undeclare takes p from o, and reports whether o still had it.
func (o *Object) undeclare(p *property) bool {
	own := o.ensureProperties()
	e := lockTree()
	found := own.names.Get(p.Name) == p
	if found {
		own.names.Delete(p.Name)
		own.mu.Lock()
		own.order = without(own.order, p)
		own.mu.Unlock()
		e.changed(o, p.Name)
		e.post(o, Event{Kind: propertiesChanged})
	}
	e.unlock()
	if found {
		o.releaseProperty(p)
		if p.fieldType != nil {
			own.changeStorage(p, nil)
		}
	}
	return found
}

// releasingProperty lets a Release reach its property, which o may have lost already.
func (o *Object) releasingProperty(name string) *property {
	for _, p := range o.properties().snapshot(func(own *objectProperties) []*property { return own.releasing }) {
		if p.Name == name {
			return p
		}
	}
	return nil
}
