package kin

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/internal/lockfree"
)

// Readers see a list as an immutable itemList. Holding all its items takes one
// count, whatever their number: the first user opens the list, which gives it a
// reference to each item, and later ones count themselves on the list. It is
// closed when the slot changes or an item is to go down, and its last user then
// releases the items.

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
func (l *several[T]) Get() Snapshot[T] { return Snapshot[T]{l.published()} }

// Use calls f with the items, and holds them all until it returns. It waits as
// [Link.Use] does, and returns [ErrNoTarget] if an item is down.
func (l *several[T]) Use(ctx context.Context, f func(Snapshot[T]) error) error {
	items, down, err := l.holdAll(ctx)
	if err != nil {
		return err
	}
	defer items.release()
	if down != nil {
		return down
	}
	return f(Snapshot[T]{items})
}

// UseEach is [Link.Use] for each item in turn. An item that fails, or is down,
// does not keep the others from their call; the errors are joined.
func (l *several[T]) UseEach(ctx context.Context, f func(T) error) error {
	items, errs, err := l.holdAll(ctx)
	if err != nil {
		return err
	}
	defer items.release()
	for _, t := range (Snapshot[T]{items}).values() {
		if err := f(t); err != nil {
			errs = join(errs, err)
		}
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
		if l.outlastRepair(ctx, o) {
			continue
		}
		if o.acquireThrough(ctx, &l.slot) {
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

// Acquire is Get with a hold on the items, which [Snapshot.Release] ends. It
// reports false, holding nothing, while an item is being swapped or is down, and
// waits where [Link.Acquire] does.
func (l *several[T]) Acquire() (Snapshot[T], bool) {
	items := l.published()
	if l.peer() != nil || !items.join() {
		items = l.tryAll()
	}
	return Snapshot[T]{items}, items != nil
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
	items *itemList
}

func (s Snapshot[T]) objects() []*Object {
	if s.items == nil {
		return nil
	}
	return s.items.objects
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
		for _, t := range s.values() {
			if !yield(t) {
				return
			}
		}
	}
}

// values returns the items as Ts, so that a loop over them pays for no casts.
func (s Snapshot[T]) values() []T {
	if s.Len() == 0 {
		return nil
	}
	epoch := shapeEpoch.Load()
	if c := s.items.cast.Load(); c != nil && c.epoch == epoch {
		return *fieldAt[[]T](c.values)
	}
	return s.castAll(epoch)
}

func (s Snapshot[T]) castAll(epoch uint64) []T {
	values, lasting := make([]T, s.Len()), true
	for i, o := range s.objects() {
		values[i], _ = As[T](o)
		lasting = lasting && o.Class().exposureTo(reflect.TypeFor[T]()) == nil // what is exposed may differ each time
	}
	if lasting {
		s.items.cast.Store(&castItems{epoch, addrOf(new(values))})
	}
	return values
}

// Release ends the hold of a snapshot that came from Acquire.
func (s Snapshot[T]) Release() {
	if s.items != nil {
		s.items.release()
	}
}

type itemList struct {
	objects []*Object
	users   atomic.Int32 // and one more while it is open
	stripes atomic.Pointer[lockfree.Stripes]
	cast    atomic.Pointer[castItems]
	open    bool // guarded by treeMu
}

// castItems is a list's objects as the type of its field sees them.
type castItems struct {
	epoch  uint64 // the shapeEpoch for which they hold
	values addr   // of a []T
}

var noItems = new(itemList)

// heldList returns a list of its own for one user, who has acquired the objects.
func heldList(objects []*Object) *itemList {
	l := &itemList{objects: objects}
	l.users.Store(1)
	return l
}

// join counts a user of a list that is open, or empty.
func (l *itemList) join() bool {
	if len(l.objects) == 0 || l.stripes.Load().Mine().Add(1) {
		return true
	}
	for {
		users := l.users.Load()
		if users == 0 {
			return false
		}
		if l.users.CompareAndSwap(users, users+1) {
			return true
		}
		l.spread()
	}
}

func (l *itemList) release() {
	if len(l.objects) > 0 && !l.stripes.Load().Mine().Add(-1) && l.users.Add(-1) == 0 {
		releaseAll(l.objects)
	}
}

// spread stripes the count of a list whose users have collided.
func (l *itemList) spread() {
	if !treeMu.TryLock() {
		return
	}
	defer treeMu.Unlock()
	if l.open && l.stripes.Load() == nil {
		l.stripes.Store(lockfree.NewStripes())
	}
}

// openList joins the published list, opening it if all its items are in service.
func (s *slot) openList(l *itemList) bool {
	unready := func(o *Object) bool { return !o.inService() || o.has(flagRepair) }
	if slices.ContainsFunc(l.objects, unready) {
		return false
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	if s.details().many.Load() != l || slices.ContainsFunc(l.objects, unready) {
		return false
	}
	if !l.open {
		for _, o := range l.objects {
			o.Retain()
		}
		l.open = true
		l.users.Store(1)
	}
	l.users.Add(1)
	return true
}

// withdrawList closes the published list, if any, so that the next reader gets a
// new one. It needs treeMu. The items are still in service, so these are not their
// last releases.
func (s *slot) withdrawList() {
	l := s.details().many.Swap(nil)
	if l != nil && l.open {
		l.open = false
		lockfree.Fold(&l.stripes, &l.users)
		l.release()
	}
}

// eachSlotWith calls f for each slot that has o among its items. It needs treeMu.
func (o *Object) eachSlotWith(f func(*slot)) {
	n := o.node.Load()
	for s := range n.holders {
		f(s)
	}
	if n.slot != nil {
		f(n.slot)
	}
}

// gatherCount brings all of o's references to its own count, as going down needs.
// It needs treeMu.
func (o *Object) gatherCount() {
	o.eachSlotWith(func(s *slot) {
		if l := s.details().many.Load(); l != nil && l.open {
			s.withdrawList()
		}
	})
	o.foldStripes()
}

// listUsers is what open lists add to the true number of o's references, less
// what they add to its count. It needs treeMu.
func (o *Object) listUsers() (n int) {
	o.eachSlotWith(func(s *slot) {
		if l := s.details().many.Load(); l != nil && l.open {
			users := int(l.users.Load()) + int(l.stripes.Load().Sum()) - 1
			n += (users - 1) * max(1, o.node.Load().holders[s])
		}
	})
	return n
}

// acquireList holds all the items of l, or none and returns one that it could not hold.
func (s *slot) acquireList(ctx context.Context, l *itemList) (held *itemList, missed *Object) {
	if l.join() || s.openList(l) {
		return l, nil
	}
	for i, o := range l.objects {
		if !o.acquireThrough(ctx, s) {
			releaseAll(l.objects[:i])
			return nil, o
		}
	}
	return heldList(l.objects), nil
}

// tryAll holds all the items as Acquire does, or returns nil.
func (s *slot) tryAll() *itemList {
	if p := s.peer(); p != nil {
		if held, ok := s.tryInPeer(p); ok {
			return heldList(held)
		}
		return nil
	}
	for {
		held, missed := s.acquireList(context.Background(), s.published())
		if missed == nil {
			return held
		}
		if !s.outlastQuiet(missed) {
			return nil
		}
	}
}

// holdAll is awaitAll, after the quick way that works while the list is open.
func (s *slot) holdAll(ctx context.Context) (held *itemList, down, err error) {
	if l := s.published(); s.peer() == nil && l.join() {
		return l, nil, nil
	}
	return s.awaitAll(ctx)
}

// awaitAll holds the items that are not down, and describes the others. It
// holds none while it waits, as that could hold up the swap that it waits for.
func (s *slot) awaitAll(ctx context.Context) (held *itemList, down, err error) {
	if p := s.peer(); p != nil {
		return s.awaitAllInPeer(ctx, p)
	}
	all := s.published()
	for wanted := all; ; {
		if slices.ContainsFunc(wanted.objects, func(o *Object) bool { return s.outlastRepair(ctx, o) }) {
			all = s.published()
			wanted, down = all, nil
			continue
		}
		held, missed := s.acquireList(ctx, wanted)
		if missed == nil {
			return held, down, nil
		}
		err := s.awaitTarget(ctx, missed)
		switch now := s.published(); {
		case err != nil && !errors.Is(err, ErrNoTarget):
			return nil, nil, err
		case err == nil || now != all:
			all, wanted, down = now, now, nil
		default:
			wanted = &itemList{objects: slices.DeleteFunc(slices.Clone(wanted.objects), func(o *Object) bool { return o == missed })}
			down = join(down, err)
		}
	}
}
