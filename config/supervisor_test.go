package config_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

var errBroken = errors.New("broken")

// bubble runs f on a fake clock.
func bubble(t *testing.T, f func(w *world)) {
	synctest.Test(t, func(t *testing.T) { f(newWorld(t, config.Options{})) })
}

// pass lets time pass, and everything that is due then happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (w *world) crash(path string) {
	kin.Go(w.part(path), func(context.Context) error { return errBroken })
	synctest.Wait()
}

// refuseToStart makes the realize hooks at these paths fail, and no others.
func (w *world) refuseToStart(paths ...string) {
	w.journal.inject(func(entry string) error {
		if path, up := strings.CutPrefix(entry, "up "); up && slices.Contains(paths, path) {
			return errors.New("port taken")
		}
		return nil
	})
}

// failOnce makes the next hook that would write this entry in the journal fail.
func (w *world) failOnce(step string) {
	fault := errBroken
	w.journal.inject(func(entry string) (err error) {
		if entry == step {
			err, fault = fault, nil
		}
		return err
	})
}

// hang makes the realize hook at path wait, until the result is called.
func (w *world) hang(path string) (resume func()) {
	gate := make(chan struct{})
	w.journal.inject(func(entry string) error {
		if entry == "up "+path {
			<-gate
		}
		return nil
	})
	resume = sync.OnceFunc(func() { close(gate) })
	w.Cleanup(resume)
	return resume
}

// health lists what is not ok.
func (w *world) health() string {
	var lines []string
	for _, o := range w.Unhealthy(w.root) {
		lines = append(lines, strings.TrimPrefix(kin.Path(o), "/objects/")+" "+w.HealthOf(o).Condition.String())
	}
	return strings.Join(lines, ", ")
}

// push applies a document that may leave objects failed.
func (w *world) push(objects ...string) *config.Plan {
	w.Helper()
	plan, err := w.Apply(w.Context(), document(w, objects...))
	w.must(err)
	return plan
}

func (w *world) contains(text any, want string) {
	w.Helper()
	if got := fmt.Sprint(text); !strings.Contains(got, want) {
		w.Errorf("no %q in %q", want, got)
	}
}

func TestFailedObjectIsRebuilt(t *testing.T) {
	bubble(t, func(w *world) {
		objects := []string{"a: {type: part, label: x, token: hunter2, accounts: [{user: u, password: p}], peer: b, parts: [{id: i, level: 3}]}",
			"b: {type: part}", "c: {type: part}", "fixed: {type: part, base: 'a/parts[i]'}", "user: {type: part, peer: a}"}
		w.apply(objects...)
		w.must(w.part("a").Level.Set(7))
		w.must(w.part("a").Peer.Set(w.part("c")))
		old, user, revision := w.part("a"), w.part("user"), w.Status().Revision
		w.journal.take()
		w.crash("a")
		pass(99 * time.Millisecond)
		w.expect(w.health(), "a failed")
		pass(time.Millisecond)
		a := w.part("a")
		w.expect(w.health(), "")
		hooks := w.journal.take()
		w.expect(strings.LastIndex(hooks, "close") < strings.Index(hooks, "up") && strings.Count(hooks, "close") == 3, true)
		w.expect(a != old && w.part("user") == user && user.Peer.Get() == a && w.part("fixed").Base.Get() == w.part("a/parts[i]"), true)
		w.expect(fmt.Sprintln(a.Label, a.Token.Get(), a.Accounts, a.Level.Get(), w.part("a/parts[i]").Level.Get()), "x hunter2 [{u p}] 7 3\n")
		w.expect(fmt.Sprint(kin.HealthOf(a).Restarts, w.Status().Revision-revision, len(w.History())), "1 0 1")

		// The successors are still the document's.
		w.expect(len(w.Overrides()), 2)
		w.expect(w.apply(objects...), "keep a peer: c, set by hand (otherwise b); keep a level: 7, set by hand (otherwise 1)")
		w.must(w.Restart(w.Context(), a))
		w.must(w.Unset(&w.part("a").Object, "peer"))
		w.expect(w.part("a").Peer.Get(), w.part("b"))
		w.expect(w.apply("b: {type: part}"), "remove a (part); remove a/parts[i] (part); remove c (part); remove fixed (part); remove user (part)")
	})
}

