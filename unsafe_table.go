package kin

import (
	"sync/atomic"
	"unsafe"
)

// A table caches one word for each key. Readers take no lock; writers hold
// registry.mu. It fills on demand, so its size follows what is used and not the
// number of classes times the number of selectors.
//
// Slots never shrink, and a new array is published before its mask. A reader
// that loads the mask first therefore stays in bounds.
type table struct {
	mask  uintptr        // (len - 1) * slotSize
	slots unsafe.Pointer // to len pointers to entries, none nil
	used  int
}

// An entry is immutable.
type entry struct {
	key   key
	value unsafe.Pointer
}

const slotSize = unsafe.Sizeof(unsafe.Pointer(nil))

var (
	vacant  entry
	noSlots = unsafe.Pointer(&vacant)
)

func (t *table) init() { t.slots = unsafe.Pointer(&noSlots) }

// home is the unmasked position of k. Keys are 64 bytes apart or more.
func home(k key) uintptr { return uintptr(k) / (64 / slotSize) }

func (t *table) at(position uintptr) *entry {
	position &= atomic.LoadUintptr(&t.mask)
	return (*entry)(atomic.LoadPointer((*unsafe.Pointer)(unsafe.Add(atomic.LoadPointer(&t.slots), position))))
}

// find returns the entry for k, or nil. It may miss while the table changes.
func (t *table) find(k key) *entry {
	for p := home(k); ; p += slotSize {
		if e := t.at(p); e.key == k {
			return e
		} else if e == &vacant {
			return nil
		}
	}
}

func (t *table) array() []unsafe.Pointer {
	return unsafe.Slice((*unsafe.Pointer)(t.slots), t.mask/slotSize+1)
}

// put adds a key that the table lacks. It grows the table, within reason,
// until the key has its home slot, which is the one that inlined code tries.
func (t *table) put(k key, value unsafe.Pointer) *entry {
	t.used++
	for n := len(t.array()); n <= 2*t.used || n < 8*t.used+256 && t.at(home(k)) != &vacant; n = len(t.array()) {
		t.grow(max(8, 2*n))
	}
	e := &entry{k, value}
	insertEntry(t.array(), e)
	return e
}

func insertEntry(slots []unsafe.Pointer, e *entry) {
	for i := home(e.key) / slotSize; ; i++ {
		if slot := &slots[i&uintptr(len(slots)-1)]; *slot == noSlots {
			atomic.StorePointer(slot, unsafe.Pointer(e))
			return
		}
	}
}

func (t *table) grow(n int) {
	slots := make([]unsafe.Pointer, n)
	for i := range slots {
		slots[i] = noSlots
	}
	for _, p := range t.array() {
		if p != noSlots {
			insertEntry(slots, (*entry)(p))
		}
	}
	atomic.StorePointer(&t.slots, unsafe.Pointer(&slots[0]))
	atomic.StoreUintptr(&t.mask, uintptr(n-1)*slotSize)
}

func (t *table) clear() {
	if t.used == 0 {
		return
	}
	t.used = 0
	for i, p := range t.array() {
		if p != noSlots {
			atomic.StorePointer(&t.array()[i], noSlots)
		}
	}
}

// fill returns the entry for k, making its value under registry.mu if need be.
func (t *table) fill(k key, value func() unsafe.Pointer) *entry {
	if e := t.find(k); e != nil {
		return e
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if e := t.find(k); e != nil {
		return e
	}
	return t.put(k, value())
}

// fillCode and fillWith are fill for tables of functions and of pointers.
func (t *table) fillCode(k key, f func() code) *entry {
	return t.fill(k, func() unsafe.Pointer { return unsafe.Pointer(f()) })
}

func fillWith[V any](t *table, k key, f func() *V) *V {
	return (*V)(t.fill(k, func() unsafe.Pointer { return unsafe.Pointer(f()) }).value)
}

func (t *table) fillCast(k key, f func() words) *entry {
	return t.fill(k, func() unsafe.Pointer { return f().tab })
}

func codeEntry(c code) *entry { return &entry{value: unsafe.Pointer(c)} }

func (e *entry) code() code { return code(e.value) }

// castOf returns what As gives for o, by an entry made in fillCast.
func (e *entry) castOf(o *Object) words {
	if e.value == nil {
		return words{}
	}
	return words{e.value, unsafe.Pointer(o)}
}

// cachedMethod returns the address of the code that a send to r runs.
func cachedMethod(s *selector, r any) unsafe.Pointer {
	return methodOr(s, (*Object)(wordsOf(r).data), firstMethod, findMethod)
}

func firstMethod(o *Object, s *selector) *entry { return o.isa.Load().methods.at(home(key(s))) }

func methodOr(s *selector, o *Object, first, slow func(*Object, *selector) *entry) unsafe.Pointer {
	if o.self != o {
		panic(invalidObject{o})
	}
	e := first(o, s)
	if e.key != key(s) {
		e = slow(o, s)
	}
	return unsafe.Pointer(&e.value)
}

// cachedSuper returns the address of the code that Super runs for r's type.
func cachedSuper(s *selector, r any) unsafe.Pointer {
	return superOr(s, r, firstSuper, findSuper)
}

func firstSuper(s *selector, k key) *entry { return s.supers.at(home(k)) }

func superOr(s *selector, r any, first func(*selector, key) *entry, slow func(*selector, any) *entry) unsafe.Pointer {
	e := first(s, typeWord(r))
	if e.key != typeWord(r) {
		e = slow(s, r)
	}
	return unsafe.Pointer(&e.value)
}

func cachedCast(o *Object, target any) words { return indirectCastOr(o, typeWord(target), castOr) }

func indirectCastOr(o *Object, k key, f func(*Object, key, func(*Object, key) *entry, func(*Object, key) words) words) words {
	return f(o, k, firstCast, findCast)
}

func firstCast(o *Object, k key) *entry {
	if o.self != o {
		panic(invalidObject{o})
	}
	return o.isa.Load().casts.at(home(k))
}

func castOr(o *Object, k key, first func(*Object, key) *entry, slow func(*Object, key) words) words {
	if o == nil {
		return words{}
	}
	if e := first(o, k); e.key == k {
		return e.castOf(o)
	}
	return slow(o, k)
}
