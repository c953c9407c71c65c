package web

import (
	"context"
	"errors"
	"slices"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
)

// A graph is made from all of its objects or not at all, so its counts are
// true even where only some of its boxes are drawn.
const (
	maxGraph  = 50_000 // objects
	maxBoxes  = 150
	maxLines  = 400
	foldAbove = 30 // objects
	openStep  = 12 // members that one click takes out of a box
)

type graphArgs struct {
	Path   string
	Follow bool     // also take in what links lead to, and so on to their ends
	Single []string // objects that get a box of their own
}

type graphReply struct {
	Total   int
	TooMany bool // nothing is drawn
	Undrawn int  // objects whose boxes are left out
	Boxes   []*box
	Lines   []*line
}

// A box is an object, or several that are wired alike.
type box struct {
	Path      string // of its first object
	Type      string `kin:",optional"` // empty if the object lies outside the graph
	Condition string `kin:",optional"` // of them all, unless it is ok
	Count     int
	Members   []string // the first few
	Undrawn   int      // lines that are left out
	out       []*line
	drawn     bool
}

// A line stands for Count links of one name or, without a name, children.
type line struct {
	From, To string
	Property string `kin:",optional"`
	Count    int
	from, to *box
}

var errTooMany = errors.New("too many objects")

func (s session) graph(ctx context.Context, a graphArgs) (graphReply, error) {
	r := graphReader{source: s.Source, index: map[string]int{}}
	err := r.readSubtree(ctx, a.Path)
	if err == nil && a.Follow {
		err = r.follow(ctx)
	}
	if errors.Is(err, errTooMany) {
		return graphReply{Total: r.total, TooMany: true}, nil
	}
	if err != nil {
		return graphReply{}, err
	}
	if a.Follow && len(r.entries) > 0 {
		a.Single = append(a.Single, r.entries[0].Path)
	}
	return draw(r.entries, a.Single), nil
}

// A graphReader collects objects with their links.
type graphReader struct {
	source  qom.Source
	entries []qmp.Entry
	index   map[string]int // by path
	total   int            // may exceed what was read
}

func (r *graphReader) readSubtree(ctx context.Context, path string) error {
	for _, links := range []bool{false, true} { // only a search for links lists them
		before := len(r.entries)
		for offset, total := 0, 1; offset < total; offset += qmp.MaxPage {
			page, err := r.source.Search(ctx, qmp.SearchArgs{Path: path, Links: links, Offset: offset})
			if err != nil {
				return err
			}
			total = page.Total
			if !links && before+total > maxGraph {
				r.total = before + total
				return errTooMany
			}
			for _, e := range page.Entries {
				r.add(e)
			}
		}
	}
	return nil
}

func (r *graphReader) add(e qmp.Entry) {
	if i, ok := r.index[e.Path]; ok {
		r.entries[i] = e
		return
	}
	r.index[e.Path] = len(r.entries)
	r.entries = append(r.entries, e)
}

func (r *graphReader) follow(ctx context.Context) error {
	for i := 0; i < len(r.entries); i++ { // which grow meanwhile
		for _, link := range r.entries[i].Links {
			if _, ok := r.index[link.To]; ok {
				continue
			}
			err := r.readSubtree(ctx, link.To)
			if err != nil && !qom.IsRefusal(err) { // else it has left the tree
				return err
			}
		}
	}
	return nil
}

// draw folds objects into boxes, and picks as many as fit in a picture.
func draw(entries []qmp.Entry, single []string) graphReply {
	vertices := wire(entries)
	fold(vertices, single)
	boxes := connect(vertices)
	reply := graphReply{Total: len(entries)}
	// Going depth first keeps chains whole when there is not room for all.
	var pick func(*box)
	pick = func(b *box) {
		if !b.drawn && len(reply.Boxes) < maxBoxes {
			b.drawn, reply.Boxes = true, append(reply.Boxes, b)
			for _, l := range b.out {
				pick(l.to)
			}
		}
	}
	for _, b := range boxes {
		if len(boxes) > maxBoxes && b.Condition != "" { // what is not ok must not be left out
			pick(b)
		}
	}
	for _, b := range boxes {
		pick(b)
	}
	for _, b := range boxes {
		if !b.drawn && b.Type != "" {
			reply.Undrawn += b.Count
		}
		for _, l := range b.out {
			if b.drawn && l.to.drawn && len(reply.Lines) < maxLines {
				reply.Lines = append(reply.Lines, l)
			} else {
				l.from.Undrawn++
				l.to.Undrawn++
			}
		}
	}
	return reply
}

// connect makes a box of each group, and counts what joins them.
func connect(vertices []*vertex) (boxes []*box) {
	// Containers only group: lines from them would bury the links.
	vertices = slices.DeleteFunc(slices.Clone(vertices), func(v *vertex) bool { return v.Type == "container" && len(v.out)+len(v.in) == 0 })
	byGroup := map[int]*box{}
	for _, v := range vertices {
		b := byGroup[v.group]
		if b == nil {
			b = &box{Path: v.Path, Type: v.Type, Condition: v.Condition}
			byGroup[v.group], boxes = b, append(boxes, b)
		}
		b.Count++
		if len(b.Members) < openStep {
			b.Members = append(b.Members, v.Path)
		}
	}
	lines := map[line]*line{}
	count := func(from, to *box, property string) {
		if from == nil || to == nil {
			return
		}
		key := line{From: from.Path, To: to.Path, Property: property, from: from, to: to}
		if lines[key] == nil {
			lines[key] = new(key)
			from.out = append(from.out, lines[key])
		}
		lines[key].Count++
	}
	for _, v := range vertices {
		for _, e := range v.out {
			count(byGroup[v.group], byGroup[e.group], e.property)
		}
		for _, child := range v.children {
			count(byGroup[v.group], byGroup[child.group], "")
		}
	}
	return boxes
}
