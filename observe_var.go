package kin

import (
	"context"
	"iter"
	"reflect"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/ordered"
	"github.com/kin/kin/internal/ref"
	"github.com/kin/kin/visit"
)

// A Var of a number or other small value is one atomic word, and its Set one store.
// Any other value is boxed, and the pointer to it is swapped. Checks, observers and
// the box live in a control, which a Var gets only when it needs one.

// A Var is a live value: atomic, checked and observable. As a tagged field it
// is a property that may change while the object runs; its zero value also
// works alone. Its values are immutable: do not change a slice or map that was
// given to Set or came from Get. A Var must not be copied.
type Var[T any] struct {
	bits    atomic.Uint64 // the value, if it fits a word
	control atomic.Pointer[varControl[T]]
}

// A varControl is the rest of a Var. A Var has none until it needs one. The Vars
// of a property with checks or a boxed default share one, which is never
// written, until they are observed or box a value of their own.
type varControl[T any] struct {
	of    *Var[T]                  // nil while shared
	rules *property                // whose checks apply; nil if there are none
	box   atomic.Pointer[T]        // the value, if it does not fit a word
	owner atomic.Pointer[Object]   // for messages; nil until it is known
	cause atomic.Pointer[cause[T]] // the last store by a binding
	feed[T]
}

// Get returns the current value.
func (v *Var[T]) Get() T {
	if unsafe.Sizeof(*new(T)) >= unsafe.Sizeof(uintptr(0)) { // !isSmall, spelled out so that Get inlines
		if c := v.control.Load(); c != nil {
			if p := c.box.Load(); p != nil {
				return *p
			}
		}
	}
	return fromBits[T](v.bits.Load())
}

// Set checks x against the property's range, enum and validators, stores it,
// and tells the observers if it differs.
func (v *Var[T]) Set(x T) error { return v.store(x, true) }

// check applies the rules, and names the property in a refusal.
func (c *varControl[T]) check(x T) error {
	err := check(c.rules, x)
	if err == nil {
		return nil
	}
	if o := c.owner.Load(); o != nil {
		return o.propertyError(c.rules.Name, err)
	}
	path := "<object>"
	if c.rules.owner != nil {
		path = "<" + c.rules.owner.name + ">"
	}
	return &Error{Path: path, Property: c.rules.Name, Err: err}
}

// store is Set, with the checks only if the caller has not made them.
func (v *Var[T]) store(x T, check bool) error {
	word := isSmall[T]()
	if c := v.control.Load(); c != nil && c.rules != nil {
		if b := c.rules.bounds; b != nil && b.contain(toBits(x)) {
			word = true // only numbers have bounds
		} else if c.rules.remote != nil {
			return setRemotely(c.rules.remote, x)
		} else if check {
			if err := c.check(x); err != nil {
				return err
			}
		}
	}
	if word || fitsWord[T]() {
		v.bits.Store(toBits(x))
	} else {
		v.own().box.Store(new(x))
	}
	// The control is loaded again, as an observer may have come before the store.
	if c := v.control.Load(); v.observed(c) {
		c.turn.Kick()
	}
	return nil
}

// observed reports whether v, whose control is c, has observers.
func (v *Var[T]) observed(c *varControl[T]) bool {
	if c == nil {
		return false
	}
	if c.of != v && c.of != nil {
		panic(copiedVar)
	}
	return !c.observers.Empty()
}

const copiedVar = "kin: copied Var"

// Update sets the value to what f makes of it, atomically. It calls f again if
// another set came between, so f must have no side effects.
func (v *Var[T]) Update(f func(T) T) error {
	if r := v.remote(); r != nil {
		return v.updateRemotely(r, f)
	}
	for {
		seen := v.load()
		x := f(seen.value())
		if c := v.control.Load(); c != nil && c.rules != nil {
			if err := c.check(x); err != nil {
				return err
			}
		}
		if v.swap(seen, x) {
			return nil
		}
	}
}

// A reading is what a Var held at one moment.
type reading[T any] struct {
	bits uint64
	box  *T
}

func (r reading[T]) value() T {
	if r.box != nil {
		return *r.box
	}
	return fromBits[T](r.bits)
}

func (v *Var[T]) load() reading[T] {
	if fitsWord[T]() {
		return reading[T]{bits: v.bits.Load()}
	}
	return reading[T]{box: v.own().box.Load()}
}

// swap stores x if v is still as it was seen.
func (v *Var[T]) swap(seen reading[T], x T) bool {
	ok := v.replace(seen, x)
	if c := v.control.Load(); ok && v.observed(c) {
		c.turn.Kick()
	}
	return ok
}

// replace is swap, unheard by the observers.
func (v *Var[T]) replace(seen reading[T], x T) bool {
	if fitsWord[T]() {
		return v.bits.CompareAndSwap(seen.bits, toBits(x))
	}
	return v.own().box.CompareAndSwap(seen.box, new(x))
}

// Observe calls f with each change. Calls for one Var never overlap, each old
// is the previous now, and the last now is the final value. They run in Set,
// unless a delivery is under way: then that one takes the change over, perhaps
// merged with others. A panic in f goes to the [Logger] of the Var's object. Once
// cancel returns no new call begins; it may be called twice, and from any observer.
func (v *Var[T]) Observe(f func(old, now T), opts ...ObserveOption) (cancel func()) {
	return cancellable(v, f, opts, (*Var[T]).subscribe)
}

// cancellable takes subscribe as a parameter so that Observe inlines (see
// class_unsafe.go), which lets cancel live on the caller's stack.
func cancellable[T any](v *Var[T], f func(old, now T), opts []ObserveOption, subscribe func(*Var[T], func(old, now T), []ObserveOption) canceller) func() {
	return subscribe(v, f, opts).cancel
}

