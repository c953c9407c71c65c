package kin

import (
	"context"
	"sync"

	"github.com/kin/kin/internal/ordered"
)

// A binding observes its Vars, and at each change runs a round that copies the
// latest value across. Each store notes how many bindings led to it, so that a
// ring that never settles is stopped.

// A Binding keeps Vars in step until it is cancelled or fails.
type Binding struct {
	ctx    context.Context
	end    context.CancelCauseFunc
	settle func() error // one round
	turn   ordered.Turnstile

	mu      sync.Mutex
	cancels []func() // of its observations
}

// maxCauses is how many bindings one set may pass through.
const maxCauses = 1000

// A cause notes that a binding stored a value, and after how many others.
type cause[T any] struct {
	value T
	depth int
}

// Bind sets dst to what convert makes of src, now and at each change. The
// binding ends if convert or the set fails, or if a ring of bindings does not settle.
func Bind[A, B any](dst *Var[B], src *Var[A], convert func(A) (B, error), opts ...ObserveOption) *Binding {
	b := newBinding(opts, func() error {
		_, err := carry(dst, src, src.Get(), convert)
		return err
	})
	b.start(follow(b, src))
	return b
}

// BindBoth binds two Vars to each other, starting from a's value. A value that
// the binding stored is not converted back, so lossy conversions settle too.
func BindBoth[A, B any](a *Var[A], b *Var[B], toB func(A) (B, error), toA func(B) (A, error), opts ...ObserveOption) *Binding {
	var lastA A
	var lastB B
	started := false
	bound := newBinding(opts, func() (err error) {
		if x, y := a.Get(), b.Get(); !started || !a.own().same(x, lastA) {
			started, lastA = true, x
			lastB, err = carry(b, a, x, toB)
		} else if !b.own().same(y, lastB) {
			lastB = y
			lastA, err = carry(a, b, y, toA)
		}
		return err
	})
	bound.start(follow(bound, a), follow(bound, b))
	return bound
}

// follow makes the changes of v start a round, and forgets a cause that v has moved on from.
func follow[T any](b *Binding, v *Var[T]) (cancel func()) {
	return v.Observe(func(_, _ T) {
		if c := v.own().cause.Load(); c != nil && !v.own().same(c.value, v.Get()) {
			v.own().cause.CompareAndSwap(c, nil)
		}
		b.turn.Kick()
	})
}

// carry converts x, which came from src, and stores it in dst.
func carry[A, B any](dst *Var[B], src *Var[A], x A, convert func(A) (B, error)) (y B, err error) {
	depth := 0
	if c := src.own().cause.Load(); c != nil && src.own().same(c.value, x) {
		depth = c.depth + 1
	}
	if depth > maxCauses {
		return y, errorf(ErrCycle, "bindings did not settle after %d steps", maxCauses)
	}
	y, err = convert(x)
	if err != nil || dst.own().same(dst.Get(), y) {
		return y, err
	}
	dst.own().cause.Store(&cause[B]{y, depth})
	return y, dst.Set(y)
}

func newBinding(opts []ObserveOption, settle func() error) *Binding {
	b := &Binding{settle: settle}
	b.turn.Source = bindingRounds{b}
	b.ctx, b.end = context.WithCancelCause(context.Background())
	b.keep(endWith(opts, func() { b.stop(nil) }))
	return b
}

func (b *Binding) start(cancels ...func()) {
	b.keep(cancels...)
	b.turn.Kick()
}

// keep notes functions to call when the binding ends, which it may have already.
func (b *Binding) keep(cancels ...func()) {
	b.mu.Lock()
	b.cancels = append(b.cancels, cancels...)
	b.mu.Unlock()
	if b.ctx.Err() != nil {
		b.Cancel()
	}
}

// bindingRounds keeps the methods of an [ordered.Source] out of Binding's API.
type bindingRounds struct{ *Binding }

func (b bindingRounds) Deliver() {
	if b.ctx.Err() != nil {
		return
	}
	if err := b.settle(); err != nil {
		b.stop(err)
	}
}

func (b bindingRounds) Panicked(p *PanicError) { b.stop(p) }

func (b *Binding) stop(err error) {
	b.end(err)
	b.mu.Lock()
	cancels := b.cancels
	b.cancels = nil
	b.mu.Unlock()
	for _, cancel := range cancels {
		cancel()
	}
}

// Cancel ends the binding. It may be called twice.
func (b *Binding) Cancel() { b.stop(nil) }

// Done is closed when the binding ends.
func (b *Binding) Done() <-chan struct{} { return b.ctx.Done() }

// Err returns the failure that ended the binding, or nil.
func (b *Binding) Err() error {
	if err := context.Cause(b.ctx); err != context.Canceled {
		return err
	}
	return nil
}
