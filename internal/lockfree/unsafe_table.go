package lockfree

import (
	"sync/atomic"
	"unsafe"
)

// A Table caches one pointer for each key. Writers must exclude each other, and
// [Table.Init] must come first. It is open-addressed, and grows until nearly
// every key has its home slot, so that inlined code need try only that one.
//
// It reads its array without bounds checks. That is safe because the array never
// shrinks, and a new one is published before its mask: a reader that loads the
// mask first stays in bounds.
type Table struct {
	mask  uintptr        // (len - 1) * slotSize
	slots unsafe.Pointer // to len pointers to entries, none nil
	used  int
}

// A Key is the address of something. Keys spread best if 64 bytes apart or more.
type Key unsafe.Pointer

// An Entry is a key and its value. It must not be changed.
type Entry struct {
	Key   Key
	Value unsafe.Pointer
}

const slotSize = unsafe.Sizeof(unsafe.Pointer(nil))

// Empty slots point to vacant, so that a probe needs no test for nil.
var (
	vacant    Entry
	emptySlot = unsafe.Pointer(&vacant)
)

// Init makes t an empty table, without allocating.
func (t *Table) Init() { t.slots = unsafe.Pointer(&emptySlot) }

// Len tells a writer the number of keys.
func (t *Table) Len() int { return t.used }

// Home returns the position at which to look for k first.
func Home(k Key) uintptr { return uintptr(k) / (64 / slotSize) }

// At returns the entry at a position. It may be another key's, or have none.
func (t *Table) At(position uintptr) *Entry {
	position &= atomic.LoadUintptr(&t.mask)
	return (*Entry)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Add(atomic.LoadPointer(&t.slots), position))))
}

// Find returns the entry for k, or nil. It may miss while the table changes.
func (t *Table) Find(k Key) *Entry {
	for p := Home(k); ; p += slotSize {
		e := t.At(p)
		if e.Key == k {
			return e
		}
		if e == &vacant {
			return nil
		}
	}
}

// Put adds a key that the table lacks.
func (t *Table) Put(k Key, value unsafe.Pointer) *Entry {
	t.used++
	for t.needsRoomFor(k) {
		t.grow(max(8, 2*len(t.array())))
	}
	e := &Entry{k, value}
	insert(t.array(), e)
	return e
}

// needsRoomFor reports whether the table is half full or, unless it is very
// sparse already, whether k's home slot is taken.
func (t *Table) needsRoomFor(k Key) bool {
	n := len(t.array())
	return n <= 2*t.used || n < 8*t.used+256 && t.At(Home(k)) != &vacant
}

func (t *Table) array() []unsafe.Pointer {
	return unsafe.Slice((*unsafe.Pointer)(t.slots), t.mask/slotSize+1)
}

func insert(slots []unsafe.Pointer, e *Entry) {
	for i := Home(e.Key) / slotSize; ; i++ {
		if slot := &slots[i&uintptr(len(slots)-1)]; *slot == emptySlot {
			atomic.StorePointer(slot, unsafe.Pointer(e))
			return
		}
	}
}

func (t *Table) grow(n int) {
	slots := make([]unsafe.Pointer, n)
	for i := range slots {
		slots[i] = emptySlot
	}
	for _, p := range t.array() {
		if p != emptySlot {
			insert(slots, (*Entry)(p))
		}
	}
	atomic.StorePointer(&t.slots, unsafe.Pointer(&slots[0]))
	atomic.StoreUintptr(&t.mask, uintptr(n-1)*slotSize)
}

// Clear removes every key.
func (t *Table) Clear() {
	if t.used == 0 {
		return
	}
	t.used = 0
	for i, p := range t.array() {
		if p != emptySlot {
			atomic.StorePointer(&t.array()[i], emptySlot)
		}
	}
}

// Preset stores without a fence, into memory that no other goroutine sees yet.
// It relies on an atomic.Pointer being one pointer.
func Preset[T any](p *atomic.Pointer[T], v *T) { *(**T)(unsafe.Pointer(p)) = v }
