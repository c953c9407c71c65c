package kin

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/ordered"
	"github.com/kin/kin/internal/spell"
)

// A stored property lives in a field of the object's struct or, if it was not
// declared by one, in a field of its own that is allocated on first use. This
// file finds that field, starts it with its default, and loads and stores values
// whose type is known only at run time.

// fieldOps reaches a Var, Signal or slot whose type parameter is not known.
type fieldOps interface {
	share(p *property) any // what start copies into each of p's Vars, or nil
	start(a addr, o *Object, p *property)
	load(a addr) reflect.Value
	store(a addr, v reflect.Value)             // with no checks
	swapper(a addr) func(reflect.Value) bool   // returns a store that fails if another set came between
	bind(a addr, o *Object) *ordered.Turnstile // tells a Var its object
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
	own := o.ensureProperties()
	if m := own.storage.Load(); m != nil {
		if a := (*m)[p.origin]; a != nil {
			return a
		}
	}
	a := allocate(p.fieldType)
	p.startAt(o, a)
	return own.changeStorage(p.origin, a)
}

// changeStorage gives p the field a unless it has one, or if a is nil takes
// p's away. It returns p's field.
func (own *objectProperties) changeStorage(p *property, a addr) addr {
	own.mu.Lock()
	defer own.mu.Unlock()
	m := map[*property]addr{}
	if old := own.storage.Load(); old != nil {
		m = maps.Clone(*old)
	}
	if a == nil {
		delete(m, p)
	} else if m[p] == nil {
		m[p] = a
	}
	own.storage.Store(&m)
	return m[p]
}

func (p *property) needsStart() bool {
	return p.def.IsValid() || p.shared != nil || p.embedded || p.slotted() || p.kind == SignalProperty && p.constrained()
}

// startAt prepares the field a, which is not an embedded child.
func (p *property) startAt(o *Object, a addr) {
	switch {
	case p.field != nil:
		p.field.start(a, o, p)
	case p.def.IsValid():
		valueAt(a, p.fieldType).Set(p.copyOf(p.def))
	}
}

func (p *property) copyOf(v reflect.Value) reflect.Value {
	if p.Type.Flat() {
		return v
	}
	return p.Type.Clone(v)
}

// initial returns a copy of the default, or the zero value.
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
		if p.state != nil {
			plainStateMu.Lock()
			defer plainStateMu.Unlock()
		}
		v.Set(field)
		if locked {
			o.unlockFields()
		}
	case VarProperty:
		v = p.field.load(p.at(o))
	case ComputedProperty:
		if o.isa.Load().dead {
			return v, ErrFinalized
		}
		if v, err = p.callGetter(o); err != nil {
			return v, err
		}
	default:
		return v, errorf(ErrType, "a %v has no value", p.kind)
	}
	if v.Type() != p.Type.Go() { // typed by Of
		v, err = convert(v.Interface(), p.Type.Go())
		return v, p.discreet(err)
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
		if err := p.callSetter(o, v); err != nil {
			return err
		}
	}
	p.stored(o)
	return nil
}

// stored does what follows any set by name.
func (p *property) stored(o *Object) {
	if p.Required && !o.has(flagFrozen) {
		o.ensureProperties().noteGiven(p)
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

func (o *Object) noProperty(name string) error {
	return o.errorf(ErrNoProperty, "class %q has no property %.128q%s", o.Class().name, name, spell.Hint(name, slices.Values(o.memberNames())))
}

// maxAliases is how many aliases may lead to one property.
const maxAliases = 32