func TestRestartOfAPart(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: box, width: 2, lid-level: 4, lid: {label: x}}", "b: {type: part, parts: [{id: x}, {id: y}]}")
		lid, b, x, y := w.part("a/lid"), w.part("b"), w.part("b/parts[x]"), w.part("b/parts[y]")
		w.crash("a/lid")
		w.crash("b/parts[x]")
		pass(time.Second)
		w.expect(w.part("a/lid") != lid && w.part("b/parts[x]") != x && w.part("b") == b && w.part("b/parts[y]") == y, true)
		w.expect(fmt.Sprint(w.part("a/lid").Label, w.part("a/lid").Level.Get(), w.Overrides()), "x4 []")

		// What code has added is left to that code.
		w.must(kin.Add(w.Context(), b, "worker", kin.New[Part]()))
		w.crash("b/worker")
		pass(time.Second)
		w.expect(w.part("b") != b && w.health() == "", true)
		w.checkDump()
	})
}

func TestCrashLoopBacksOff(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: part}")
		var pauses []time.Duration
		crashOnce := func() {
			start, old := time.Now(), w.part("a")
			w.crash("a")
			pass(time.Until(w.HealthOf(old).NextAttempt))
			w.expect(w.part("a") != old, true)
			pauses = append(pauses, time.Since(start))
		}
		for range 11 {
			crashOnce()
		}
		pass(11 * time.Second)
		crashOnce()
		w.expect(fmt.Sprint(pauses), "[100ms 200ms 400ms 800ms 1.6s 3.2s 6.4s 12.8s 25.6s 30s 30s 100ms]")
		w.expect(kin.HealthOf(w.part("a")).Restarts, 12)
		class, _ := kin.Lookup("part")
		w.expect(class.Instances(), 1)
	})
}

func TestRestartThatFailsIsRepeated(t *testing.T) {
	bubble(t, func(w *world) {
		objects := []string{"a: {type: part, peer: {level: 2}}", "fixed: {type: part, base: a}", "user: {type: part, peer: a}"}
		w.apply(objects...)
		w.must(w.part("a").Level.Set(7))
		w.refuseToStart("a")
		w.crash("a")
		pass(time.Minute)
		w.expect(kin.HealthOf(w.part("a")).Cause.Error(), "broken; and its restart failed: /objects/a: realize: port taken")

		// It fails no apply that leaves it alone.
		plan := w.push(append(objects, "other: {type: part, peer: a}")...)
		w.contains(plan, "restart /objects/a (part): it has failed")
		w.contains(plan.Failed, "port taken")

		w.refuseToStart()
		pass(time.Minute)
		w.expect(w.health(), "")
		w.expect(w.part("fixed").Base.Get() == w.part("a") && w.part("other").Peer.Get() == w.part("a"), true)
		w.expect(fmt.Sprint(w.part("a").Level.Get(), w.part("a/peer").Level.Get()), "7 2")
	})
}

func TestApplyMendsAnObjectThatIsDown(t *testing.T) {
	for _, mended := range []string{"a: {type: part, level: 2, peer: {}}", "a: {type: part, peer: {label: x}}", "a: {type: part}", "b: {type: part}"} {
		bubble(t, func(w *world) {
			w.apply("a: {type: part, peer: {}}")
			w.refuseToStart("a")
			w.crash("a")
			pass(time.Minute)
			w.refuseToStart()
			w.apply(mended)
			w.expect(w.health(), "")
		})
	}
}

func TestRestartNever(t *testing.T) {
	bubble(t, func(w *world) {
		const a = "a: {type: part, $restart: never, peer: {}, parts: [{id: x, $restart: on-failure}]}"
		w.apply(a)
		w.crash("a/peer")
		w.crash("a/parts[x]")
		pass(time.Hour)
		w.expect(w.health(), "a/peer failed")
		revision := w.Status().Revision
		w.expect(w.apply(a), "restart a/peer (part): it has failed")
		w.expect(w.health(), "")
		w.expect(w.Status().Revision, revision)

		w.crash("a")
		w.must(w.Restart(w.Context(), w.part("a")))
		w.expect(w.health(), "")
		w.expect(w.apply("a: {type: part, peer: {}, parts: [{id: x}]}"), "update a $restart: never -> on-failure; update a/peer $restart: never -> on-failure")
	})
}

func TestRestartOfAWorkingObjectComesBack(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: part}")
		a := w.part("a")
		w.failOnce("up a")
		w.expect(errors.Is(w.Restart(w.Context(), a), errBroken), true)
		w.expect(w.part("a") == a && kin.StateOf(a) == kin.Realized && w.health() == "", true)
	})
}

