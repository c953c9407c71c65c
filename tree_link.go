package kin

import (
	"context"
	"reflect"

	"github.com/kin/kin/internal/lockfree"
)

// Links and children are typed faces of a slot (tree_slot.go). Following one takes
// no lock: it loads the published target and adds to its count. Only if that fails,
// because the target is being swapped or is down, does it look under treeMu; see tree_gate.go.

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
// While an exclusive target is being swapped, or a failed one is about to be
// rebuilt, Use waits for its successor. Only that wait heeds ctx, so a goroutine
// that has been cancelled can still deliver what it has in hand. For the same reason,
// the context of [Go] ends the wait only once the goroutine has overstayed its deadline.
func (l *single[T]) Use(ctx context.Context, f func(T) error) error {
	var stripe *lockfree.Stripe
	o := l.one.Load()
	held := o != nil && o.acquireCentrally()
	if o != nil && !held {
		stripe = o.acquireStripe()
		held = stripe != nil
	}
	if !held {
		var err error
		if o, err = l.awaitOne(ctx); err != nil {
			return err
		}
	}
	defer func() {
		if !stripe.Add(-1) { // quicker than finding a stripe again
			o.Release()
		}
	}()
	t, _ := As[T](o)
	return f(t)
}

// Acquire is Use for a hold that must outlast a call. It returns the target, and
// its handle with a reference that the caller must release. The handle is nil if
// there is no target, or while an exclusive one is being swapped. It waits only for a
// target with state, while that is replaced, saved or loaded.
func (l *single[T]) Acquire() (t T, held *Object) {
	for {
		o := l.one.Load()
		if o != nil && (o.acquireCentrally() || o.acquireStripe() != nil || o.acquireThrough(context.Background(), &l.slot)) {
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
		if o == nil || !l.outlastQuiet(o) {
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

// slotOps leaves the methods that only a Var has to the nil fieldOps.
type slotOps struct{ fieldOps }

func (slotOps) start(a addr, o *Object, p *property) {
	s := fieldAt[slot](a)
	s.owner, s.prop = o, p.origin
}

func classifySlot[F, T any](p *property, kind PropertyKind, list bool) (self, value reflect.Type) {
	p.kind, p.list, p.target, p.field = kind, list, reflect.TypeFor[T](), slotOps{}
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

func (s *slot) noTarget() error {
	s.check()
	return s.error(ErrNoTarget)
}
