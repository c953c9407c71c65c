package kin

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"
)

func outline(o Instance) string {
	return strings.Join(pathsOf(slices.Collect(Walk(o))), " ")
}

func TestPaths(t *testing.T) {
	root, _ := newTree(t)
	left, right := addPart(t, root, "left"), addPart(t, root, "right")
	x := addPart(t, left, "x")
	ok(t, right.Peer.Set(x))
	for _, path := range []string{"/left/x", "//left//x/", "x", "left/x", "/right/peer", "peer"} {
		is(t, value(Resolve(right, path)), &x.Object)
	}
	refused(t, errOf(Resolve(root, "/lfet/x")), ErrNoObject, `did you mean "left"`)
	refused(t, errOf(Resolve(root, "rihgt")), ErrNoObject, `did you mean "right"`)
	refused(t, errOf(Resolve(root, "/left/..")), ErrNoObject)
	second := addPart(t, right, "x")
	refused(t, errOf(Resolve(root, "x")), ErrAmbiguous, "/left/x, /right/x")
	ok(t, Remove(bg, second))
	is(t, value(Resolve(root, "x")), &x.Object)

	// A link's type settles what would be ambiguous.
	value(EnsureContainer(bg, root, "/other/x"))
	ok(t, Set(right, "loose", "x"))
	is(t, right.Loose.Get(), x)
	is(t, outline(root), "/ /left /left/x /right /other /other/x")
	refused(t, Add(bg, root, "left", New[part]()), ErrExists)
	refused(t, Add(bg, root, "type", New[part]()), ErrExists)
	refused(t, Add(bg, root, "a/b", New[part]()), nil, "bad child name")
}

func FuzzResolve(f *testing.F) {
	root, _ := newTree(f)
	a := addPart(f, root, "a")
	ok(f, addPart(f, a, "b").Loose.Set(a))
	for _, path := range []string{"", "/", "a/b/loose/b", "//a", "b", "\xff/"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		if o, err := Resolve(root, path); err == nil {
			is(t, value(Resolve(root, Path(o))), o)
		} else if !errors.Is(err, ErrNoObject) && !errors.Is(err, ErrAmbiguous) {
			t.Error(err)
		}
	})
}

func TestLinksGuardTheirTargets(t *testing.T) {
	root, _ := newTree(t)
	group := addPart(t, root, "group")
	target, insider := addPart(t, group, "target"), addPart(t, group, "insider")
	strong, weak := addPart(t, root, "strong"), addPart(t, root, "weak")
	ok(t, errors.Join(insider.Peer.Set(target), strong.Peers.Set(target, weak), weak.Loose.Set(target)))
	var holders []string
	for o, name := range Holders(target) {
		holders = append(holders, Path(o)+" "+name)
	}
	is(t, strings.Join(holders, ", "), "/group/insider peer, /strong peers, /weak loose")
	refused(t, Remove(bg, group), ErrInUse, "/group/target", "/strong (peers)")
	is(t, StateOf(target) == Realized && weak.Loose.Get() == target, true)
	ok(t, Set(strong, "peers", []string{"/weak"}))
	ok(t, Remove(bg, group))
	is(t, weak.Loose.Get(), nil)
	is(t, StateOf(target), Finalized)
	refused(t, strong.Peer.Set(target), ErrFinalized)

	otherRoot, _ := newTree(t)
	refused(t, strong.Peer.Set(addPart(t, otherRoot, "far")), ErrNoObject, "same tree")
	refused(t, strong.Peer.Set(root), ErrType, "t-part", "container")
	refused(t, Set(strong, "peer", 1), ErrType)
	refused(t, Set(strong, "kids", []string{"/weak"}), ErrReadOnly)
}

func TestCyclesAreSpelledOut(t *testing.T) {
	root, _ := newTree(t)
	a, b := addPart(t, root, "a"), addPart(t, root, "b")
	c := addPart(t, b, "c")
	ok(t, a.Peer.Set(b))
	refused(t, c.Peer.Set(a), ErrCycle, "/b/c -> /a -> /b -> /b/c")
	refused(t, a.Peers.Set(a), ErrCycle)
	ok(t, c.Loose.Set(a))

	outer := New[part]()
	inner := addPart(t, outer, "inner")
	refused(t, Add(bg, c, "b", b), ErrCycle)
	refused(t, Add(bg, root, "again", c), ErrExists, "has a parent")
	refused(t, Add(bg, inner, "outer", outer), ErrCycle)
	outer.Release()
	is(t, StateOf(inner), Finalized)

	chain := []*part{addPart(t, root, "n[*]")}
	for i := range 200 {
		chain = append(chain, addPart(t, root, "n[*]"))
		ok(t, chain[i+1].Peer.Set(chain[i]))
	}
	refused(t, chain[0].Peer.Set(chain[200]), ErrCycle, "/n[0] -> /n[200] -> /n[199]")
}

