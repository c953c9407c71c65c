package config

import (
	"bytes"
	"errors"
	"math"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/kin/kin/visit"
)

// The YAML library builds its whole tree before it returns any, at about 200
// bytes for each key and value. So a large file is given to it in pieces, each
// cut before a line that starts an entry of a block mapping or list. A piece is
// preceded by a line for each collection that it continues:
//
//	_:                         the top of the file
//	  _:                       objects
//	    _: ''                  the object that the last piece ended in
//	    prefix: /api/          the piece itself
//
// A cut is proposed by indentation alone, and the library judges it: the text
// before it must parse, and end in a collection that starts at the column of
// the next line. Otherwise the piece grows.

// pieceSize is the least size of a piece after the first, in bytes.
const pieceSize = 8 << 10

var errDense = errors.New("too many values follow in brackets or under one anchor; write them in block style, or as JSON")

func (r *reader) yaml(text []byte) visit.Node { return r.yamlInPieces(text, pieceSize) }

func (r *reader) yamlInPieces(text []byte, size int) visit.Node {
	tagLines, err := countTagLines(text)
	if err != nil {
		r.stop(position{}, err)
	}
	if tagLines > 0 {
		size, r.earlier = len(text), yamlOutline{} // they would not reach a later piece
	}
	text = acceptVersion12(text)
	r.file.outline.text = text
	y := &yamlReader{reader: r, anchors: map[string]*converted{}, reusable: r.earlier.unchangedIn(text)}
	for offset, lines := 0, 0; offset < len(text) && !r.stopped; {
		p := yamlPiece{start: offset, prefix: y.prefix, line: r.file.base + lines}
		if y.untilReusable(offset, y.prefix) == 0 {
			p.end = y.reusable[0].end
			y.note(p, func() { y.reuse(y.reusable[0], lines) })
		} else {
			tree, length := y.parsePiece(text, offset, lines, size)
			if tree.root == nil {
				break
			}
			p.end = offset + length
			y.note(p, func() { y.read(tree) })
			y.reserve(text[p.end:])
		}
		offset, lines = p.end, lines+countLines(text[offset:p.end])
	}
	return y.root
}

// parsePiece parses the piece of text at offset, which follows that many lines, and
// starts on the next ones. After an error the tree has no root.
func (r *yamlReader) parsePiece(text []byte, offset, lines, size int) (tree yamlTree, length int) {
	r.shift = lines - len(r.stack)
	least := min(size, r.untilReusable(offset, r.prefix))
	if offset == 0 && size < len(text) {
		least = max(least/8, 1) // nothing can be parsed ahead until the first piece is done
	}
	tree, length, err := r.nextPiece(r.prefix, text[offset:], least)
	if err == errDense {
		r.stop(r.place(lines+1, 1), err)
	} else if err != nil {
		r.syntaxError(err, text)
	}
	if err != nil {
		return yamlTree{}, 0
	}
	offset, r.prefix = offset+length, prefixFor(r.unended)
	r.ahead.extend(r.prefix, text[offset:], size, r.untilReusable(offset, r.prefix))
	return tree, length
}

// read adds a parsed piece to the open collections.
func (r *yamlReader) read(tree yamlTree) {
	if len(r.stack) == 0 {
		r.value(tree.root)
	} else {
		r.resume(tree.root, 0)
	}
	if tree.second != nil {
		r.addf(r.place(tree.second.Line+r.shift, tree.second.Column), "", "", "a second YAML document starts here; a file holds one")
	}
}

// reserve makes room in the unended collections for the entries that they seem
// to have in text. To grow a long one step by step would take thrice the memory.
func (r *yamlReader) reserve(text []byte) {
	for i := 0; i < len(r.unended) && !r.stopped; i++ {
		c := &r.stack[i]
		if c.reserved {
			continue
		}
		count := min(countEntries(text, r.unended[i]), MaxValues-r.reserved)
		c.reserved, r.reserved = true, r.reserved+count
		if c.node.Kind == visit.NodeList {
			c.node.Items = append(make([]visit.Node, 0, len(c.node.Items)+count+1), c.node.Items...)
		} else {
			c.members.list = append(make([]visit.Member, 0, len(c.members.list)+count+1), c.members.list...)
		}
	}
}

// countEntries estimates how many entries text adds to the block collection y.
func countEntries(text []byte, y *yaml.Node) (count int) {
	for line := range bytes.Lines(text) {
		rest := bytes.TrimLeft(line, " ")
		switch indent := len(line) - len(rest); {
		case isFiller(rest), indent >= y.Column:
		case indent < y.Column-1, y.Kind == yaml.SequenceNode && rest[0] != '-':
			return count
		case y.Kind == yaml.SequenceNode, !bytes.HasPrefix(rest, []byte("- ")):
			count++
		}
	}
	return count
}

// isFiller reports whether a line, without its indentation, says nothing about structure.
func isFiller(line []byte) bool { return len(line) == 0 || bytes.ContainsAny(line[:1], "#\t\r\n") }

