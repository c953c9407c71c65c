package kin

import (
	"log/slog"
	"runtime/debug"
	"sync/atomic"
)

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
