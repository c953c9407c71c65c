package kin

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func restart(pairs ...Instance) error {
	var c Change
	defer c.Discard()
	for i := 0; i < len(pairs); i += 2 {
		if err := c.Restart(pairs[i], pairs[i+1]); err != nil {
			return err
		}
	}
	return c.Commit(bg)
}

func TestRestartPassesTheQueueOn(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		began := time.Now()
		first, second, third := addQueue(t, root, "q", nil, 1), New[queue](), New[queue]()
		child, nextChild := addQueue(t, first, "child", nil, 7), addQueue(t, second, "child", nil)
		ok(t, restart(first, second))
		holds(t, nextChild.items, 7)
		is(t, first.closed && child.closed, true)

		Fail(second, errBoom)
		ok(t, join(second.push(2), replace(bg, second, third)))
		holds(t, third.items, 1, 2)

		heir := New[queue]()
		heir.inherits = true
		ok(t, restart(third, heir))
		holds(t, heir.items, 1, 2)
		is(t, time.Since(began), 0)
		is(t, len(Draining(root)), 0)
	})
}

func TestRestartThatFailsLetsTheFlushSend(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		began := time.Now()
		q, broken, slow := addQueue(t, root, "q", nil, 1), New[queue](), New[queue]()
		broken.up = failing
		refused(t, restart(q, broken), errBoom)
		holds(t, q.sent, 1)
		is(t, StateOf(q) == Realized && !q.closed && time.Since(began) == 0, true)

		slow.up = func(context.Context) error { time.Sleep(20 * time.Second); return nil }
		ok(t, join(q.push(2), restart(q, slow)))
		holds(t, q.sent, 1, 2)
	})
}

func TestRestartReturnsTheErrorOfAHandingFlush(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		q, next := addQueue(t, root, "q", nil, 1), New[queue]()
		next.up = func(context.Context) error { next.closed = true; return nil }
		if err := restart(q, next); err == nil || ChildOf(root, "q") != &next.Object {
			t.Errorf("the restart gave %v", err)
		}
	})
}

func TestWhatMustStopFirstStillDoes(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		sole, nextSole := addQueue(t, root, "sole", nil, 1), newQueue(true)
		child := addQueue(t, sole, "child", nil, 2)
		addQueue(t, nextSole, "child", nil).up = func(context.Context) error { is(t, child.closed, true); return nil }
		ok(t, restart(sole, nextSole))
		holds(t, append(sole.sent, child.sent...), 1, 2)

		// The target of a fixed link can stop only after the flush of its holder.
		target, holder, nextHolder := addQueue(t, root, "target", nil), New[queue](), New[queue]()
		nextTarget := newQueue(true)
		nextTarget.up = func(context.Context) error { is(t, target.closed, true); return nil }
		ok(t, errors.Join(holder.Fixed.Set(target), holder.push(3), Add(bg, root, "holder", holder)))
		ok(t, restart(target, nextTarget, holder, nextHolder))
		holds(t, target.sent, 3)
	})
}

// holdOnceGoing makes q hold itself from its unrealize on, as an open connection does.
func holdOnceGoing(q *queue) {
	Go(q, func(ctx context.Context) error {
		<-ctx.Done()
		q.Retain()
		return nil
	})
}

func TestRestartGoesOnBesideAHeldObject(t *testing.T) {
	for _, hold := range []func(*queue){holdOnceGoing, (*queue).Retain} {
		bubble(t, func(t *testing.T, root *Object) {
			q, next, broken := addQueue(t, root, "q", nil, 1), New[queue](), New[queue]()
			hold(q)
			broken.up = failing
			began := time.Now()
			refused(t, restart(q, broken), errBoom)
			ok(t, restart(q, next))
			is(t, time.Since(began), 2*root.deadlines().Quiet)
			is(t, StateOf(q), Unrealized)
			time.Sleep(time.Hour)
			ok(t, q.push(2))
			q.Release()
			synctest.Wait()
			holds(t, next.items, 1, 2)
		})
	}
}

func TestHoldOutlastsTheChangeThatItFailed(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		q := addQueue(t, root, "sole", nil, 1)
		holdOnceGoing(q)
		for range 2 {
			refused(t, replace(bg, q, newQueue(true)), ErrInUse, "/sole")
			time.Sleep(time.Hour)
		}
		ok(t, q.push(2))
		q.Release()
		synctest.Wait()
		holds(t, q.sent, 1, 2)
		ok(t, replace(bg, q, newQueue(true)))
	})
}

type keptQueue struct {
	queue
	count   atomic.Int64 `state:""`
	unsaved error
}

var _ = Define("t-kept-queue", func(c *Def[keptQueue]) {
	c.OnBeforeSave(func(q *keptQueue, _ context.Context) error { return q.unsaved })
})

func TestStateWaitsOutAHoldThatBeganAtUnrealize(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		old, next := New[keptQueue](), New[keptQueue]()
		ok(t, Add(bg, root, "q", old))
		holdOnceGoing(&old.queue)
		time.AfterFunc(3*time.Second, func() { // the grace of a connection
			old.count.Add(1)
			old.Release()
		})
		ok(t, replace(bg, old, next))
		is(t, next.count.Load(), 1)
	})
}

