package kin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin/internal/timed"
)

// A queue passes what it is given to its successor, its target, or its own list of sent items.
type queue struct {
	Object
	To    Link[*queue]  `kin:"to"`
	Fixed Link[*queue]  `kin:"fixed,fixed"`
	All   Links[*queue] `kin:"all"`

	up       func(context.Context) error
	inherits bool
	slow     time.Duration

	mu          sync.Mutex
	items, sent []int
	closed      bool
}

type soleQueue struct{ queue }

func (q *queue) push(items ...int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return errors.New("pushed to a closed queue")
	}
	q.items = append(q.items, items...)
	return nil
}

func (q *queue) take() []int {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}

func (q *queue) flush(ctx context.Context) error {
	time.Sleep(q.slow)
	return Successor(ctx, q, func(next *queue) error {
		pass := func(to *queue) error {
			if StateOf(to) != Realized && to != next {
				return fmt.Errorf("its target is %v", StateOf(to))
			}
			return to.push(q.take()...)
		}
		switch {
		case next != nil && next.inherits:
			return nil
		case next != nil && q.To.Get() == nil:
			return pass(next)
		case q.To.Get() != nil:
			return q.To.Use(ctx, pass)
		case q.Fixed.Get() != nil:
			return q.Fixed.Use(ctx, pass)
		}
		q.sent = append(q.sent, q.take()...)
		return nil
	})
}

var (
	_ = Define("t-queue", func(c *Def[queue]) {
		c.OnRealize(func(q *queue, ctx context.Context) error {
			setClosed := func(closed bool) error {
				q.mu.Lock()
				defer q.mu.Unlock()
				q.closed = closed
				return nil
			}
			Defer(q, func() error { return setClosed(true) })
			if q.up != nil {
				return errors.Join(setClosed(false), q.up(ctx))
			}
			return setClosed(false)
		})
		c.OnHandOver(func(q *queue, _ context.Context, old *queue) error {
			if q.inherits {
				Go(q, func(context.Context) error { return errors.Join(old.push(), q.push(old.take()...)) })
			}
			return nil
		})
		c.OnDrained((*queue).flush)
	})
	_ = Define("t-sole-queue", func(c *Def[soleQueue]) { c.Exclusive() })
)

func newQueue(exclusive bool) *queue {
	if exclusive {
		return &New[soleQueue]().queue
	}
	return New[queue]()
}

func addQueue(t *testing.T, parent Instance, name string, to *queue, items ...int) *queue {
	t.Helper()
	q := newQueue(strings.HasPrefix(name, "sole"))
	ok(t, errors.Join(q.push(items...), q.To.Set(to), Add(bg, parent, name, q)))
	return q
}

func replace(ctx context.Context, pairs ...Instance) error {
	var c Change
	defer c.Discard()
	for pair := range slices.Chunk(pairs, 2) {
		if err := c.Replace(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return c.Commit(ctx)
}

func holds(t *testing.T, got []int, want ...int) {
	t.Helper()
	is(t, fmt.Sprint(got), fmt.Sprint(want))
}

// bubble runs a test with a fake clock, in a tree of its own.
func bubble(t *testing.T, test func(t *testing.T, root *Object)) {
	synctest.Test(t, func(t *testing.T) {
		root, _ := newTree(t)
		test(t, root)
	})
}

func TestLastFlushFindsTheNewestSuccessor(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		first, second, third := addQueue(t, root, "q", nil, 1), New[queue](), New[queue]()
		first.Retain()
		ok(t, join(replace(bg, first, second), replace(bg, second, third)))
		ok(t, first.push(2))
		first.Release()
		synctest.Wait()
		holds(t, third.items, 1, 2)

		third.Retain()
		ok(t, replace(bg, third, newQueue(true))) // of another class
		third.Release()
		synctest.Wait()
		holds(t, third.sent, 1, 2)
	})
}

func TestHandOverSeesLatePushes(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		first, second, third := addQueue(t, root, "q", nil, 1), New[queue](), New[queue]()
		second.inherits, third.inherits = true, true
		served := make(chan bool, 1)
		second.up = func(context.Context) error {
			Go(second, func(context.Context) error { served <- true; return nil })
			return nil
		}
		first.Retain()
		ok(t, replace(bg, first, second))
		<-served // only the hand-over waits
		ok(t, replace(bg, second, third))
		time.Sleep(time.Hour)
		ok(t, first.push(2))
		first.Release()
		synctest.Wait()
		holds(t, third.items, 1, 2)
		is(t, HealthOf(third).Condition == OK && StateOf(second) == Finalized, true)
	})
}