// nextPiece parses a piece from the start of text, and sets r.unended.
func (r *yamlReader) nextPiece(prefix, text []byte, size int) (tree yamlTree, length int, err error) {
	r.unended = nil
	length = firstCut(text, size)
	for tries, indent := 1, math.MaxInt; ; tries, length = tries+1, proposeCut(text, size, indent) {
		piece := text[:length]
		if !r.affords(prefix, piece) {
			if _, err := loadYAML(prefix, piece[:smallPiece]); isTooDeep(err) {
				return tree, 0, err // the plainer of the two causes
			}
			return tree, 0, errDense
		}
		tree, err = r.ahead.load(prefix, text, length)
		if length == len(text) || tree.second != nil {
			return tree, len(text), err
		}
		if e, ok := errors.AsType[*yaml.LoadError](err); ok && e.Mark.Line <= len(r.stack)+countLines(piece) {
			return tree, 0, err // it is not about the piece's end, as an unclosed quote or bracket is
		}
		size = 2 * length
		if err != nil || tree.root == nil {
			continue
		}
		open := openBlocks(tree.root)
		if len(open) == 0 || tree.ended || bytes.Contains(piece, []byte("\n...")) {
			size = len(text)
			continue
		}
		r.unended = continued(open, text[length:])
		if r.unended != nil {
			return tree, length, nil
		}
		// The cut was within the last value. Its end is likely to be near.
		indent = open[len(open)-1].Column - 1
		if tries < 4 {
			size = length + 1
		}
	}
}

// proposeCut returns the offset of the first line, from offset from, that seems
// to start an entry other than its collection's first, and is indented by at
// most limit. Failing that it returns the length of text.
func proposeCut(text []byte, from, limit int) int {
	if from >= len(text) {
		return len(text)
	}
	offset, previous := bytes.LastIndexByte(text[:max(from-1, 0)], '\n')+1, -1
	for line := range bytes.Lines(text[offset:]) {
		rest := bytes.TrimLeft(line, " ")
		if !isFiller(rest) {
			indent := len(line) - len(rest)
			if offset >= from && indent <= min(previous, limit) && startsEntry(rest) {
				return offset
			}
			previous = len(line) - len(bytes.TrimLeft(line, "- "))
		}
		offset += len(line)
	}
	return len(text)
}

// startsEntry rules out the lines that may go on with the value or the entry
// before them although they are not indented, and those that end a document.
func startsEntry(line []byte) bool {
	for _, start := range []string{":", "|", ">", "%", "---", "...", "\ufeff", "\u0085", "\u2028", "\u2029"} {
		if bytes.HasPrefix(line, []byte(start)) {
			return false
		}
	}
	return true
}

// openBlocks returns the block collections that y ends in, outermost first.
// It stops at one with an anchor or a tag, whose Column is not its indentation.
func openBlocks(y *yaml.Node) (open []*yaml.Node) {
	for ; len(y.Content) > 0 && y.Style == 0 && y.Anchor == ""; y = y.Content[len(y.Content)-1] {
		open = append(open, y)
	}
	return open
}

// continued returns those of the open collections that go on in text, or nil
// if its first line is an entry of none.
func continued(open []*yaml.Node, text []byte) []*yaml.Node {
	rest, kind := bytes.TrimLeft(text, " "), yaml.MappingNode
	if after, dashed := bytes.CutPrefix(rest, []byte("-")); dashed {
		if len(after) == 0 || after[0] > '~' {
			return nil // perhaps a rare line break
		} else if after[0] <= ' ' {
			kind = yaml.SequenceNode
		}
	}
	for i, y := range open {
		if y.Kind == kind && y.Column-1 == len(text)-len(rest) {
			return open[:i+1]
		}
	}
	return nil
}

// prefixFor returns the lines that open the collections again.
func prefixFor(open []*yaml.Node) (prefix []byte) {
	for i, y := range open {
		entry := "_:"
		if y.Kind == yaml.SequenceNode {
			entry = "-"
		}
		if i == len(open)-1 {
			entry += " ''"
		}
		prefix = append(prefix, strings.Repeat(" ", y.Column-1)+entry+"\n"...)
	}
	return prefix
}

func countLines(text []byte) int {
	count := -bytes.Count(text, []byte("\r\n"))
	for _, c := range lineBreaks {
		count += bytes.Count(text, []byte(string(c)))
	}
	return count
}

// smallPiece is the size up to which a piece cannot take much memory.
const smallPiece = 256 << 10

// affords reports whether the library's tree for a piece would fit in the memory
// of the values that are still allowed.
func (r *yamlReader) affords(prefix, piece []byte) bool {
	if len(piece) <= smallPiece {
		return true
	}
	nodes := 0
	for i := range piece {
		nodes += nodesAfter(piece, i)
	}
	left := MaxValues - r.others.values - r.file.cost.values
	return nodes <= left/4*3 || endsInLongScalar(prefix, piece)
}

// nodesAfter returns the most keys and values that text[i] may introduce.
func nodesAfter(text []byte, i int) int {
	switch text[i] {
	case ',', ':', '?', '{', '[':
		return 2
	case '#':
		if i == 0 || text[i-1] != '#' {
			return 3 // the library keeps comments too
		}
	case '-':
		if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' {
			return 1
		}
	}
	return 0
}

// endsInLongScalar reports whether the bulk of a large piece is one scalar,
// whose punctuation costs nothing. It asks the library about a copy in which
// that punctuation can do no harm.
func endsInLongScalar(prefix, piece []byte) bool {
	masked := bytes.Clone(piece)
	for i := smallPiece; i < len(masked); i++ {
		if nodesAfter(piece, i) > 0 {
			masked[i] = '_'
		}
	}
	tree, err := loadYAML(prefix, masked)
	if err != nil || tree.root == nil || tree.second != nil || tree.ended {
		return false
	}
	open := openBlocks(tree.root)
	if len(open) == 0 {
		return false
	}
	entries := open[len(open)-1].Content
	last := entries[len(entries)-1]
	// It must start well before the mask, which could else hide that it is a key.
	return last.Kind == yaml.ScalarNode && last.Column < smallPiece/4 &&
		last.Line <= countLines(prefix)+countLines(piece[:smallPiece/2])+1
}
