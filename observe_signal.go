package kin

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/lockfree"
)

// Emit makes one call through a pointer that Connect replaces: to the only handler,
// or to a walk over all of them.

// A Signal is a pulse with a value, such as an interrupt. Unlike the changes of
// a [Var], emissions are never merged, and may overlap if their senders do. As
// a tagged field it can be reached by name, and may have a range, an enum and
// validators. Its zero value is ready.
type Signal[T any] struct {
	emitter atomic.Pointer[emitter[T]]
}

// An emitter is what Emit calls: a signal's only handler, or a walk over all of them.
type emitter[T any] struct {
	emit     func(T)
	handlers *handlers[T]
}

type handlers[T any] struct {
	lockfree.List[func(T)]
	mu sync.Mutex // orders the choices of emitter

	// Set only if the signal has checks.
	owner *Object
	rules *property
}

// Emit calls the handlers in the order they connected, on this goroutine. A
// value that fails the signal's checks is logged as refused, and reaches no handler.
func (s *Signal[T]) Emit(v T) {
	if e := s.emitter.Load(); e != nil {
		e.emit(v)
	}
}

func (h *handlers[T]) emit(v T) {
	if h.rules != nil {
		if err := check(h.rules, v); err != nil {
			Logger(h.owner).Error("signal refused", "property", h.rules.Name, "err", err)
			return
		}
	}
	h.emitExcept(nil, v)
}

func (h *handlers[T]) emitExcept(skip *lockfree.Element[func(T)], v T) {
	for e, end := h.Span(); e != nil; e = e.Next(end) {
		if e != skip && !e.Removed() {
			e.Value(v)
		}
	}
}

func (s *Signal[T]) connect(e *lockfree.Element[func(T)]) (h *handlers[T], cancel func()) {
	if s.emitter.Load() == nil {
		h = new(handlers[T])
		s.emitter.CompareAndSwap(nil, &emitter[T]{h.emit, h})
	}
	h = s.emitter.Load().handlers
	edit := func(change func(*lockfree.Element[func(T)])) {
		h.mu.Lock()
		defer h.mu.Unlock()
		change(e)
		next := &emitter[T]{h.emit, h}
		if first, end := h.Span(); first != nil && first.Next(end) == nil && h.rules == nil {
			next.emit = first.Value
		}
		s.emitter.Store(next)
	}
	edit(h.Add)
	return h, func() { edit(h.Remove) }
}

// Connect adds a handler. Of the options only [Until] applies. Once cancel
// returns no new call begins; it may be called twice, and from any handler.
func (s *Signal[T]) Connect(f func(T), opts ...ObserveOption) (cancel func()) {
	_, cancel = s.connect(&lockfree.Element[func(T)]{Value: f})
	return endWith(opts, cancel)
}

func (*Signal[T]) classify(p *property) (self, value reflect.Type) {
	p.kind, p.readOnly, p.field = SignalProperty, true, signalOps[T]{}
	return reflect.TypeFor[Signal[T]](), reflect.TypeFor[T]()
}

// signalOps leaves the methods that only a Var has to the nil fieldOps.
type signalOps[T any] struct{ fieldOps }

func (signalOps[T]) start(a addr, o *Object, p *property) {
	if p.constrained() {
		h := &handlers[T]{owner: o, rules: p}
		fieldAt[Signal[T]](a).emitter.Store(&emitter[T]{h.emit, h})
	}
}

// store emits a value that has been checked.
func (signalOps[T]) store(a addr, v reflect.Value) {
	x, _ := reflect.TypeAssert[T](v) // fails only for a nil interface
	if e := fieldAt[Signal[T]](a).emitter.Load(); e != nil {
		e.handlers.emitExcept(nil, x)
	}
}

func (signalOps[T]) observe(a addr, f func(_, v any), opts []ObserveOption) func() {
	return fieldAt[Signal[T]](a).Connect(func(v T) { f(nil, v) }, opts...)
}
