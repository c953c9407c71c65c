package kin

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/kin/kin/visit"
)

func failing(context.Context) error { return errBoom }

func TestStagedListCannotKeepARemovedChild(t *testing.T) {
	root, _ := newTree(t)
	p := addPart(t, root, "p")
	a, b := addPart(t, p, "kids[a]"), addPart(t, p, "kids[b]")
	var c Change
	ok(t, c.Set(p, "kids", []*Object{&b.Object, &a.Object}))
	ok(t, Remove(bg, b))
	err := c.Commit(bg)
	for k := range p.Kids.Get().All() {
		if StateOf(k) != Realized {
			t.Errorf("commit=%v; list holds %s, %v", err, Path(k), StateOf(k))
		}
	}
}

func TestLinkRefusesItsRemovedChild(t *testing.T) {
	root, _ := newTree(t)
	p := addPart(t, root, "p")
	x := addPart(t, p, "peer")
	x.Retain()
	ok(t, Remove(bg, x))
	err := p.Peer.Set(x)
	x.Release()
	if err == nil {
		t.Errorf("link to %v object; clearing: %v", StateOf(p.Peer.Get()), p.Peer.Set(nil))
	}
}

func TestLinkRefusesAStagedChild(t *testing.T) {
	root, _ := newTree(t)
	p := addPart(t, root, "p")
	x := New[part]()
	var c Change
	ok(t, c.Add(p, "peer", x))
	err := p.Peer.Set(x)
	c.Discard()
	if err == nil {
		t.Errorf("live link holds a %v object; clearing: %v", StateOf(p.Peer.Get()), protect(func() error { return p.Peer.Set(nil) }))
	}
}

func TestStagedListCannotDropANewChild(t *testing.T) {
	root, _ := newTree(t)
	p := addPart(t, root, "p")
	a := addPart(t, p, "kids[a]")
	n := New[part]()
	n.up = func(context.Context) error { return Add(bg, p, "kids[b]", New[part]()) } // stands for another goroutine
	var c Change
	ok(t, c.Set(p, "kids", []*Object{&a.Object}))
	ok(t, c.Add(root, "n", n))
	refused(t, c.Commit(bg), ErrBusy)
	is(t, p.Kids.Get().Len(), NumChildren(p))
}

func TestTargetWaitsForItsLeavingUser(t *testing.T) {
	root, _ := newTree(t)
	target, p := addPart(t, root, "t"), addPart(t, root, "p")
	user := addPart(t, p, "user")
	ok(t, user.Peer.Set(target))
	p.down = func(context.Context) error { // stands for another goroutine
		ok(t, Remove(bg, target))
		is(t, StateOf(target), Realized)
		return nil
	}
	ok(t, Remove(bg, p))
}

func TestRetryAfterAHookLinkedItsChild(t *testing.T) {
	root, _ := newTree(t)
	p, fail := New[part](), errBoom
	p.up = func(ctx context.Context) error {
		k := New[part]()
		return errors.Join(Add(ctx, p, "k", k), p.Peer.Set(k), fail)
	}
	p.Retain()
	refused(t, Add(bg, root, "p", p), errBoom)
	fail = nil
	ok(t, Add(bg, root, "p", p))
}

func TestLinksFollowAnExclusiveObjectBack(t *testing.T) {
	root, _ := newTree(t)
	x := New[solePart]()
	x.up = func(ctx context.Context) error { return Add(ctx, x, "port", New[part]()) }
	ok(t, Add(bg, root, "x", x))
	h := addPart(t, root, "h")
	ok(t, h.Peer.Set(ChildOf(x, "port")))
	y := New[solePart]()
	y.up = failing
	var c Change
	ok(t, c.Replace(x, y))
	err := c.Commit(bg)
	if got := h.Peer.Get(); &got.Object != ChildOf(x, "port") {
		t.Errorf("after %v the link leads to a %v object outside the tree", err, StateOf(got))
	}
}

