package kin

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
)

// A cast is one probe of a cache in the object's class, keyed by the target type.
// The entry holds the first word of the result: an itab, or nil if the cast
// fails. Casts to what a class exposes depend on the object, and are never cached
// there.

// As returns o as a T, which is a pointer to the struct of o's class or of an
// ancestor, or an interface that o's real type satisfies. It takes constant
// time. A nil o is no T.
func As[T any](o *Object) (T, bool) {
	w := indirectCast(o, (*T)(nil), cachedCast)
	return *fromWords[T](&w), w.data != nil
}

// findCast is As when the first slot of the cache does not answer.
func findCast(o *Object, target key) words {
	i := o.check()
	if e := i.casts.Find(target); e != nil {
		return castIn(e, o)
	}
	t := typeOfKey(target)
	if k := t.Kind(); k != reflect.Pointer && k != reflect.Interface {
		must(fmt.Errorf("As needs a pointer or interface type, not %v", t))
	}
	if x := i.class.exposureTo(t); x != nil {
		return x.cast(o, t)
	}
	l := i.class.layout
	for _, ancestor := range l.chain {
		if t == reflect.PointerTo(ancestor.goType) {
			l = ancestor
		}
	}
	w := convertWords(o.pointerTo(l.goType), t)
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if i.casts.Find(target) == nil && i.class.exposureTo(t) == nil { // an extension may have come between
		i.casts.Put(target, w.tab)
	}
	return w
}

// An exposure is a value that an object stands in for.
type exposure struct {
	goType reflect.Type
	get    func(*Object) any
	fits   sync.Map // whether goType is assignable to a reflect.Type, which is slow to learn
	tabs   sync.Map // the words of a nil value, by exposedCast
}

type exposedCast struct {
	dynamic key
	target  reflect.Type
}

// Expose makes casts and links see the value that get returns, so that an
// object can stand in for a value that is not one. [As] then gives that value
// for V, if it is a pointer or interface type, and for the interfaces that V
// satisfies. While get returns nil such casts fail. It must be safe for
// concurrent use. A subclass's exposure comes before its parent's.
func Expose[T, V any](d *Def[T], get func(*T) V) {
	p := d.open()
	p.exposures = append(p.exposures, &exposure{
		goType: reflect.TypeFor[V](),
		get:    func(o *Object) any { return get(instance[T](o)) },
	})
}

// exposureTo returns the nearest and newest exposure that can be a t, or nil.
func (c *Class) exposureTo(t reflect.Type) *exposure {
	for _, x := range slices.Backward(c.shape.Load().exposures) {
		fits, ok := x.fits.Load(t)
		if !ok {
			fits = x.goType.AssignableTo(t)
			x.fits.Store(t, fits)
		}
		if fits.(bool) {
			return x
		}
	}
	return nil
}

func (x *exposure) cast(o *Object, t reflect.Type) words {
	value := x.get(o)
	if value == nil {
		return words{}
	}
	k := exposedCast{typeWord(value), t}
	w, ok := x.tabs.Load(k)
	if !ok {
		w = words{tab: convertWords(reflect.ValueOf(value), t).tab}
		x.tabs.Store(k, w)
	}
	if tab, data := w.(words).tab, wordsOf(value).data; tab != nil && data != nil {
		return words{tab, data}
	}
	return words{}
}

// AssignableTo reports whether [As] can give objects of the class as a t.
func (c *Class) AssignableTo(t reflect.Type) bool {
	for _, l := range c.layout.chain {
		if t.Kind() == reflect.Pointer && t.Elem() == l.goType {
			return true
		}
	}
	return c.exposureTo(t) != nil || t.Kind() == reflect.Interface && reflect.PointerTo(c.Type()).Implements(t)
}
