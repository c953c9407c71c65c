package kin

import (
	"math/bits"
	"reflect"
	"sync"
)

// indexedTypes holds a struct type for each indexedShape in use.
var indexedTypes sync.Map

type indexedShape struct {
	object, elem reflect.Type
	capacity     int
}

// NewIndexed is [New] with n more elements in the same allocation, which
// [Indexed] returns. A class method that picks T and n from its arguments makes
// a class cluster.
func NewIndexed[T, E any](n int) *T {
	if n < 0 {
		panic("kin: NewIndexed with a negative length")
	}
	c := classFor[T]()
	// Go never frees a type, so there are only four capacities to a doubling.
	step := 1 << max(0, bits.Len(uint(n))-3)
	v := reflect.New(indexedType(indexedShape{c.Type(), reflect.TypeFor[E](), (n + step - 1) &^ (step - 1)})).Elem()
	t := v.Field(0).Addr().Interface().(*T)
	elems := v.Field(2).Addr().Interface().(*[]E)
	reflect.ValueOf(elems).Elem().Set(v.Field(3).Slice3(0, n, n))
	v.Field(1).Set(reflect.ValueOf(elems))
	objectAt(t).flags.Store(flagIndexed)
	must(c.construct(objectAt(t)))
	return t
}

func indexedType(s indexedShape) reflect.Type {
	t, ok := indexedTypes.Load(s)
	if !ok {
		t, _ = indexedTypes.LoadOrStore(s, reflect.StructOf([]reflect.StructField{
			{Name: "Object", Type: s.object},
			{Name: "Header", Type: reflect.TypeFor[any]()}, // directly follows, as objects are pointer-aligned
			{Name: "Slice", Type: reflect.SliceOf(s.elem)},
			{Name: "Array", Type: reflect.ArrayOf(s.capacity, s.elem)},
		}))
	}
	return t.(reflect.Type)
}

// Indexed returns the elements that [NewIndexed] gave o, or nil if it has none
// of type E. Like untagged fields, they are for the class to synchronize.
func Indexed[E any](obj Instance) []E {
	if o := handle(obj); o.has(flagIndexed) {
		if elems, ok := (*fieldAt[any](o.plus(o.Class().Type().Size()))).(*[]E); ok {
			return *elems
		}
	}
	return nil
}
