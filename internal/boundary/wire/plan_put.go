package wire

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"
	"unsafe"

	"github.com/kin/kin/visit"
)

// put appends to b the value at base, or reports false. It uses e for the codec.
func (p *Plan) put(e *Encoder, b []byte, base unsafe.Pointer, depth int) ([]byte, bool) {
	ok := depth < maxPlanDepth
	for i := 0; ok && i < len(p.steps); i++ {
		s := &p.steps[i]
		if s.sparse && s.value(unsafe.Add(base, s.offset)).IsZero() {
			b = append(b, 0)
			continue
		}
		if s.member && s.op != stepOptional {
			b = append(b, 1)
		}
		if s.op == stepBegin {
			continue
		}
		switch at := unsafe.Add(base, s.offset); s.op {
		case stepEnd:
			b = append(b, 0)
		case stepBool:
			b = append(b, *(*byte)(at))
		case stepInt:
			b = binary.AppendVarint(b, loadInt(at, s.size))
		case stepUint:
			b = binary.AppendUvarint(b, uint64(loadInt(at, s.size))&(math.MaxUint64>>(64-8*s.size)))
		case stepFloat:
			b = binary.LittleEndian.AppendUint64(b, *(*uint64)(at))
		case stepString, stepBytes: // a slice begins as a string does
			if text := *(*string)(at); len(text) >= minLoan && e.Lend {
				b = binary.AppendUvarint(b, uint64(len(text)))
				e.loans = append(e.loans, loan{len(b), unsafe.Slice(unsafe.StringData(text), len(text))})
			} else {
				b = appendString(b, text)
			}
		case stepTime:
			b, ok = appendTime(b, (*time.Time)(at))
		case stepAny:
			b, ok = s.putAny(e, b, at)
		case stepList:
			list := (*slice)(at)
			b = binary.AppendUvarint(b, uint64(list.len))
			for j := 0; ok && j < list.len; j++ {
				b, ok = s.elem.put(e, b, unsafe.Add(list.data, uintptr(j)*s.size), depth+1)
			}
		case stepMap:
			if s.fast != nil {
				b, ok = s.fast.put(s, e, b, at, depth+1)
			} else {
				b, ok = s.putByCodec(e, b, at)
			}
		case stepOptional:
			if target := *(*unsafe.Pointer)(at); target == nil {
				b = append(b, 0)
			} else {
				b, ok = s.elem.put(e, append(b, 1), target, depth+1)
			}
		default:
			b, ok = s.putByCodec(e, b, at)
		}
	}
	return b, ok
}

func (s *step) putByCodec(e *Encoder, b []byte, at unsafe.Pointer) ([]byte, bool) {
	e.Buf = b
	err := s.typ.Visit(e, s.value(at))
	return e.Buf, err == nil
}

func loadInt(at unsafe.Pointer, size uintptr) int64 {
	switch size {
	case 1:
		return int64(*(*int8)(at))
	case 2:
		return int64(*(*int16)(at))
	case 4:
		return int64(*(*int32)(at))
	}
	return *(*int64)(at)
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// appendTime relies on the text being shorter than 128 bytes.
func appendTime(b []byte, t *time.Time) ([]byte, bool) {
	text, err := t.AppendText(append(b, 0))
	if err != nil {
		return b, false
	}
	text[len(b)] = byte(len(text) - len(b) - 1)
	return text, true
}

// putAny knows the scalars that a metric's fields or a log record's attributes hold.
func (s *step) putAny(e *Encoder, b []byte, at unsafe.Pointer) ([]byte, bool) {
	var room [32]byte
	var number []byte
	switch x := (*(*any)(at)).(type) {
	case string:
		return appendString(append(b, byte(visit.NodeString), 0), x), true
	case int:
		number = strconv.AppendInt(room[:0], int64(x), 10)
	case int64:
		number = strconv.AppendInt(room[:0], x, 10)
	case float64:
		if abs := math.Abs(x); 1e-6 <= abs && abs < 1e15 {
			number = strconv.AppendFloat(room[:0], x, 'f', -1, 64)
			if x == math.Trunc(x) {
				number = append(number, ".0"...)
			}
		}
	}
	if number == nil {
		return s.putByCodec(e, b, at)
	}
	return append(append(b, byte(visit.NodeNumber), 0, byte(len(number))), number...), true
}

func putMap[V any](s *step, e *Encoder, b []byte, at unsafe.Pointer, depth int) (_ []byte, ok bool) {
	m := *(*map[string]V)(at)
	b = binary.AppendUvarint(b, uint64(len(m)))
	switch m := any(m).(type) {
	case map[string]string:
		for k, v := range m {
			b = appendString(appendString(b, k), v)
		}
		return b, true
	case map[string]float64:
		for k, v := range m {
			b = binary.LittleEndian.AppendUint64(appendString(b, k), math.Float64bits(v))
		}
		return b, true
	}
	value := new(V)
	for k, v := range m {
		*value = v
		if b, ok = s.elem.put(e, appendString(b, k), unsafe.Pointer(value), depth); !ok {
			return b, false
		}
	}
	return b, true
}
