package kin

import (
	"cmp"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kin/kin/visit"
)

// An object can keep values under keys: associated values, which are its own, and
// services, which its descendants see too. Both are short lists that are copied on
// each change, so that reading takes no lock.

// A Key names a value of type V that is kept with an object (an associated
// value) or with a class (class data). Its methods are safe for concurrent use.
type Key[V any] struct {
	_      [0]*V // prevents conversion to another Key
	policy Policy
}

// A Policy says how an object holds an associated value.
type Policy uint8

// The policies.
const (
	Assigned Policy = iota // as it is
	Retained               // if it is an object, with a reference that goes when it is replaced or the holder is finalized
	Copied                 // as a deep copy, made as for a property
)

// NewKey returns a key that differs from all others.
func NewKey[V any](policy Policy) *Key[V] {
	if policy == Copied {
		_, err := visit.TypeOf(reflect.TypeFor[V]())
		must(err)
	}
	return &Key[V]{policy: policy}
}

// A keyed is a value under its key. Objects and classes have few, so they keep
// them in a slice, which is replaced whole and so read without a lock.
type keyed struct {
	key   key
	value addr    // of a V
	held  *Object // by the Retained policy
}

// valueIn returns the address of the last value for k, or nil.
func valueIn(values []keyed, k key) addr {
	for i := len(values) - 1; i >= 0; i-- {
		if values[i].key == k {
			return values[i].value
		}
	}
	return nil
}

func valueOrZero[V any](a addr) (v V, ok bool) {
	if a != nil {
		return *fieldAt[V](a), true
	}
	return v, false
}

func (o *Object) values() []keyed {
	if a := o.node.annex.Load(); a != nil {
		if p := a.values.Load(); p != nil {
			return *p
		}
	}
	return nil
}

// Get returns the value associated with o. An object that it returns is borrowed.
func (k *Key[V]) Get(o Instance) (V, bool) {
	return valueOrZero[V](indirectValue(o, keyOf(k), associated))
}

// These take functions as parameters so that Get inlines; see call in class_unsafe.go.

func indirectValue(o Instance, k key, f func(Instance, key) addr) addr { return f(o, k) }

func associated(o Instance, k key) addr { return associatedBy(o, k, unchecked, checkedValues) }

func associatedBy(o Instance, k key, handle func(Instance) *Object, values func(*Object) []keyed) addr {
	return valueIn(values(handle(o)), k)
}

func checkedValues(o *Object) []keyed {
	o.check()
	return o.values()
}

// Set associates v with o. It does nothing if o is finalized.
func (k *Key[V]) Set(o Instance, v V) {
	holder := handle(o) // which may panic, so before any Retain
	entry := keyed{key: keyOf(k), value: addrOf(&v)}
	switch k.policy {
	case Retained:
		entry.held = ObjectOf(v)
		if entry.held != nil {
			entry.held.Retain()
		}
	case Copied:
		codec, _ := visit.TypeOf(reflect.TypeFor[V]()) // NewKey checked it
		entry.value = addrOf(codec.Clone(reflect.ValueOf(&v).Elem()).Addr().Interface().(*V))
	}
	holder.setValue(entry)
}

// Delete removes the value associated with o.
func (k *Key[V]) Delete(o Instance) { handle(o).setValue(keyed{key: keyOf(k)}) }

// setValue stores an entry, or removes its key if it has no value.
func (o *Object) setValue(entry keyed) {
	dropped := entry
	if o.tryRetain() {
		defer o.Release()
		dropped = swapKeyed(&ensure(&o.node.annex).values, entry)
	}
	if dropped.held != nil {
		dropped.held.Release()
	}
}

// swapKeyed puts entry in the place of the one with its key, and returns that.
func swapKeyed(values *atomic.Pointer[[]keyed], entry keyed) (old keyed) {
	for {
		seen := values.Load()
		var next []keyed
		if seen != nil {
			next = append(make([]keyed, 0, len(*seen)+1), *seen...)
		}
		old = keyed{}
		if i := slices.IndexFunc(next, func(e keyed) bool { return e.key == entry.key }); i >= 0 {
			old = next[i]
			next = slices.Delete(next, i, i+1)
		}
		if entry.value != nil {
			next = append(next, entry)
		}
		if values.CompareAndSwap(seen, &next) {
			return old
		}
	}
}

// dropValues forgets the associated values of an object that has an annex, and
// returns the references that they held.
func (o *Object) dropValues() (held []*Object) {
	values := o.node.annex.Load().values.Swap(nil)
	if values == nil {
		return nil
	}
	for _, e := range *values {
		if e.held != nil {
			held = append(held, e.held)
		}
	}
	return held
}

// releaseValues ends the associated values of any object.
func (o *Object) releaseValues() {
	if o.node.annex.Load() != nil {
		releaseAll(o.dropValues())
	}
}

// Provide makes s the service of type S for o and its descendants, unless a
// nearer one provides another. Kin itself uses a *slog.Logger and [Deadlines].
func Provide[S any](o Instance, s S) {
	if h := handle(o); typeKey[S]() == typeKey[Deadlines]() && (h.state() == Created || h.root() != h) {
		subtreeDeadlines.Store(true)
	}
	swapKeyed(&handle(o).ensureNode().services, keyed{key: typeKey[S](), value: addrOf(&s)})
}

// Service returns the service of type S that o or its nearest ancestor
// provides. An object that is draining keeps its former ancestors' services.
func Service[S any](obj Instance) (s S, ok bool) {
	value, shadow := handle(obj).findService(typeKey[S]())
	if shadow != nil {
		return serviceInPeer[S](shadow.peer(), shadow)
	}
	return valueOrZero[S](value)
}

// findService returns the nearest service with key k, or else the shadow, if any,
// whose peer knows the rest of the way up.
func (o *Object) findService(k key) (value addr, shadow *Object) {
	for ; o != nil; o = o.where().parent {
		if value := valueIn(o.services(), k); value != nil {
			return value, nil
		}
		if o.has(flagShadow) {
			return nil, o
		}
	}
	return nil, nil
}

func ownService[S any](o *Object) (S, bool) {
	return valueOrZero[S](valueIn(o.services(), typeKey[S]()))
}

// services returns those that o itself provides.
func (o *Object) services() []keyed {
	if n := o.node.Load(); n != nil {
		if p := n.services.Load(); p != nil {
			return *p
		}
	}
	return nil
}

// Deadlines is a service that bounds the life-cycle steps of the objects
// under its provider. A zero field means 30 seconds, or for Quiet 2.
type Deadlines struct {
	Hook  time.Duration // for each step of one object, such as its realize or last flush, and for a veto, setter or observer
	Drain time.Duration // for users to let go, in Change.Drain, Close and the stop of an exclusive object
	Quiet time.Duration // for the calls into an object to end: in a restart, and for one with state when it is replaced, saved or loaded
}

// subtreeDeadlines is set once anything but a root may provide Deadlines. Until
// then a step need not walk up from its object to find them.
var subtreeDeadlines atomic.Bool

func (o *Object) deadlines() Deadlines {
	const standard = 30 * time.Second
	if !subtreeDeadlines.Load() {
		o = o.root()
	}
	d, _ := Service[Deadlines](o)
	return Deadlines{cmp.Or(d.Hook, standard), cmp.Or(d.Drain, standard), cmp.Or(d.Quiet, 2*time.Second)}
}