func TestRestartReportsAFailedFlush(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: flushing-part}")
		a := w.part("a")
		w.failOnce("flush a")
		w.contains(w.Restart(w.Context(), a), "restarted, but what it replaced did not stop cleanly: /objects/a: last flush")
		w.expect(w.part("a") != a && w.health() == "", true)
	})
}

func TestSuperviseObjectsOfGoCode(t *testing.T) {
	bubble(t, func(w *world) {
		build := func() (kin.Instance, error) {
			h := kin.New[Hidden]()
			return h, kin.Add(w.Context(), h, "inner", kin.New[Part]())
		}
		built, err := build()
		w.must(err)
		copied, alone, hidden := kin.New[Part](), kin.New[Part](), kin.New[Hidden]()
		copied.Label = "mine"
		objects := kin.ChildOf(w.root, "objects")
		for name, o := range map[string]kin.Instance{"built": built, "copied": copied, "alone": alone, "hidden": hidden} {
			w.must(kin.Add(w.Context(), objects, name, o))
		}
		w.Supervise(built, build)
		w.Supervise(copied, nil)
		w.must(w.part("built/inner").Level.Set(5))
		w.crash("alone")
		for range 2 {
			w.crash("built/inner")
			w.crash("copied")
			pass(time.Second)
			w.expect(w.health(), "alone failed")
		}
		w.expect(fmt.Sprint(w.part("copied").Label, w.part("built/inner").Level.Get()), "mine5")
		w.must(w.Restart(w.Context(), alone))
		w.expect(errors.Is(w.Restart(w.Context(), hidden), config.ErrUnmanaged), true)
	})
}

func TestRestartFindsTheClassByName(t *testing.T) {
	w := newWorld(t, config.Options{Modules: versionLoader{}})
	doc, err := config.Parse("t.yaml", []byte("{kin: 1, modules: {plug: '1'}, objects: {a: {type: plug, label: x, $restart: never}}}"))
	w.must(err)
	_, err = w.Apply(t.Context(), doc)
	w.must(err)
	w.must(w.part("a").Level.Set(7))
	staged, err := versionLoader{}.Stage(t.Context(), config.Module{ID: "plug", File: "2"})
	w.must(err)
	w.must(w.Restart(t.Context(), w.part("a")))
	eventually(t, "the old version", func() bool { return staged.Commit(t.Context()) == nil })
	a := w.part("a")
	w.expect(fmt.Sprint(a.Class().Module().Version(), a.Label, a.Level.Get()), "2x7")
	w.apply()
}

func TestApplyReportsAFailedObjectOnce(t *testing.T) {
	bubble(t, func(w *world) {
		w.refuseToStart("a")
		for range 50 { // what a restart leaves is gone in a moment
			plan := w.push("a: {type: part, $optional: true}")
			w.expect(fmt.Sprint(plan.Failed, plan.Draining), "[/objects/a: realize: port taken] []")
		}
	})
}

func TestOptionalObject(t *testing.T) {
	bubble(t, func(w *world) {
		w.refuseToStart("a")
		plan := w.push("a: {type: part, $optional: true, label: x, peer: {}}", "user: {type: part, peer: a}", "fixed: {type: part, base: a}")
		w.contains(plan.Failed, "/objects/a: realize: port taken")
		pass(time.Minute)
		w.expect(w.health(), "a failed")
		w.expect(w.part("user").Peer.Get() == nil, true)
		w.contains(w.dump(config.YAML), "$optional: true")
		w.refuseToStart()
		pass(time.Minute)
		w.expect(w.health(), "")
		w.expect(w.part("user").Peer.Get() == w.part("a") && w.part("fixed").Base.Get() == w.part("a") && w.part("a").Label == "x", true)
		w.checkDump()
	})
}

