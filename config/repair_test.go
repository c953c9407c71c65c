package config_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin"
)

// reach calls through a link, and says what the call reached and how long that took.
func reach(ctx context.Context, use func(context.Context, func(*Part) error) error) string {
	start, reached := time.Now(), ""
	err := use(ctx, func(p *Part) error {
		reached += kin.HealthOf(p).Condition.String() + " "
		return nil
	})
	if errors.Is(err, kin.ErrNoTarget) {
		reached += "nothing "
	}
	return fmt.Sprint(reached, "after ", time.Since(start))
}

func TestUseWaitsForAFailedTargetsSuccessor(t *testing.T) {
	for name, pick := range map[string]func(*Part) func(context.Context, func(*Part) error) error{
		"Use":     func(user *Part) func(context.Context, func(*Part) error) error { return user.Peer.Use },
		"UseEach": func(user *Part) func(context.Context, func(*Part) error) error { return user.Uses.UseEach },
		"UseOne": func(user *Part) func(context.Context, func(*Part) error) error {
			return func(ctx context.Context, f func(*Part) error) error {
				return user.Uses.UseOne(ctx, func(kin.Snapshot[*Part]) int { return 0 }, f)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(w *world) {
				w.apply("a: {type: part}", "user: {type: part, peer: a, uses: [a]}")
				use := pick(w.part("user"))
				w.expect(reach(w.Context(), use), "ok after 0s")
				// In a crash loop the pause grows, until it is not worth waiting for.
				for _, want := range []string{"ok after 100ms", "ok after 200ms", "ok after 400ms", "ok after 800ms", "ok after 1.6s", "failed after 0s"} {
					w.crash("a")
					w.expect(reach(w.Context(), use), want)
				}
			})
		})
	}
}

func TestUseDoesNotWaitForWhatStaysDown(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: part}", "manual: {type: part, $restart: never}", "user: {type: part, peer: a, friend: manual}")
		user := w.part("user")
		w.crash("manual")
		w.expect(reach(w.Context(), user.Friend.Use), "failed after 0s")

		w.refuseToStart("a")
		w.crash("a")
		w.expect(reach(w.Context(), user.Peer.Use), "nothing after 100ms")
		w.expect(reach(w.Context(), user.Peer.Use), "nothing after 0s")
	})
	bubble(t, func(w *world) { // the attempt fails before it stops anything
		w.apply("a: {type: part}")
		user := kin.New[Hidden]()
		w.must(kin.Add(w.Context(), w.root, "made", user))
		w.Supervise(user, func() (kin.Instance, error) { return nil, errBroken })
		w.must(w.part("a").Any.Set(user))
		kin.Fail(user, errBroken)
		for _, want := range []time.Duration{100 * time.Millisecond, 0} {
			start := time.Now()
			w.must(w.part("a").Any.Use(w.Context(), func(*kin.Object) error { return nil }))
			w.expect(time.Since(start), want)
		}
	})
}

func TestWaitForARepairIsBounded(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: part}", "user: {type: part, peer: a}")
		user, stuck := w.part("user"), make(chan struct{})
		defer close(stuck)
		w.Supervise(w.part("a"), func() (kin.Instance, error) { <-stuck; return nil, errBroken })
		w.crash("a")

		_, held := user.Peer.Acquire()
		w.expect(held, &w.part("a").Object)
		held.Release()
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		w.expect(reach(ctx, user.Peer.Use), "failed after 1s")
		w.expect(reach(w.Context(), user.Peer.Use), "failed after 4s")
		w.expect(reach(w.Context(), user.Peer.Use), "failed after 0s")
	})
}

func TestWaitForARepairHoldsUpNoChange(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   string
	}{
		"the restart, which stops the caller first": {func(*world) {}, "failed after 100ms"},
		"an apply that removes both":                {func(w *world) { w.push() }, "failed after 0s"},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(w *world) {
				w.apply("a: {type: part}", "user: {type: part, base: a}")
				user, result := w.part("user"), make(chan string, 1)
				w.crash("a")
				kin.Go(user, func(ctx context.Context) error { result <- reach(ctx, user.Base.Use); return nil })
				synctest.Wait()
				c.change(w)
				w.expect(<-result, c.want)
			})
		})
	}
}
