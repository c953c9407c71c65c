package kin

import (
	"cmp"
	"context"
	"log/slog"
	"reflect"
	"slices"
	"sync"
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
	for o := handle(obj); o != nil; o = o.where().parent {
		if s, ok := ownService[S](o); ok {
			return s, true
		}
		if p := o.peer(); p != nil {
			return serviceInPeer[S](p, o)
		}
	}
	return s, false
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
	Quiet time.Duration // for the calls into an object with state to end, when it is replaced, saved or loaded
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

// Logger returns the nearest *slog.Logger service, or the default logger,
// with the attribute "path" set to o's. It obeys [SetLogLevel].
func Logger(obj Instance) *slog.Logger {
	o := handle(obj)
	l, _ := Service[*slog.Logger](o)
	return slog.New(&objectHandler{base: cmp.Or(l, slog.Default()).Handler(), o: o, path: o.label()})
}

// An ownLevel is the service that holds what SetLogLevel was given.
type ownLevel struct{ slog.Leveler }

// SetLogLevel makes level the lowest that the [Logger] of o and of its descendants
// passes on, in place of their handler's. Loggers that are in use follow it at
// once. With nil, o goes by its parent again.
func SetLogLevel(o Instance, level slog.Leveler) {
	handle(o).mustBeReal("set the log level")
	entry := keyed{key: typeKey[ownLevel]()}
	if level != nil {
		entry.value = addrOf(&ownLevel{level})
	}
	swapKeyed(&handle(o).ensureNode().services, entry)
}

// LogLevel returns what [SetLogLevel] said of o itself, or nil.
func LogLevel(o Instance) slog.Leveler {
	handle(o).mustBeReal("read the log level")
	level, _ := ownService[ownLevel](handle(o))
	return level.Leveler
}

// An objectHandler asks its object for the level each time, as that may change.
type objectHandler struct {
	base slog.Handler
	o    *Object

	// Most loggers make one call, often at a level that is off. So base gets the
	// path only once a record or an attribute follows it.
	path     string // empty if base has it already
	once     sync.Once
	withPath slog.Handler
}

func (h *objectHandler) next() slog.Handler {
	if h.path == "" {
		return h.base
	}
	h.once.Do(func() { h.withPath = h.base.WithAttrs([]slog.Attr{slog.String("path", h.path)}) })
	return h.withPath
}

func (h *objectHandler) Handle(ctx context.Context, r slog.Record) error {
	return h.next().Handle(ctx, r)
}

func (h *objectHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if h.o.peer() != nil { // the real object decides, as each record reaches it
		return true
	}
	if lowest, ok := Service[ownLevel](h.o); ok {
		return level >= lowest.Level()
	}
	return h.base.Enabled(ctx, level)
}

func (h *objectHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &objectHandler{base: h.next().WithAttrs(attrs), o: h.o}
}

func (h *objectHandler) WithGroup(name string) slog.Handler {
	return &objectHandler{base: h.next().WithGroup(name), o: h.o}
}
