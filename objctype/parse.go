package objctype

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// MaxDepth is how deep types may nest in an encoding.
const MaxDepth = 512

// A SyntaxError reports where an encoding is malformed.
type SyntaxError struct {
	Offset   int    // in bytes, from 0
	Expected string // what could have stood there
	Found    string // the character that did, quoted, or "the end"
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("objctype: byte %d: expected %s, found %s", e.Offset, e.Expected, e.Found)
}

// Parse parses the encoding of one type, plain or extended. An error is a
// [*SyntaxError]. The empty string, which is how clang encodes a vector, is a
// type of kind [Omitted].
func Parse(encoding string) (*Type, error) {
	p := parser{s: encoding}
	t := p.typ(alone)
	if p.err == nil && p.i < len(p.s) {
		if t.kind == Omitted {
			p.fail("a type")
		}
		p.fail("the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return t, nil
}

// MustParse is like [Parse] but panics on an error. It is for constants.
func MustParse(encoding string) *Type {
	t, err := Parse(encoding)
	if err != nil {
		panic(err)
	}
	return t
}

// A parser keeps its first error and then acts as if the input had ended, so
// that only loops and entry points need check for it.
type parser struct {
	s     string
	i     int
	depth int
	err   *SyntaxError
}

func (p *parser) peek() byte { return at(p.s, p.i) }

func (p *parser) accept(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.i++
	return true
}

func (p *parser) expect(c byte) {
	if !p.accept(c) {
		p.fail(strconv.QuoteRune(rune(c)))
	}
}

func (p *parser) fail(expected string) {
	if p.err == nil {
		p.err = &SyntaxError{Offset: p.i, Expected: expected, Found: "the end"}
		if _, n := utf8.DecodeRuneInString(p.s[p.i:]); n > 0 {
			p.err.Found = strconv.Quote(p.s[p.i : p.i+n])
		}
	}
	p.i = len(p.s)
}

// take consumes and returns the text up to end.
func (p *parser) take(end int) string {
	text := p.s[p.i:end]
	p.i = end
	return text
}

// token consumes the token that scan finds, or fails where scan did.
func (p *parser) token(scan func(string, int) (int, bool), expected string) string {
	end, ok := scan(p.s, p.i)
	if !ok {
		p.i = min(end, len(p.s))
		p.fail(expected)
		return ""
	}
	return p.take(end)
}

// enclosed is like token, but drops the token's first and last bytes.
func (p *parser) enclosed(scan func(string, int) (int, bool), expected string) string {
	if text := p.token(scan, expected); text != "" {
		return text[1 : len(text)-1]
	}
	return ""
}

func (p *parser) number(expected string) uint64 {
	n, end, ok := scanNumber(p.s, p.i)
	if p.i = end; !ok {
		if isDigit(p.peek()) {
			expected += " below 2^64 without leading zeros"
		}
		p.fail(expected)
	}
	return n
}

// typ parses a type. Where none starts it consumes nothing and returns the
// omitted type; the caller then refuses whatever does stand there.
func (p *parser) typ(where place) *Type {
	k := kindOf[p.peek()]
	if k.isLeaf() {
		p.i++
		return &bare[k]
	}
	if k == Omitted {
		return p.qualified(where)
	}
	if p.depth == MaxDepth {
		p.fail(fmt.Sprintf("types nested at most %d deep", MaxDepth))
		return &bare[Omitted]
	}
	p.i++
	p.depth++
	t := p.compound(k, where)
	p.depth--
	return t
}

func (p *parser) qualified(where place) *Type {
	qualifiers := p.take(skip(p.s, p.i, qualifierByte))
	if qualifiers == "" {
		return &bare[Omitted]
	}
	t := *p.typ(where)
	if t.kind == Omitted && !isDigit(p.peek()) { // only a method's vectors are qualified
		p.fail("a type")
	}
	t.words, t.nameAt = qualifiers+t.words, uint32(len(qualifiers))
	return &t
}

// compound parses what follows the first byte of a type of kind k.
func (p *parser) compound(k Kind, where place) *Type {
	switch k {
	case Object:
		if p.accept('?') {
			return p.block()
		}
		return p.object(where)
	case Struct, Union:
		return p.record(k)
	case BitField:
		return &Type{kind: k, n: p.number("a bit-field's width")}
	case Array:
		t := &Type{kind: k, n: p.number("an array's length")}
		t.elem = p.typ(alone)
		p.expect(']')
		return t
	case Complex:
		if !kindOf[p.peek()].canBeComplex() {
			p.fail("a numeric type")
		}
	case Atomic:
		if p.i == len(p.s) {
			p.fail("a type")
		}
	}
	return wrap(k, p.typ(where.inner()))
}

func (p *parser) object(where place) *Type {
	if !classFollows(p.s, p.i, where) {
		return &bare[Object]
	}
	p.i++
	t := Type{kind: Object, extended: true, words: p.take(skip(p.s, p.i, nameByte))}
	var room [4]Field
	protocols := room[:0]
	for p.peek() == '<' {
		protocols = append(protocols, Field{Name: p.enclosed(scanProtocol, "a protocol's name and '>'")})
	}
	p.expect('"')
	return t.withFields(protocols)
}

func (p *parser) block() *Type {
	if !p.accept('<') {
		return &bare[Block]
	}
	return p.members(&Type{kind: Block, elem: p.typ(alone)}, '>')
}

func (p *parser) record(k Kind) *Type {
	tag := p.token(scanTag, "a tag with balanced brackets")
	if p.accept(k.closer()) {
		return &Type{kind: k, words: tag}
	}
	if !p.accept('=') {
		p.fail(fmt.Sprintf("'=' or %q", k.closer()))
	}
	return p.members(&Type{kind: k, words: tag, hasBody: true, extended: p.peek() == '"'}, k.closer())
}

// members returns a copy of t with the fields that stand before closer.
func (p *parser) members(t *Type, closer byte) *Type {
	var room [8]Field
	fields := room[:0]
	for p.err == nil && !p.accept(closer) {
		var f Field
		if t.extended {
			if p.peek() != '"' {
				p.fail(fmt.Sprintf("a field name or %q", closer))
			}
			f.Name = p.enclosed(scanQuoted, `'"'`)
			f.Type = p.typ(namedField)
		} else if f.Type = p.typ(alone); f.Type.kind == Omitted {
			p.fail(fmt.Sprintf("a type or %q", closer))
		}
		fields = append(fields, f)
	}
	return t.withFields(fields)
}
