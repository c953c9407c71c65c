package kin

import (
	"sync"
	"sync/atomic"
)

// A list holds callbacks in the order they were added. Adding and removing take
// constant time, and a walk takes no lock:
//
//	for e, end := l.span(); e != nil; e = e.after(end)
type list[E any] struct {
	head, tail atomic.Pointer[element[E]]
	mu         sync.Mutex
	added      uint64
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
	last := l.tail.Load()
	if last == nil {
		return nil, 0
	}
	if first = l.head.Load(); first == nil || first.seq > last.seq {
		return nil, 0
	}
	return first, last.seq
}

func (e *element[E]) after(end uint64) *element[E] {
	if next := e.next.Load(); next != nil && next.seq <= end {
		return next
	}
	return nil
}

func (l *list[E]) empty() bool { return l.tail.Load() == nil }

func (l *list[E]) add(e *element[E]) {
	l.mu.Lock()
	l.added++
	e.seq, e.prev = l.added, l.tail.Load()
	l.linkAfter(e.prev).Store(e)
	l.tail.Store(e)
	l.mu.Unlock()
}

func (l *list[E]) linkAfter(e *element[E]) *atomic.Pointer[element[E]] {
	if e == nil {
		return &l.head
	}
	return &e.next
}

// remove may be called twice.
func (l *list[E]) remove(e *element[E]) {
	l.mu.Lock()
	if !e.removed.Swap(true) {
		next := e.next.Load()
		if l.linkAfter(e.prev).Store(next); next != nil {
			next.prev = e.prev
		} else {
			l.tail.Store(e.prev)
		}
		e.prev = nil
	}
	l.mu.Unlock()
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