func TestObjectThatIsDownPassesOnWhatItCan(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		old, next := New[keptQueue](), New[keptQueue]()
		ok(t, Add(bg, root, "q", old))
		old.count.Store(7)
		old.unsaved, old.up = errBoom, failing
		refused(t, replace(bg, old, New[keptQueue]()), errBoom, "save its state", "did not come back")
		ok(t, replace(bg, old, next))
		is(t, next.count.Load(), 7)

		// Its goroutine overstays, and then ends.
		last := New[keptQueue]()
		Go(next, func(context.Context) error { time.Sleep(time.Hour); next.count.Add(1); return nil })
		next.up = failing
		refused(t, replace(bg, next, New[keptQueue]()), ErrInUse)
		time.Sleep(2 * time.Hour)
		ok(t, replace(bg, next, last))
		is(t, last.count.Load(), 8)
	})
}

// cancelled begins a replacement, cancels it after a second, and waits for its rollback.
func cancelled(t *testing.T, old, next Instance) {
	t.Helper()
	ctx, cancel := context.WithTimeout(bg, time.Second)
	defer cancel()
	var c Change
	ok(t, c.Replace(old, next))
	refused(t, c.Commit(ctx), context.DeadlineExceeded, "still being rolled back")
	ok(t, c.Drain(bg))
}

func TestCancelledSwapStillBringsTheObjectBack(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		q := addQueue(t, root, "sole", nil)
		holdOnceGoing(q)
		time.AfterFunc(10*time.Second, q.Release)
		q.up = func(context.Context) error { return nil }
		cancelled(t, q, newQueue(true))
		is(t, StateOf(q) == Realized && len(Unhealthy(root)) == 0, true)
	})
	bubble(t, func(t *testing.T, root *Object) {
		q, slow := addQueue(t, root, "sole", nil), newQueue(true)
		slow.up = func(context.Context) error { time.Sleep(10 * time.Second); return nil }
		q.up = func(context.Context) error { is(t, slow.closed, true); return nil }
		cancelled(t, q, slow)
		is(t, StateOf(q), Realized)
	})
}

func TestOverlapKeepsItsLinks(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		q := addQueue(t, root, "q", nil)
		sink := addQueue(t, q, "sink", nil)
		addQueue(t, q, "feeder", sink, 1)
		ok(t, restart(q, New[queue]())) // which has no children
		holds(t, sink.sent, 1)
	})
	bubble(t, func(t *testing.T, root *Object) {
		var c Change
		q, own := New[queue](), New[queue]()
		ok(t, errors.Join(c.Add(root, "q", q), c.Add(q, "own", own), q.Fixed.Set(own), c.Commit(bg)))
		holdOnceGoing(q)
		ok(t, restart(q, New[queue]()))
		ok(t, q.Fixed.Use(bg, func(*queue) error { return nil }))
		q.Release()
	})
}

type lockFile struct{ held *atomic.Bool }

func (l lockFile) Close() error { l.held.Store(false); return nil }

func TestOverlapLetsGoOfWhatIsBroken(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		var held atomic.Bool
		q, next := New[queue](), New[queue]()
		for _, o := range []*queue{q, next} {
			o.up = func(context.Context) error {
				_, err := Share(o, "lock", func() (lockFile, error) {
					is(t, held.Swap(true), false)
					return lockFile{&held}, nil
				})
				return err
			}
		}
		ok(t, join(q.push(1), Add(bg, root, "q", q)))
		Unshare[lockFile](q, "lock")
		ok(t, restart(q, next))
		holds(t, next.items, 1)
	})
}

// The change needs the parent's state, the parent waits for its child, and that for the flush of its user.
func TestOverlapDoesNotWaitForItself(t *testing.T) {
	bubble(t, func(t *testing.T, root *Object) {
		parent, next := New[keptQueue](), New[keptQueue]()
		for _, o := range []*keptQueue{parent, next} {
			o.up = func(ctx context.Context) error { return Add(ctx, o, "child", New[queue]()) }
		}
		ok(t, Add(bg, root, "parent", parent))
		child, _ := As[*queue](ChildOf(parent, "child"))
		user, began := addQueue(t, root, "user", child, 1), time.Now()
		ok(t, restart(user, New[queue](), parent, next))
		is(t, time.Since(began), 0)
	})
}

func TestOverlapIsHeardOfAsAnySwap(t *testing.T) {
	for _, exclusive := range []bool{true, false} {
		bubble(t, func(t *testing.T, root *Object) {
			q := newQueue(exclusive)
			ok(t, Add(bg, root, "q", q))
			var states []State
			defer Watch(root, StateChanged, func(e Event) {
				if e.Object == &q.Object {
					states = append(states, e.State)
				}
			})()
			ok(t, restart(q, newQueue(exclusive)))
			synctest.Wait()
			is(t, fmt.Sprint(states), "[unrealized finalized]")
		})
	}
}

func TestCloseWaitsBrieflyForACancelledSwap(t *testing.T) {
	for _, want := range []time.Duration{0, lastComeback} {
		synctest.Test(t, func(t *testing.T) {
			root, closing := NewRoot(), make(chan struct{})
			Provide(root, quiet)
			q, next := addQueue(t, root, "sole", nil), newQueue(true)
			Go(addQueue(t, root, "other", nil), func(ctx context.Context) error { <-ctx.Done(); close(closing); return nil })
			next.up = func(context.Context) error { <-closing; return nil }
			if want > 0 { // as by a stream
				holdOnceGoing(q)
				go func() { <-closing; q.Release() }()
			}
			go replace(bg, q, next)
			time.Sleep(time.Second)
			began := time.Now()
			ok(t, Close(bg, root))
			is(t, time.Since(began).Truncate(time.Second), want)
		})
	}
}
