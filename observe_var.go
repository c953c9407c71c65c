package kin

import (
	"context"
	"iter"
	"log/slog"
	"reflect"
	"runtime/debug"
	"sync/atomic"

	"github.com/kin/kin/internal/ref"
	"github.com/kin/kin/visit"
)

// A Var is a live value: atomic, checked and observable. As a tagged field it
// is a property that may change while the object runs; its zero value also
// works alone. Its values are immutable: do not change a slice or map that was
// given to Set or came from Get. A Var must not be copied.
type Var[T any] struct {
	bits    atomic.Uint64 // the value, if it fits a word
	control atomic.Pointer[varControl[T]]
}

// A varControl is the rest of a Var. The Vars of one property share one until
// they need their own.
type varControl[T any] struct {
	of    *Var[T]   // nil while shared
	rules *property // nil if it has none
	box   atomic.Pointer[T]
	owner atomic.Pointer[Object]
	cause atomic.Pointer[cause[T]]
	feed[T]
}

// Set checks x against the property's range, enum and validators, stores it,
// and tells the observers if it differs.
func (v *Var[T]) Set(x T) error { return v.store(x, true) }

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

func (v *Var[T]) store(x T, check bool) error {
	if c := v.control.Load(); c != nil && c.rules != nil && check {
		if err := c.check(x); err != nil {
			return err
		}
	}
	if isSmall[T]() || fitsWord[T]() {
		v.bits.Store(toBits(x))
	} else {
		v.own().box.Store(new(x))
	}
	if c := v.control.Load(); v.observed(c) {
		c.kick()
	}
	return nil
}

func (v *Var[T]) observed(c *varControl[T]) bool {
	if c == nil {
		return false
	} else if c.of != v && c.of != nil {
		panic(copiedVar)
	}
	return !c.observers.empty()
}

const copiedVar = "kin: copied Var"

// Update sets the value to what f makes of it, atomically. It calls f again if
// another set came between, so f must have no side effects.
func (v *Var[T]) Update(f func(T) T) error {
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
func (v *Var[T]) swap(seen reading[T], x T) (ok bool) {
	if fitsWord[T]() {
		ok = v.bits.CompareAndSwap(seen.bits, toBits(x))
	} else {
		ok = v.own().box.CompareAndSwap(seen.box, new(x))
	}
	if c := v.control.Load(); ok && v.observed(c) {
		c.kick()
	}
	return ok
}

// Observe calls f with each change. Calls for one Var never overlap, each old
// is the previous now, and the last now is the final value. They run in Set,
// unless a delivery is under way: then that one takes the change over, perhaps
// merged with others. A panic in f is logged. Once cancel returns no new call
// begins; it may be called twice, and from any observer.
func (v *Var[T]) Observe(f func(old, now T), opts ...ObserveOption) (cancel func()) {
	return v.own().observe(f, opts)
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

func (v *Var[T]) makeOwn() *varControl[T] {
	shared := v.control.Load()
	c := &varControl[T]{of: v}
	c.source, c.round = v, &c.feed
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
		preset(&c.box, shared.box.Load())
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
func equalDeeply(a, b any) bool {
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
		if x, _ := reflect.TypeAssert[T](p.def); fitsWord[T]() {
			s.bits = toBits(x)
		} else {
			s.control = c
			c.box.Store(&x)
		}
	}
	return s
}

func (varOps[T]) start(a addr, p *property) {
	if s, ok := p.shared.(*varStart[T]); ok {
		v := fieldAt[Var[T]](a)
		presetInt(&v.bits, s.bits)
		preset(&v.control, s.control)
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

func (varOps[T]) bind(a addr, o *Object) *turnstile {
	c := fieldAt[Var[T]](a).own()
	c.owner.Store(o)
	return &c.turnstile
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

// maxRounds is how many rounds a setter delivers before a new goroutine takes over.
const maxRounds = 8

// A turnstile lets one goroutine at a time deliver a source's changes. Whoever
// finds a delivery under way leaves the work to it, so nobody waits.
type turnstile struct {
	pending atomic.Int32 // kicks that no round has accounted for
	holds   atomic.Int32 // batches under way
	round   interface{ deliver() }
}

// kick asks for a round after this moment.
func (t *turnstile) kick() {
	if t.pending.Add(1) == 1 {
		t.run(1)
	}
}

// run delivers until no kick is left. The caller was elected and has seen n.
func (t *turnstile) run(n int32) {
	finished := false
	defer func() {
		if finished {
			return
		}
		// An observer is told of a value once, so the next round passes it by.
		if v := recover(); v != nil {
			reportPanic(v)
			t.run(n)
		} else {
			go t.run(n) // it ended its goroutine
		}
	}()
	for range maxRounds {
		if t.holds.Load() == 0 {
			t.round.deliver()
		}
		if n = t.pending.Add(-n); n == 0 {
			finished = true
			return
		}
	}
	finished = true
	go t.run(n)
}

func reportPanic(v any) {
	slog.Error("kin: observer panicked", "panic", v, "stack", string(debug.Stack()))
}

func (t *turnstile) hold() { t.holds.Add(1) }

func (t *turnstile) resume() {
	if t.holds.Add(-1) == 0 {
		t.kick()
	}
}

// A feed tells observers of the changes to one value, in order.
type feed[T any] struct {
	turnstile
	observers list[observer[T]]
	source    *Var[T]
	equal     func(a, b T) bool // nil if T fits a word
}

// An observer's last and fresh belong to the goroutine that delivers.
type observer[T any] struct {
	f     func(old, now T)
	last  T
	fresh bool // it is owed the current value
}

func (f *feed[T]) same(a, b T) bool { return sameBy(a, b, f.equal) }

// sameBy takes equal as a parameter so that it inlines; see unsafe.go.
func sameBy[T any](a, b T, equal func(a, b T) bool) bool {
	if equal == nil {
		return toBits(a) == toBits(b)
	}
	return equal(a, b)
}

func (f *feed[T]) deliver() {
	e, end := f.observers.span() // before the value, so that no observer is newer than it
	now := f.source.Get()
	for ; e != nil; e = e.after(end) {
		o := &e.value
		old, fresh := o.last, o.fresh
		if o.last, o.fresh = now, false; fresh {
			old = now
		}
		if (fresh || !sameBy(old, now, f.equal)) && !e.removed.Load() {
			o.f(old, now)
		}
	}
}

func (f *feed[T]) observe(fn func(old, now T), opts []ObserveOption) (cancel func()) {
	first, fresh := f.source.Get(), false
	for _, opt := range opts {
		fresh = fresh || opt.initial
	}
	e := &element[observer[T]]{value: observer[T]{fn, first, fresh}}
	f.observers.add(e)
	cancel = endWith(opts, func() { f.observers.remove(e) })
	if fresh || !f.same(first, f.source.Get()) { // a setter may have missed the new observer
		f.kick()
	}
	return cancel
}
