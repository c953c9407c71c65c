package kin

import (
	"iter"
	"reflect"
	"runtime"
	"slices"
)

// A Link is a tagged field that refers to another object, seen as a T: a
// pointer to a class's struct, or an interface. It is live. Unless it is tagged
// weak it keeps its target, which is realized before the holder and cannot be
// removed. [Add] can also give it an inline target, which the holder then owns.
type Link[T any] struct {
	single[T]
}

// A Child is a tagged field for one child, seen as a T, that [Add] puts there.
type Child[T any] struct {
	_ [0]struct{} // prevents conversion to a Link
	single[T]
}

type single[T any] struct {
	_ [0]*T
	slot
}

// Get returns the target, borrowed, or the zero T if there is none. That suits
// targets that are never swapped while in use; for the others see Acquire.
func (l *single[T]) Get() T {
	t, _ := As[T](l.one.Load())
	return t
}

// Acquire returns the target, and its handle with a reference that the caller
// must release. The target is not finalized before then, whatever happens to the
// link. The handle is nil if there is no target, or while an exclusive one is down.
func (l *single[T]) Acquire() (t T, held *Object) {
	for {
		o := l.one.Load()
		if o == nil {
			return t, nil
		}
		if o.acquire() {
			t, _ = As[T](o)
			return t, o
		}
		if l.one.Load() == o {
			return t, nil
		}
	}
}

// acquire retains before it looks at the flag, and whoever stops an exclusive
// object does the reverse.
func (o *Object) acquire() bool {
	if !o.tryRetain() {
		return false
	}
	if o.has(flagStopped) {
		o.Release()
		return false
	}
	return true
}

// Set points the link at target, or with nil at nothing. If the holder is
// realized the target must be too, and in the same tree.
func (l *Link[T]) Set(target Instance) error {
	l.check()
	return l.setFrom(target, nil)
}

// Links is a tagged field for an ordered list of links. Each item is like a
// [Link], and may be an inline child.
type Links[T any] struct {
	several[T]
}

// Children is a tagged field for an ordered list of children, which [Add]
// appends to and [Remove] takes from.
type Children[T any] struct {
	_ [0]struct{} // prevents conversion to Links
	several[T]
}

type several[T any] struct {
	_ [0]*T
	slot
}

// Get returns the items as they are at this moment, borrowed.
func (l *several[T]) Get() Snapshot[T] { return Snapshot[T]{items: l.published()} }

// Acquire is Get with a reference to each item, which [Snapshot.Release] drops.
// It reports false, holding nothing, while an exclusive item is down.
func (l *several[T]) Acquire() (Snapshot[T], bool) {
	for {
		p := l.published()
		n := slices.IndexFunc(*p, func(o *Object) bool { return !o.acquire() })
		if n < 0 {
			return Snapshot[T]{items: p}, true
		}
		releaseAll((*p)[:n])
		if (*p)[n].has(flagStopped) && l.published() == p {
			return Snapshot[T]{}, false
		}
		runtime.Gosched() // the item is on its way out of the list
	}
}

// Set makes targets the items. The list's own children must all be among them.
func (l *several[T]) Set(targets ...Instance) error {
	objects := make([]*Object, len(targets))
	for i, t := range targets {
		objects[i] = ObjectOf(t)
	}
	return l.set(objects)
}

// A Snapshot is the items of a list at one moment. Two are equal, by ==, only
// if the list did not change between them. Its zero value is empty.
type Snapshot[T any] struct {
	items *[]*Object
}

func (s Snapshot[T]) objects() []*Object {
	if s.items == nil {
		return nil
	}
	return *s.items
}

// Len returns the number of items.
func (s Snapshot[T]) Len() int { return len(s.objects()) }

// At returns item i.
func (s Snapshot[T]) At(i int) T {
	t, _ := As[T](s.Object(i))
	return t
}

// Object returns the handle of item i.
func (s Snapshot[T]) Object(i int) *Object { return s.objects()[i] }

// All yields the items in order.
func (s Snapshot[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := 0; i < s.Len() && yield(s.At(i)); i++ {
		}
	}
}

// Release drops the references of a snapshot that came from Acquire.
func (s Snapshot[T]) Release() { releaseAll(s.objects()) }

func classifySlot[F, T any](p *property, kind PropertyKind, list bool) (self, value reflect.Type) {
	p.kind, p.list, p.target = kind, list, reflect.TypeFor[T]()
	return reflect.TypeFor[F](), nil
}

func (*Link[T]) classify(p *property) (_, _ reflect.Type) {
	return classifySlot[Link[T], T](p, LinkProperty, false)
}

func (*Links[T]) classify(p *property) (_, _ reflect.Type) {
	return classifySlot[Links[T], T](p, LinkProperty, true)
}

func (*Child[T]) classify(p *property) (_, _ reflect.Type) {
	return classifySlot[Child[T], T](p, ChildProperty, false)
}

func (*Children[T]) classify(p *property) (_, _ reflect.Type) {
	return classifySlot[Children[T], T](p, ChildProperty, true)
}
