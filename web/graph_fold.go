package web

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin/qmp"
)

// Two objects are wired alike if they have the same class, state and health, their
// links lead in the same order to objects that are wired alike, and the same goes
// for their parents, the kinds of children they have and the kinds of links to them.
// So whatever path can be traced through the boxes from a folded box, each of its
// objects has.
//
// fold finds the groups by partition refinement: it starts from the classes, and
// splits groups whose members have neighbours in different groups until none do.

// maxFoldWork bounds the objects looked at, as a chain takes a round for each link.
const maxFoldWork = 1_000_000

type vertex struct {
	qmp.Entry
	parent   *vertex
	children []*vertex
	out, in  []edge
	group    int
}

// An edge is a link, seen from its other end.
type edge struct {
	*vertex
	property string
}

// wire joins objects up. A target that is not among them gets a vertex without a type.
func wire(entries []qmp.Entry) (vertices []*vertex) {
	byPath := map[string]*vertex{}
	add := func(e qmp.Entry) {
		byPath[e.Path] = &vertex{Entry: e}
		vertices = append(vertices, byPath[e.Path])
	}
	for _, e := range entries {
		add(e)
	}
	for _, v := range vertices[:len(entries)] {
		if parent, name := splitPath(v.Path); name != "" && byPath[parent] != nil {
			v.parent = byPath[parent]
			v.parent.children = append(v.parent.children, v)
		}
	}
	for _, v := range vertices[:len(entries)] {
		for _, link := range v.Links {
			if byPath[link.To] == nil {
				add(qmp.Entry{Path: link.To})
			}
			to := byPath[link.To]
			v.out, to.in = append(v.out, edge{to, link.Property}), append(to.in, edge{v, link.Property})
		}
	}
	return vertices
}

// fold gives the same group to objects that are wired alike, except to those
// named in single and those of which nothing is known.
func fold(vertices []*vertex, single []string) {
	alone := map[string]bool{}
	for _, path := range single {
		alone[path] = true
	}
	groups := regroup(vertices, func(v *vertex) string {
		if alone[v.Path] || v.Type == "" || len(vertices) <= foldAbove {
			return "\x00" + v.Path
		}
		return v.Type + "\x00" + v.State + "\x00" + v.Condition
	})
	for work := 0; work < maxFoldWork; work += len(vertices) {
		before := groups
		groups = regroup(vertices, (*vertex).wiring)
		if groups == before {
			return
		}
	}
	regroup(vertices, func(v *vertex) string { return v.Path }) // better none than wrong ones
}

// regroup gives one group to the vertices of each key, and returns how many there are.
func regroup(vertices []*vertex, key func(*vertex) string) int {
	groups, next := map[string]int{}, make([]int, len(vertices))
	for i, v := range vertices {
		k := key(v)
		if groups[k] == 0 {
			groups[k] = len(groups) + 1
		}
		next[i] = groups[k]
	}
	for i, v := range vertices {
		v.group = next[i]
	}
	return len(groups)
}

// wiring spells the groups of v and of its neighbours.
func (v *vertex) wiring() string {
	spell := func(role string, v *vertex) string { return role + "\x00" + strconv.Itoa(v.group) }
	ordered := []string{spell("", v)}
	for _, e := range v.out {
		ordered = append(ordered, spell(">"+e.property, e.vertex))
	}
	var kinds []string
	if v.parent != nil {
		kinds = append(kinds, spell("parent", v.parent))
	}
	for _, child := range v.children {
		kinds = append(kinds, spell("child", child))
	}
	for _, e := range v.in {
		kinds = append(kinds, spell("<"+e.property, e.vertex))
	}
	slices.Sort(kinds)
	return strings.Join(append(ordered, slices.Compact(kinds)...), "\x00")
}