func TestOptionalReplacementIsHeldBack(t *testing.T) {
	version := func(label string, level int) []string {
		return []string{
			fmt.Sprintf("a: {type: part, $optional: true, label: %s, uses: [c], parts: [{id: %[1]s}]}", label),
			fmt.Sprintf("b: {type: box, $optional: true, width: %d}", len(label)),
			fmt.Sprintf("c: {type: part, level: %d}", level),
			"fixed: {type: part, base: a}",
		}
	}
	for _, ending := range []string{"retry", "go back"} {
		bubble(t, func(w *world) {
			w.apply(version("old", 1)...)
			a, fixed := w.part("a"), w.part("fixed")
			w.refuseToStart("a", "b/lid")
			plan := w.push(version("newer", 2)...)
			w.contains(plan.Failed, "its replacement did not realize, so the old object stays: /objects/a: realize: port taken")
			pass(time.Minute)
			kin.Degrade(a, nil)
			w.expect(w.health(), "a failed, b failed")
			w.expect(w.part("a") == a && w.part("fixed") == fixed && kin.StateOf(a) == kin.Realized && w.part("c").Level.Get() == 2, true)
			w.checkDump()

			// A document cannot go on without a replacement that it needs.
			_, err := w.Apply(w.Context(), document(w, append(version("newer", 2), "d: {type: part, peer: 'a/parts[newer]'}")...))
			w.contains(err, "port taken")

			if ending == "go back" {
				w.apply(version("old", 2)...)
				w.expect(w.part("a"), a)
			} else {
				revision := w.Status().Revision
				w.refuseToStart()
				pass(time.Minute)
				w.expect(w.Status().Revision, revision)
				w.expect(w.apply(version("newer", 2)...), "")
			}
			w.expect(w.health(), "")
		})
	}
}

func TestRetryBringsBackNothingThatWasDeleted(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: part, $optional: true}", "b: {type: part}")
		w.refuseToStart("a")
		w.push("a: {type: part, $optional: true, label: x}", "b: {type: part}")
		w.must(kin.Remove(w.Context(), w.part("b")))
		w.refuseToStart()
		pass(time.Minute)
		w.expect(kin.NumChildren(kin.ChildOf(w.root, "objects")), 1)
		w.expect(w.health(), "a failed")
	})
}

func TestDisabledObjects(t *testing.T) {
	w := newWorld(t, config.Options{})
	with := func(disabled bool) []string {
		return []string{
			fmt.Sprintf("a: {type: part, peer: b, friend: /objects/b/peer, uses: [b, c, b/peer], parts: [{$disabled: %t}, {level: 2}]}", disabled),
			fmt.Sprintf("b: {type: part, $disabled: %t, peer: {}}", disabled), "c: {type: part}"}
	}
	w.apply(with(false)...)
	second := w.part("a/parts[1]")
	w.contains(w.apply(with(true)...), "remove b (part): it is disabled")
	a := w.part("a")
	w.expect(a.Peer.Get() == nil && a.Uses.Get().Len() == 1 && a.Parts.Get().Len() == 1 && w.part("a/parts[1]") == second, true)
	w.apply(with(false)...)
	w.expect(a.Peer.Get() == w.part("b") && a.Uses.Get().Len() == 3, true)

	t.Setenv("KIN_TEST_OFF", "true")
	w.apply("a: {type: elsewhere, $disabled: {$env: KIN_TEST_OFF}, token: {$env: KIN_TEST_UNSET}}")
	w.refuse(kin.ErrNoObject, "a: {type: part, peer: c}", "b: {type: part, $disabled: true}")
}

func TestLogLevelAndBadPolicies(t *testing.T) {
	w := newWorld(t, config.Options{})
	w.apply("a: {type: part, $log: debug}")
	w.must(w.Restart(t.Context(), w.part("a")))
	w.expect(kin.LogLevel(w.part("a")), slog.LevelDebug)
	w.expect(w.apply("a: {type: part}"), "update a $log: debug -> inherited")
	w.expect(kin.LogLevel(w.part("a")), nil)
	for object, want := range map[string]string{
		"a: {type: part, $restart: always}":                "t.yaml:3:29: /objects/a: $restart: ",
		"a: {type: part, $optional: maybe}":                "$optional: ",
		"a: {type: part, $log: loud}":                      "$log: ",
		"a: {type: box, width: 1, $optionl: true}":         `did you mean "$optional"`,
		"a: {type: box, width: 1, lid: {$optional: true}}": "say this of the parent",
	} {
		_, err := w.Plan(t.Context(), document(t, object))
		w.contains(err, want)
	}
}

func TestThousandFailuresAtOnce(t *testing.T) {
	bubble(t, func(w *world) {
		const n = 1000
		var objects, names []string
		for i := range n {
			names = append(names, fmt.Sprint("p", i))
			objects = append(objects, fmt.Sprintf("p%d: {type: part, label: l%[1]d, peer: %s}", i, []string{"hub", names[i/2]}[min(i, 1)]))
		}
		objects = append(objects, "hub: {type: part}", "all: {type: part, uses: ["+strings.Join(names, ", ")+"]}")
		w.push(objects...)
		for _, name := range names {
			kin.Fail(w.part(name), errBroken)
		}
		pass(time.Second)
		w.expect(w.health(), "")
		for i, p := range slices.Collect(w.part("all").Uses.Get().All()) {
			if p != w.part(names[i]) || p.Label != fmt.Sprint("l", i) || kin.HealthOf(p).Restarts != 1 || i > 0 && p.Peer.Get() != w.part(names[i/2]) {
				t.Fatalf("%s has the label %s and %d restarts", names[i], p.Label, kin.HealthOf(p).Restarts)
			}
		}
		w.expect(w.push(objects...).String(), "")
	})
}

