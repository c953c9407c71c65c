package web

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
)

func TestRowsAgreeWithAWalk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	f := newFixture(t, Options{})
	objects := []*kin.Object{f.root}
	for i := range 200 {
		// "n1-2" sorts between "n1" and "n1/n2".
		name := fmt.Sprintf("n%d%s", i/2, []string{"", "-2"}[i%2])
		c := kin.New[kin.Container]()
		must(t, kin.Add(t.Context(), objects[random.IntN(len(objects))], name, c))
		objects = append(objects, &c.Object)
	}
	for range 200 {
		a := rowsArgs{Open: []string{"/gone", "/gone/too"}, Find: kin.Path(objects[random.IntN(len(objects))]), Limit: random.IntN(40)}
		share := random.Float64() + 0.3
		for _, o := range objects {
			if random.Float64() < share {
				a.Open = append(a.Open, kin.Path(o))
			}
		}
		var want []string
		var walk func(*kin.Object)
		walk = func(o *kin.Object) {
			for _, child := range kin.ChildrenOf(o) {
				if want = append(want, kin.Path(child)); slices.Contains(a.Open, kin.Path(child)) {
					walk(child)
				}
			}
		}
		walk(f.root)
		a.Offset = random.IntN(len(want) + 1)

		got := ask[rowsReply](f, "rows", a)
		window := want[a.Offset:min(len(want), a.Offset+a.Limit)]
		if got.Total != len(want) || got.Found != slices.Index(want, a.Find) ||
			!slices.EqualFunc(got.Entries, window, func(e qmp.Entry, path string) bool { return e.Path == path }) {
			t.Fatalf("%+v\ngave %+v\nwant %v of %d", a, got, window, len(want))
		}
	}
}

// BenchmarkPage measures what the page asks for, among siblings.
func BenchmarkPage(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		f := newFixture(b, Options{})
		for i := range n {
			must(b, kin.Add(b.Context(), f.root, fmt.Sprint("n", i), kin.New[lamp]()))
		}
		for _, c := range [][3]string{
			{"scroll", "rows", fmt.Sprintf(`{"find": "/n%d", "offset": %d, "limit": 240}`, n-1, n/2)},
			{"search", "search", `{"text": "n123", "limit": 240}`},
			{"graph", "search", `{"links": true, "limit": 2000}`},
			{"parent", "object", `{"path": "/"}`},
			{"leaf", "object", `{"path": "/n1"}`},
		} {
			b.Run(fmt.Sprintf("%s/%d", c[0], n), func(b *testing.B) {
				for b.Loop() {
					if w := f.post(c[1], c[2]); w.Code != 200 {
						b.Fatal(w.Body)
					}
				}
			})
		}
	}
}
