package kin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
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
