package graph

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
)

type node struct {
	Mark
	out, in []*node
}

var plain = Graph[*node]{
	Edges: func(n *node) iter.Seq[*node] { return slices.Values(n.out) },
	Mark:  func(n *node) *Mark { return &n.Mark },
}

func reaches(from, to *node, seen map[*node]bool) bool {
	if seen[from] {
		return false
	}
	seen[from] = true
	return from == to || slices.ContainsFunc(from.out, func(n *node) bool { return reaches(n, to, seen) })
}

func TestRandomGraphs(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		nodes := make([]*node, 1+r.IntN(60))
		for i := range nodes {
			nodes[i] = new(node)
		}
		cyclic := false
		for range r.IntN(len(nodes) + 5) {
			a, b := nodes[r.IntN(len(nodes))], nodes[r.IntN(len(nodes))]
			route := plain.Route(b, a, func(n *node) iter.Seq[*node] { return slices.Values(n.in) })
			if want := reaches(b, a, map[*node]bool{}); (route != nil) != want || want && (route[0] != b || route[len(route)-1] != a) {
				t.Fatalf("got a route of %d, want %v", len(route), want)
			}
			for i := 1; i < len(route); i++ {
				if !slices.Contains(route[i-1].out, route[i]) {
					t.Fatal("the route takes an edge that is not there")
				}
			}
			a.out, b.in, cyclic = append(a.out, b), append(b.in, a), cyclic || route != nil
		}
		found := false
		order := plain.Order(nodes, func(cycle []*node) { found = slices.Contains(cycle[len(cycle)-1].out, cycle[0]) })
		if found != cyclic || len(order) != len(nodes) {
			t.Fatalf("ordered %d of %d; cycle %v, want %v", len(order), len(nodes), found, cyclic)
		}
		for i, n := range order {
			if !cyclic && slices.ContainsFunc(n.out, func(d *node) bool { return slices.Index(order, d) > i }) {
				t.Fatal("a node comes before its dependency")
			}
		}
	}
}

func TestSearch(t *testing.T) {
	paths := []string{"a/x", "b/x", "a/x/y"}
	step := Step[string](func(from, name string) string {
		if next := from + "/" + name; slices.Contains(paths, next) {
			return next
		}
		return ""
	})
	for _, c := range []struct{ path, wanted, want string }{
		{"x", "", "[{a a/x} {b b/x}]"},
		{"x", "a/x", "[{a a/x}]"},
		{"/x//y/", "none", "[{a a/x/y}]"},
		{"y", "", "[]"},
	} {
		got := step.Search([]string{"a", "b"}, Split(c.path), func(end string) bool { return c.wanted == "" || end == c.wanted })
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", c.path, got, c.want)
		}
	}
}

func TestWithin(t *testing.T) {
	for _, test := range []struct {
		path, top string
		want      bool
	}{
		{"/", "/", true}, {"/a", "/", true}, {"/a", "/a", true}, {"/a/b", "/a", true}, {"/a/b", "/a/", true},
		{"/", "/a", false}, {"/ab", "/a", false}, {"/a", "/a/b", false},
	} {
		if got := Within(test.path, test.top); got != test.want {
			t.Errorf("Within(%q, %q) = %v", test.path, test.top, got)
		}
	}
}
