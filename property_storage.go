package kin

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// fieldOps reaches a Var or Signal whose type parameter is not known.
type fieldOps interface {
	share(p *property) any // the control that a property's Vars start with, or nil
	start(a addr, p *property)
	load(a addr) reflect.Value
	store(a addr, v reflect.Value)           // with no checks
	swapper(a addr) func(reflect.Value) bool // stores, unless a set has come between
	bind(a addr, o *Object) *turnstile
	observe(a addr, f func(old, now any), opts []ObserveOption) (cancel func())
}

// at returns the address of p's field in o.
func (p *property) at(o *Object) addr {
	if p.inStruct {
		return o.plus(p.offset)
	}
	return p.storedAt(o)
}

func (p *property) storedAt(o *Object) addr {
	n := o.ensureNode()
	if m := n.storage.Load(); m != nil {
		if a := (*m)[p.origin]; a != nil {
			return a
		}
	}
	a := allocate(p.fieldType)
	p.startAt(o, a)
	return n.changeStorage(p.origin, a)
}

// changeStorage gives p the field a unless it has one, or if a is nil takes
// p's away. It returns p's field.
func (n *node) changeStorage(p *property, a addr) addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	m := map[*property]addr{}
	if old := n.storage.Load(); old != nil {
		m = maps.Clone(*old)
	}
	if m[p] = cmp.Or(m[p], a); a == nil {
		delete(m, p)
	}
	n.storage.Store(&m)
	return m[p]
}

func (p *property) needsStart() bool {
	return p.def.IsValid() || p.shared != nil || p.embedded || p.slotted()
}

// start prepares a field of a new object.
func (p *property) start(o *Object) error {
	if !p.embedded {
		p.startAt(o, p.at(o))
		return nil
	}
	c, err := p.embeddedClass()
	if err != nil {
		return err
	}
	child := fieldAt[Object](p.at(o))
	if err := c.construct(child); err != nil {
		return err
	}
	e := lockTree()
	defer e.unlock()
	child.ensureNode().embedded = true
	child.node.Load().place.Store(&place{o, p.Name})
	o.ensureNode()
	e.attach(child, nil)
	return nil
}

func (p *property) startAt(o *Object, a addr) {
	switch {
	case p.slotted():
		s := fieldAt[slot](a)
		s.owner, s.prop = o, p.origin
	case p.kind == VarProperty:
		p.field.start(a, p)
	case p.def.IsValid():
		valueAt(a, p.fieldType).Set(p.copyOf(p.def))
	}
}

func (p *property) embeddedClass() (*Class, error) {
	c := definedFor(p.fieldType)
	if p.targetClass != "" {
		c = registry.names.get(p.targetClass)
	}
	if c == nil || c.Type() != p.fieldType {
		return nil, errorf(ErrNoClass, "no class %s is defined for %v", p.targetClass, p.fieldType)
	}
	return c, nil
}

// runInit does the part of a property's start that is user code.
func (p *property) runInit(o *Object) error {
	if p.onInit != nil {
		p.onInit(o)
	}
	if p.computed != nil && p.computed.store != nil && p.def.IsValid() {
		return p.computed.store(o, p.initial())
	}
	return nil
}

func (p *property) copyOf(v reflect.Value) reflect.Value {
	if p.Type.Flat() {
		return v
	}
	return p.Type.Clone(v)
}

func (p *property) initial() reflect.Value {
	if p.def.IsValid() {
		return p.Type.Clone(p.def)
	}
	return reflect.New(p.Type.Go()).Elem()
}

// load returns a copy of a plain, live or computed value.
func (p *property) load(o *Object) (v reflect.Value, err error) {
	switch p.kind {
	case PlainProperty:
		v = reflect.New(p.fieldType).Elem()
		field := valueAt(p.at(o), p.fieldType)
		locked := o.lockFields()
		if v.Set(field); locked {
			o.unlockFields()
		}
	case VarProperty:
		v = p.field.load(p.at(o))
	case ComputedProperty:
		if o.isa.Load().dead {
			return v, ErrFinalized
		}
		if v, err = p.computed.load(o); err != nil {
			return v, err
		}
	default:
		return v, errorf(ErrType, "a %v has no value", p.kind)
	}
	if v.Type() != p.Type.Go() { // typed by Of
		return convert(v.Interface(), p.Type.Go())
	}
	return p.copyOf(v), nil
}

// store sets a value that decode returned.
func (p *property) store(o *Object, v reflect.Value) error {
	switch p.kind {
	case PlainProperty:
		field := valueAt(p.at(o), p.fieldType)
		if !o.lockFields() {
			return errFixed
		}
		field.Set(v)
		o.unlockFields()
	case VarProperty:
		p.field.store(p.at(o), v)
	default:
		if err := p.computed.store(o, v); err != nil {
			return p.discreet(err)
		}
	}
	p.stored(o)
	return nil
}

// stored does what follows any set by name.
func (p *property) stored(o *Object) {
	if p.Required && !o.has(flagFrozen) {
		n := o.ensureNode()
		n.mu.Lock()
		if !slices.Contains(n.given, p.origin) {
			n.given = append(n.given, p.origin)
		}
		n.mu.Unlock()
	}
	if p.kind != VarProperty {
		o.changed(p.Name)
	}
}

var errFixed = errorf(ErrReadOnly, "can be set only before the object is realized")

// settable says why p cannot be set on o now.
func (p *property) settable(o *Object) error {
	switch {
	case p.readOnly || p.kind == SignalProperty:
		return ErrReadOnly
	case o.isa.Load().dead:
		return ErrFinalized
	case p.fixed && o.has(flagFrozen):
		return errFixed
	}
	return nil
}
