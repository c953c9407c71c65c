package config_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

func TestEdits(t *testing.T) {
	const a, b = "a: {type: part}", "b: {type: part}"
	for _, test := range []struct {
		name          string
		before, after []string
		plan, hooks   string
	}{
		{"respelt", []string{"a: {type: part, size: 1024K, level: 0x2}"}, []string{"a: {level: 2, label: '', type: part}"}, "", ""},
		{"add", nil, []string{"a: {type: part, peer: b}", b}, "add a (part); add b (part)", "up b, up a"},
		{"remove", []string{"a: {type: part, peer: b}", b}, nil, "remove a (part); remove b (part)", "down a, close a, down b, close b"},
		{"live", []string{a}, []string{"a: {type: part, level: 2}"}, "update a level: 1 -> 2", ""},
		{"live removed", []string{"a: {type: part, level: 2}"}, []string{a}, "update a level: 2 -> 1", ""},
		{"computed", []string{a}, []string{"a: {type: part, mode: x}"}, `update a mode: "" -> "x"`, "set a"},
		{"not live", []string{"a: {type: part, peer: b}", b}, []string{"a: {type: part, peer: b}", "b: {type: part, label: x}"},
			"replace b (part): label changed, and is not live", "hand b, up b, down b, close b"},
		{"not live removed", []string{"a: {type: part, label: x}"}, []string{a}, "replace a (part): label was removed, and is not live", ""},
		{"with children", []string{"a: {type: part, peer: {}}", "b: {type: part, peer: a/peer}"}, []string{"a: {type: part, label: x, peer: {}}", "b: {type: part, peer: a/peer}"},
			"replace a (part): label changed, and is not live; replace a/peer (part): its owner is replaced", ""},
		{"fixed link", []string{"a: {type: part, base: b}", b}, []string{"a: {type: part, base: b}", "b: {type: part, label: x}"},
			"replace a (part): it is fixed to b, which is replaced; replace b (part): label changed, and is not live", ""},
		{"type", []string{a}, []string{"a: {type: box, width: 1}"}, "replace a (box): its type changed from part", ""},
		{"relink", []string{"a: {type: part, peer: b}", b}, []string{"a: {type: part, peer: c}", "c: {type: part}"},
			"update a peer: b -> c; add c (part); remove b (part)", "up c, down b, close b"},
		{"reverse a link", []string{"a: {type: part, peer: b}", b}, []string{a, "b: {type: part, peer: a}"}, "update a peer: b -> nothing; update b peer: nothing -> a", ""},
		{"reverse a link by a new child", []string{"a: {type: part, peer: b}", b}, []string{a, "b: {type: part, peer: {peer: a}}"},
			"update a peer: b -> nothing; update b peer: nothing -> b/peer; add b/peer (part)", "up b/peer"},
		{"link to inline", []string{"a: {type: part, peer: b}", b}, []string{"a: {type: part, peer: {}}"}, "update a peer: b -> a/peer; add a/peer (part); remove b (part)", ""},
		{"inline to link", []string{"a: {type: part, peer: {}}"}, []string{"a: {type: part, peer: b}", b}, "update a peer: a/peer -> b; add b (part); remove a/peer (part)", ""},
		{"weak cycle", nil, []string{"a: {type: part, peer: b}", "b: {type: part, friend: a}"}, "add a (part); add b (part)", "up b, up a"},
		{"insert", []string{"a: {type: part, parts: [{id: x}, {id: z}]}"}, []string{"a: {type: part, parts: [{id: x}, {id: y}, {id: z}]}"},
			"update a parts: 1 added; add a/parts[y] (part)", "up a/parts[y]"},
		{"reorder", []string{"a: {type: part, parts: [{id: x}, {id: y}, {id: z}]}"}, []string{"a: {type: part, parts: [{id: z}, {id: x}]}"},
			"update a parts: 1 removed, reordered; remove a/parts[y] (part)", "down a/parts[y], close a/parts[y]"},
		{"replace an item", []string{"a: {type: part, parts: [{id: x}, {id: y}]}"}, []string{"a: {type: part, parts: [{id: x, label: x}, {id: y}]}"},
			"replace a/parts[x] (part): label changed, and is not live", ""},
		{"mixed list", []string{"a: {type: part, uses: [b, {}]}", b}, []string{"a: {type: part, uses: [{}, b, b]}", b}, "update a uses: 1 added", ""},
		{"embedded live", []string{"a: {type: box, width: 1}"}, []string{"a: {type: box, width: 1, lid: {level: 3}}"}, "update a/lid level: 1 -> 3", ""},
		{"embedded not live", []string{"a: {type: box, width: 1}", "b: {type: part, peer: lid}"}, []string{"a: {type: box, width: 1, lid: {label: x}}", "b: {type: part, peer: lid}"},
			"replace a (box): its part lid is replaced; replace a/lid (part): label changed, and is not live", ""},
		{"alias", []string{"a: {type: box, width: 1, lid-level: 2}"}, []string{"a: {type: box, width: 1, lid-level: 3}"}, "update a lid-level: 2 -> 3", ""},
		{"alias removed", []string{"a: {type: box, width: 1, lid-level: 2}"}, []string{"a: {type: box, width: 1}"}, "update a lid-level: 2 -> 1", ""},
		{"exclusive", []string{"a: {type: lone-part}"}, []string{"a: {type: lone-part, label: x}"}, "replace a (lone-part): label changed, and is not live", "down a, close a, hand a, up a"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, config.Options{})
			w.apply(test.before...)
			w.expect(w.apply(test.after...), test.plan)
			if hooks := w.journal.take(); test.hooks != "" || !strings.Contains(test.plan, "(") {
				w.expect(hooks, test.hooks)
			}
			w.apply(test.before...)
		})
	}
}

