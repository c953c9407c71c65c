package wire

import (
	"encoding/binary"
	"math"
	"reflect"
	"strconv"
	"time"
	"unsafe"

	"github.com/kin/kin/visit"
)

// A reader is a Decoder as a plan uses it. It moves an index and not a slice,
// since a guest pays for each store of a pointer.
type reader struct {
	d    *Decoder
	buf  []byte
	pos  int
	text string // a copy of the end of buf, which the strings in it share
}

const (
	// maxShared bounds the copy that one string which is kept can hold in memory.
	maxShared = 512
	// minBorrowed is the least size of bytes that are worth leaving in their message.
	minBorrowed = 16 << 10
)

// get fills in the zero value at base, or reports false.
func (p *Plan) get(r *reader, base unsafe.Pointer, depth int) bool {
	ok := depth < maxPlanDepth
	for i := 0; ok && i < len(p.steps); i++ {
		s := &p.steps[i]
		if s.sparse && r.skip(0) {
			continue
		}
		if s.member && s.op != stepOptional && !r.skip(1) {
			return false
		}
		if s.op == stepBegin {
			continue
		}
		switch at := unsafe.Add(base, s.offset); s.op {
		case stepEnd:
			ok = r.skip(0)
		case stepBool:
			*(*bool)(at) = r.skip(1)
			ok = *(*bool)(at) || r.skip(0)
		case stepInt, stepUint:
			ok = r.integer(s, at)
		case stepFloat:
			*(*float64)(at), ok = r.float()
		case stepString:
			*(*string)(at), ok = r.string()
		case stepBytes:
			*(*[]byte)(at), ok = r.ownBytes()
		case stepTime:
			text, found := r.bytes()
			ok = found && (*time.Time)(at).UnmarshalText(text) == nil
		case stepAny:
			ok = r.scalar((*any)(at)) || r.byCodec(s, at)
		case stepList:
			ok = r.list(s, at, depth+1)
		case stepMap:
			if s.fast == nil {
				ok = r.byCodec(s, at)
			} else {
				n, found := r.count(0)
				ok = found && s.fast.get(s, r, at, n, depth+1)
			}
		case stepOptional:
			if r.skip(1) {
				target := reflect.New(s.elem.Type.Go()).UnsafePointer()
				*(*unsafe.Pointer)(at) = target
				ok = s.elem.get(r, target, depth+1)
			} else {
				ok = r.skip(0)
			}
		default:
			ok = r.byCodec(s, at)
		}
	}
	return ok
}

func (r *reader) byCodec(s *step, at unsafe.Pointer) bool {
	r.d.Buf = r.buf[r.pos:]
	err := s.typ.Visit(r.d, s.value(at))
	r.pos = len(r.buf) - len(r.d.Buf)
	return err == nil
}

// skip consumes the next byte if it is b.
func (r *reader) skip(b byte) bool {
	if r.pos < len(r.buf) && r.buf[r.pos] == b {
		r.pos++
		return true
	}
	return false
}

func (r *reader) uint() (uint64, bool) {
	u, n := binary.Uvarint(r.buf[r.pos:])
	r.pos += max(n, 0)
	return u, n > 0
}

func (r *reader) integer(s *step, at unsafe.Pointer) bool {
	u, ok := r.uint()
	if s.size < 8 && u>>(8*s.size) != 0 { // zigzag keeps a signed number's width too
		return false
	}
	if s.op == stepInt {
		u = u>>1 ^ -(u & 1)
	}
	switch s.size {
	case 1:
		*(*uint8)(at) = uint8(u)
	case 2:
		*(*uint16)(at) = uint16(u)
	case 4:
		*(*uint32)(at) = uint32(u)
	default:
		*(*uint64)(at) = u
	}
	return ok
}

func (r *reader) float() (float64, bool) {
	if len(r.buf)-r.pos < 8 {
		return 0, false
	}
	r.pos += 8
	return math.Float64frombits(binary.LittleEndian.Uint64(r.buf[r.pos-8:])), true
}

