// Package lockfree holds the containers that kin reads on hot paths. Their
// readers take no lock and write nothing, and may run beside a writer.
package lockfree

import (
	"runtime"
	"sync/atomic"
)

// A List holds values, typically callbacks, in the order they were added. Adding
// and removing take constant time and may happen on any goroutine, also during a
// walk. The zero value is empty. [List.Each] is the easy way to walk it; a hot
// path spares the call for each element:
//
//	for e, end := l.Span(); e != nil; e = e.Next(end) {
//		if !e.Removed() {
type List[V any] struct {
	head atomic.Pointer[Element[V]]
	// state is twice the number of elements ever added, plus 1 while a writer
	// holds the list. One store thus unlocks it and publishes the count.
	state atomic.Uint64
	tail  *Element[V]
}

// An Element is a value's place in a [List]. It can be added once.
type Element[V any] struct {
	next    atomic.Pointer[Element[V]] // kept after removal, for walks that stand here
	prev    *Element[V]
	mark    Mark
	removed atomic.Bool
	Value   V
}

// A Mark is a moment in a list's history. The zero Mark is before every element.
type Mark = uint64

// Span starts a walk over the elements that are present now.
func (l *List[V]) Span() (first *Element[V], end Mark) {
	end = l.state.Load()
	first = l.head.Load()
	if first != nil && first.mark > end {
		first = nil
	}
	return first, end
}

// Next returns the element after e, or nil if none had been added by end.
func (e *Element[V]) Next(end Mark) *Element[V] {
	if next := e.next.Load(); next != nil && next.mark <= end {
		return next
	}
	return nil
}

// Removed reports whether e has been removed. A walk may still meet such an element.
func (e *Element[V]) Removed() bool { return e.removed.Load() }

// AddedAfter reports whether e was added after [List.Span] returned m.
func (e *Element[V]) AddedAfter(m Mark) bool { return e.mark > m }

// Empty reports whether the list has no elements.
func (l *List[V]) Empty() bool { return l.head.Load() == nil }

// Each calls f for the present values, except those that are removed meanwhile.
func (l *List[V]) Each(f func(V)) {
	for e, end := l.Span(); e != nil; e = e.Next(end) {
		if !e.Removed() {
			f(e.Value)
		}
	}
}

// Push adds a value and returns the function that removes it.
func (l *List[V]) Push(value V) (remove func()) {
	e := &Element[V]{Value: value}
	l.Add(e)
	return func() { l.Remove(e) }
}

// Add appends e.
func (l *List[V]) Add(e *Element[V]) {
	e.mark = l.lock() + 2
	e.prev, l.tail = l.tail, e
	l.linkAfter(e.prev).Store(e)
	l.state.Store(e.mark)
}

// Remove takes e out. It may be called twice.
func (l *List[V]) Remove(e *Element[V]) {
	if e.removed.Swap(true) {
		return
	}
	state := l.lock()
	next := e.next.Load()
	l.linkAfter(e.prev).Store(next)
	if next != nil {
		next.prev = e.prev
	} else {
		l.tail = e.prev
	}
	e.prev = nil
	l.state.Store(state)
}

// lock excludes other writers. It returns the state, which the caller stores to unlock.
func (l *List[V]) lock() uint64 {
	for {
		s := l.state.Load()
		if s&1 == 0 && l.state.CompareAndSwap(s, s+1) {
			return s
		}
		runtime.Gosched()
	}
}

// linkAfter returns the pointer to what follows e, or to the first element if e is nil.
func (l *List[V]) linkAfter(e *Element[V]) *atomic.Pointer[Element[V]] {
	if e == nil {
		return &l.head
	}
	return &e.next
}
