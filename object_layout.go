package kin

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/ref"
)

// A pointer to a class's struct can be treated as a pointer to any ancestor's, and
// to its Object, because each is the first field of the next. A layout records that
// a struct has been checked for this; see unsafe.go.

// layouts holds every layout. Its lock is a leaf among the locks.
var layouts = func() *layoutSet {
	s := &layoutSet{byType: map[reflect.Type]*layout{}}
	s.cache.Init()
	return s
}()

type layoutSet struct {
	cache lockfree.Table // by typeKey

	mu     sync.Mutex
	byType map[reflect.Type]*layout
}

// knownLayout returns the layout of t, or nil if none has been asked for.
func knownLayout(t reflect.Type) *layout {
	layouts.mu.Lock()
	defer layouts.mu.Unlock()
	return layouts.byType[t]
}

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

// extends reports whether l is ancestor or starts with it.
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

// Package visit has to tell pointers to objects from other pointers.
func init() {
	ref.Is = func(t reflect.Type) bool { return t.Kind() == reflect.Pointer && startsWithObject(t.Elem()) }
}

// layoutFor returns the layout of T, and panics if T can have none.
func layoutFor[T any]() *layout { return layoutBehind((*T)(nil)) }

// layoutBehind returns the layout of the type that p points to.
func layoutBehind(p any) *layout {
	return fillWith(&layouts.cache, &layouts.mu, typeWord(p), func() *layout {
		t := reflect.TypeOf(p).Elem()
		if !startsWithObject(t) {
			must(fmt.Errorf("the first field of %v must be kin.Object or another class's struct, embedded by value", t))
		}
		return layoutOf(t)
	})
}

// layoutOf returns the layout of a t that startsWithObject. It needs layouts.mu.
func layoutOf(t reflect.Type) *layout {
	l := layouts.byType[t]
	if l == nil {
		l = &layout{goType: t}
		if t != reflect.TypeFor[Object]() {
			l.chain = slices.Clip(layoutOf(t.Field(0).Type).chain)
		}
		l.chain = append(l.chain, l)
		layouts.byType[t] = l
	}
	return l
}