func (r *reader) bytes() ([]byte, bool) {
	n, ok := r.uint()
	if !ok || n > uint64(len(r.buf)-r.pos) {
		return nil, false
	}
	r.pos += int(n)
	return r.buf[r.pos-int(n) : r.pos : r.pos], true
}

func (r *reader) ownBytes() ([]byte, bool) {
	b, ok := r.bytes()
	switch {
	case len(b) == 0:
		return nil, ok
	case r.d.Owned && len(b) >= max(minBorrowed, len(r.buf)/2):
		return b, true
	}
	own := make([]byte, len(b))
	copy(own, b)
	return own, true
}

// string gives the strings of a small message one allocation between them.
func (r *reader) string() (string, bool) {
	left := len(r.buf) - r.pos
	if left == 0 || left > maxShared || r.buf[r.pos] >= 0x80 || int(r.buf[r.pos]) >= left {
		b, ok := r.bytes()
		return string(b), ok
	}
	if r.text == "" {
		r.text = string(r.buf[r.pos:])
	}
	n, start := int(r.buf[r.pos]), len(r.text)-left+1
	r.pos += 1 + n
	return r.text[start : start+n], true
}

// scalar consumes an any if it is a string or a number in its plainest form.
func (r *reader) scalar(x *any) bool {
	start := r.pos
	if r.skip(byte(visit.NodeString)) && r.skip(0) {
		if s, ok := r.string(); ok {
			*x = s
			return true
		}
	} else if r.pos == start && r.skip(byte(visit.NodeNumber)) && r.skip(0) {
		if text, ok := r.string(); ok && parseDecimal(text, x) {
			return true
		}
	}
	r.pos = start
	return false
}

// parseDecimal reads a number such as 12 or -0.5, of up to 24 characters.
func parseDecimal(text string, x *any) bool {
	digits := text
	if len(digits) > 0 && digits[0] == '-' {
		digits = digits[1:]
	}
	point := 0
	for i := range len(digits) {
		if c := digits[i]; c == '.' && point == 0 && 0 < i && i < len(digits)-1 {
			point = i
		} else if c < '0' || c > '9' {
			return false
		}
	}
	if len(digits) == 0 || len(text) > 24 || len(digits) > 1 && digits[0] == '0' && point != 1 {
		return false
	}
	var err error
	if point == 0 {
		*x, err = strconv.ParseInt(text, 10, 64)
	} else {
		*x, err = strconv.ParseFloat(text, 64)
	}
	return err == nil
}

// count consumes the number of items that follow, each of which takes size
// bytes of memory. It allocates nothing that the message's length does not justify.
func (r *reader) count(size uintptr) (int, bool) {
	left := uint64(len(r.buf) - r.pos)
	n, ok := r.uint()
	if !ok || n >= left || n*uint64(size) > 64*left {
		return 0, false
	}
	r.d.items += int(n)
	return int(n), r.d.items <= maxItems
}

func (r *reader) list(s *step, at unsafe.Pointer, depth int) bool {
	n, ok := r.count(s.size)
	if !ok || n == 0 {
		return ok
	}
	if s.elem.steps[0].op == stepString {
		*(*[]string)(at) = make([]string, n)
	} else {
		s.value(at).Grow(n)
	}
	list := (*slice)(at)
	list.len = n
	for i := 0; ok && i < n; i++ {
		ok = s.elem.get(r, unsafe.Add(list.data, uintptr(i)*s.size), depth)
	}
	return ok
}

func getMap[V any](s *step, r *reader, at unsafe.Pointer, n, depth int) bool {
	m := make(map[string]V, min(n, 1024))
	*(*map[string]V)(at) = m
	var value *V
	for range n {
		key, ok := r.string()
		if !ok {
			return false
		}
		switch typed := any(m).(type) {
		case map[string]string:
			typed[key], ok = r.string()
		case map[string]float64:
			typed[key], ok = r.float()
		default:
			if value == nil {
				value = new(V)
			}
			ok = s.elem.get(r, unsafe.Pointer(value), depth)
			m[key], *value = *value, *new(V)
		}
		if !ok {
			return false
		}
	}
	return len(m) == n // else a key came twice
}