func TestScalarsFollowTheirProperty(t *testing.T) {
	w := newWorld(t, config.Options{})
	for _, label := range []string{"1.10", "no", "007", "2001-01-01", "1e3", "0x10", "true"} {
		w.apply("a: {type: part, label: " + label + "}")
		w.expect(w.part("a").Label, label)
	}
	for text, size := range map[string]uint64{"64M": 64 << 20, "64MiB": 64 << 20, "64MB": 64e6, `"1K"`: 1024, "010": 10} {
		w.apply("a: {type: part, size: " + text + "}")
		w.expect(uint64(w.part("a").Size), size)
	}
	w.apply(`a: {type: part, label: " \t\e\u2028~\n", notes: {$$env: null x, "<<": "null", "": "1e999"}, extra: [1, "1", 1.0, {$$$file: ~}]}`)
	w.expect(w.part("a").Notes.Get()["$env"], "null x")
}

func TestValuesSetByHand(t *testing.T) {
	w := newWorld(t, config.Options{})
	others := []string{"b: {type: part}", "c: {type: part}"}
	apply := func(keys string) string { return w.apply(append(others, "a: {type: part, peer: b, "+keys+"}")...) }
	apply("level: 2")
	w.must(w.part("a").Level.Set(7))
	w.must(w.part("a").Peer.Set(w.part("c")))
	const kept = "keep a peer: c, set by hand (otherwise b); keep a level: 7, set by hand (otherwise 2)"
	w.expect(apply("level: 2"), kept)
	w.expect(apply("level: 2, label: x"), "replace a (part): label changed, and is not live; "+kept)
	w.expect(w.part("a").Level.Get(), int8(7))
	w.expect(w.part("a").Peer.Get(), w.part("c"))
	w.refuse(kin.ErrInUse, others[0], "a: {type: part, peer: b, level: 2, label: x}")

	w.must(w.Unset(&w.part("a").Object, "peer"))
	w.expect(w.part("a").Peer.Get(), w.part("b"))
	w.expect(apply("level: 3, label: x"), "update a level: 7 -> 3: overrides a value set by hand")
	w.must(w.part("a").Level.Set(7))
	w.must(w.Unset(&w.part("a").Object, "level"))
	w.expect(w.part("a").Level.Get(), int8(3))
	w.expect(apply("level: 3, label: x"), "")
}

