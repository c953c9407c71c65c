package kin

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/kin/kin/internal/lockfree"
)

// This file and class_unsafe.go hold all of the package's unsafe code. It
// rests on four invariants:
//
//  1. A type gets a layout only if Object is at its offset zero, so a pointer
//     to it and a pointer to its Object are the same address.
//  2. If o.self == o then kin allocated o as the Go type of o's class. A copy
//     fails the test, and keeps the original alive so that its address is not
//     reused. An object changes class only within its Go type.
//  3. A class holds only functions and field offsets of its own Go type or of
//     an ancestor's.
//  4. A code is called only with the In and Out types that it was erased from.

// An addr points to a field whose type its property records.
type addr unsafe.Pointer

// A key identifies a selector, a Key or a Go type.
type key = lockfree.Key

// A code is a Func without its type.
type code unsafe.Pointer

// words is the form of an interface value. A pointer is the second word alone.
type words struct {
	tab, data unsafe.Pointer
}

func objectAt[T any](p *T) *Object { return (*Object)(unsafe.Pointer(p)) }
func instance[T any](o *Object) *T { return (*T)(unsafe.Pointer(o)) }
func fieldAt[F any](a addr) *F     { return (*F)(a) }
func addrOf[F any](p *F) addr      { return addr(p) }
func keyOf[T any](p *T) key        { return key(p) }
func wordsOf(x any) words          { return *(*words)(unsafe.Pointer(&x)) }
func typeWord(x any) key           { return *(*key)(unsafe.Pointer(&x)) }
func typeKey[T any]() key          { return typeWord((*T)(nil)) }

// keyOfType is typeKey at run time: a reflect.Type points to the type's descriptor.
func keyOfType(t reflect.Type) key { return key(reflect.ValueOf(reflect.PointerTo(t)).UnsafePointer()) }

func typeOfKey(k key) reflect.Type {
	return reflect.TypeOf(*(*any)(unsafe.Pointer(&words{tab: unsafe.Pointer(k)}))).Elem()
}

func (o *Object) plus(offset uintptr) addr { return addr(unsafe.Add(unsafe.Pointer(o), offset)) }

func valueAt(a addr, t reflect.Type) reflect.Value { return reflect.NewAt(t, unsafe.Pointer(a)).Elem() }

func allocate(t reflect.Type) addr { return addr(reflect.New(t).UnsafePointer()) }

// page identifies the allocator's page of o, which one processor fills at a time.
func (o *Object) page() uintptr { return uintptr(unsafe.Pointer(o)) >> 13 }

// presetInt is [lockfree.Preset] for integers.
func presetInt[A atomic.Int32 | atomic.Uint64, N int32 | uint64](p *A, n N) {
	*(*N)(unsafe.Pointer(p)) = n
}

// fitsWord reports whether a T is at most 64 bits and holds no pointer.
func fitsWord[T any]() bool {
	var t T
	if unsafe.Sizeof(t) > 8 {
		return false
	}
	return unsafe.Sizeof(t) < unsafe.Sizeof(uintptr(0)) || reflect.TypeFor[T]().Kind() <= reflect.Complex64
}

// toBits and fromBits may be used only if fitsWord[T], or with zero.
func toBits[T any](t T) (b uint64) {
	if unsafe.Sizeof(t) == 4 { // spares a narrow store before a wide load
		return uint64(*(*uint32)(unsafe.Pointer(&t)))
	}
	*(*T)(unsafe.Pointer(&b)) = t
	return b
}

func fromBits[T any](b uint64) (t T) {
	if unsafe.Sizeof(t) == 4 {
		*(*uint32)(unsafe.Pointer(&t)) = uint32(b)
	} else if unsafe.Sizeof(t) <= 8 {
		t = *(*T)(unsafe.Pointer(&b))
	}
	return t
}

func erase[R, In, Out any](f Func[R, In, Out]) code { return *(*code)(unsafe.Pointer(&f)) }

func typed[R, In, Out any](c code) Func[R, In, Out] {
	return *(*Func[R, In, Out])(unsafe.Pointer(&c))
}

// fromWords returns w as a pointer or interface type T.
func fromWords[T any](w *words) *T {
	if unsafe.Sizeof(*new(T)) > unsafe.Sizeof(*w) {
		panic("kin: As needs a pointer or interface type")
	}
	return (*T)(unsafe.Add(unsafe.Pointer(w), unsafe.Sizeof(*w)-unsafe.Sizeof(*new(T))))
}

// convertWords returns x as a t, which is a pointer or interface type, or zero.
func convertWords(x reflect.Value, t reflect.Type) words {
	if !x.Type().AssignableTo(t) {
		return words{}
	}
	if t.Kind() == reflect.Pointer {
		return words{wordsOf(x.Interface()).tab, x.UnsafePointer()}
	}
	v := reflect.New(t)
	v.Elem().Set(x)
	return *(*words)(v.UnsafePointer())
}

// pointerTo returns o as a pointer to its Go type t.
func (o *Object) pointerTo(t reflect.Type) reflect.Value { return reflect.NewAt(t, unsafe.Pointer(o)) }

// contains reports whether a points into the struct of o.
func (o *Object) contains(a addr) bool {
	return uintptr(a)-uintptr(unsafe.Pointer(o)) < o.Class().Type().Size()
}

// bitsOf is toBits for a number whose type is known at run time.
func bitsOf(v reflect.Value) (b uint64) {
	if v.Type().Size() == 4 {
		var narrow uint32
		valueAt(addrOf(&narrow), v.Type()).Set(v)
		return uint64(narrow)
	}
	valueAt(addrOf(&b), v.Type()).Set(v)
	return b
}

// isSmall reports, at compile time, whether a T is too small to hold a pointer.
func isSmall[T any]() bool { return unsafe.Sizeof(*new(T)) < unsafe.Sizeof(uintptr(0)) }

// fill returns the entry for k, making its value under mu if need be.
func fill(t *lockfree.Table, mu *sync.Mutex, k key, value func() unsafe.Pointer) *lockfree.Entry {
	if e := t.Find(k); e != nil {
		return e
	}
	mu.Lock()
	defer mu.Unlock()
	if e := t.Find(k); e != nil {
		return e
	}
	return t.Put(k, value())
}

func fillWith[V any](t *lockfree.Table, mu *sync.Mutex, k key, f func() *V) *V {
	return (*V)(fill(t, mu, k, func() unsafe.Pointer { return unsafe.Pointer(f()) }).Value)
}
