package kin

import (
	"log/slog"

	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/ordered"
)

// A feed remembers what each observer was told last. A round of delivery reads the
// value once and calls those for whom it differs, so changes may merge but never
// arrive out of order.

// A feed tells the observers of one value about its changes. Setters only kick
// its turnstile; each round then reads the latest value, and calls the observers
// that last saw another. So an observer may skip values, but it sees an unbroken
// chain that ends on the final one, and nothing queues up.
type feed[T any] struct {
	turn      ordered.Turnstile
	observers lockfree.List[observer[T]]
	source    *Var[T]
	equal     func(a, b T) bool // nil if T fits a word
}

type observer[T any] struct {
	f func(old, now T)

	// These belong to the goroutine that delivers.
	last  T    // what it was told last
	fresh bool // it is owed the current value, changed or not
}

func (f *feed[T]) same(a, b T) bool { return sameBy(a, b, f.equal) }

// sameBy takes equal as a parameter so that it inlines; see call in class_unsafe.go.
func sameBy[T any](a, b T, equal func(a, b T) bool) bool {
	if equal == nil {
		return toBits(a) == toBits(b)
	}
	return equal(a, b)
}

// Deliver runs one round. An observer counts as told before it is called, so the
// round that follows its panic passes it by.
func (f *feed[T]) Deliver() {
	e, end := f.observers.Span() // before the value, so that no observer is newer than it
	now := f.source.Get()
	for ; e != nil; e = e.Next(end) {
		o := &e.Value
		old, fresh := o.last, o.fresh
		o.last, o.fresh = now, false
		if fresh {
			old = now
		}
		if (fresh || !sameBy(old, now, f.equal)) && !e.Removed() {
			o.f(old, now)
		}
	}
}

// A canceller ends an observation. Unlike a closure, it needs no allocation of its own.
type canceller interface{ cancel() }

type cancelFunc func()

func (f cancelFunc) cancel() { f() }

// A subscription is an observer in its feed.
type subscription[T any] struct {
	lockfree.Element[observer[T]]
	feed *feed[T]
}

func (f *feed[T]) observe(fn func(old, now T), opts []ObserveOption) canceller {
	first, fresh := f.source.Get(), false
	for _, opt := range opts {
		fresh = fresh || opt.initial
	}
	s := &subscription[T]{feed: f}
	s.Value = observer[T]{fn, first, fresh}
	f.observers.Add(&s.Element)
	var c canceller = s
	if ownerIn(opts) != nil {
		c = cancelFunc(endWith(opts, s.cancel))
	}
	if fresh || !f.same(first, f.source.Get()) { // a setter may have missed the new observer
		f.turn.Kick()
	}
	return c
}

func (s *subscription[T]) cancel() { s.feed.observers.Remove(&s.Element) }

// Panicked logs the panic of one of the Var's observers.
func (c *varControl[T]) Panicked(p *PanicError) { c.report(p, nil) }

// report logs an observer's panic for the object that has the Var or, if none is
// found, for fallback, which may be nil too.
func (c *varControl[T]) report(p *PanicError, fallback *Object) {
	field := addrOf(c.of)
	o := c.owner.Load()
	if o == nil {
		o = findHolder(field)
		c.owner.CompareAndSwap(nil, o)
	}
	if o == nil {
		logObserverPanic(fallback, "", c.rules != nil && c.rules.secret(), p)
		return
	}
	for _, prop := range o.allProperties() {
		if prop.kind == VarProperty && prop.at(o) == field {
			logObserverPanic(o, prop.Name, prop.secret(), p)
			return
		}
	}
	logObserverPanic(o, "", false, p)
}

// reportingTo returns an observer like f, whose panic goes to owner's logger if
// the Var is part of no object.
func (c *varControl[T]) reportingTo(owner *Object, f func(old, now T)) func(old, now T) {
	return func(old, now T) {
		defer func() {
			if v := recover(); v != nil {
				c.report(errs.Recovered(v), owner)
			}
		}()
		f(old, now)
	}
}

// findHolder searches the trees for the object whose struct holds a field. It
// runs only after a panic, which spares every Var a pointer to its object.
func findHolder(field addr) (holder *Object) {
	for _, root := range liveRoots() {
		for o := range Walk(root) {
			if o.contains(field) {
				holder = o // unless an embedded child, which comes later, holds it too
			}
		}
	}
	return holder
}

// logObserverPanic logs to the tree of o, or to the default logger if o is nil.
func logObserverPanic(o *Object, property string, secret bool, p *PanicError) {
	log := slog.Default()
	if o != nil {
		log = Logger(o)
	}
	if property != "" {
		log = log.With("property", property)
	}
	if secret {
		p = withheldPanic(p)
	}
	log.Error("observer panicked", "panic", p.Value, "stack", string(p.Stack))
}
