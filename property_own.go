package kin

import (
	"reflect"
	"slices"

	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

// declared returns the property that o's class or o itself has by that name, or nil.
func (o *Object) declared(name string) *property {
	if p := o.shape().props.names.get(name); p != nil {
		return p
	}
	if n := o.node.Load(); n != nil {
		return n.props.get(name)
	}
	return nil
}

// maxAliases is how many aliases may lead to one property.
const maxAliases = 32

// property finds a property, following aliases to the object that has it.
func (o *Object) property(name string) (_ *Object, _ *property, _ string, err error) {
	var readOnly, secret bool // of the aliases passed
	for range maxAliases {
		p := o.declared(name)
		switch {
		case p == nil && ChildOf(o, name) != nil:
			return o, anyChild, name, nil
		case p == nil:
			return nil, nil, "", o.noProperty(name)
		case p.kind != AliasProperty && (readOnly || secret):
			stricter := *p
			stricter.Field = new(*p.Field)
			stricter.readOnly, stricter.Secret = p.readOnly || readOnly, p.Secret || secret
			return o, &stricter, name, nil
		case p.kind != AliasProperty:
			return o, p, name, nil
		}
		readOnly, secret = readOnly || p.readOnly, secret || p.Secret
		holder, last := o.followKeyPath(p.alias, nil)
		if holder == nil {
			return nil, nil, "", o.propertyError(name, errorf(ErrNoObject, "it is an alias of %q, which leads nowhere", p.alias))
		}
		o, name = holder, last
	}
	return nil, nil, "", o.propertyError(name, errorf(ErrCycle, "aliases form a loop"))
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
	return fieldAt[F](p.at(o)), nil
}

// AddProperty gives one object a property. One that a realize hook adds is
// removed again if the change fails.
func AddProperty(obj Instance, def PropertyDef) error {
	o := handle(obj)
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
	if err := p.runInit(o); err != nil {
		o.undeclare(p)
		return o.propertyError(p.Name, err)
	}
	return nil
}

func (o *Object) declare(p *property) error {
	n := o.ensureNode()
	e := lockTree()
	defer e.unlock()
	if o.declared(p.Name) != nil || n.children[p.Name] != nil || n.staged[p.Name] != nil {
		return o.propertyError(p.Name, ErrExists)
	}
	n.props.insert(&p.entry)
	n.mu.Lock()
	n.propOrder = append(n.propOrder, p)
	n.mu.Unlock()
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

// undeclare reports whether it was the one that removed p.
func (o *Object) undeclare(p *property) bool {
	n := o.ensureNode()
	e := lockTree()
	found := n.props.get(p.Name) == p
	if found {
		n.props.set(p.Name, nil)
		n.mu.Lock()
		n.propOrder = without(n.propOrder, p)
		n.mu.Unlock()
		e.changed(o, p.Name)
		e.post(o, Event{Kind: propertiesChanged})
	}
	e.unlock()
	if found {
		o.releaseProperty(p)
		if p.fieldType != nil {
			n.changeStorage(p, nil)
		}
	}
	return found
}

func (o *Object) releaseProperty(p *property) {
	if p.onRelease != nil {
		o.report(o.propertyError(p.Name, protect(func() error { p.onRelease(o); return nil })))
	}
}

func (n *node) ownProperties() []*property {
	if n.props.slots.Load() == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.propOrder)
}
