package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

func (w *world) outcomes() string {
	var lines []string
	for _, e := range w.History() {
		lines = append(lines, fmt.Sprint(e.Revision, " ", e.Outcome, " ", e.Source))
	}
	return strings.Join(lines, "; ")
}

func (w *world) rollback(revision uint64) {
	w.Helper()
	plan, err := w.PlanRollback(w.Context(), revision)
	w.must(err)
	done, err := w.Rollback(w.Context(), revision, plan.Revision)
	w.must(err)
	w.expect(done.String(), plan.String())
}

func TestRollbackBringsBackSecrets(t *testing.T) {
	w, file := newWorld(t, config.Options{}), filepath.Join(t.TempDir(), "pw")
	with := func(secret, b string) {
		t.Setenv("KIN_TEST_TOKEN", secret+"env")
		w.must(os.WriteFile(file, []byte(secret+"file"), 0o600))
		w.apply(fmt.Sprintf("a: {type: part, token: {$env: KIN_TEST_TOKEN}, accounts: [{user: u, password: {$file: %q}}]}", file), b)
	}
	secrets := func() string {
		return fmt.Sprintln(w.part("a").Token.Get(), w.part("a").Accounts[0].Password, w.part("b").Token.Get())
	}
	with("hunter1", "b: {type: part, token: hunter1b}")
	_, err := w.Rollback(t.Context(), 0, 0)
	w.expect(errors.Is(err, config.ErrNoRevision), true)
	with("hunter1", "b: {type: part, level: 2, token: {$keep: true}}")
	w.refuse(kin.ErrNoClass, "a: {type: prat}")
	with("hunter2", "b: {type: part, token: hunter2b}")
	w.must(os.Remove(file))

	w.rollback(0)
	w.expect(secrets(), "hunter1env hunter1file hunter1b\n")
	w.rollback(4)
	w.expect(secrets(), "hunter2env hunter2file hunter2b\n")
	w.rollback(1)
	w.rollback(5)
	w.expect(secrets(), "hunter1env hunter1file hunter1b\n")
	w.expect(w.outcomes(), "2 applied t.yaml; 3 applied t.yaml; 3 refused t.yaml; 4 applied t.yaml; 5 applied rollback to revision 3; "+
		"6 applied rollback to revision 4; 7 applied rollback to revision 1; 8 applied rollback to revision 5")
	if shown := fmt.Sprintf("%+v", w.History()) + w.dump(config.YAML); strings.Contains(shown, "hunter") {
		t.Errorf("a secret is in\n%s", shown)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	w := newWorld(t, config.Options{})
	for i := range 25 {
		w.push(fmt.Sprintf("a: {type: part, label: l%d}", i))
	}
	for range 40 {
		w.refuse(kin.ErrNoClass, "a: {type: prat}")
	}
	w.expect(len(w.History()), 50)
	_, err := w.Rollback(t.Context(), 6, 0)
	w.contains(err, "no revision 6; it has 1, 7, 8")
	w.rollback(7)
	w.expect(w.part("a").Label, "l5")
}

func TestTrial(t *testing.T) {
	try := func(w *world, objects ...string) {
		w.Helper()
		plan, err := w.ApplyWith(w.Context(), document(w, objects...), config.ApplyOptions{ConfirmWithin: time.Minute})
		w.must(err)
		w.expect(plan.Trial.Fallback, uint64(2))
	}
	const first, second, third, other = "a: {type: part, label: first}", "a: {type: part, label: second}", "a: {type: part, label: third}", "b: {type: part}"
	for _, test := range []struct {
		name   string
		then   func(*world)
		label  string
		source string
	}{
		{"confirmed", func(w *world) { pass(59 * time.Second); _, err := w.Confirm(); w.must(err); w.crash("a") }, "second", "t.yaml"},
		{"late", func(w *world) {
			pass(time.Minute)
			_, err := w.Confirm()
			w.contains(err, "revision 3 was rolled back, as it was not confirmed in time")
			w.expect(w.RolledBack(document(w, second, other)) && !w.RolledBack(document(w, third, other)), true)
		}, "first", "as it was not confirmed in time"},
		{"its object fails", func(w *world) { w.crash("a"); w.expect(w.part("a").Label, "first") }, "first", "as /objects/a failed"},
		{"another fails", func(w *world) { w.crash("b"); pass(time.Second); w.expect(w.part("a").Label, "second") }, "first", "in time"},
		{"reloaded", func(w *world) { w.push(second, other) }, "first", "in time"},
		{"superseded", func(w *world) { w.push(third, other) }, "third", "t.yaml"},
		{"extended", func(w *world) {
			pass(50 * time.Second)
			try(w, third, other)
			pass(50 * time.Second)
			w.expect(w.part("a").Label, "third")
		}, "first", "rollback to revision 2"},
		{"an optional object does not realize", func(w *world) {
			w.refuseToStart("c")
			try(w, second, other, "c: {type: part, $optional: true}")
		}, "first", "as /objects/c failed"},
		{"the way back is blocked for a while", func(w *world) { w.refuseToStart("a"); pass(2 * time.Minute); w.refuseToStart() }, "first", "in time"},
	} {
		t.Run(test.name, func(t *testing.T) {
			bubble(t, func(w *world) {
				w.push(first, other)
				try(w, second, other)
				test.then(w)
				pass(time.Hour)
				history := w.History()
				w.expect(w.part("a").Label, test.label)
				w.contains(history[len(history)-1].Source, test.source)
				w.expect(w.Status().Trial == nil && w.health() == "", true)
			})
		})
	}
}

func TestTrialOfAnUpdate(t *testing.T) {
	const before = "a: {type: part, $restart: never, parts: [{id: x}]}"
	for _, test := range []struct {
		keys, earlier, later string // what is tried, and what fails before and after that
		undone               bool
	}{
		{"parts: [{id: x}], level: 2", "", "a", true},
		{"parts: [{id: x}], level: 2", "", "a/parts[x]", true},
		{"parts: [{id: x}], level: 2", "a", "", false},
		{"parts: [{id: x}], level: 2", "a", "a", true},
		{"parts: [{id: x}, {id: y}]", "", "a", true},
		{"parts: [{id: x}, {id: y}]", "", "a/parts[x]", false},
		{"parts: [{id: x}], $log: debug", "", "a", false},
	} {
		bubble(t, func(w *world) {
			crash := func(path string) {
				if path != "" {
					w.crash(path)
				}
				pass(time.Second)
			}
			w.push(before)
			crash(test.earlier)
			_, err := w.ApplyWith(w.Context(), document(w, "a: {type: part, $restart: never, "+test.keys+"}"), config.ApplyOptions{ConfirmWithin: time.Hour})
			w.must(err)
			crash(test.later)
			if undone := w.Status().Trial == nil; undone != test.undone {
				w.Errorf("%+v: %s", test, w.outcomes())
			}
		})
	}
}

func TestSetSinceThePlanConflicts(t *testing.T) {
	for _, next := range []string{"a: {type: part, level: 3}", "a: {type: part, level: 3, label: x}"} {
		w := newWorld(t, config.Options{})
		w.apply("a: {type: part, level: 2}")
		doc := document(t, next)
		applyAfter := func(set func() error) error {
			plan, err := w.Plan(t.Context(), doc)
			w.must(errors.Join(err, set()))
			_, err = w.ApplyAt(t.Context(), doc, plan.Revision)
			return err
		}
		for _, level := range []int8{7, 8} {
			err := applyAfter(func() error { return w.part("a").Level.Set(level) })
			w.expect(errors.Is(err, config.ErrConflict) && w.part("a").Level.Get() == level, true)
			w.contains(err, "/objects/a level")
		}
		w.must(applyAfter(func() error { return w.part("a").Token.Set("hunter2") }))
		w.expect(w.part("a").Level.Get(), int8(3))
		w.expect(fmt.Sprint(w.Overrides()), "[{/objects/a token (secret) (secret)}]")
	}
}
