package kin

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTargetsAndChildrenComeFirstAndGoLast(t *testing.T) {
	root, j := newTree(t)
	top := New[part]()
	user, target := addPart(t, top, "user"), addPart(t, top, "target")
	ok(t, join(user.Peer.Set(target), target.Loose.Set(user)))
	is(t, StateOf(user), Created)
	ok(t, Add(bg, root, "t", top))
	is(t, j.take(), "up /t/target, up /t/user, up /t")
	ok(t, Remove(bg, top))
	is(t, j.take(), "down /t, down /t/user, down /t/target, final /t, final /t/user, final /t/target")
}

func TestFailedRealizeRunsItsDefers(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error":  func() error { return errBoom },
		"panic":  func() error { panic(errBoom) },
		"goexit": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			root, j := newTree(t)
			p := New[part]()
			addPart(t, p, "early")
			Defer(p, func() error { j.note("at finalize"); return nil })
			p.up = func(ctx context.Context) error {
				Defer(p, func() error { j.note("1"); return nil })
				Defer(p, func() error { j.note("2"); panic("clean-up") })
				Defer(p, func() error { j.note("3"); return errors.New("third") })
				Go(p, func(context.Context) error { j.note("served"); return nil })
				ok(t, AddProperty(p, Stored[int]("own")))
				ok(t, Add(ctx, p, "late", New[part]()))
				return fail()
			}
			p.Retain()
			refused(t, Add(bg, root, "p", p), nil, "/p: realize", "third", "clean-up")
			j.inOrders(t, "up /p/early, up /p/late, down /p/late, 3, 2, 1, final /p/late", "up /p/late, down /p/early, 3")
			is(t, outline(root)+" "+outline(p), "/ /p /p/early")
			is(t, Parent(p), nil)

			p.up = func(ctx context.Context) error {
				return join(AddProperty(p, Stored[int]("own")), Add(ctx, p, "late", New[part]()))
			}
			ok(t, Add(bg, root, "p", p))
			is(t, j.take(), "up /p/early, up /p/late, up /p")
			ok(t, Remove(bg, p))
			is(t, strings.Contains(j.take(), "at finalize, final /p,"), true)
		})
	}
}

func TestOnlyCompletedStagesAreUndone(t *testing.T) {
	root, j := newTree(t)
	c := freshClass(t, partClass, func(c *Def[part]) {
		c.OnRealize(func(*part, context.Context) error { return errBoom })
		c.OnUnrealize(func(*part, context.Context) error { j.note("subclass down"); return nil })
	})
	refused(t, Add(bg, root, "p", value(c.New())), errBoom)
	is(t, j.take(), "up /p, down /p, final /p")
}

func TestGoroutinesStartAtCommitAndAreAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, j := newTree(t)
		top := New[part]()
		p := addPart(t, top, "p")
		p.up = func(context.Context) error {
			Go(p, func(ctx context.Context) error {
				j.note("serving")
				<-ctx.Done()
				time.Sleep(time.Second)
				j.note("stopped")
				return ctx.Err()
			})
			return nil
		}
		top.up = func(context.Context) error { time.Sleep(time.Second); return nil }
		ok(t, Add(bg, root, "t", top))
		synctest.Wait()
		is(t, j.take(), "up /t/p, up /t, serving")
		ok(t, Remove(bg, p))
		is(t, j.take(), "down /t/p, stopped, final /t/p")

		Go(top, func(ctx context.Context) error { return Remove(ctx, top) })
		synctest.Wait()
		is(t, j.take(), "down /t, final /t")
	})
}

func TestHungHookIsTornDownOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, j := newTree(t)
		Provide(root, Deadlines{Hook: 5 * time.Second})
		p, gate := tagged("'"), make(chan struct{})
		p.up = func(context.Context) error {
			Defer(p, func() error { j.note("closed"); return nil })
			<-gate
			return nil
		}
		failed := make(chan error)
		go func() { failed <- Add(bg, root, "p", p) }()
		synctest.Wait()
		is(t, outline(root), "/")
		is(t, StateOf(p), Realizing)
		refused(t, Add(bg, root, "p", New[Container]()), ErrBusy)
		refused(t, Unrealize(bg, root), ErrBusy)
		refused(t, <-failed, context.DeadlineExceeded, "/p: realize")
		addPart(t, root, "p")
		close(gate)
		synctest.Wait()
		is(t, j.take(), "up /p, up /p', down /p', closed, final /p'")
	})
}

func TestUnrealizeCannotBeRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, _ := newTree(t)
		top, gate := addPart(t, root, "t"), make(chan struct{})
		failing, hung := addPart(t, top, "failing"), addPart(t, top, "hung")
		failing.down = func(context.Context) error { return errBoom }
		hung.down = func(context.Context) error { <-gate; return nil }
		err := Remove(bg, top)
		refused(t, err, errBoom, "/t/failing: unrealize", "/t/hung: unrealize")
		is(t, outline(root), "/")
		close(gate)
		synctest.Wait()
		is(t, StateOf(hung) == Finalized && StateOf(failing) == Finalized, true)
	})
}

func TestDrainingKeepsChildrenAndLinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, _ := newTree(t)
		top, target := addPart(t, root, "t"), addPart(t, root, "target")
		child := addPart(t, top, "child")
		ok(t, join(child.Loose.Set(top), child.Peer.Set(target)))
		Defer(top, func() error { return errBoom })
		child.Retain()
		var c Change
		ok(t, c.Remove(top))
		ok(t, c.Commit(bg))
		soon, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		refused(t, c.Drain(soon), context.DeadlineExceeded, "still held: /t/child")
		ok(t, Remove(bg, target))
		is(t, child.Loose.Get() == top && child.Peer.Get() == target && StateOf(top) == Unrealized && StateOf(target) == Unrealized, true)
		child.Release()
		refused(t, c.Drain(bg), errBoom, "/t: clean-up")
		synctest.Wait()
		is(t, StateOf(top) == Finalized && StateOf(target) == Finalized, true)
	})
}

