package gate

import (
	"reflect"
	"runtime"
)

// Go has no goroutine-local storage, and reading a goroutine's id costs
// microseconds. So a call out spells a number in its own stack, as a frame for
// each bit. Writing takes a few calls; only a caller about to wait reads.

// withTag calls f under frames that spell tag, which is not zero.
//
//go:noinline
func withTag(tag uint64, f func()) { spell(tag, f) }

func spell(tag uint64, f func()) {
	switch {
	case tag == 0:
		f()
	case tag&1 == 0:
		bitZero(tag>>1, f)
	default:
		bitOne(tag>>1, f)
	}
}

//go:noinline
func bitZero(rest uint64, f func()) { spell(rest, f) }

//go:noinline
func bitOne(rest uint64, f func()) { spell(rest, f) }

func nameOf(f func(uint64, func())) string {
	return runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name()
}

var withTagName, bitZeroName, bitOneName = nameOf(withTag), nameOf(bitZero), nameOf(bitOne)

// stackTags yields the tags in the caller's stack, innermost first.
func stackTags(yield func(uint64) bool) {
	pcs := make([]uintptr, 128)
	n := runtime.Callers(0, pcs)
	for n == len(pcs) {
		pcs = make([]uintptr, 4*len(pcs))
		n = runtime.Callers(0, pcs)
	}
	var tag uint64
	for frames, more := runtime.CallersFrames(pcs[:n]), true; more; {
		var frame runtime.Frame
		switch frame, more = frames.Next(); frame.Function {
		case bitZeroName:
			tag <<= 1
		case bitOneName:
			tag = tag<<1 | 1
		case withTagName:
			if !yield(tag) {
				return
			}
			tag = 0
		}
	}
}
