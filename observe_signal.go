package kin

import (
	"reflect"
	"sync"
	"sync/atomic"
)

// A Signal is a pulse with a value, such as an interrupt. Unlike the changes of
// a [Var], emissions are never merged, and may overlap if their senders do. As
// a tagged field it can be reached by name. Its zero value is ready.
type Signal[T any] struct {
	emitter atomic.Pointer[emitter[T]]
}

// An emitter is what Emit calls: a signal's only handler, or a walk over all of them.
type emitter[T any] struct {
	emit     func(T)
	handlers *handlers[T]
}

type handlers[T any] struct {
	list[func(T)]
	mu sync.Mutex // orders the choices of emitter
}

// Emit calls the handlers in the order they connected, on this goroutine.
func (s *Signal[T]) Emit(v T) {
	if e := s.emitter.Load(); e != nil {
		e.emit(v)
	}
}

func (h *handlers[T]) emit(v T) { h.emitExcept(nil, v) }

func (h *handlers[T]) emitExcept(skip *element[func(T)], v T) {
	for e, end := h.span(); e != nil; e = e.after(end) {
		if e != skip && !e.removed.Load() {
			e.value(v)
		}
	}
}

func (s *Signal[T]) connect(e *element[func(T)]) (h *handlers[T], cancel func()) {
	if s.emitter.Load() == nil {
		h = new(handlers[T])
		s.emitter.CompareAndSwap(nil, &emitter[T]{h.emit, h})
	}
	h = s.emitter.Load().handlers
	edit := func(change func(*element[func(T)])) {
		h.mu.Lock()
		defer h.mu.Unlock()
		change(e)
		next := &emitter[T]{h.emit, h}
		if first := h.head.Load(); first != nil && first.next.Load() == nil {
			next.emit = first.value
		}
		s.emitter.Store(next)
	}
	edit(h.add)
	return h, func() { edit(h.remove) }
}

// Connect adds a handler. Of the options only [Until] applies. Once cancel
// returns no new call begins; it may be called twice, and from any handler.
func (s *Signal[T]) Connect(f func(T), opts ...ObserveOption) (cancel func()) {
	_, cancel = s.connect(&element[func(T)]{value: f})
	return endWith(opts, cancel)
}

// Connect is [Signal.Connect] by name.
func Connect(obj Instance, name string, f func(any), opts ...ObserveOption) (cancel func(), err error) {
	o, p, err := handle(obj).signal(name)
	if err != nil {
		return nil, err
	}
	return p.field.observe(p.at(o), func(_, v any) { f(v) }, opts), nil
}

// Emit is [Signal.Emit] by name. The value is converted as in [Set].
func Emit(obj Instance, name string, value any) error {
	o, p, err := handle(obj).signal(name)
	if err != nil {
		return err
	}
	v, err := convert(value, p.Type.Go())
	if err == nil {
		p.field.store(p.at(o), v)
	}
	return o.propertyError(name, p.discreet(err))
}

func (o *Object) signal(name string) (*Object, *property, error) {
	o, p, name, err := o.property(name)
	if err == nil && p.kind != SignalProperty {
		err = o.propertyError(name, errorf(ErrType, "it is not a signal"))
	}
	return o, p, err
}

func (*Signal[T]) classify(p *property) (self, value reflect.Type) {
	p.kind, p.readOnly, p.field = SignalProperty, true, signalOps[T]{}
	return reflect.TypeFor[Signal[T]](), reflect.TypeFor[T]()
}

// signalOps leaves the methods that only a Var has to the nil fieldOps.
type signalOps[T any] struct{ fieldOps }

func (signalOps[T]) store(a addr, v reflect.Value) {
	x, _ := reflect.TypeAssert[T](v) // fails only for a nil interface
	fieldAt[Signal[T]](a).Emit(x)
}

func (signalOps[T]) observe(a addr, f func(_, v any), opts []ObserveOption) func() {
	return fieldAt[Signal[T]](a).Connect(func(v T) { f(nil, v) }, opts...)
}