func TestLastReleaseOfARootUnrealizesIt(t *testing.T) {
	root, j := NewRoot(), new(journal)
	Provide(root, j)
	addPart(t, root, "p")
	root.Release()
	is(t, j.take(), "up /p, down /p, final /p")
}

func TestLoggerNamesThePath(t *testing.T) {
	root, _ := newTree(t)
	top, log := addPart(t, root, "t"), new(journal)
	Provide(top, slog.New(slog.NewTextHandler(log, nil)))
	Logger(addPart(t, top, "p")).Info("hi")
	Logger(root).Info("discarded")
	is(t, strings.HasSuffix(log.take(), "msg=hi path=/t/p\n"), true)
}

func TestWeakLinksDoNotPinForEver(t *testing.T) {
	root := NewRoot()
	p := addPart(t, root, "p")
	b, a := addPart(t, p, "b"), addPart(t, p, "a")
	ok(t, join(a.Loose.Set(p), a.Peer.Set(b)))
	_, held := a.Peer.Acquire()
	Defer(a, func() error { held.Release(); return nil })
	ok(t, Close(bg, root))
	is(t, StateOf(b), Finalized)
}

func TestHungCleanUpIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, _ := newTree(t)
		hung, other, gate := addPart(t, root, "hung"), addPart(t, root, "other"), make(chan struct{})
		Defer(hung, func() error { <-gate; return nil })
		var c Change
		ok(t, join(c.Remove(hung), c.Remove(other)))
		refused(t, c.Commit(bg), context.DeadlineExceeded, "/hung: finalize")
		is(t, c.Committed() && StateOf(other) == Finalized, true)
		close(gate)
		ok(t, c.Drain(bg))
	})
}

type driver struct {
	part
	Provider Link[*part] `kin:"provider,parent"`
}

var _ = Define[driver]("t-driver", nil)

func TestChildThatUsesItsParent(t *testing.T) {
	root, j := newTree(t)
	p, declared := New[part](), New[driver]()
	p.up = func(ctx context.Context) error { return Add(ctx, p, "hooked", New[driver]()) }
	declared.down = func(ctx context.Context) error {
		return declared.Provider.Use(ctx, func(p *part) error { is(t, StateOf(p), Realized); return nil })
	}
	ok(t, join(Add(bg, p, "kids[declared]", declared), Add(bg, root, "p", p)))
	is(t, j.take(), "up /p, up /p/hooked, up /p/kids[declared]")
	refused(t, p.Peer.Set(declared), ErrCycle)
	refused(t, Add(bg, p, "peers[inline]", New[driver]()), ErrCycle, "provider", "weak")
	refused(t, Add(bg, root, "misplaced", New[driver]()), ErrType, "provider")
	j.take()
	ok(t, Remove(bg, p))
	j.inOrders(t, "down /p/hooked, final /p/hooked, down /p, final /p", "down /p/kids[declared], final /p/kids[declared], down /p")
}

// A provider may call the drivers that it has in a field, although they stop before it.
func TestProviderThatCallsItsDriverRestarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := NewRoot()
		provider := func() *part {
			p := New[part]()
			ok(t, Add(bg, p, "kids[d]", New[driver]()))
			Go(p, func(ctx context.Context) error {
				<-ctx.Done()
				refused(t, p.Kids.UseEach(ctx, func(*part) error { return nil }), ErrNoTarget, "is down")
				return nil
			})
			return p
		}
		old, user := provider(), addPart(t, root, "user")
		ok(t, join(Add(bg, root, "p", old), user.Peer.Set(old)))
		called := make(chan error)
		go func() {
			called <- user.Peer.Use(bg, func(p *part) error {
				time.Sleep(time.Second) // the restart begins meanwhile
				return p.Kids.UseEach(bg, func(d *part) error {
					self, _ := As[*driver](&d.Object)
					return self.Provider.Use(bg, func(*part) error { return nil })
				})
			})
		}()
		synctest.Wait()
		began := time.Now()
		var c Change
		next := New[part]()
		ok(t, join(c.Restart(old, next), c.Commit(bg)))
		ok(t, <-called)
		is(t, time.Since(began), time.Second)
		ok(t, Close(bg, root))
	})
}

func TestCallInARemovedProviderReachesItsDriver(t *testing.T) {
	root, j := newTree(t)
	p, d := New[part](), New[driver]()
	ok(t, join(Add(bg, p, "kids[d]", d), Add(bg, root, "p", p)))
	j.take()
	p.Retain()
	var c Change
	ok(t, join(c.Remove(p), c.Commit(bg)))
	is(t, j.take(), "down /p/kids[d], down /p")
	var reached *part
	ok(t, p.Kids.UseEach(bg, func(kid *part) error { reached = kid; return nil }))
	is(t, reached, &d.part)
	p.Release()
	ok(t, c.Drain(bg))
	is(t, j.take(), "final /p/kids[d], final /p")
}

func TestEveryTicksWhileInService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, o, start := NewRoot(), New[Container](), time.Now()
		var ticks []time.Duration
		Every(o, time.Second, func(context.Context) error {
			ticks = append(ticks, time.Since(start))
			return nil
		})
		time.Sleep(10 * time.Second)
		if err := Add(t.Context(), root, "o", o); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2500 * time.Millisecond)
		if err := Close(t.Context(), root); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Second)
		if want := []time.Duration{11 * time.Second, 12 * time.Second}; !slices.Equal(ticks, want) {
			t.Errorf("ticks at %v, want %v", ticks, want)
		}
	})
}
