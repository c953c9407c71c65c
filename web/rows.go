package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
)

const maxOpen = 2000

// rowsArgs asks for a window on the tree as an outline, in which the children
// of the root and of open objects are rows. The page holds only that window,
// and the cost of one depends on what is open, not on the size of the tree.
type rowsArgs struct {
	Open   []string
	Find   string // a path whose row is wanted
	Offset int    `range:"0..1000000000"`
	Limit  int    `range:"0..1000"`
}

type rowsReply struct {
	Entries []qmp.Entry
	Total   int
	Found   int // -1 if the path is not a row
}

// A branch is an object whose place in the outline is known.
type branch struct {
	path     string
	index    int // among its siblings
	children int // 0 unless it is open
	row      int
	below    []*branch
}

func (s session) rows(ctx context.Context, a rowsArgs) (rowsReply, error) {
	if len(a.Open) > maxOpen {
		return rowsReply{}, fmt.Errorf("%w: at most %d objects can be open at once", errBadRequest, maxOpen)
	}
	branches, err := locate(ctx, s.Source, a)
	if err != nil {
		return rowsReply{}, err
	}
	o := outline{from: a.Offset, to: a.Offset + a.Limit}
	o.lay(branches["/"])
	reply := rowsReply{Total: o.rows, Found: -1}
	if b := branches[a.Find]; b != nil {
		reply.Found = b.row
	}
	pages, err := s.Children(ctx, o.runs)
	for _, p := range pages {
		reply.Entries = append(reply.Entries, p.Entries...)
	}
	return reply, err
}

// locate returns by path the root, and the open and sought objects that exist.
func locate(ctx context.Context, s qom.Source, a rowsArgs) (map[string]*branch, error) {
	open := map[string]bool{a.Find: false}
	for _, path := range a.Open {
		open[path] = true
	}
	asks := []qmp.ChildrenArgs{{Path: "/", Limit: 1}}
	for _, path := range slices.Sorted(maps.Keys(open)) { // parents first
		if parent, name := splitPath(path); name != "" && (parent == "/" || open[parent]) {
			asks = append(asks, qmp.ChildrenArgs{Path: parent, From: name, Limit: 1})
		}
	}
	pages, err := s.Children(ctx, asks)
	if err != nil {
		return nil, err
	}
	branches := map[string]*branch{"/": {path: "/", children: pages[0].Total, row: -1}}
	for i := 1; i < len(asks); i++ {
		// The tree may have changed between two answers.
		parent, page := branches[asks[i].Path], pages[i]
		if parent == nil || len(page.Entries) == 0 || page.Offset >= parent.children {
			continue
		}
		b := &branch{path: qom.JoinPath(parent.path, asks[i].From), index: page.Offset}
		if open[b.path] {
			b.children = page.Entries[0].Children
		}
		branches[b.path], parent.below = b, append(parent.below, b)
	}
	return branches, nil
}

// An outline numbers rows, and collects the runs of siblings in [from, to).
type outline struct {
	from, to int
	rows     int
	runs     []qmp.ChildrenArgs
}

func (o *outline) lay(b *branch) {
	slices.SortFunc(b.below, func(x, y *branch) int { return cmp.Compare(x.index, y.index) })
	next := 0
	for _, child := range b.below {
		o.add(b.path, next, child.index+1)
		next, child.row = child.index+1, o.rows-1
		o.lay(child)
	}
	o.add(b.path, next, b.children)
}

// add gives the next rows to the children [first, end) of parent.
func (o *outline) add(parent string, first, end int) {
	start := o.rows
	o.rows += end - first
	if from, to := max(start, o.from), min(o.rows, o.to); from < to {
		o.runs = append(o.runs, qmp.ChildrenArgs{Path: parent, Offset: first + from - start, Limit: to - from})
	}
}

// splitPath returns no name for the root or a path that is not absolute.
func splitPath(path string) (parent, name string) {
	if !strings.HasPrefix(path, "/") {
		return "", ""
	}
	i := strings.LastIndexByte(path, '/')
	return cmp.Or(path[:i], "/"), path[i+1:]
}