func TestRestartsAndAppliesPassEachOther(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: part}", "b: {type: part}")
		resume := w.hang("a")
		w.crash("a")
		pass(time.Second)
		w.crash("b")
		pass(100 * time.Millisecond)
		w.expect(w.health(), "a failed")
		w.push("a: {type: part}", "b: {type: part, label: x}")
		resume()
		pass(0)
		w.expect(w.health(), "")

		resume = w.hang("c")
		var applying sync.WaitGroup
		applying.Go(func() { w.push("a: {type: part}", "b: {type: part, label: x}", "c: {type: part}") })
		pass(time.Second)
		w.crash("b")
		pass(time.Second)
		w.expect(w.health(), "")
		resume()
		applying.Wait()
		w.expect(w.apply("a: {type: part}"), "remove b (part); remove c (part)")
	})
}

func TestApplyWaitsForARestartThatItOnlyNeeds(t *testing.T) {
	bubble(t, func(w *world) {
		w.apply("a: {type: part}", "user: {type: part, peer: a}")
		time.AfterFunc(10*time.Second, w.hang("a"))
		w.crash("a")
		pass(time.Second)
		w.push("a: {type: part}", "user: {type: part, peer: a, label: x}")
		w.expect(w.health(), "")
		w.expect(kin.HealthOf(w.part("a")).Restarts, 1)
	})
}

func TestApplyAndCloseCutARestartShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, config.Options{})
		w.apply("a: {type: part}")
		resume := w.hang("a")
		w.crash("a")
		pass(time.Second)
		w.journal.inject(nil)
		start := time.Now()
		w.push("a: {type: part, label: x}")
		w.expect(time.Since(start) < 5*time.Second && w.part("a").Label == "x", true)
		resume()
		pass(time.Minute)
		w.expect(w.health(), "")

		w.crash("a")
		w.journal.take()
		w.must(kin.Unrealize(w.Context(), w.root))
		pass(time.Hour)
		w.expect(w.journal.take(), "down a")
	})
}

// On the real clock, so that the race detector sees real interleavings.
func TestRestartsRaceAppliesAndClose(t *testing.T) {
	class, _ := kin.Lookup("part")
	for seed := range uint64(5) {
		root := kin.NewRoot()
		kin.Provide(root, slog.New(slog.DiscardHandler))
		m := config.New(root, config.Options{})
		version := func(i int) *config.Document {
			return document(t, fmt.Sprintf("a: {type: part, label: l%d, peer: b, parts: [{id: x%d}]}", i/3, i/5),
				fmt.Sprintf("b: {type: part, level: %d}", i%9), "c: {type: part, base: b}", fmt.Sprintf("d: {type: lone-part, $optional: true, label: l%d, peer: c}", i/2))
		}
		var troublemakers sync.WaitGroup
		ctx, stop := context.WithCancel(t.Context())
		objects := kin.ChildOf(root, "objects")
		for i := range uint64(3) {
			random := rand.New(rand.NewPCG(seed, i))
			troublemakers.Go(func() {
				for ctx.Err() == nil {
					o := kin.ChildOf(objects, string(rune('a'+random.IntN(4))))
					if o != nil && random.IntN(2) == 0 {
						kin.Fail(o, errBroken)
					} else if o != nil {
						m.Restart(ctx, o) // it may just have been replaced
					}
					time.Sleep(time.Duration(random.IntN(300)) * time.Microsecond)
				}
			})
		}
		for i := range 30 {
			if _, err := m.Apply(t.Context(), version(i)); err != nil {
				t.Errorf("seed %d, apply %d: %v", seed, i, err)
				break
			}
			if left := m.Overrides(); len(left) > 0 {
				t.Errorf("after apply %d: %v", i, left)
			}
		}
		if err := kin.Close(t.Context(), root); err != nil {
			t.Error(err)
		}
		stop()
		troublemakers.Wait()
		eventually(t, "the last object", func() bool { return class.Instances() == 0 })
	}
}
