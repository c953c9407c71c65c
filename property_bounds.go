package kin

import (
	"math"
	"reflect"

	"github.com/kin/kin/visit"
)

// bounds is a range of numbers in the form of toBits, so that one test serves
// every numeric type. The bits of the numbers of one sign are ordered, upwards or
// downwards, so a range is at most two runs of bits. A number outside them gets
// the full check, which has the last word.
type bounds [2]struct{ first, count uint64 }

func (b *bounds) contain(bits uint64) bool {
	return bits-b[0].first < b[0].count || bits-b[1].first < b[1].count
}

// boundsOf returns the range of a field that is one number, or nil.
func boundsOf(f *visit.Field) *bounds {
	if f.Min == "" && f.Max == "" || f.Type.Kind() == visit.KindEnum {
		return nil
	}
	t := f.Type.Go()
	number := func(x any) reflect.Value { return reflect.ValueOf(x).Convert(t) }
	var halves [][2]reflect.Value // the least and greatest number of each sign
	var less func(a, b reflect.Value) bool
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		most := int64(math.MaxInt64) >> (64 - t.Bits())
		halves = [][2]reflect.Value{{zero, number(most)}, {number(-most - 1), number(-1)}}
		less = func(a, b reflect.Value) bool { return a.Int() < b.Int() }
	case zero.CanUint():
		halves = [][2]reflect.Value{{zero, number(uint64(math.MaxUint64))}}
		less = func(a, b reflect.Value) bool { return a.Uint() < b.Uint() }
	case zero.CanFloat():
		halves = [][2]reflect.Value{{zero, number(math.Inf(1))}, {number(math.Inf(-1)), number(math.Copysign(0, -1))}}
		less = func(a, b reflect.Value) bool { return a.Float() < b.Float() }
	default:
		return nil
	}
	read := func(text string) (v reflect.Value, ok bool) {
		v = reflect.New(t).Elem()
		return v, text != "" && f.Type.Visit(visit.Text(text), v) == nil
	}
	least, hasLeast := read(f.Min)
	most, hasMost := read(f.Max)
	b := new(bounds)
	for i, half := range halves {
		if hasLeast && less(half[1], least) || hasMost && less(most, half[0]) {
			continue
		}
		// clamp prefers an end of the half to an equal number, since 0 and -0 differ in bits.
		clamp := func(v reflect.Value) uint64 {
			switch {
			case !less(half[0], v):
				v = half[0]
			case !less(v, half[1]):
				v = half[1]
			}
			return bitsOf(v)
		}
		lo, hi := bitsOf(half[0]), bitsOf(half[1])
		if hasLeast {
			lo = clamp(least)
		}
		if hasMost {
			hi = clamp(most)
		}
		b[i].first, b[i].count = min(lo, hi), max(lo, hi)-min(lo, hi)+1
	}
	return b
}