func TestInlineChildrenAndLists(t *testing.T) {
	root, _ := newTree(t)
	p, shared := addPart(t, root, "p"), addPart(t, root, "shared")
	inline := addPart(t, p, "peer")
	is(t, p.Peer.Get() == inline && Parent(inline) == &p.Object, true)
	refused(t, p.Peer.Set(shared), ErrInUse, "owns")
	i := slices.IndexFunc(Properties(p), func(p Property) bool { return p.Name == "peer" })
	is(t, Properties(p)[i].Label, "child<t-part>")
	ok(t, Remove(bg, inline))
	is(t, p.Peer.Get(), nil)

	a, b := addPart(t, p, "peers[a]"), addPart(t, p, "peers[b]")
	before := p.Peers.Get()
	ok(t, p.Peers.Set(b, shared, a))
	is(t, fmt.Sprint(value(Get[[]string](p, "peers"))), "[/p/peers[b] /shared /p/peers[a]]")
	is(t, outline(p), "/p /p/peers[b] /p/peers[a]")
	is(t, before.Len() == 2 && before.At(0) == a && before != p.Peers.Get(), true)
	refused(t, p.Peers.Set(a, b, a), ErrExists, "twice")
	refused(t, Add(bg, p, "peers[c]", New[Container]()), ErrType)

	held, _ := p.Peers.Acquire()
	ok(t, Remove(bg, b))
	is(t, StateOf(b) == Unrealized && Parent(b) == nil && Path(b) == "/p/peers[b]", true)
	held.Release()
	awaitFinalized(t, b)
	is(t, slices.Equal(slices.Collect(p.Peers.Get().All()), []*part{shared, a}), true)
}

func TestParentVetoes(t *testing.T) {
	root, _ := newTree(t)
	refuse := func(bad string) func(*part, string, *Object) error {
		return func(_ *part, name string, _ *Object) error {
			if name == bad {
				return errBoom
			}
			return nil
		}
	}
	p := value(freshClass(t, partClass, func(c *Def[part]) { c.OnAttach(refuse("no")); c.OnDetach(refuse("stay")) }).New())
	stay := addPart(t, p, "stay")
	for _, realize := range []bool{true, false} {
		unwanted := New[part]()
		refused(t, Add(bg, p, "no", unwanted), errBoom, "attach")
		is(t, unwanted.ups.Load() == 0 && StateOf(unwanted) == Finalized, true)
		refused(t, Remove(bg, stay), errBoom, "detach")
		if realize {
			ok(t, Add(bg, root, "p", p))
		}
	}
	ok(t, Remove(bg, p))
}

func TestAcquireIsSafeAgainstSwaps(t *testing.T) {
	root, _ := newTree(t)
	open := func() *part {
		p := New[part]()
		p.up = func(context.Context) error {
			Defer(p, func() error { return p.Level.Set(0) })
			return p.Level.Set(1)
		}
		return p
	}
	user, target := addPart(t, root, "user"), open()
	ok(t, Add(bg, root, "target", target))
	ok(t, join(user.Peer.Set(target), user.Peers.Set(target)))
	var stop atomic.Bool
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for !stop.Load() {
				p, held := user.Peer.Acquire()
				list, _ := user.Peers.Acquire()
				if held == nil || p.Level.Get() != 1 || list.Len() != 1 || list.At(0).Level.Get() != 1 {
					t.Error("acquired nothing, or a closed target")
					return
				}
				list.Release()
				held.Release()
				runtime.Gosched()
			}
		})
	}
	for range 300 {
		var c Change
		next := open()
		ok(t, c.Replace(target, next))
		ok(t, join(c.Commit(bg), c.Drain(bg)))
		target = next
	}
	stop.Store(true)
	wg.Wait()
}

func TestStripedCountsStayExact(t *testing.T) {
	root, _ := newTree(t)
	user, target := addPart(t, root, "user"), addPart(t, root, "target")
	ok(t, join(user.Peer.Set(target), user.Peers.Set(target, target)))
	before := RetainCount(target)
	_, early := user.Peer.Acquire()
	list, _ := user.Peers.Acquire()
	for !target.has(flagStriped) || list.items.stripes.Load() == nil {
		target.collided()
		list.items.spread()
	}
	_, late := user.Peer.Acquire()
	second, _ := user.Peers.Acquire()
	early.Release()
	list.Release()
	is(t, RetainCount(target), before+3)

	ok(t, replace(bg, target, New[part]()))
	late.Release()
	is(t, Draining(root)[0].Reason, "held by 2 users")
	second.Release()
	awaitFinalized(t, target)
}

// Observers keep the slices that they were given, so no later edit may write to one.
func TestWatchedListLosesItemsAnywhere(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		root := NewRoot()
		defer Close(bg, root)
		p := addPart(t, root, "p")
		var model []*Object
		var seen, copies [][]*Object
		value(Observe(p, "kids", func(_, now any) {
			seen, copies = append(seen, now.([]*Object)), append(copies, slices.Clone(now.([]*Object)))
		}))
		for _, at := range rapid.SliceOfN(rapid.SampledFrom([]string{"add", "add", "add", "first", "last", "middle"}), 1, 60).Draw(r, "edits") {
			if at == "add" || len(model) == 0 {
				model = append(model, &addPart(t, p, "kids[*]").Object)
			} else {
				i := map[string]int{"last": len(model) - 1, "middle": len(model) / 2}[at]
				ok(t, Remove(bg, model[i]))
				model = slices.Delete(model, i, i+1)
			}
			if !slices.Equal(seen[len(seen)-1], model) || !slices.EqualFunc(seen, copies, slices.Equal) {
				r.Fatalf("after %s the observer has %v, want %v", at, pathsOf(seen[len(seen)-1]), pathsOf(model))
			}
		}
	})
}

func TestListOfLinksTakesAnySliceOfObjects(t *testing.T) {
	root, _ := newTree(t)
	a, b, user := addQueue(t, root, "a", nil), addQueue(t, root, "b", nil), addQueue(t, root, "user", nil)
	for _, items := range []any{[]*queue{a, b}, []Instance{a, b}, []string{"/a", "/b"}} {
		ok(t, join(Set(user, "all", []*queue{}), Set(user, "all", items)))
		is(t, slices.Equal(slices.Collect(user.All.Get().All()), []*queue{a, b}), true)
	}
	refused(t, Set(user, "all", []*queue{a, nil}), ErrNoObject, "item 1")
}