func TestTargetStaysInServiceForAFlushOfAnEarlierChange(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		out := addQueue(t, root, "out", nil)
		in := addQueue(t, root, "in", out, 1)
		in.Retain()
		ok(t, join(Remove(bg, in), Remove(bg, out)))
		time.Sleep(time.Hour)
		is(t, StateOf(out), Realized)
		is(t, fmt.Sprintf("%s: %s", Draining(root)[0].Path, Draining(root)[0].Reason), "/in: held by 1 user")
		in.Release()
		synctest.Wait()
		holds(t, out.sent, 1)
		is(t, len(Draining(root)), 0)
	})
}

func TestUsersFollowAnExclusiveTarget(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		out := addQueue(t, root, "sole", nil)
		retired, replaced, staying := addQueue(t, root, "retired", out, 1), addQueue(t, root, "replaced", out, 2), addQueue(t, root, "staying", out)
		fixed := New[queue]()
		ok(t, errors.Join(fixed.Fixed.Set(out), fixed.push(3), Add(bg, root, "fixed", fixed)))
		retired.Retain()
		ok(t, Remove(bg, retired))

		next := newQueue(true)
		next.up = func(context.Context) error {
			is(t, StateOf(replaced) == Realized && StateOf(fixed) == Unrealized && out.closed, true)
			retired.Release()
			go func() { ok(t, staying.To.Use(bg, func(q *queue) error { return q.push(4) })) }()
			soon, cancel := context.WithTimeout(bg, time.Second)
			defer cancel()
			refused(t, staying.To.Use(soon, nil), context.DeadlineExceeded, "/sole")
			return nil
		}
		var c Change
		ok(t, errors.Join(c.Replace(out, next), c.Replace(replaced, New[queue]()), c.Remove(fixed), c.Commit(bg)))
		synctest.Wait()
		holds(t, out.sent, 3)
		holds(t, slices.Sorted(slices.Values(next.items)), 1, 2, 4)
	})
}

func TestCancelledGoroutineStillDelivers(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		out := addQueue(t, root, "sole", nil)
		in, next := addQueue(t, root, "in", out), newQueue(true)
		in.Retain()
		Go(in, func(ctx context.Context) error {
			<-ctx.Done()
			time.Sleep(time.Second)
			return in.To.Use(ctx, func(q *queue) error { return q.push(1) })
		})
		var removal Change
		ok(t, join(removal.Remove(in), removal.Switch(bg)))
		in.Release()
		next.up = func(context.Context) error { time.Sleep(5 * time.Second); return nil }
		ok(t, join(replace(bg, out, next), removal.Drain(bg)))
		holds(t, next.items, 1)
	})
}

func TestHeldExclusiveObjectGoesOn(t *testing.T) {
	for _, path := range []string{"/sole", "/sole/child"} {
		bubble(t, func(t *testing.T, root *Object) {
			sole := addQueue(t, root, "sole", nil)
			child, user := addQueue(t, sole, "child", nil), addQueue(t, root, "user", nil)
			ok(t, Set(user, "to", path))
			target, held := user.To.Acquire()
			next := newQueue(true)
			addQueue(t, next, "child", nil)
			refused(t, replace(bg, sole, next), ErrInUse, path+" (")
			ok(t, target.push(1))
			held.Release()
			is(t, StateOf(sole) == Realized && StateOf(child) == Realized, true)
			ok(t, user.To.Use(bg, func(q *queue) error { return q.push(2) }))
			holds(t, target.items, 1, 2)
		})
	}
}

func TestFailedFlushOfAnExclusiveObjectIsReturned(t *testing.T) {
	for name, run := range map[string]func(*Change, *queue) error{
		"commit": func(c *Change, _ *queue) error { return c.Commit(bg) },
		"switch": func(c *Change, _ *queue) error { ok(t, c.Switch(bg)); return c.Drain(bg) },
		"rollback": func(c *Change, next *queue) error {
			next.up = failing
			return c.Commit(bg)
		},
	} {
		bubble(t, func(t *testing.T, root *Object) {
			out := addQueue(t, root, "out", nil)
			sole, next := addQueue(t, root, "sole", out, 1), newQueue(true)
			out.closed = true
			var c Change
			ok(t, c.Replace(sole, next))
			if err := run(&c, next); !strings.Contains(fmt.Sprint(err), "/sole: last flush: pushed to a closed queue") {
				t.Errorf("%s: got %v", name, err)
			}
			is(t, c.Committed(), name != "rollback")
			out.closed = false
		})
	}
}

