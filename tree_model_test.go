package kin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func TestConcurrentLifeCycle(t *testing.T) {
	c := freshClass[part](t, partClass, nil)
	root := NewRoot()
	defer Watch(root, Added|Removed|StateChanged|ValueChanged, func(Event) {})()
	var made [32][]*part
	var wg sync.WaitGroup
	for g := range made {
		wg.Go(func() {
			r := rand.New(rand.NewPCG(uint64(g), 1))
			name := func() string { return []string{"a", "b", "c", "d", "peer", "kids[x]"}[r.IntN(6)] }
			pick := func() *Object {
				all := slices.Collect(Walk(root))
				return all[r.IntN(len(all))]
			}
			fresh := func() *part {
				p, _ := As[*part](value(c.New()))
				made[g] = append(made[g], p)
				_ = Set(p, "peers", []*Object{pick()})
				switch r.IntN(6) {
				case 0:
					p.up = func(context.Context) error { return errBoom }
				case 1:
					p.up = func(ctx context.Context) error {
						Go(p, func(ctx context.Context) error { <-ctx.Done(); return nil })
						return Add(ctx, p, "a", value(c.New()))
					}
				}
				return p
			}
			for range 250 {
				var err error
				switch o := pick(); r.IntN(9) {
				case 0, 1:
					err = Add(bg, o, name(), fresh())
				case 2:
					err = Remove(bg, o)
				case 3:
					var change Change
					if err = change.Replace(o, fresh()); err == nil {
						_ = change.Set(pick(), "loose", pick())
						err = change.Commit(bg)
					}
					change.Discard()
				case 4:
					err = Set(o, []string{"peer", "loose"}[r.IntN(2)], pick())
				case 5:
					err = Set(o, []string{"peer", "peers"}[r.IntN(2)], any(nil))
				case 6:
					err = join(Set(o, "level", r.IntN(9)), Set(o, "tag", "x"))
				case 7:
					for _, p := range Properties(o) {
						_, _ = Get[any](o, p.Name)
					}
				case 8:
					_, err = Resolve(o, name())
				}
				if p := (*PanicError)(nil); errors.As(err, &p) {
					t.Errorf("%v\n%s", p, p.Stack)
				}
			}
		})
	}
	wg.Wait()
	for o := range Walk(root) {
		is(t, StateOf(o), Realized)
		for _, name := range []string{"peer", "loose"} {
			if target, _ := Get[*Object](o, name); target != nil && value(Resolve(root, Path(target))) != target {
				t.Errorf("%s links to %s, which is not in the tree", Path(o), Path(target))
			}
		}
	}
	ok(t, Close(bg, root))
	realized := 0
	for _, p := range slices.Concat(made[:]...) {
		realized += int(p.ups.Load())
		if p.ups.Load() > 1 || p.downs.Load() != p.ups.Load() || p.finals.Load() != 1 {
			t.Errorf("%s: %d realizes, %d unrealizes, %d finalizes", Path(p), p.ups.Load(), p.downs.Load(), p.finals.Load())
		}
	}
	is(t, realized > 0, true)
	ok(t, c.Dispose())
}

// A treeModel is a tree as plain data: the strong and the weak target of each path.
type treeModel map[string]*[2]string

func within(path, top string) bool { return path == top || strings.HasPrefix(path, top+"/") }

func (m treeModel) dependsOn(from, to string) bool {
	for path, links := range m {
		if within(path, from) && (path == to || links[0] != "" && m.dependsOn(links[0], to)) {
			return true
		}
	}
	return false
}

// cut removes what matches, unless something else holds it.
func (m treeModel) cut(gone, silent func(string) bool) error {
	for path, links := range m {
		if !silent(path) && gone(links[0]) {
			return ErrInUse
		}
	}
	for path, links := range m {
		if gone(path) {
			delete(m, path)
		} else if silent(path) {
			*links = [2]string{}
		} else if gone(links[1]) {
			links[1] = ""
		}
	}
	return nil
}

func TestTreeMatchesModel(t *testing.T) {
	linkNames := [2]string{"peer", "loose"}
	seeded(t, func(rt *rapid.T) {
		root, m := NewRoot(), treeModel{}
		var made []*part
		fresh := func(fail bool) *part {
			p := New[part]()
			if made = append(made, p); fail {
				p.up = func(context.Context) error { return errBoom }
			}
			return p
		}
		pick := func(extra ...string) (string, *Object) {
			paths := append(slices.Sorted(maps.Keys(m)), extra...)
			if len(paths) == 0 {
				rt.Skip("empty tree")
			}
			path := rapid.SampledFrom(paths).Draw(rt, "path")
			return path, value(Resolve(root, "/"+path))
		}
		expect := func(got, want error) {
			if !errors.Is(got, want) {
				rt.Fatalf("got %v, want %v", got, want)
			}
		}
		rt.Repeat(map[string]func(*rapid.T){
			"add": func(*rapid.T) {
				dir, parent := pick("")
				name, fail := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(rt, "name"), rapid.IntRange(0, 4).Draw(rt, "fail") == 4
				var want error
				if path := dir + "/" + name; m[path] != nil {
					want = ErrExists
				} else if fail {
					want = errBoom
				} else {
					m[path] = new([2]string)
				}
				expect(Add(bg, parent, name, fresh(fail)), want)
			},
			"remove": func(*rapid.T) {
				top, o := pick()
				inside := func(path string) bool { return within(path, top) }
				expect(Remove(bg, o), m.cut(inside, inside))
			},
			"replace": func(*rapid.T) {
				top, o := pick()
				var c Change
				ok(rt, c.Replace(o, fresh(false)))
				expect(c.Commit(bg), m.cut(func(path string) bool { return within(path, top) && path != top }, func(path string) bool { return within(path, top) }))
			},
			"link": func(*rapid.T) {
				from, o := pick()
				to, _ := pick("")
				kind := rapid.IntRange(0, 1).Draw(rt, "kind")
				var want error
				if kind == 0 && to != "" && m.dependsOn(to, from) {
					want = ErrCycle
				} else {
					m[from][kind] = to
				}
				expect(Set(o, linkNames[kind], to), want)
			},
			"": func(*rapid.T) {
				got := treeModel{}
				for _, p := range made {
					if StateOf(p) == Realized && value(Resolve(root, Path(p))) == &p.Object {
						got[Path(p)] = &[2]string{value(Get[string](p, "peer")), value(Get[string](p, "loose"))}
					} else if p.finals.Load() != 1 || p.ups.Load() != p.downs.Load() {
						rt.Fatalf("%s is %v", Path(p), StateOf(p))
					}
				}
				if !maps.EqualFunc(got, m, func(a, b *[2]string) bool { return *a == *b }) {
					rt.Fatalf("tree is %s", fmt.Sprint(outline(root)))
				}
				for _, name := range []string{"a", "b"} {
					n := len(slices.DeleteFunc(slices.Collect(maps.Keys(m)), func(path string) bool { return !strings.HasSuffix(path, name) }))
					expect(errOf(Resolve(root, name)), []error{ErrNoObject, nil, ErrAmbiguous}[min(n, 2)])
				}
			},
		})
		ok(rt, Close(bg, root))
	})
}