func TestObjectsMadeByHand(t *testing.T) {
	w := newWorld(t, config.Options{})
	w.apply("a: {type: part, parts: [{id: x}]}", "b: {type: part}")
	mine := kin.New[Part]()
	mine.Label = "mine"
	w.must(kin.Add(t.Context(), mine, "peer", kin.New[Part]()))
	w.must(mine.Uses.Set(w.part("b")))
	w.must(kin.Add(t.Context(), kin.ChildOf(w.root, "objects"), "mine", mine))
	w.must(kin.Add(t.Context(), w.part("a"), "parts[mine]", kin.New[Part]()))

	w.refuse(kin.ErrInUse, "a: {type: part}")
	w.refuse(kin.ErrExists, "b: {type: part}", "mine: {type: part, level: 5}")
	w.refuse(kin.ErrExists, "b: {type: part}", "mine: {type: part, peer: {level: 5}}")
	w.expect(w.apply("a: {type: part, peer: mine, parts: [{id: y}]}", "b: {type: part}"),
		"update a peer: nothing -> mine; update a parts: 1 added, 1 removed; add a/parts[y] (part); remove a/parts[x] (part)")
	w.expect(w.part("a").Parts.Get().Len(), 2)

	// A dump names it, which does not make it the document's.
	dump, err := config.Parse("dump", []byte(w.dump(config.YAML)))
	w.must(err)
	w.applyDocument(dump)
	w.expect(w.apply("b: {type: part}"), "remove a (part); remove a/parts[y] (part)")
	w.expect(w.part("mine"), mine)

	w.must(kin.Remove(t.Context(), mine))
	w.must(kin.Remove(t.Context(), w.part("b")))
	w.expect(w.apply("b: {type: part}"), "add b (part)")
}

func TestSecrets(t *testing.T) {
	const marker = "hunter2"
	t.Setenv("KIN_TEST_TOKEN", marker+"env")
	dir := t.TempDir()
	w := newWorld(t, config.Options{})
	w.must(os.WriteFile(filepath.Join(dir, "pw"), []byte(marker+"file\n"), 0o600))
	doc, err := config.Parse(filepath.Join(dir, "t.yaml"), []byte(`{kin: 1, objects: {
		a: {type: part, token: {$env: KIN_TEST_TOKEN}},
		b: {type: part, token: hunter2, accounts: [{user: x, password: hunter2x}, {user: y, password: {$file: pw}}]}}}`))
	w.must(err)
	shown := w.applyDocument(doc) + w.dump(config.YAML) + w.dump(config.JSON)
	w.expect(w.part("b").Accounts[1].Password, marker+"file")
	for _, want := range []string{"token: {$env: KIN_TEST_TOKEN}", "token: {$keep: true}", "password: {$keep: true}", "password: {$file: "} {
		if !strings.Contains(shown, want) {
			t.Errorf("no %q in\n%s", want, shown)
		}
	}
	w.must(w.part("a").Token.Set(marker + "hand"))
	shown += w.applyDocument(doc)
	shown += w.apply("a: {type: part, token: hunter2new}", "b: {type: part, label: x, token: {$keep: true}, accounts: [{user: x, password: {$keep: true}}]}")
	w.expect(w.part("b").Token.Get()+w.part("b").Accounts[0].Password, marker+marker+"x")

	for _, bad := range []string{
		"b: {type: part, accounts: [{user: other, password: {$keep: true}}]}",
		"b: {type: part, label: {$keep: true}}",
		"c: {type: part, token: {$keep: true}}",
		"b: {type: part, token: [hunter2], accounts: [{user: x, password: {hunter2: 1}}]}",
	} {
		_, err := w.Apply(t.Context(), document(t, bad))
		if err == nil {
			t.Fatalf("%s was applied", bad)
		}
		shown += err.Error()
	}
	if shown += fmt.Sprint(w.Status()); strings.Contains(shown, marker) {
		t.Errorf("a secret is in\n%s", shown)
	}
}

