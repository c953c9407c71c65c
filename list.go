package kin

import (
	"runtime"
	"sync/atomic"
)

// A list holds callbacks in the order they were added. Adding and removing take
// constant time, and a walk takes no lock:
//
//	for e, end := l.span(); e != nil; e = e.after(end)
type list[E any] struct {
	head  atomic.Pointer[element[E]]
	state atomic.Uint64 // twice the number ever added, plus 1 while a writer relinks
	tail  *element[E]
}

type element[E any] struct {
	next    atomic.Pointer[element[E]] // kept after removal, for walks that stand here
	prev    *element[E]
	seq     uint64
	removed atomic.Bool
	value   E
}

// span starts a walk over the present elements, which must skip the removed.
func (l *list[E]) span() (first *element[E], end uint64) {
	end = l.state.Load()
	if first = l.head.Load(); first != nil && first.seq > end {
		first = nil
	}
	return first, end
}

func (e *element[E]) after(end uint64) *element[E] {
	if next := e.next.Load(); next != nil && next.seq <= end {
		return next
	}
	return nil
}

func (l *list[E]) empty() bool { return l.head.Load() == nil }

// lock returns the state, which the caller stores again to unlock. Unlocking
// thereby also publishes the count, which saves a fence over a mutex.
func (l *list[E]) lock() uint64 {
	for {
		if s := l.state.Load(); s&1 == 0 && l.state.CompareAndSwap(s, s+1) {
			return s
		}
		runtime.Gosched()
	}
}

func (l *list[E]) add(e *element[E]) {
	e.seq = l.lock() + 2
	e.prev, l.tail = l.tail, e
	l.linkAfter(e.prev).Store(e)
	l.state.Store(e.seq)
}

func (l *list[E]) linkAfter(e *element[E]) *atomic.Pointer[element[E]] {
	if e == nil {
		return &l.head
	}
	return &e.next
}

// remove may be called twice.
func (l *list[E]) remove(e *element[E]) {
	if e.removed.Swap(true) {
		return
	}
	s := l.lock()
	next := e.next.Load()
	if l.linkAfter(e.prev).Store(next); next != nil {
		next.prev = e.prev
	} else {
		l.tail = e.prev
	}
	e.prev = nil
	l.state.Store(s)
}

// push adds a value and returns the function that removes it.
func (l *list[E]) push(value E) (remove func()) {
	e := &element[E]{value: value}
	l.add(e)
	return func() { l.remove(e) }
}

// each calls f for the present values, but for those removed meanwhile.
func (l *list[E]) each(f func(E)) {
	for e, end := l.span(); e != nil; e = e.after(end) {
		if !e.removed.Load() {
			f(e.value)
		}
	}
}
