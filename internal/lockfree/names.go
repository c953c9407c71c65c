package lockfree

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

// Names maps names to values. Writers must exclude each other. The zero value is empty.
type Names[V any] struct {
	slots atomic.Pointer[[]atomic.Pointer[Named[V]]] // open addressing, at most half full
	used  int32                                      // slots, those of removed names too
	live  int32
}

// A Named is an immutable entry of [Names]. Several tables may share one, and a
// value may hold its own, so that a look-up touches less memory.
type Named[V any] struct {
	name  string
	value *V     // nil if the name was removed
	a, b  uint64 // with the length, these identify a name of up to 16 bytes
}

// Name returns the entry that gives value a name.
func Name[V any](name string, value *V) Named[V] {
	_, _, a, b := (*Names[V])(nil).locate(name)
	return Named[V]{name, value, a, b}
}

// Get returns the value of that name, or nil.
func (t *Names[V]) Get(name string) *V {
	value, _, _, _ := t.locate(name)
	return value
}

// locate returns the value for a name, the index of the slot that the name has
// or would get, and the words that its entry holds. Hashing and probing share a
// function to spare a call. The table may be nil.
func (t *Names[V]) locate(s string) (value *V, i uint, a, b uint64) {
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
	var p *[]atomic.Pointer[Named[V]]
	if t != nil {
		p = t.slots.Load()
	}
	if p == nil {
		return nil, 0, a, b
	}
	for slots, next := *p, uint(mix(a^h, b)*spread>>32); ; next++ {
		i = next & uint(len(slots)-1)
		e := slots[i].Load()
		if e == nil {
			return nil, i, a, b
		}
		if e.a == a && e.b == b && len(e.name) == len(s) && (len(s) <= 16 || e.name == s) {
			return e.value, i, a, b
		}
	}
}

// spread is an odd number whose multiples are evenly spread, so that similar
// names get different slots whatever the seed.
const spread = 0x9e3779b97f4a7c15

// seed keeps anyone from choosing names that collide.
var seed = [2]uint64{rand.Uint64(), rand.Uint64()}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^seed[0], b^seed[1])
	return hi ^ lo
}

func load32(s string) uint64 {
	_ = s[3] // one bounds check for all
	return uint64(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
}

func load64(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// Set gives a name its value, which must not be nil.
func (t *Names[V]) Set(name string, value *V) { t.Insert(new(Name(name, value))) }

// Insert is Set with an entry that exists already.
func (t *Names[V]) Insert(e *Named[V]) {
	if p := t.slots.Load(); p == nil || 2*int(t.used) >= len(*p) {
		t.Reserve(1)
	}
	old := t.slotFor(e.name).Swap(e)
	if old == nil {
		t.used++
	}
	if old == nil || old.value == nil {
		t.live++
	}
}

// Delete removes a name, if the table has it.
func (t *Names[V]) Delete(name string) {
	value, i, a, b := t.locate(name)
	if value == nil {
		return
	}
	slots := *t.slots.Load()
	if slots[(i+1)&uint(len(slots)-1)].Load() == nil { // no search goes on from here
		slots[i].Store(nil)
		t.used--
	} else {
		slots[i].Store(&Named[V]{name, nil, a, b})
	}
	t.live--
	if 16*int(t.live+1) < len(slots) {
		t.Reserve(0)
	}
}

// Preload is a quicker Insert for a table that has room reserved and no reader
// yet. If the name is taken, it changes nothing and returns the value that has it.
func (t *Names[V]) Preload(e *Named[V]) (other *V) {
	slot := t.slotFor(e.name)
	if taken := slot.Load(); taken != nil {
		return taken.value
	}
	Preset(slot, e)
	t.used++
	t.live++
	return nil
}

func (t *Names[V]) slotFor(name string) *atomic.Pointer[Named[V]] {
	_, i, _, _ := t.locate(name)
	return &(*t.slots.Load())[i]
}

// Reserve makes room for n more names, and frees the slots of removed ones.
func (t *Names[V]) Reserve(n int) {
	live := t.Len()
	slots := make([]atomic.Pointer[Named[V]], 2<<bits.Len(uint(live+live/2+n)))
	var larger Names[V]
	Preset(&larger.slots, &slots)
	for e := range t.entries() {
		larger.Preload(e)
	}
	t.used = t.live
	t.slots.Store(&slots)
}

// Len tells a writer the number of names.
func (t *Names[V]) Len() int { return int(t.live) }

// Clear removes every name.
func (t *Names[V]) Clear() {
	if t.used > 0 {
		t.used, t.live = 0, 0
		t.slots.Store(nil)
	}
}

func (t *Names[V]) entries() iter.Seq[*Named[V]] {
	return func(yield func(*Named[V]) bool) {
		p := t.slots.Load()
		for i := 0; p != nil && i < len(*p); i++ {
			if e := (*p)[i].Load(); e != nil && e.value != nil && !yield(e) {
				return
			}
		}
	}
}

// Keys yields the names, in no order.
func (t *Names[V]) Keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		t.entries()(func(e *Named[V]) bool { return yield(e.name) })
	}
}

// Values yields the values, in no order.
func (t *Names[V]) Values() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		t.entries()(func(e *Named[V]) bool { return yield(e.value) })
	}
}
