package config

// The library is most of the cost of reading YAML, so later pieces are parsed
// ahead, on other processors. That takes a guess at their prefix: in a long list
// or mapping, each piece has the same. A result is used only for the very text
// that it was parsed from, so a wrong guess costs nothing but its time.

import (
	"bytes"
	"math"

	"github.com/kin/kin/internal/errs"
)

// maxAhead bounds the pieces in flight, and so their memory.
const maxAhead = 4

// A lookahead is the pieces that are being parsed ahead, in order.
type lookahead struct {
	prefix []byte
	pieces []*guess
}

// A guess is one such piece.
type guess struct {
	left   int // the bytes from its start to the end of the file
	length int
	done   chan struct{}
	tree   yamlTree
	err    error
}

// extend starts on the pieces of text, which is the rest of the file and needs that
// prefix, as far as they lie within its first limit bytes.
func (a *lookahead) extend(prefix, text []byte, size, limit int) {
	if len(a.pieces) > 0 && (a.pieces[0].left != len(text) || !bytes.Equal(a.prefix, prefix)) {
		a.pieces = nil
	}
	a.prefix = prefix
	indent, beyond := indentOf(text), len(text)-limit
	for _, g := range a.pieces {
		text = text[g.length:]
	}
	for len(a.pieces) < maxAhead && len(text) > 0 && indentOf(text) == indent {
		g := &guess{left: len(text), length: firstCut(text, size), done: make(chan struct{})}
		if g.length > min(smallPiece, len(text)-beyond) {
			return
		}
		piece := text[:g.length]
		go func() {
			defer close(g.done)
			g.err = errs.Protect(func() (err error) {
				g.tree, err = loadYAML(prefix, piece)
				return err
			})
		}()
		a.pieces, text = append(a.pieces, g), text[g.length:]
	}
}

// load is loadYAML for the first length bytes of the text that extend was last given.
func (a *lookahead) load(prefix, text []byte, length int) (yamlTree, error) {
	if len(a.pieces) == 0 || a.pieces[0].left != len(text) || a.pieces[0].length != length {
		return loadYAML(prefix, text[:length])
	}
	g := a.pieces[0]
	a.pieces[0], a.pieces = nil, a.pieces[1:]
	<-g.done
	return g.tree, g.err
}

// firstCut is proposeCut, but prefers the least indented line of the next few.
// So the pieces of a long collection all start at one of its entries.
func firstCut(text []byte, size int) int {
	cut := proposeCut(text, size, math.MaxInt)
	near := text[:min(len(text), cut+size/8)]
	for cut < len(near) {
		outer := proposeCut(near, cut+1, indentOf(text[cut:])-1)
		if outer == len(near) {
			break
		}
		cut = outer
	}
	return cut
}

func indentOf(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }
