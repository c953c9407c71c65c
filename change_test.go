package kin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin/visit"
)

func TestReplaceRetargetsByPath(t *testing.T) {
	root, j := newTree(t)
	old, user := addPart(t, root, "svc"), addPart(t, root, "user")
	inner, hooked := addPart(t, old, "inner"), addPart(t, old, "hooked")
	ok(t, errors.Join(user.Peer.Set(inner), user.Peers.Set(old, hooked), user.Loose.Set(old)))
	j.take()

	next, newcomer := tagged("'"), New[part]()
	nextInner := addPart(t, next, "inner")
	next.up = func(ctx context.Context) error {
		is(t, value(Resolve(root, "/svc")), &old.Object)
		is(t, value(Resolve(next, "/svc")), &next.Object)
		return Add(ctx, next, "hooked", tagged("'"))
	}
	newcomer.up = func(context.Context) error { is(t, newcomer.Peer.Get(), next); return nil }
	var c Change
	ok(t, newcomer.Peer.Set(old))
	ok(t, c.Add(root, "newcomer", newcomer))
	ok(t, c.Replace(old, next))
	ok(t, c.Set(user, "level", 7))
	is(t, user.Level.Get(), 0)
	ok(t, join(c.Commit(bg), c.Drain(bg)))

	j.inOrders(t, "up /svc/inner, up /svc/hooked', up /svc', up /newcomer, down /svc, down /svc/hooked, final /svc, final /svc/hooked",
		"down /svc, down /svc/inner, final /svc, final /svc/inner")
	is(t, user.Peer.Get() == nextInner && user.Loose.Get() == next && user.Peers.Get().At(1).Tag == "'" && user.Level.Get() == 7, true)
	is(t, old.handedOvers.Load() == 1 && inner.handedOvers.Load() == 1, true)
	is(t, outline(root), "/ /svc /svc/inner /svc/hooked /user /newcomer")
}

func TestFailedChangeLeavesNoTrace(t *testing.T) {
	root, j := newTree(t)
	old, user := addPart(t, root, "svc"), addPart(t, root, "user")
	ok(t, user.Peer.Set(old))
	defer Watch(root, Added|Removed|StateChanged|ValueChanged, func(e Event) { t.Errorf("saw %+v", e) })()
	j.take()
	broken := New[part]()
	broken.up = func(context.Context) error { return errBoom }
	var c Change
	ok(t, errors.Join(c.Replace(old, tagged("'")), c.Set(user, "level", 7), c.Set(user, "peers", []string{"/svc"}), c.Add(root, "broken", broken)))
	refused(t, c.Set(user, "level", -1), nil, "range")
	refused(t, c.Set(user, "tag", "x"), ErrReadOnly)
	refused(t, c.Commit(bg), errBoom)
	is(t, j.take(), "up /svc', down /svc', final /broken, final /svc'")
	is(t, !c.Committed() && user.Peer.Get() == old && user.Level.Get() == 0 && user.Peers.Get().Len() == 0, true)

	var mistyped Change
	ok(t, mistyped.Replace(old, New[Container]()))
	refused(t, mistyped.Commit(bg), ErrType, "/user")
	is(t, outline(root), "/ /svc /user")
}

func TestChangeEditsLists(t *testing.T) {
	root, _ := newTree(t)
	p, shared := addPart(t, root, "p"), addPart(t, root, "shared")
	a, b, gone := addPart(t, p, "peers[a]"), addPart(t, p, "peers[b]"), addPart(t, p, "peers[gone]")
	addPart(t, p, "peer")
	items := func() string { return strings.ReplaceAll(fmt.Sprint(value(Get[[]string](p, "peers"))), "/p/peers", "") }
	var c Change
	added := New[part]()
	ok(t, errors.Join(c.Add(p, "peers[new]", added), c.Add(p, "peers[last]", New[part]()), c.Replace(a, tagged("'")), c.Set(p, "peer", shared),
		c.Set(p, "peers", []*Object{&b.Object, &added.Object, &shared.Object, &a.Object})))
	ok(t, join(c.Commit(bg), c.Drain(bg)))
	is(t, items(), "[[b] [new] /shared [a] [last]]")
	is(t, StateOf(gone) == Finalized && p.Peers.Get().At(3).Tag == "'" && p.Peer.Get() == shared && ChildOf(p, "peer") == nil, true)

	var again Change
	ok(t, errors.Join(again.Replace(added, tagged("'")), again.Remove(b), again.Add(p, "peer", tagged("inline"))))
	ok(t, again.Commit(bg))
	is(t, items(), "[[new] /shared [a] [last]]")
	is(t, p.Peers.Get().At(0).Tag+p.Peer.Get().Tag, "'inline")
}