func TestExclusiveObjectIsRemovedAndAddedAgain(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		old := addQueue(t, root, "sole", nil, 1)
		old.slow = 5 * time.Second
		old.Retain()
		ok(t, Remove(bg, old))
		began := time.Now()
		addQueue(t, root, "sole-elsewhere", nil)
		is(t, time.Since(began), 0)
		refused(t, Add(bg, root, "sole", newQueue(true)), ErrInUse, "still draining (held by 1 user)")

		old.Release()
		next := newQueue(true)
		next.up = func(context.Context) error { is(t, old.closed, true); return nil }
		ok(t, Add(bg, root, "sole", next))
		holds(t, old.sent, 1)
	})
}

func TestRollbackFlushesToAWorkingTarget(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		out := addQueue(t, root, "sole", nil)
		relay := addQueue(t, root, "relay", out)
		fresh, broken := New[queue](), New[part]()
		broken.up = failing
		var c Change
		ok(t, errors.Join(fresh.push(1), fresh.To.Set(relay), c.Replace(out, newQueue(true)), c.Add(root, "fresh", fresh), c.Add(root, "broken", broken)))
		refused(t, c.Commit(bg), errBoom)
		holds(t, relay.items, 1)
		ok(t, relay.To.Use(bg, func(q *queue) error { is(t, q, out); return q.push(2) }))
	})
}

func TestUseOfLists(t *testing.T) {
	root, _ := newTree(t)
	a, b, user := addQueue(t, root, "a", nil), addQueue(t, root, "b", nil), addQueue(t, root, "user", nil)
	refused(t, user.To.Use(bg, nil), ErrNoTarget, "/user")
	ok(t, user.All.Use(bg, func(s Snapshot[*queue]) error { is(t, s.Len(), 0); return nil }))
	ok(t, user.All.Set(a, b))
	refused(t, user.All.UseEach(bg, func(q *queue) error { return join(q.push(1), errBoom) }), errBoom)
	ok(t, user.All.UseOne(bg, func(s Snapshot[*queue]) int { return s.Len() - 1 }, func(q *queue) error { return q.push(2) }))
	refused(t, user.All.UseOne(bg, func(Snapshot[*queue]) int { return -1 }, nil), ErrNoTarget)
	before := RetainCount(a)
	panics(t, "boom", func() { _ = user.All.UseEach(bg, func(*queue) error { panic(errBoom) }) })
	is(t, RetainCount(a), before)
	holds(t, a.items, 1)
	holds(t, b.items, 1, 2)
}

func TestListOfAForcedObjectDoesNotSpin(t *testing.T) {
	holder, item := New[part](), New[part]()
	defer holder.Release()
	ok(t, holder.Peers.Set(item))
	ReleaseBelow(item, 2)
	_, acquired := holder.Peers.Acquire()
	is(t, acquired, false)
}

func TestFailedReplaceKeepsAnUnrealizedChild(t *testing.T) {
	parent := New[part]()
	defer parent.Release()
	old := addPart(t, parent, "peer")
	refused(t, replace(bg, old, New[Container]()), ErrType)
	is(t, StateOf(old) == Created && parent.Peer.Get() == old, true)
	next := New[part]()
	ok(t, replace(bg, old, next))
	is(t, StateOf(old) == Finalized && parent.Peer.Get() == next, true)
}

type closer struct{ closes *int }

func (c closer) Close() error { *c.closes++; return nil }

func TestSharedValueOutlivesReplacements(t *testing.T) {
	root, _ := newTree(t)
	var opens, closes int
	sharing := func(exclusive bool, then error) *queue {
		q := newQueue(exclusive)
		q.up = func(context.Context) error {
			_, err := Share(q, "key", func() (closer, error) { opens++; return closer{&closes}, nil })
			return join(err, then)
		}
		return q
	}
	counts := func() string { return fmt.Sprint(opens, closes) }
	for _, exclusive := range []bool{false, true} {
		opens, closes = 0, 0
		first, second, third := sharing(exclusive, nil), sharing(exclusive, nil), sharing(exclusive, nil)
		refused(t, errOf(Share(first, 1, func() (int, error) { return 1, nil })), ErrState)
		ok(t, Add(bg, root, "q", first))
		refused(t, errOf(Share(first, 1, func() (int, error) { return 1, errBoom })), errBoom)
		is(t, value(Share(first, 1, func() (int, error) { return 2, nil })), 2)
		refused(t, replace(bg, first, sharing(exclusive, errBoom)), errBoom)
		ok(t, replace(bg, first, second))
		is(t, counts(), "1 0")
		Unshare[closer](second, "key")
		ok(t, replace(bg, second, third))
		is(t, counts(), "2 1")
		ok(t, Remove(bg, third))
		is(t, counts(), "2 2")
	}
}

func TestUnrelatedObjectsStopSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := NewRoot()
		for i := range 5 {
			addQueue(t, root, fmt.Sprint(i), nil).slow = time.Second
		}
		start := time.Now()
		ok(t, Close(bg, root))
		is(t, time.Since(start), time.Second)
	})
}

func TestCallersContextCancelsNoFlush(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		q := addQueue(t, root, "q", nil, 1)
		q.slow = 10 * time.Second
		soon, cancel := context.WithTimeout(bg, time.Second)
		defer cancel()
		start := time.Now()
		refused(t, Remove(soon, q), context.DeadlineExceeded, "/q", "last flush")
		is(t, time.Since(start), time.Second+leastTeardown)
		awaitFinalized(t, q)
		holds(t, q.sent, 1)
	})
}

func TestCloseHasOneBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, gate := NewRoot(), make(chan struct{})
		defer close(gate)
		Provide(root, quiet)
		out, held := addQueue(t, root, "out", nil, 1), addQueue(t, root, "held", nil)
		ok(t, held.To.Set(out))
		held.Retain()
		defer held.Release()
		earlier := addQueue(t, root, "earlier", nil, 2)
		earlier.slow = time.Second
		var c Change
		ok(t, join(c.Remove(earlier), c.Switch(bg)))
		hung, other := addPart(t, root, "hung"), addPart(t, root, "other")
		hung.down = func(context.Context) error { <-gate; return nil }

		stalled, failed := New[part](), make(chan error)
		stalled.up = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
		go func() { failed <- Add(bg, other, "stalled", stalled) }()
		synctest.Wait()

		budget, cancel := context.WithTimeout(bg, 5*time.Second)
		defer cancel()
		start := time.Now()
		refused(t, Close(budget, root), context.DeadlineExceeded, "/hung", "/held")
		is(t, time.Since(start) <= 5*time.Second+leastTeardown+timed.Grace, true)
		refused(t, <-failed, context.Canceled)
		is(t, StateOf(other) == Finalized && StateOf(earlier) == Finalized && !held.closed, true)
		holds(t, out.sent, 1)
	})
}

func TestOverstayingGoroutineIsNamedAndUnblocked(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		p, socket := addPart(t, root, "p"), make(chan struct{})
		Defer(p, func() error { close(socket); return nil })
		Go(p, func(context.Context) error { <-socket; return nil })
		refused(t, Remove(bg, p), context.DeadlineExceeded, "life_flush_test.go:")
		awaitFinalized(t, p)
	})
}

func TestHungUserCodeCostsOneChange(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		gate, stored := make(chan struct{}), 0
		class := freshClass(t, partClass, func(c *Def[part]) {
			c.OnAttach(func(*part, string, *Object) error { <-gate; return nil })
			c.Property(Computed("slow", func(*part) (int, error) { return 0, nil }, func(_ *part, n int) error { <-gate; stored = n; return nil }))
		})
		p, _ := As[*part](value(class.New()))
		ok(t, Add(bg, root, "p", p))
		other, heard := addPart(t, root, "other"), make(chan int, 1)
		p.Level.Observe(func(_, _ int) { <-gate })
		other.Level.Observe(func(_, now int) { heard <- now })

		refused(t, Add(bg, p, "child", New[part]()), context.DeadlineExceeded, "attach")
		var set, observed Change
		ok(t, set.Set(p, "slow", 7))
		refused(t, set.Commit(bg), context.DeadlineExceeded, "slow")
		ok(t, join(observed.Set(p, "level", 1), observed.Set(other, "level", 2)))
		refused(t, observed.Commit(bg), context.DeadlineExceeded, "observer")
		is(t, observed.Committed() && <-heard == 2, true)
		close(gate)
		synctest.Wait()
		is(t, stored, 0) // the late setter was undone
	})
}

func TestOutsideAddDoesNotJoinAChange(t *testing.T) {
	root, _ := newTree(t)
	p := New[part]()
	var kept context.Context
	p.up = func(ctx context.Context) error {
		kept = ctx
		refused(t, Add(bg, p, "outsider", New[part]()), ErrBusy, "its own context")
		return Add(ctx, p, "own", New[part]())
	}
	late := New[part]()
	late.up = func(context.Context) error { refused(t, Add(kept, p, "late", New[part]()), ErrBusy); return nil }
	var c Change
	ok(t, errors.Join(c.Add(root, "p", p), c.Add(root, "late", late), c.Commit(bg)))
	is(t, outline(root), "/ /p /p/own /late")
}

