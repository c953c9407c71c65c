package kin

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
)

// Links and children are typed faces of a slot (tree_slot.go). Following one takes
// no lock: it loads the published target and adds to its count. Only if that fails,
// because the target is being swapped or is down, does it look under treeMu.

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
// targets that are never swapped while in use; for the others see Use.
func (l *single[T]) Get() T {
	t, _ := As[T](l.one.Load())
	return t
}

// Use calls f with the target and returns f's error. The target stays whole until
// f returns, whatever happens to the link. With no target, or one that is down,
// the error is [ErrNoTarget].
//
// While an exclusive target is being swapped, Use waits for its successor. Only
// that wait heeds ctx, so a goroutine that has been cancelled can still deliver
// what it has in hand. For the same reason, the context of [Go] ends the wait
// only once the goroutine has overstayed its deadline.
func (l *single[T]) Use(ctx context.Context, f func(T) error) error {
	o := l.one.Load()
	if o == nil || !o.acquire() {
		var err error
		if o, err = l.awaitOne(ctx); err != nil {
			return err
		}
	}
	defer o.Release()
	t, _ := As[T](o)
	return f(t)
}

// Acquire is Use for a hold that must outlast a call. It returns the target, and
// its handle with a reference that the caller must release. It does not wait: the
// handle is nil if there is no target, or while an exclusive one is being swapped.
func (l *single[T]) Acquire() (t T, held *Object) {
	for {
		o := l.one.Load()
		if o != nil && o.acquire() {
			t, _ = As[T](o)
			return t, o
		}
		if p := l.peer(); p != nil {
			if items, ok := l.tryInPeer(p); ok {
				held = items[0]
			}
			t, _ = As[T](held)
			return t, held
		}
		if o == nil || l.one.Load() == o {
			return t, nil
		}
	}
}

// Set points the link at target, or with nil at nothing. If the holder is
// realized the target must be too, and in the same tree.
func (l *Link[T]) Set(target Instance) error {
	l.check()
	if o := ObjectOf(target); o != nil {
		return l.set([]*Object{o})
	}
	return l.set(nil)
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

// Use calls f with the items, and holds them all until it returns. It waits as
// [Link.Use] does, and returns [ErrNoTarget] if an item is down.
func (l *several[T]) Use(ctx context.Context, f func(Snapshot[T]) error) error {
	items, down, err := l.awaitAll(ctx)
	if err != nil {
		return err
	}
	defer releaseAll(*items)
	if down != nil {
		return down
	}
	return f(Snapshot[T]{items: items})
}

// UseEach is [Link.Use] for each item in turn. An item that fails, or is down,
// does not keep the others from their call; the errors are joined.
func (l *several[T]) UseEach(ctx context.Context, f func(T) error) error {
	items, errs, err := l.awaitAll(ctx)
	if err != nil {
		return err
	}
	defer releaseAll(*items)
	for _, o := range *items {
		t, _ := As[T](o)
		errs = join(errs, f(t))
	}
	return errs
}

// UseOne is [Link.Use] for the item whose index choose returns, and holds only
// that. Choose sees borrowed items, and is called again if its choice has just
// been replaced. If it returns a negative number, the error is [ErrNoTarget].
func (l *several[T]) UseOne(ctx context.Context, choose func(Snapshot[T]) int, f func(T) error) error {
	for {
		items := l.Get()
		i := choose(items)
		if i < 0 {
			return l.noTarget()
		}
		o := items.Object(i)
		if o.acquire() {
			defer o.Release()
			return f(items.At(i))
		}
		if p := l.peer(); p != nil {
			held, err := l.acquireInPeer(ctx, p, o, true)
			if err != nil {
				return err
			}
			if len(held) > 0 {
				defer o.Release()
				return f(items.At(i))
			}
		} else if err := l.awaitTarget(ctx, o); err != nil {
			return err
		}
	}
}

// Acquire is Get with a reference to each item, which [Snapshot.Release] drops.
// It reports false, holding nothing, while an item is being swapped or is down.
func (l *several[T]) Acquire() (Snapshot[T], bool) {
	if p := l.peer(); p != nil {
		held, ok := l.tryInPeer(p)
		return Snapshot[T]{items: &held}, ok
	}
	for {
		items := l.published()
		missed := acquireAll(*items)
		if missed == nil {
			return Snapshot[T]{items: items}, true
		}
		if swapped, down := l.whyMissed(missed); swapped != nil || down {
			return Snapshot[T]{}, false
		}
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

// acquireAll acquires all the objects, or none and returns the one that it could not.
func acquireAll(objects []*Object) (missed *Object) {
	for i, o := range objects {
		if !o.acquire() {
			releaseAll(objects[:i])
			return o
		}
	}
	return nil
}

func (s *slot) noTarget() error {
	s.check()
	return s.error(ErrNoTarget)
}

func (s *slot) awaitOne(ctx context.Context) (*Object, error) {
	if p := s.peer(); p != nil {
		return s.awaitOneInPeer(ctx, p)
	}
	for {
		o := s.one.Load()
		if o == nil {
			return nil, s.noTarget()
		}
		if o.acquire() {
			return o, nil
		}
		if err := s.awaitTarget(ctx, o); err != nil {
			return nil, err
		}
	}
}

// awaitAll acquires the items that are not down, and describes the others. It
// holds none while it waits, as that could hold up the swap that it waits for.
func (s *slot) awaitAll(ctx context.Context) (items *[]*Object, down, err error) {
	if p := s.peer(); p != nil {
		return s.awaitAllInPeer(ctx, p)
	}
	all := s.published()
	for items = all; ; {
		missed := acquireAll(*items)
		if missed == nil {
			return items, down, nil
		}
		err := s.awaitTarget(ctx, missed)
		switch now := s.published(); {
		case err != nil && !errors.Is(err, ErrNoTarget):
			return nil, nil, err
		case err == nil || now != all:
			all, items, down = now, now, nil
		default:
			items = new(slices.DeleteFunc(slices.Clone(*items), func(o *Object) bool { return o == missed }))
			down = join(down, err)
		}
	}
}

// whyMissed says why t could not be acquired through s: a change is swapping it,
// or it is down. With neither, it is worth trying again.
func (s *slot) whyMissed(t *Object) (swapped <-chan struct{}, down bool) {
	e := lockTree()
	defer e.unlock()
	word := t.refs.Load()
	switch n := t.ensureNode(); {
	case !slices.Contains(s.current(), t):
	case (word > 0 || isWatched(word)) && !isSealed(word) && !t.has(flagStopped):
	case n.swapped != nil:
		return n.swapped, false
	case s.prop.weak && t.retired():
		e.dropLink(s, t)
	default:
		return nil, true
	}
	return nil, false
}

// awaitTarget returns nil when it is worth trying again to acquire from s, which failed for t.
func (s *slot) awaitTarget(ctx context.Context, t *Object) error {
	swapped, down := s.whyMissed(t)
	if down {
		return s.error(errorf(ErrNoTarget, "its target %s is down", t.label()))
	}
	for swapped != nil {
		select {
		case <-swapped:
			return nil
		case <-ctx.Done():
		}
		cause, ok := context.Cause(ctx).(unrealized)
		if !ok {
			return s.error(fmt.Errorf("waiting for %s to be replaced: %w", t.label(), ctx.Err()))
		}
		ctx = cause.patience
	}
	return nil
}

// An unrealized is the cause with which a goroutine's context is cancelled.
type unrealized struct {
	patience context.Context // ends when kin stops waiting for the goroutine
}

func (unrealized) Error() string { return context.Canceled.Error() }

func (unrealized) Unwrap() error { return context.Canceled }
