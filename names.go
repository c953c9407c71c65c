package kin

import (
	"iter"
	"math/bits"
	"sync/atomic"
)

// A nameTable maps names to values. Readers take no lock; writers exclude each
// other. Its keys come from code, so a quick unseeded hash is enough.
type nameTable[V any] struct {
	slots atomic.Pointer[[]atomic.Pointer[named[V]]]
	used  int
}

// A named is an immutable entry. Its value is nil if the name was removed.
type named[V any] struct {
	name  string
	value *V
	a, b  uint64 // see locate
}

func entryNamed[V any](name string, value *V) named[V] {
	_, _, a, b := new(nameTable[V]).locate(name)
	return named[V]{name, value, a, b}
}

// locate returns the value for a name and the index of its slot or, if it has
// none, of the slot that it would get. The words a and b tell names of up to 16
// bytes apart. Hashing and probing share a function to spare a call.
func (t *nameTable[V]) locate(s string) (value *V, i uint, a, b uint64) {
	h := uint64(len(s))
	switch n := len(s); {
	case n > 16:
		for rest := s; len(rest) > 16; rest = rest[16:] {
			h = mix(load64(rest)^h, load64(rest[8:]))
		}
		a, b = load64(s[n-16:]), load64(s[n-8:])
	case n >= 8:
		a, b = load64(s), load64(s[n-8:])
	case n >= 4:
		a, b = load32(s), load32(s[n-4:])
	case n > 0:
		a, b = uint64(s[0])<<8|uint64(s[n/2]), uint64(s[n-1])
	}
	p := t.slots.Load()
	if p == nil {
		return nil, 0, a, b
	}
	for slots, next := *p, uint(mix(a^h, b)); ; next++ {
		i = next & uint(len(slots)-1)
		if e := slots[i].Load(); e == nil {
			return nil, i, a, b
		} else if e.a == a && e.b == b && len(e.name) == len(s) && (len(s) <= 16 || e.name == s) {
			return e.value, i, a, b
		}
	}
}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xc2b2ae3d27d4eb4f)
	return hi ^ lo
}

func load32(s string) uint64 {
	_ = s[3]
	return uint64(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
}

func load64(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

func (t *nameTable[V]) get(name string) *V {
	value, _, _, _ := t.locate(name)
	return value
}

func (t *nameTable[V]) set(name string, value *V) { t.insert(new(entryNamed(name, value))) }

func (t *nameTable[V]) insert(e *named[V]) {
	if p := t.slots.Load(); p == nil || 2*t.used >= len(*p) {
		t.reserve(1)
	}
	if t.slotFor(e.name).Swap(e) == nil {
		t.used++
	}
}

func (t *nameTable[V]) slotFor(name string) *atomic.Pointer[named[V]] {
	_, i, _, _ := t.locate(name)
	return &(*t.slots.Load())[i]
}

// reserve makes room for n more names, and forgets removed ones.
func (t *nameTable[V]) reserve(n int) {
	t.used = 0
	for range t.all() {
		t.used++
	}
	slots := make([]atomic.Pointer[named[V]], 2<<bits.Len(uint(t.used+t.used/2+n)))
	var larger nameTable[V]
	preset(&larger.slots, &slots)
	for e := range t.all() {
		preset(larger.slotFor(e.name), e)
	}
	t.slots.Store(&slots)
}

func (t *nameTable[V]) clear() {
	if t.used > 0 {
		t.used = 0
		t.slots.Store(nil)
	}
}

func (t *nameTable[V]) all() iter.Seq[*named[V]] {
	return func(yield func(*named[V]) bool) {
		p := t.slots.Load()
		for i := 0; p != nil && i < len(*p); i++ {
			if e := (*p)[i].Load(); e != nil && e.value != nil && !yield(e) {
				return
			}
		}
	}
}

func (t *nameTable[V]) names() iter.Seq[string] {
	return mapped(t.all(), func(e *named[V]) string { return e.name })
}

func mapped[A, B any](seq iter.Seq[A], f func(A) B) iter.Seq[B] {
	return func(yield func(B) bool) {
		for a := range seq {
			if !yield(f(a)) {
				return
			}
		}
	}
}
