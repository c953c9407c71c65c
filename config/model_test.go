package config_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

// randomPart writes the keys of a part that links only to the given targets.
func randomPart(r *rand.Rand, targets []string, depth int) string {
	var keys []string
	sometimes := func(format string, value func() any) {
		if r.IntN(3) == 0 {
			keys = append(keys, fmt.Sprintf(format, value()))
		}
	}
	slot := func(id string) string {
		if len(targets) > 0 && (depth == 0 || r.IntN(2) == 0) {
			return targets[r.IntN(len(targets))]
		}
		return "{" + id + randomPart(r, targets, max(0, depth-1)) + "}"
	}
	list := func(item func(id string) string) any {
		var items []string
		for _, id := range r.Perm(3)[:r.IntN(4)] {
			items = append(items, item(fmt.Sprintf("id: i%d, ", id)))
		}
		return strings.Join(items, ", ")
	}
	sometimes("level: %v", func() any { return r.IntN(3) })
	sometimes("label: %v", func() any { return r.IntN(4) / 3 })
	if r.IntN(3) == 0 {
		sometimes("type: %v", func() any { return "lone-part" })
	}
	if depth > 0 || len(targets) > 0 {
		sometimes("peer: %v", func() any { return slot("") })
		sometimes("friend: %v", func() any { return slot("") })
		sometimes("uses: [%v]", func() any { return list(slot) })
	}
	if depth > 0 {
		sometimes("base: %v", func() any { return slot("") })
		sometimes("parts: [%v]", func() any {
			return list(func(id string) string { return "{" + id + randomPart(r, targets, depth-1) + "}" })
		})
	}
	return strings.Join(keys, ", ")
}

// describe spells a tree without the identity of its objects.
func describe(root *kin.Object) string {
	var lines []string
	for o := range kin.Walk(root) {
		line := fmt.Sprint(kin.Path(o), " ", o.Class().Name(), " ", kin.StateOf(o))
		if p, ok := kin.As[*Part](o); ok {
			line += fmt.Sprint(" ", p.Label, " ", p.Level.Get())
			for _, name := range []string{"peer", "friend", "base"} {
				path, _ := kin.Get[string](o, name)
				line += " " + name + "=" + path
			}
			for _, name := range []string{"uses", "parts"} {
				paths, _ := kin.Get[[]string](o, name)
				line += fmt.Sprint(" ", paths)
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// Whatever ran before, an apply gives the tree that a fresh start would.
func TestApplyMatchesFreshStart(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(t, config.Options{})
			for range 8 {
				var objects, targets []string
				for _, i := range r.Perm(4)[:r.IntN(5)] {
					objects = append(objects, fmt.Sprintf("o%d: {<<: {type: part}, %s}", i, randomPart(r, targets, 2)))
					targets = append(targets, fmt.Sprint("/objects/o", i))
				}
				t.Log(strings.Join(objects, "\n"))
				w.apply(objects...)
				fresh := newWorld(t, config.Options{})
				fresh.apply(objects...)
				w.expect(describe(w.root), describe(fresh.root))

				// An edit of values alone takes a shortcut, which a change of layout prevents.
				for o := range kin.Walk(w.root) {
					if p, ok := kin.As[*Part](o); ok && r.IntN(5) == 0 {
						twin := fresh.part(strings.TrimPrefix(kin.Path(p), "/objects/"))
						w.must(errors.Join(p.Level.Set(9), twin.Level.Set(9), kin.Set(p, "mode", "m"), kin.Set(twin, "mode", "m")))
					}
				}
				for n, edit := range [][2]string{{"level: 1", "level: 2"}, {"level: 2", "level: 0"}, {"label: 0", "label: 1"}, {"label: 1", "label: 2"}, {"level: 0", "level: 1"}} {
					for i := range objects {
						objects[i] = strings.Replace(objects[i], edit[0], edit[1], 1)
					}
					relaid, err := config.Parse("t.yaml", fmt.Appendf(nil, "x-%d: 0\nkin: 1\nobjects:\n  %s", n, strings.Join(objects, "\n  ")))
					w.must(err)
					w.expect(w.apply(objects...), fresh.applyDocument(relaid))
					w.expect(describe(w.root), describe(fresh.root))
				}
				for o := range kin.Walk(w.root) {
					if _, ok := kin.As[*Part](o); ok {
						w.must(errors.Join(w.Unset(o, "level"), w.Unset(o, "mode")))
					}
				}
			}
		})
	}
}
