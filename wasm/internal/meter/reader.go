package meter

import (
	"encoding/binary"
	"fmt"
)

// An Error says where a binary is malformed or goes past a limit.
type Error struct {
	Offset int
	Reason string
}

func (e *Error) Error() string {
	return fmt.Sprintf("bad WebAssembly at byte %d: %s", e.Offset, e.Reason)
}

// A copier reads a stretch of a binary and copies it to out, except where it
// is told to edit. It reports bad input by panicking with an *Error.
type copier struct {
	in     []byte // ends where the stretch does
	pos    int
	copied int // in[copied:pos] has been read and not yet written
	out    []byte
}

func (c *copier) fail(format string, args ...any) {
	panic(&Error{c.pos, fmt.Sprintf(format, args...)})
}

func (c *copier) left() int { return len(c.in) - c.pos }

func (c *copier) byte() byte {
	if c.pos >= len(c.in) {
		c.fail("unexpected end")
	}
	c.pos++
	return c.in[c.pos-1]
}

func (c *copier) bytes(n int) []byte {
	if n > c.left() {
		c.fail("unexpected end")
	}
	c.pos += n
	return c.in[c.pos-n : c.pos]
}

func (c *copier) u32() uint32 {
	var v uint32
	for shift := 0; ; shift += 7 {
		b := c.byte()
		if shift == 28 && b > 0x0f {
			c.fail("integer too large")
		}
		v |= uint32(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
}

// skipSigned passes over a signed integer of up to 64 bits.
func (c *copier) skipSigned() {
	for range binary.MaxVarintLen64 {
		if c.byte() < 0x80 {
			return
		}
	}
	c.fail("integer too large")
}

// count reads the length of a vector. Every element takes a byte at least, so
// a greater length is false; the engine would allocate for it unchecked.
func (c *copier) count() int {
	n := c.u32()
	if uint64(n) > uint64(c.left()) {
		c.fail("a length of %d with %d bytes left: is the file cut short?", n, c.left())
	}
	return int(n)
}

func (c *copier) name() string { return string(c.bytes(c.count())) }

// flush writes what has been read.
func (c *copier) flush() {
	c.out = append(c.out, c.in[c.copied:c.pos]...)
	c.copied = c.pos
}

// insert writes b after what has been read.
func (c *copier) insert(b ...byte) {
	c.flush()
	c.out = append(c.out, b...)
}

// replace writes b in place of what has been read since start.
func (c *copier) replace(start int, b ...byte) {
	c.out = append(append(c.out, c.in[c.copied:start]...), b...)
	c.copied = c.pos
}

// replaceU32 writes v in place of what has been read since start.
func (c *copier) replaceU32(start int, v uint32) {
	c.replace(start)
	c.out = binary.AppendUvarint(c.out, uint64(v))
}

// sized runs edit on a stretch that starts with its size, and corrects the size.
func (c *copier) sized(edit func()) {
	start := c.pos
	size := c.count()
	c.replace(start, 0, 0, 0, 0, 0)
	body, whole := len(c.out), c.in
	c.in = c.in[:c.pos+size]
	edit()
	if c.left() != 0 {
		c.fail("%d stray bytes", c.left())
	}
	c.flush()
	c.in = whole

	// The format allows padding, which saves moving the body.
	size = len(c.out) - body
	for i := range 5 {
		c.out[body-5+i] = byte(size>>(7*i)) | 0x80
	}
	c.out[body-1] &= 0x7f
}
