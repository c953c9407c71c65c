package kin

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

// An object has the properties of its class, those that AddProperty gave it, and
// one for each other child. This file finds them by name, adds and removes the
// object's own, and pairs each property's Init with its Release.

// objectProperties is the part of a node that properties need, made on first use.
type objectProperties struct {
	names   lockfree.Names[property]           // its own; written under treeMu
	storage atomic.Pointer[map[*property]addr] // the fields outside its struct, by origin; replaced under mu

	mu        sync.Mutex  // guards the rest; a leaf among the locks
	order     []*property // its own
	given     []*property // the origins of required ones that were set by name
	owed      []*property // those whose Release is yet to run, oldest first
	releasing []*property // those whose Release is running
}

func (o *Object) ensureProperties() *objectProperties { return ensure(&o.ensureNode().properties) }

// properties returns o's objectProperties, or nil.
func (o *Object) properties() *objectProperties {
	if n := o.node.Load(); n != nil {
		return n.properties.Load()
	}
	return nil
}

// snapshot returns a copy of one of the lists. The receiver may be nil.
func (own *objectProperties) snapshot(list func(*objectProperties) []*property) []*property {
	if own == nil {
		return nil
	}
	own.mu.Lock()
	defer own.mu.Unlock()
	return slices.Clone(list(own))
}

func (n *node) ownProperties() []*property {
	return n.properties.Load().snapshot(func(own *objectProperties) []*property { return own.order })
}

// owedProperties returns those whose Release is yet to run on o.
func (o *Object) owedProperties() []*property {
	return o.properties().snapshot(func(own *objectProperties) []*property { return own.owed })
}

func (own *objectProperties) noteGiven(p *property) {
	own.mu.Lock()
	defer own.mu.Unlock()
	if !slices.Contains(own.given, p.origin) {
		own.given = append(own.given, p.origin)
	}
}

func (o *Object) wasGiven(p *property) bool {
	given := o.properties().snapshot(func(own *objectProperties) []*property { return own.given })
	return slices.Contains(given, p.origin)
}

// declared returns the property that o's class or o itself has by that name, or nil.
func (o *Object) declared(name string) *property {
	if p := o.shape().props.names.Get(name); p != nil {
		return p
	}
	if own := o.properties(); own != nil {
		return own.names.Get(name)
	}
	return nil
}

// maxAliases is how many aliases may lead to one property.
const maxAliases = 32

// property finds a property, following aliases to the object that has it. It
// returns that object, the property with the rules of the aliases added, and the
// name that it has there.
func (o *Object) property(name string) (*Object, *property, string, error) {
	var aliases []*property
	for range maxAliases {
		p := o.declared(name)
		if p == nil {
			p = o.releasingProperty(name)
		}
		switch {
		case p == nil && ChildOf(o, name) != nil:
			return o, anyChild, name, nil
		case p == nil:
			return nil, nil, "", o.noProperty(name)
		case p.kind != AliasProperty:
			return o, p.through(aliases), name, nil
		}
		if p.readOnly || p.Secret || p.constrained() {
			aliases = append(aliases, p)
		}
		holder, last := o.followKeyPath(p.alias, nil)
		if holder == nil {
			return nil, nil, "", o.propertyError(name, errorf(ErrNoObject, "it is an alias of %q, which leads nowhere", p.alias))
		}
		o, name = holder, last
	}
	return nil, nil, "", o.propertyError(name, errorf(ErrCycle, "aliases form a loop"))
}

// through returns p as it is reached through aliases, which can only make it stricter.
func (p *property) through(aliases []*property) *property {
	if aliases == nil {
		return p
	}
	stricter := *p
	stricter.Field = new(*p.Field)
	for _, alias := range aliases {
		stricter.readOnly = stricter.readOnly || alias.readOnly
		stricter.Secret = stricter.Secret || alias.Secret
		if alias.constrained() {
			stricter.validators = append(slices.Clip(stricter.validators), alias.checkConverted)
		}
	}
	return &stricter
}

func (o *Object) noProperty(name string) error {
	return o.errorf(ErrNoProperty, "class %q has no property %.128q%s", o.Class().name, name, spell.Hint(name, slices.Values(o.memberNames())))
}

func (o *Object) allProperties() []*property {
	props := o.shape().props.order
	if n := o.node.Load(); n != nil {
		props = append(slices.Clip(props), n.ownProperties()...)
	}
	return props
}

// memberNames lists o's properties and children, for near matches.
func (o *Object) memberNames() (names []string) {
	for _, p := range o.allProperties() {
		names = append(names, p.Name)
	}
	for _, child := range ChildrenOf(o) {
		names = append(names, Name(child))
	}
	return names
}

// Properties lists the properties of an object: its class's, its own, then one
// for each other child. A link that owns its target is labelled as a child, so
// that tools which walk the tree find it.
func Properties(obj Instance) []Property {
	o := handle(obj)
	o.mustBeReal("list the properties of an object")
	list := describeAll(o.allProperties(), false)
	declared := len(list)
	for _, child := range ChildrenOf(o) {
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
	if o.declared(p.Name) != nil || n.children[p.Name] != nil || n.staged[p.Name] != nil {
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
		own.names.Set(p.Name, nil)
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

// initProperty runs the user code with which o gets p: its Init, then its setter
// with the default.
func (o *Object) initProperty(p *property) error {
	if o.runInit(p) && p.hasSetterDefault() {
		return o.propertyError(p.Name, p.callSetter(o, p.initial()))
	}
	return nil
}

// runInit runs p's Init, if it has one. Once that has returned, o owes p a
// Release, whatever becomes of the class. It reports false, having done nothing,
// if p's module has just been unloaded.
func (o *Object) runInit(p *property) bool {
	if m := p.module(); m != nil {
		if !m.Enter() {
			return false
		}
		defer m.Exit()
	}
	if p.onInit != nil {
		p.onInit(o)
	}
	if p.onRelease != nil {
		o.owe(p.origin)
	}
	return true
}

func (o *Object) owe(p *property) {
	own := o.ensureProperties()
	own.mu.Lock()
	own.owed = append(own.owed, p)
	own.mu.Unlock()
	if m := p.module(); m != nil {
		m.owed.add(p, 1)
	}
}

// releaseProperty runs the Release of the origin p, if o owes it.
func (o *Object) releaseProperty(p *property) {
	own := o.ensureProperties()
	own.mu.Lock()
	before := len(own.owed)
	own.owed = without(own.owed, p)
	owed := len(own.owed) < before
	if owed {
		own.releasing = append(own.releasing, p)
	}
	own.mu.Unlock()
	if !owed {
		return
	}
	defer func() {
		own.mu.Lock()
		own.releasing = without(own.releasing, p)
		own.mu.Unlock()
		if m := p.module(); m != nil {
			m.owed.add(p, -1)
		}
	}()
	o.report(o.propertyError(p.Name, protect(func() error { p.onRelease(o); return nil })))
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

// releaseProperties runs, newest first, every Release that a finalizing object
// owes. That includes those of the shape s that came after the object was made,
// if they have no Init that it missed.
func (o *Object) releaseProperties(s *shape) {
	owed := o.owedProperties()
	for _, p := range s.props.released {
		if p.onInit == nil && !slices.Contains(owed, p.origin) {
			o.runInit(p)
		}
	}
	for _, p := range slices.Backward(o.owedProperties()) {
		o.releaseProperty(p)
	}
}
