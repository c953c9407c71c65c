package kin

import "sync/atomic"

// A Weak refers to an object without keeping it alive, or its memory in use.
// It may be copied, and its zero value refers to nothing.
type Weak[T any] struct {
	_    [0]*T // prevents conversion to another Weak
	cell *atomic.Pointer[Object]
}

// MakeWeak returns a weak reference to t, which is a pointer to a class's struct.
func MakeWeak[T any](t *T) Weak[T] {
	layoutFor[T]()
	o := handle(objectAt(t))
	if !o.tryRetain() {
		return Weak[T]{}
	}
	defer o.Release()
	cell := ensure(&o.ensureNode().weak)
	cell.Store(o)
	return Weak[T]{cell: cell}
}

// Acquire returns the object with a reference that the caller must release.
// From the last release on, before any finalizer runs, it returns nil.
func (w Weak[T]) Acquire() *T {
	if w.cell != nil {
		if o := w.cell.Load(); o != nil && o.tryRetain() {
			return instance[T](o)
		}
	}
	return nil
}
