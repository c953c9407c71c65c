package objctype

import (
	"math"
	"strconv"
)

// A Method is the encoding of a method, such as v20@0:8i16.
type Method struct {
	Result *Type
	Args   []Arg // of a method, the first two are self and _cmd

	// HasOffsets reports whether the encoding has FrameSize and each
	// argument's Offset. The short form, such as v@:i, has not.
	HasOffsets bool
	FrameSize  int64
}

// An Arg is an argument of a method.
type Arg struct {
	Type   *Type
	Offset int64
}

// ParseMethod parses the encoding of a method, plain or extended, with or
// without offsets. An error is a [*SyntaxError].
//
// Clang writes nothing for a vector, so a vector argument's offset is fused
// to the one before. ParseMethod parts them, giving an argument of kind
// [Omitted], when the fused number lies beyond the frame.
func ParseMethod(encoding string) (*Method, error) {
	p := parser{s: encoding}
	m := &Method{Result: p.typ(alone)}
	if m.HasOffsets = isDigit(p.peek()); m.HasOffsets {
		m.FrameSize = p.offset("the frame size")
	} else if m.Result.kind == Omitted {
		p.fail("a type")
	}
	for p.i < len(p.s) {
		start := p.i
		t := p.typ(alone)
		switch {
		case p.i == start:
			p.fail("a type")
		case m.HasOffsets:
			p.argument(m, t)
		default:
			m.Args = append(m.Args, Arg{Type: t})
		}
	}
	if p.err != nil {
		return nil, p.err
	}
	return m, nil
}

func (p *parser) offset(expected string) int64 {
	start := p.i
	n := p.number(expected)
	if n > math.MaxInt64 {
		p.i = start
		p.fail(expected + " below 2^63")
	}
	return int64(n)
}

// argument parses the offset that follows t, and adds t to m.
func (p *parser) argument(m *Method, t *Type) {
	if n, _, ok := scanNumber(p.s, p.i); !ok || n > uint64(m.FrameSize) {
		end := p.i
		for isDigit(at(p.s, end)) {
			end++
		}
		var previous int64
		if len(m.Args) > 0 {
			previous = m.Args[len(m.Args)-1].Offset
		}
		if offsets := splitOffsets(p.s[p.i:end], previous, m.FrameSize); offsets != nil {
			for _, offset := range offsets {
				m.Args = append(m.Args, Arg{t, offset})
				t = &bare[Omitted]
			}
			p.i = end
			return
		}
	}
	m.Args = append(m.Args, Arg{t, p.offset("the argument's offset")})
}

// splitOffsets cuts digits into rising numbers from low to high, or returns nil.
func splitOffsets(digits string, low, high int64) []int64 {
	const maxDigits = 18 // of a number that surely fits an int64
	// The first offset may be far above low. The rest are a vector apart, so
	// each is the shortest number that rises.
	for first := 1; first < len(digits) && first <= maxDigits; first++ {
		var offsets []int64
		rest, width, floor := digits, first, low
		for width <= min(len(rest), maxDigits) {
			n, _, ok := scanNumber(rest[:width], 0)
			if ok && floor <= int64(n) && int64(n) <= high && at(rest, width) != '0' {
				offsets = append(offsets, int64(n))
				rest, floor = rest[width:], int64(n)+1
			} else {
				width++
			}
		}
		if rest == "" {
			return offsets
		}
	}
	return nil
}

// String returns the encoding of m.
func (m *Method) String() string {
	if m == nil {
		return ""
	}
	b := m.Result.appendTo(make([]byte, 0, 128))
	if m.HasOffsets {
		b = strconv.AppendInt(b, m.FrameSize, 10)
	}
	for _, arg := range m.Args {
		if b = arg.Type.appendTo(b); m.HasOffsets {
			b = strconv.AppendInt(b, arg.Offset, 10)
		}
	}
	return string(b)
}

// Plain returns a copy of m without extended type info. See [Type.Plain].
func (m *Method) Plain() *Method {
	plain := &Method{Result: m.Result.Plain(), HasOffsets: m.HasOffsets, FrameSize: m.FrameSize}
	for _, arg := range m.Args {
		plain.Args = append(plain.Args, Arg{arg.Type.Plain(), arg.Offset})
	}
	return plain
}

// WithOffsets returns a copy of m with the frame size and offsets that clang
// would write for target. They are running sums without alignment, not a
// calling convention: an integer narrower than int counts as an int, and an
// array as a pointer. The errors are those of [Type.Layout].
func (m *Method) WithOffsets(target Target) (*Method, error) {
	abi, err := target.abi()
	if err != nil {
		return nil, err
	}
	framed := &Method{Result: m.Result, HasOffsets: true}
	for _, arg := range m.Args {
		t := arg.Type
		switch t.kind {
		case Bool, Char, UChar, Short, UShort:
			t = &bare[Int]
		case Array:
			t = &bare[Pointer]
		}
		e, err := abi.measure(t, nil)
		if err != nil {
			return nil, err
		}
		if e.size > abi.maxSize-uint64(framed.FrameSize) {
			return nil, abi.overflow("the frame")
		}
		framed.Args = append(framed.Args, Arg{arg.Type, framed.FrameSize})
		framed.FrameSize += int64(e.size)
	}
	return framed, nil
}
