package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kin/kin/qmp"
)

func entry(path, class string, targets ...string) qmp.Entry {
	e := qmp.Entry{Path: path, Type: class}
	for _, to := range targets {
		e.Links = append(e.Links, qmp.Link{From: path, Property: "to", To: to})
	}
	return e
}

// gateway has a listener and a router for each count of routes. Only the last router's are limited.
func gateway(routes ...int) []qmp.Entry {
	entries := []qmp.Entry{entry("/", "container"), entry("/limit", "limiter")}
	for i, n := range routes {
		router := fmt.Sprint("/router", i)
		entries = append(entries, entry(fmt.Sprint("/listener", i), "listener", router), entry(router, "router"))
		for j := range n {
			route := entry(fmt.Sprint(router, "/", j), "route")
			if i == len(routes)-1 {
				route = entry(route.Path, "route", "/limit")
			}
			entries = append(entries, route, entry(route.Path+"/h", "handler"))
		}
	}
	return entries
}

// spell gives each line as "2 router -9- 9 route".
func (g graphReply) spell() (lines []string) {
	for _, l := range g.Lines {
		lines = append(lines, fmt.Sprintf("%d %s -%d%s- %d %s", l.from.Count, l.from.Type, l.Count, l.Property, l.to.Count, l.to.Type))
	}
	slices.Sort(lines)
	return lines
}

func TestOnlyObjectsWiredAlikeFold(t *testing.T) {
	for _, scale := range []int{1, 1000} {
		want := []string{
			"1 listener -1to- 1 router", "2 listener -2to- 2 router",
			fmt.Sprintf("1 router -%d- %[1]d route", 4*scale), fmt.Sprintf("2 router -%d- %[1]d route", 9*scale),
			fmt.Sprintf("%d route -%[1]d- %[1]d handler", 4*scale), fmt.Sprintf("%d route -%[1]d- %[1]d handler", 9*scale),
			fmt.Sprintf("%d route -%[1]dto- 1 limiter", 4*scale),
		}
		slices.Sort(want)
		if got := draw(gateway(4*scale, 5*scale, 4*scale), nil).spell(); !slices.Equal(got, want) {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestOpeningABoxSplitsItsNeighbours(t *testing.T) {
	got := draw(gateway(20), []string{"/router0/7"}).spell()
	for _, want := range []string{"1 route -1- 1 handler", "19 route -19- 19 handler", "1 route -1to- 1 limiter", "19 route -19to- 1 limiter"} {
		if !slices.Contains(got, want) {
			t.Errorf("no %q in %q", want, got)
		}
	}
}

func TestTheOrderOfLinksCounts(t *testing.T) {
	entries := []qmp.Entry{entry("/a", "a"), entry("/b", "b"), entry("/odd", "user", "/b", "/a")}
	for i := range 40 {
		entries = append(entries, entry(fmt.Sprint("/", i), "user", "/a", "/b"))
	}
	if got := draw(entries, nil).spell(); !slices.Contains(got, "1 user -1to- 1 a") || !slices.Contains(got, "40 user -40to- 1 a") {
		t.Errorf("got %q", got)
	}
}

func TestWhatIsNotDrawnIsOwnedUpTo(t *testing.T) {
	const n = 2000 // too long a chain to refine to its end
	var chain []qmp.Entry
	for i := range n {
		chain = append(chain, entry(fmt.Sprint("/", i), "stage", fmt.Sprint("/", i+1)))
	}
	g := draw(chain, nil)
	if len(g.Boxes) != maxBoxes || g.Undrawn != n-maxBoxes || g.Boxes[0].Undrawn != 0 || g.Boxes[maxBoxes-1].Undrawn != 1 {
		t.Errorf("%d boxes and %d objects left out; the last box is %+v", len(g.Boxes), g.Undrawn, g.Boxes[len(g.Boxes)-1])
	}
}

func TestWhatIsNotOKIsNeitherFoldedAwayNorLeftOut(t *testing.T) {
	var alike, distinct []qmp.Entry
	for i := range 2 * maxBoxes {
		alike = append(alike, entry(fmt.Sprint("/", i), "stage"))
		distinct = append(distinct, entry(fmt.Sprint("/", i), fmt.Sprint("class", i)))
	}
	for _, entries := range [][]qmp.Entry{alike, distinct} {
		last := &entries[len(entries)-1]
		last.Condition = "failed"
		if !slices.ContainsFunc(draw(entries, nil).Boxes, func(b *box) bool { return b.Path == last.Path && b.Count == 1 && b.Condition == "failed" }) {
			t.Errorf("the failed %s has no box of its own", last.Type)
		}
	}
}