func TestRevisions(t *testing.T) {
	w := newWorld(t, config.Options{})
	w.apply("a: {type: part}")
	revision := w.Status().Revision
	var wg sync.WaitGroup
	for level := range 4 {
		doc := document(t, fmt.Sprintf("a: {type: part, level: %d}", level+2))
		wg.Go(func() { w.ApplyAt(t.Context(), doc, revision) })
	}
	wg.Wait()
	w.refuse(kin.ErrNoClass, "a: {type: prat}")
	s := w.Status()
	w.expect(fmt.Sprint(s.Revision-revision, s.Applied, s.Conflicts, s.Refused), "1 2 3 1")
}

// Each step of a large apply fails in turn, first by an error and then by a panic.
func TestFailureAtEachStep(t *testing.T) {
	before := []string{"a: {type: part, peer: b, parts: [{id: x}, {id: y}]}", "b: {type: part, peer: {}}", "c: {type: lone-part}", "d: {type: part}", "e: {type: part}"}
	after := []string{"a: {type: part, level: 2, mode: m, peer: b, uses: [f], parts: [{id: z, mode: m}, {id: x, label: x}]}",
		"b: {type: part, label: x, peer: {}}", "c: {type: lone-part, label: x}", "e: {type: part, mode: m}", "f: {type: part, peer: c}"}
	errInjected := errors.New("injected")
	class, _ := kin.Lookup("part")
	for _, panics := range []bool{false, true} {
		w := newWorld(t, config.Options{})
		w.apply(before...)
		tree, instances := w.snapshot(), class.Instances()
		var events []string
		kin.Watch(w.root, kin.Added|kin.Removed|kin.ValueChanged, func(e kin.Event) {
			if e.Kind == kin.Added && kin.StateOf(e.Object) != kin.Realized {
				t.Errorf("a watcher saw %s half built", e.Path)
			}
			if e.Property != "mode" { // a setter cannot be staged, only undone
				events = append(events, e.Path)
			}
		})
		step := 0
		for ; ; step++ {
			countdown := step
			w.journal.inject(func(entry string) error {
				if strings.HasPrefix(entry, "down") || strings.HasPrefix(entry, "close") {
					return nil
				}
				if countdown--; countdown != -1 {
					return nil
				} else if panics {
					panic(errInjected)
				}
				return errInjected
			})
			plan, err := w.Apply(t.Context(), document(t, after...))
			if err == nil {
				break
			}
			if !errors.Is(err, errInjected) || !strings.Contains(err.Error(), "/objects/") || plan.Applied {
				t.Fatalf("step %d: %v", step, err)
			}
			if now := w.snapshot(); now != tree || class.Instances() != instances || events != nil {
				t.Fatalf("after %v the tree is\n%swant\n%sinstances: %d, want %d; events: %v", err, now, tree, class.Instances(), instances, events)
			}
		}
		w.expect(step, 13)
	}
}

func TestInspectionDuringApplies(t *testing.T) {
	w := newWorld(t, config.Options{})
	w.apply("a: {type: part, token: hunter2, peer: {}}")
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for ctx.Err() == nil {
			if dump, err := w.Dump(config.JSON); err != nil || strings.Contains(string(dump), "hunter2") {
				t.Errorf("dump: %s%v", dump, err)
			}
			if o, err := kin.Resolve(w.root, "/objects/a"); err == nil {
				kin.Set(o, "level", 5) // either may meet an object that has just gone
				w.Unset(o, "level")
			}
		}
	})
	for i := range 100 {
		_, err := w.Apply(t.Context(), document(t, fmt.Sprintf("a: {type: part, token: hunter2, label: %d, peer: {level: %d}, parts: [{id: %d}]}", i/3, i%2, i/7)))
		w.expect(err, nil)
	}
	stop()
	wg.Wait()
}