func (v *Var[T]) subscribe(f func(old, now T), opts []ObserveOption) canceller {
	c := v.own()
	if r := v.remote(); r != nil {
		r.Observed()
	}
	if owner := ownerIn(opts); owner != nil {
		f = c.reportingTo(owner, f)
	}
	return c.observe(f, opts)
}

// Values yields the current value and then each new one, until ctx ends. A slow
// loop skips to the latest.
func (v *Var[T]) Values(ctx context.Context) iter.Seq[T] {
	return latest(ctx, func(f func(_, now T)) func() { return v.Observe(f, Initial()) })
}

// own returns a control that belongs to v alone.
func (v *Var[T]) own() *varControl[T] {
	if c := v.control.Load(); c != nil && c.of == v {
		return c
	}
	return v.makeOwn()
}

// makeOwn replaces a missing or shared control with a copy.
func (v *Var[T]) makeOwn() *varControl[T] {
	shared := v.control.Load()
	c := &varControl[T]{of: v}
	c.source, c.turn.Source = v, c
	if !fitsWord[T]() {
		c.equal = equalValues[T]
	}
	switch {
	case shared == nil:
	case shared.of == v:
		return shared
	case shared.of != nil:
		panic(copiedVar)
	default:
		c.rules = shared.rules
		lockfree.Preset(&c.box, shared.box.Load())
	}
	v.control.CompareAndSwap(shared, c)
	return v.control.Load()
}

func equalValues[T any](a, b T) bool {
	if s, ok := any(&a).(*string); ok {
		return *s == *any(&b).(*string)
	}
	return equalDeeply(any(a), any(b))
}

// equalDeeply compares as the codec does, or as Go does where there is none.
// Objects are equal only to themselves.
func equalDeeply(a, b any) bool {
	switch a := a.(type) {
	case *Object:
		return a == b
	case []*Object:
		b, ok := b.([]*Object)
		return ok && slices.Equal(a, b)
	}
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	if a == nil || b == nil || x.Type() != y.Type() {
		return a == nil && b == nil
	}
	if t, err := visit.TypeOf(x.Type()); err == nil {
		return t.Equal(x, y)
	}
	if x.Comparable() && y.Comparable() {
		return a == b
	}
	return reflect.DeepEqual(a, b)
}

func (*Var[T]) classify(p *property) (self, value reflect.Type) {
	p.kind, p.field = VarProperty, varOps[T]{}
	return reflect.TypeFor[Var[T]](), reflect.TypeFor[T]()
}

// varOps is the fieldOps of a Var[T].
type varOps[T any] struct{}

// A varStart is what a property's Vars hold at first.
type varStart[T any] struct {
	bits    uint64
	control *varControl[T]
}

func (varOps[T]) share(p *property) any {
	if !p.def.IsValid() && !p.constrained() {
		return nil
	}
	s, c := new(varStart[T]), new(varControl[T])
	if p.constrained() {
		s.control, c.rules = c, p
	}
	if p.def.IsValid() {
		x, _ := reflect.TypeAssert[T](p.def) // fails only for a nil interface
		if fitsWord[T]() {
			s.bits = toBits(x)
		} else {
			s.control = c
			c.box.Store(&x)
		}
	}
	return s
}

func (varOps[T]) start(a addr, _ *Object, p *property) {
	if s, ok := p.shared.(*varStart[T]); ok {
		v := fieldAt[Var[T]](a)
		presetInt(&v.bits, s.bits)
		lockfree.Preset(&v.control, s.control)
	}
}

func (varOps[T]) load(a addr) reflect.Value {
	return reflect.ValueOf(new(fieldAt[Var[T]](a).Get())).Elem()
}

func (varOps[T]) store(a addr, v reflect.Value) {
	x, _ := reflect.TypeAssert[T](v)       // fails only for a nil interface
	_ = fieldAt[Var[T]](a).store(x, false) // only a check can fail
}

func (varOps[T]) swapper(a addr) func(reflect.Value) bool {
	v := fieldAt[Var[T]](a)
	seen := v.load()
	return func(value reflect.Value) bool {
		x, _ := reflect.TypeAssert[T](value) // fails only for a nil interface
		return v.swap(seen, x)
	}
}

func (varOps[T]) bind(a addr, o *Object) *ordered.Turnstile {
	c := fieldAt[Var[T]](a).own()
	c.owner.Store(o)
	return &c.turn
}

func (varOps[T]) observe(a addr, f func(old, now any), opts []ObserveOption) func() {
	return fieldAt[Var[T]](a).Observe(func(old, now T) { f(old, now) }, opts...)
}

func (v *Var[T]) peek() any { return v.Get() }

// Package inspect shows Vars that are not properties, and so have no name.
func init() {
	ref.Peek = func(p any) (any, bool) {
		if v, ok := p.(interface{ peek() any }); ok {
			return v.peek(), true
		}
		return nil, false
	}
}

// remote returns the holder of the true value, or nil if that is v.
func (v *Var[T]) remote() bridge.Remote {
	if c := v.control.Load(); c != nil && c.rules != nil {
		return c.rules.remote
	}
	return nil
}

func setRemotely[T any](r bridge.Remote, x T) error {
	attempt := r.Attempt()
	defer attempt.End()
	_, err := attempt.Propose(reflect.ValueOf(new(x)).Elem(), false)
	return err
}

func (v *Var[T]) updateRemotely(r bridge.Remote, f func(T) T) error {
	try := func() (stored bool, err error) {
		attempt := r.Attempt()
		defer attempt.End()
		return attempt.Propose(reflect.ValueOf(new(f(v.Get()))).Elem(), true)
	}
	for {
		if stored, err := try(); stored || err != nil {
			return err
		}
	}
}