func TestFailedObjectStopsFirstAndStaysDown(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		var events []string
		defer Watch(root, HealthChanged, func(e Event) { events = append(events, fmt.Sprint(e.Path, " ", e.Health.Condition)) })()
		q := addQueue(t, root, "q", nil)
		user := addQueue(t, root, "user", q)
		Degrade(user, errBoom)
		Degrade(user, errBoom)
		Go(q, func(context.Context) error { panic(errBoom) })
		synctest.Wait()
		Degrade(q, nil)
		is(t, slices.Equal(Unhealthy(root), []*Object{&q.Object, &user.Object}), true)
		Degrade(user, nil)
		is(t, fmt.Sprint(events), "[/user degraded /q failed /user ok]")
		refused(t, HealthOf(q).Cause, errBoom, "panic")

		broken, next := newQueue(true), New[queue]() // the first is of another class, so that nothing is handed to it
		broken.up = func(context.Context) error { is(t, q.closed, true); return errBoom }
		refused(t, replace(bg, q, broken), errBoom)
		refused(t, user.To.Use(bg, nil), ErrNoTarget, "/q is down")
		ok(t, replace(bg, q, next))
		is(t, HealthOf(next).Restarts == 2 && len(Unhealthy(root)) == 0 && user.To.Get() == next, true)

		Go(next, func(ctx context.Context) error { <-ctx.Done(); return errBoom })
		last := New[queue]()
		var c Change
		ok(t, join(c.Restart(next, last), c.Commit(bg)))
		is(t, HealthOf(next).Condition == OK && HealthOf(last).Restarts == 3, true)
	})
}

func TestOptionalObjectIsLeftDown(t *testing.T) {
	root, _ := newTree(t)
	optional := func(up func(context.Context) error) *queue {
		q := New[queue]()
		q.up = up
		SetOptional(q, true)
		return q
	}
	first, user := optional(failing), New[queue]()
	child := addQueue(t, first, "child", nil)
	user.up = func(context.Context) error { is(t, user.To.Get(), nil); return nil }
	var c Change
	ok(t, errors.Join(c.Add(root, "q", first), c.Add(root, "user", user), user.To.Set(first), user.All.Set(first), c.Commit(bg)))
	refused(t, HealthOf(first).Cause, errBoom)
	is(t, child.closed && user.All.Get().Len() == 0 && value(Get[string](user, "to")) == "/q", true)

	second, third := optional(failing), optional(nil)
	ok(t, join(replace(bg, first, second), replace(bg, second, third)))
	is(t, HealthOf(second).Since, HealthOf(first).Since)
	is(t, user.To.Get() == third && user.All.Get().Len() == 1 && HealthOf(third).Restarts == 2, true)
	refused(t, replace(bg, third, optional(failing)), errBoom)
	is(t, user.To.Get() == third && StateOf(first) == Finalized, true)
}

func TestHungChildHoldsUpNoSibling(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		top, gate := addPart(t, root, "top"), make(chan struct{})
		hung, sibling := addPart(t, top, "hung"), addPart(t, top, "sibling")
		hung.down = func(context.Context) error { <-gate; return nil }
		var c Change
		ok(t, join(c.Remove(top), c.Switch(bg)))
		time.Sleep(2 * leastTeardown)
		is(t, StateOf(sibling), Finalized)
		close(gate)
		ok(t, c.Drain(bg))
	})
}

func TestHungWatcherDoesNotStopClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root, gate := NewRoot(), make(chan struct{})
		defer close(gate)
		q := addQueue(t, root, "q", nil, 1)
		defer Watch(root, Removed, func(Event) { <-gate })()
		refused(t, Close(bg, root), context.DeadlineExceeded, "observer")
		holds(t, q.sent, 1)
	})
}

func TestComebackWaitsForTheSuccessorToGo(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		old, next, broken := addQueue(t, root, "q", nil), New[queue](), New[part]()
		old.up = func(context.Context) error { is(t, next.closed, true); return nil }
		next.slow, broken.up = time.Second, failing
		var c Change
		ok(t, join(c.Restart(old, next), c.Add(root, "broken", broken)))
		refused(t, c.Commit(bg), errBoom)
		is(t, StateOf(old), Realized)
	})
}