func TestChildrenOfHooksAreExclusiveAndHandedOver(t *testing.T) {
	root, _ := newTree(t)
	var running atomic.Int32
	var kids []*solePart
	mk := func() *part {
		p := New[part]()
		p.up = func(ctx context.Context) error {
			k := New[solePart]()
			kids = append(kids, k)
			k.up = func(context.Context) error {
				if running.Add(1) > 1 {
					t.Error("two exclusive objects at once")
				}
				Defer(k, func() error { running.Add(-1); return nil })
				return nil
			}
			return Add(ctx, p, "dev", k)
		}
		return p
	}
	old := mk()
	ok(t, Add(bg, root, "p", old))
	var c Change
	ok(t, c.Replace(old, mk()))
	ok(t, c.Commit(bg))
	if kids[0].handedOvers.Load() != 1 {
		t.Error("no hand-over for a child that a hook adds")
	}
}

func TestObserversSurviveAComeback(t *testing.T) {
	root, _ := newTree(t)
	x := New[solePart]()
	var v Var[int]
	calls := 0
	v.Observe(func(_, _ int) { calls++ }, Until(x)) // as an init hook would
	ok(t, Add(bg, root, "x", x))
	y := New[solePart]()
	y.up = failing
	var c Change
	ok(t, c.Replace(x, y))
	refused(t, c.Commit(bg), errBoom)
	v.Set(1)
	is(t, calls, 1)
}

func TestGoroutinesSurviveAComeback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, _ := newTree(t)
		x := New[solePart]()
		var running atomic.Int32
		Go(x, func(ctx context.Context) error { running.Add(1); <-ctx.Done(); running.Add(-1); return nil })
		ok(t, Add(bg, root, "x", x))
		y := New[solePart]()
		y.up = failing
		var c Change
		ok(t, c.Replace(x, y))
		refused(t, c.Commit(bg), errBoom)
		synctest.Wait()
		is(t, running.Load(), 1)
	})
}

func TestPluggedObjectsSurviveAComeback(t *testing.T) {
	root, _ := newTree(t)
	x := New[solePart]()
	x.up = func(ctx context.Context) error { return Add(ctx, x, "bus", New[part]()) }
	ok(t, Add(bg, root, "x", x))
	addPart(t, ChildOf(x, "bus"), "plugged")
	y := New[solePart]()
	y.up = failing
	var c Change
	ok(t, c.Replace(x, y))
	refused(t, c.Commit(bg), errBoom)
	is(t, outline(root), "/ /x /x/bus /x/bus/plugged")
	is(t, StateOf(value(Resolve(root, "plugged"))), Realized)
}

func TestEveryAliasOnTheWayCounts(t *testing.T) {
	p := New[part]()
	ok(t, AddProperty(p, Alias[int]("mid,secret,readonly", "level")))
	ok(t, AddProperty(p, Alias[int]("top", "mid")))
	refused(t, Visit(p, "top", new(visit.Writer)), visit.ErrSecret)
	refused(t, Set(p, "top", 3), ErrReadOnly)
}

func TestStagedMergesAddUp(t *testing.T) {
	root, _ := newTree(t)
	s := New[settings]()
	s.Name = "s"
	ok(t, Add(bg, root, "s", s))
	var c Change
	ok(t, errors.Join(c.Set(s, "limits", map[string]int{"low": 1}), c.Set(s, "limits", map[string]int{"high": 2}), c.Commit(bg)))
	is(t, s.Limits.Get(), limits{1, 2})
	ok(t, Set(s, "limits", map[string]int{"high": 3}))
	is(t, s.Limits.Get(), limits{1, 3})
}

func TestLastStagedListWins(t *testing.T) {
	root, _ := newTree(t)
	p := addPart(t, root, "p")
	a := addPart(t, p, "kids[a]")
	var c Change
	ok(t, c.Set(p, "kids", nil))
	ok(t, c.Set(p, "kids", []*Object{&a.Object}))
	ok(t, c.Commit(bg))
	is(t, StateOf(a), Realized)
}

func TestHookCannotLinkToAnUnrealizedSibling(t *testing.T) {
	root, _ := newTree(t)
	a, b := New[part](), New[part]()
	a.up = func(context.Context) error { refused(t, a.Peer.Set(b), ErrState); return nil }
	var c Change
	ok(t, errors.Join(c.Add(root, "a", a), c.Add(root, "b", b), c.Commit(bg)))
}
