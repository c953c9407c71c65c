package config

// Most pieces of a large file (see yaml_split.go) only add entries to one long list
// or mapping. A parsed file notes these pieces. When it is edited, those before
// and after the edit give their entries again, without the library.

import (
	"bytes"
	"slices"

	"github.com/kin/kin/visit"
)

// A yamlOutline is the text of a file, and those of its pieces that can be reused, in order.
type yamlOutline struct {
	text   []byte
	pieces []yamlPiece
}

// A yamlPiece is whole entries of a collection that starts before it and goes on
// after it. It has no anchor, alias or merge, so it means the same wherever it stands.
type yamlPiece struct {
	start, end int    // in the text
	prefix     []byte // that it was parsed with
	line       int    // in the document, of the one before it

	entries    visit.Node
	cost       cost
	references bool
}

// unchangedIn returns the pieces that text has too, with their places there.
func (o yamlOutline) unchangedIn(text []byte) (same []yamlPiece) {
	head, tail := 0, 0 // the bytes that both texts start and end with
	for head < min(len(o.text), len(text)) && o.text[head] == text[head] {
		head++
	}
	for head+tail < min(len(o.text), len(text)) && o.text[len(o.text)-1-tail] == text[len(text)-1-tail] {
		tail++
	}
	for _, p := range o.pieces {
		// It is the next line that shows a piece's last entry to be whole.
		if p.end < head && bytes.IndexByte(text[p.end:head], '\n') >= 0 {
			same = append(same, p)
		} else if moved := len(text) - len(o.text); p.start >= len(o.text)-tail {
			p.start, p.end = p.start+moved, p.end+moved
			same = append(same, p)
		}
	}
	return same
}

// untilReusable returns how many bytes there are from offset to the next piece that
// may be reused, or else to the end. It passes over one that needs another prefix.
func (r *yamlReader) untilReusable(offset int, prefix []byte) int {
	for ; len(r.reusable) > 0; r.reusable = r.reusable[1:] {
		if p := &r.reusable[0]; p.start > offset || p.start == offset && bytes.Equal(p.prefix, prefix) {
			return p.start - offset
		}
	}
	return len(r.file.outline.text) - offset
}

// reuse gives the innermost collection the entries of p, which follows that many lines.
func (r *yamlReader) reuse(p yamlPiece, lines int) {
	r.charge(r.place(lines+1, 1), p.cost)
	r.place(lines+countLines(r.file.outline.text[p.start:p.end])+1, 1)
	r.file.references = r.file.references || p.references
	c, entries := r.top(), movedDown(p.entries, r.file.base+lines-p.line)
	c.node.Items = append(c.node.Items, entries.Items...)
	for _, m := range entries.Members {
		r.member(&c.members, m)
	}
}

// movedDown returns n as it is read that many lines further on.
func movedDown(n visit.Node, lines int) visit.Node {
	if lines == 0 {
		return n
	}
	n.Line, n.Items, n.Members = n.Line+lines, slices.Clone(n.Items), slices.Clone(n.Members)
	for i := range n.Items {
		n.Items[i] = movedDown(n.Items[i], lines)
	}
	for i := range n.Members {
		m := &n.Members[i]
		m.Line, m.Value = m.Line+lines, movedDown(m.Value, lines)
	}
	return n
}

// note calls read, which reads the piece p, and adds p to the outline if it can be reused.
func (r *yamlReader) note(p yamlPiece, read func()) {
	if len(r.stack) == 0 {
		read()
		return
	}
	depth, before, spent, ties := len(r.stack), *r.top(), r.file.cost, r.ties
	read()
	if len(r.stack) != depth || at(&r.top().node) != at(&before.node) || r.ties != ties || r.problems != nil {
		return
	}
	c, now := r.top(), r.file.cost
	p.entries = visit.Node{Items: c.node.Items[len(before.node.Items):], Members: c.members.list[len(before.members.list):]}
	if slices.ContainsFunc(p.entries.Members, func(m visit.Member) bool { return m.Name == keyFile }) {
		return // its path is changed when its mapping ends
	}
	p.cost, p.references = cost{values: now.values - spent.values, mappings: now.mappings - spent.mappings}, r.file.references
	r.file.outline.pieces = append(r.file.outline.pieces, p)
}
