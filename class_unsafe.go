package kin

import (
	"context"
	"sync"
	"unsafe"

	"github.com/kin/kin/internal/lockfree"
)

// This file gives types to what a lockfree.Table holds, and has the probes that
// Send, Super and As inline. Each table holds one kind of value, put there by one
// function: a code, the first word of a cast, or a pointer to a V. The chains of
// small functions exist for the inliner; see call.

// fillCode and fillWith are fill for tables of functions and of pointers.
func fillCode(t *lockfree.Table, mu *sync.Mutex, k key, f func() code) *lockfree.Entry {
	return fill(t, mu, k, func() unsafe.Pointer { return unsafe.Pointer(f()) })
}

func codeEntry(c code) *lockfree.Entry { return &lockfree.Entry{Value: unsafe.Pointer(c)} }

func codeIn(e *lockfree.Entry) code { return code(e.Value) }

// castIn returns what As gives for o, by an entry that findCast made.
func castIn(e *lockfree.Entry, o *Object) words {
	if e.Value == nil {
		return words{}
	}
	return words{e.Value, unsafe.Pointer(o)}
}

// cachedMethod returns the address of the code that a send to r runs.
func cachedMethod(s *selector, r any) unsafe.Pointer {
	return methodOr(s, (*Object)(wordsOf(r).data), firstMethod, findMethod)
}

// firstMethod returns the entry in the home slot of s, which may be another's.
func firstMethod(o *Object, s *selector) *lockfree.Entry {
	return o.isa.Load().methods.At(lockfree.Home(key(s)))
}

func methodOr(s *selector, o *Object, first, slow func(*Object, *selector) *lockfree.Entry) unsafe.Pointer {
	if o.self != o {
		panic(invalidObject{o})
	}
	e := first(o, s)
	if e.Key != key(s) {
		e = slow(o, s)
	}
	return unsafe.Pointer(&e.Value)
}

// cachedSuper returns the address of the code that Super runs for r's type.
func cachedSuper(s *selector, r any) unsafe.Pointer {
	return superOr(s, r, firstSuper, findSuper)
}

func firstSuper(s *selector, k key) *lockfree.Entry { return s.supers.At(lockfree.Home(k)) }

func superOr(s *selector, r any, first func(*selector, key) *lockfree.Entry, slow func(*selector, any) *lockfree.Entry) unsafe.Pointer {
	e := first(s, typeWord(r))
	if e.Key != typeWord(r) {
		e = slow(s, r)
	}
	return unsafe.Pointer(&e.Value)
}

// cachedCast returns o as the type that target points to, or zero.
func cachedCast(o *Object, target any) words { return indirectCastOr(o, typeWord(target), castOr) }

func indirectCastOr(o *Object, k key, f func(*Object, key, func(*Object, key) *lockfree.Entry, func(*Object, key) words) words) words {
	return f(o, k, firstCast, findCast)
}

func firstCast(o *Object, k key) *lockfree.Entry {
	if o.self != o {
		panic(invalidObject{o})
	}
	return o.isa.Load().casts.At(lockfree.Home(k))
}

func castOr(o *Object, k key, first func(*Object, key) *lockfree.Entry, slow func(*Object, key) words) words {
	if o == nil {
		return words{}
	}
	if e := first(o, k); e.Key == k {
		return castIn(e, o)
	}
	return slow(o, k)
}

// call calls f. The inliner charges far less for calling a parameter than a
// function, and then inlines the argument too. So call, and the functions that
// take their slow path as a parameter, keep Send, Super and As within its budget.
func call[R, In, Out any](f Func[R, In, Out], r *R, ctx context.Context, in In) (Out, error) {
	return f(r, ctx, in)
}

func indirect(s *selector, r any, f func(*selector, any) unsafe.Pointer) unsafe.Pointer {
	return f(s, r)
}

func indirectCast(o *Object, target any, f func(*Object, any) words) words { return f(o, target) }
