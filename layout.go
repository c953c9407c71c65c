package kin

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/kin/kin/internal/ref"
)

// A layout is a Go struct that starts, through its first fields, with Object.
// Several classes may share one.
type layout struct {
	goType reflect.Type
	chain  []*layout // from Object to itself

	// Set by Define, under registry.mu.
	alloc   func() *Object
	class   *Class
	waiting []*Class // defined before class was
}

func (l *layout) extends(ancestor *layout) bool {
	depth := len(ancestor.chain)
	return depth <= len(l.chain) && l.chain[depth-1] == ancestor
}

// startsWithObject reports whether t is a struct that can be a class.
func startsWithObject(t reflect.Type) bool {
	for t != reflect.TypeFor[Object]() {
		if t.Kind() != reflect.Struct || t.NumField() == 0 || !t.Field(0).Anonymous {
			return false
		}
		t = t.Field(0).Type
	}
	return true
}

func init() {
	ref.Is = func(t reflect.Type) bool { return t.Kind() == reflect.Pointer && startsWithObject(t.Elem()) }
}

// layoutFor returns the layout of T, and panics if T can have none.
func layoutFor[T any]() *layout { return layoutBehind((*T)(nil)) }

// layoutBehind returns the layout of the type that p points to.
func layoutBehind(p any) *layout {
	return fillWith(&registry.layoutCache, typeWord(p), func() *layout {
		t := reflect.TypeOf(p).Elem()
		if !startsWithObject(t) {
			must(fmt.Errorf("the first field of %v must be kin.Object or another class's struct, embedded by value", t))
		}
		return layoutOf(t)
	})
}

// layoutOf needs registry.mu, and a t that startsWithObject.
func layoutOf(t reflect.Type) *layout {
	l := registry.layouts[t]
	if l == nil {
		l = &layout{goType: t}
		if t != reflect.TypeFor[Object]() {
			l.chain = slices.Clip(layoutOf(t.Field(0).Type).chain)
		}
		l.chain = append(l.chain, l)
		registry.layouts[t] = l
	}
	return l
}

// definedFor returns the class that Define gave to the struct t, or nil.
func definedFor(t reflect.Type) *Class {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if l := registry.layouts[t]; l != nil {
		return l.class
	}
	return nil
}

// ClassFor returns the class that [Define] gave to the struct type t, or to
// the one that t points to. It returns nil if there is none.
func ClassFor(t reflect.Type) *Class {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return definedFor(t)
}
