package objctype

import (
	"errors"
	"fmt"
	"math/bits"
)

var (
	// ErrNoLayout means that a type has no size, or that its encoding has
	// lost it: void, a bit-field, a vector, a struct without its fields.
	ErrNoLayout = errors.New("objctype: no layout")

	// ErrOverflow means that a size does not fit the target.
	ErrOverflow = errors.New("objctype: size overflows")
)

// A Layout says how a type lies in memory. All numbers are in bytes.
type Layout struct {
	Size, Align int64
	Offsets     []int64 // of each field of a struct or union
}

// Layout returns the layout of t on target. An error wraps [ErrNoLayout] or
// [ErrOverflow] and names the part at fault, unless the target is unknown.
//
// Some things leave no trace in an encoding, so that the layout is that of the
// ordinary struct that encodes the same: packing, extra alignment, C++ base
// classes and, where fields have no names, vector members.
func (t *Type) Layout(target Target) (Layout, error) {
	abi, err := target.abi()
	if err != nil {
		return Layout{}, err
	}
	var offsets []int64
	if t.kind.isRecord() {
		offsets = make([]int64, len(t.fields))
	}
	e, err := abi.measure(t, offsets)
	if err != nil {
		return Layout{}, err
	}
	return Layout{int64(e.size), int64(e.align), offsets}, nil
}

// An extent is a size and an alignment. The zero extent means no layout.
type extent struct{ size, align uint64 }

func (e extent) known() bool { return e.align != 0 }

func roundUp(n, align uint64) uint64 { return (n + align - 1) &^ (align - 1) }

// array returns the extent of n elements, or none on overflow.
func (a *abi) array(elem extent, n uint64) extent {
	high, size := bits.Mul64(elem.size, n)
	if high != 0 || size > a.maxSize {
		return extent{}
	}
	return extent{size, elem.align}
}

// atomic returns the extent of the atomic form of a scalar.
func (a *abi) atomic(e extent) extent {
	if e.size <= 2*a.pointer {
		e.align = e.size
	}
	return e
}

// addField extends the record r, of kind k, and returns the field's offset. A
// record starts as extent{0, 1}. One that has no layout, because a field has
// none or on overflow, stays so.
func (a *abi) addField(r extent, k Kind, field extent) (_ extent, offset uint64) {
	if k == Struct {
		offset = roundUp(r.size, field.align)
	}
	if !r.known() || !field.known() || offset+field.size > a.maxSize {
		return extent{}, 0
	}
	return extent{max(r.size, offset+field.size), max(r.align, field.align)}, offset
}

// endRecord adds the padding after a record's last field.
func (a *abi) endRecord(r extent) extent {
	if r.size = roundUp(r.size, r.align); r.size > a.maxSize {
		return extent{}
	}
	return r
}

// measure returns the extent of t, and fills in offsets unless it is nil.
func (a *abi) measure(t *Type, offsets []int64) (extent, error) {
	if e := a.fixed[t.kind]; e.known() {
		return e, nil
	}
	if reason := a.whyNoLayout(t); reason != "" {
		return extent{}, fmt.Errorf("%w: %s", ErrNoLayout, reason)
	}
	var e extent
	if t.kind.isRecord() {
		e.align = 1
		for i, f := range t.fields {
			field, err := a.measure(f.Type, nil)
			if err != nil {
				return extent{}, err
			}
			var offset uint64
			if e, offset = a.addField(e, t.kind, field); offsets != nil {
				offsets[i] = int64(offset)
			}
		}
		if e = a.endRecord(e); !e.known() {
			return e, a.overflow(t.kind.String() + " " + t.name())
		}
		return e, nil
	}
	elem, err := a.measure(t.elem, nil)
	switch {
	case err != nil:
		return extent{}, err
	case t.kind == Atomic:
		return a.atomic(elem), nil
	case t.kind == Complex:
		return a.array(elem, 2), nil
	}
	if e = a.array(elem, t.n); !e.known() {
		return e, a.overflow(fmt.Sprintf("an array of %d", t.n))
	}
	return e, nil
}

// whyNoLayout returns what t itself lacks, or "" if its parts decide.
func (a *abi) whyNoLayout(t *Type) string {
	switch t.kind {
	case Omitted:
		return "a vector or C++ member pointer is encoded as nothing"
	case Blank:
		return "a space stands for several types"
	case Unknown:
		return "? is a function or an unknown type"
	case Void:
		return "void has no size"
	case Int128, UInt128:
		return a.name + " has no 128-bit integers"
	case BitField:
		return "a bit-field is encoded without its storage type"
	case Atomic:
		if k := t.elem.kind; k.isRecord() || k == Array {
			return fmt.Sprintf("an atomic %v may be padded", k)
		}
	case Struct, Union:
		if len(t.fields) == 0 {
			return fmt.Sprintf("%v %s is encoded without fields", t.kind, t.name())
		}
	}
	return ""
}

func (a *abi) overflow(what string) error {
	return fmt.Errorf("%w: %s is over %d bytes, the most on %s", ErrOverflow, what, a.maxSize, a.name)
}