func TestChangeJudgesTheFinalGraph(t *testing.T) {
	root, _ := newTree(t)
	a, b := addPart(t, root, "a"), addPart(t, root, "b")
	ok(t, a.Peer.Set(b))
	var swap, cycle, drop Change
	ok(t, errors.Join(swap.Set(b, "peer", a), swap.Set(a, "peer", nil), swap.Commit(bg)))
	next := New[part]()
	ok(t, errors.Join(cycle.Replace(a, next), cycle.Set(next, "peer", "/b")))
	refused(t, cycle.Commit(bg), ErrCycle)
	ok(t, errors.Join(drop.Remove(a), drop.Set(b, "peer", ""), drop.Commit(bg)))
	is(t, outline(root), "/ /b")
}

func TestComputedSetsAreRolledBack(t *testing.T) {
	root, _ := newTree(t)
	s := New[settings]()
	s.Name = "s"
	ok(t, Add(bg, root, "s", s))
	var c Change
	ok(t, join(c.Set(s, "double", 4*time.Second), c.Set(s, "double", time.Hour)))
	refused(t, c.Commit(bg), nil, "range")
	is(t, s.Wait.Get(), time.Second)
}

func TestExclusiveStopsFirstAndComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, j := newTree(t)
		var failures []error
		sole := func(tag string) *solePart {
			p := New[solePart]()
			p.Tag, p.up = tag, func(ctx context.Context) (err error) {
				if len(failures) > 0 {
					err, failures = failures[0], failures[1:]
				}
				if err == nil {
					Defer(p, func() error { p.note("free"); return nil })
					Go(p, func(context.Context) error { return p.Level.Update(func(n int) int { return n + 1 }) })
					err = Add(ctx, p, "helper", New[Container]())
				}
				return err
			}
			return p
		}
		replace := func(old *solePart, tag string) (*solePart, error) {
			var c Change
			next := sole(tag)
			ok(t, c.Replace(old, next))
			err := join(c.Commit(bg), c.Drain(bg))
			synctest.Wait()
			return next, err
		}
		first, user := sole("1"), addPart(t, root, "user")
		ok(t, join(Add(bg, root, "s", first), user.Peer.Set(first)))
		_, held := user.Peer.Acquire()
		time.AfterFunc(time.Second, func() {
			_, during := user.Peer.Acquire()
			is(t, during, nil)
			j.note("let go")
			held.Release()
		})
		j.take()

		failures = []error{errBoom}
		refused(t, errOf(replace(first, "2")), errBoom)
		is(t, j.take(), "let go, down /s1, free /s1, up /s1, final /s2")
		is(t, StateOf(first) == Realized && first.Level.Get() == 2 && outline(root) == "/ /user /s /s/helper", true)

		failures = []error{errBoom, errBoom}
		refused(t, errOf(replace(first, "3")), errBoom, "/s is down")
		is(t, StateOf(first), Unrealized)
		j.take()

		last := value(replace(first, "4"))
		is(t, j.take(), "up /s4, final /s1")
		is(t, user.Peer.Get(), &last.part)
	})
}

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

type queueDriver struct {
	queue
	Provider Link[*Object] `kin:"provider,parent"`
}

var _ = Define[queueDriver]("t-queue-driver", nil)

// The root needs the new user, and the user would need a child that needs the root.
func TestLinkThatFollowsAHooksChildClosesNoCycle(t *testing.T) {
	root, _ := newTree(t)
	old, next, user := New[queue](), New[queueDriver](), New[queue]()
	old.up = func(ctx context.Context) error { return Add(ctx, old, "child", New[queue]()) }
	next.up = func(ctx context.Context) error { return Add(ctx, next, "child", New[queueDriver]()) }
	ok(t, Add(bg, root, "q", old))
	var c Change
	ok(t, errors.Join(c.Replace(old, next), c.Add(root, "user", user), c.Set(user, "to", ChildOf(old, "child"))))
	refused(t, c.Commit(bg), ErrCycle)
}