func TestHungHook(t *testing.T) {
	w := newWorld(t, config.Options{})
	w.apply("a: {type: part}")
	hung, resume := make(chan struct{}), make(chan struct{})
	w.journal.inject(func(entry string) error {
		if entry == "up b" {
			close(hung)
			<-resume
		}
		return nil
	})
	ctx, deadline := context.WithCancel(t.Context())
	failed := make(chan error)
	doc := document(t, "a: {type: part}", "b: {type: part}")
	go func() {
		_, err := w.Apply(ctx, doc)
		failed <- err
	}()
	<-hung
	if dump := w.dump(config.YAML); !strings.Contains(dump, "a:") || strings.Contains(dump, "b:") {
		t.Errorf("meanwhile the dump is\n%s", dump)
	}
	deadline()
	if err := <-failed; err == nil || !strings.Contains(err.Error(), "t.yaml:4:3: /objects/b: realize") {
		t.Fatal(err)
	}
	w.journal.inject(nil)
	w.apply("a: {type: part}", "b: {type: part}")
	w.journal.take()
	close(resume)
	var late string
	eventually(t, "the late finisher", func() bool { late += w.journal.take(); return strings.Contains(late, "close") })
	w.expect(strings.Count(late, "down b")+strings.Count(late, "close b"), 2)
	w.expect(kin.StateOf(w.part("b")), kin.Realized)
}

func TestDrainDeadline(t *testing.T) {
	w := newWorld(t, config.Options{})
	w.apply("a: {type: part}")
	old := w.part("a")
	old.Retain()
	kin.Provide(old, kin.Deadlines{Drain: time.Millisecond})
	plan, err := w.Apply(t.Context(), document(t, "a: {type: part, label: x}"))
	if !plan.Applied || err != nil || fmt.Sprint(plan.Draining) != "[/objects/a: held by 1 user]" {
		t.Errorf("got %q, %v", plan.Draining, err)
	}
	w.apply("a: {type: part, label: y}") // the drain does not stand in its way
	old.Release()
	eventually(t, "the old object", func() bool { return kin.StateOf(old) == kin.Finalized })
}

func TestLinksOutsideTheDocument(t *testing.T) {
	w := newWorld(t, config.Options{})
	machine := kin.New[Part]()
	w.must(kin.Add(t.Context(), machine, "peer", kin.New[Part]()))
	w.must(machine.Friend.Set(machine.Peer.Get()))
	w.must(kin.Add(t.Context(), w.root, "machine", machine))
	t.Setenv("KIN_TEST_LINK", "/machine/friend")
	w.apply("a: {type: part, notes: , uses: [machine, {$env: KIN_TEST_LINK}, /objects/b/base/base], base: /machine}", "b: {type: part, base: c}", "c: {type: part, base: machine}")
	paths, _ := kin.Get[[]string](w.part("a"), "uses")
	w.expect(fmt.Sprint(paths), "[/machine /machine/peer /machine]")
	w.refuse(kin.ErrNoObject, "a: {type: part, peer: /objects/b}") // it runs, but would go
}

func TestFailureOfASmallEditHasItsPosition(t *testing.T) {
	w, refusal := newWorld(t, config.Options{}), errors.New("refused")
	w.apply("a: {type: part, parts: [{id: p, label: x}]}")
	w.journal.inject(func(entry string) error {
		if entry == "up a/parts[p]" {
			return refusal
		}
		return nil
	})
	err := w.refuse(refusal, "# this moves the object", "a: {type: part, parts: [{id: p, label: y}]}")
	if want := "t.yaml:4:27: /objects/a/parts[p]: "; !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %q, want it to start with %q", err, want)
	}
}
