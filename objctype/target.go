package objctype

import (
	"fmt"
	"math"
	"math/bits"
	"runtime"
)

// A Target is an architecture, with the C ABI that Apple's systems use on it.
type Target uint8

// The targets.
const (
	ARM64 Target = iota + 1
	X86_64
	I386
	ARMv7
)

// An abi holds what differs between targets.
type abi struct {
	name    string
	pointer uint64
	maxSize uint64
	fixed   [numKinds]extent // of the kinds whose size does not depend on their parts
}

var abis = [...]abi{
	ARM64:  newABI("arm64", 8, extent{8, 8}),
	X86_64: newABI("x86_64", 8, extent{16, 16}),
	I386:   newABI("i386", 4, extent{16, 16}),
	ARMv7:  newABI("armv7", 4, extent{8, 4}),
}

func newABI(name string, pointer uint64, longDouble extent) abi {
	a := abi{name: name, pointer: pointer, maxSize: math.MaxUint32}
	set := func(e extent, ks ...Kind) {
		for _, k := range ks {
			a.fixed[k] = e
		}
	}
	set(extent{1, 1}, Bool, Char, UChar)
	set(extent{2, 2}, Short, UShort)
	set(extent{4, 4}, Int, UInt, Long, ULong, Float)
	set(extent{8, pointer}, LongLong, ULongLong, Double)
	set(longDouble, LongDouble)
	set(extent{pointer, pointer}, CString, Class, Selector, Object, Block, Pointer)
	if pointer == 8 {
		set(extent{16, 16}, Int128, UInt128)
		a.maxSize = math.MaxInt64
	}
	return a
}

func (t Target) valid() bool { return ARM64 <= t && t <= ARMv7 }

func (t Target) abi() (*abi, error) {
	if !t.valid() {
		return nil, fmt.Errorf("objctype: unknown target %v", t)
	}
	return &abis[t], nil
}

// ParseTarget returns the target named arm64, x86_64, i386 or armv7.
func ParseTarget(name string) (Target, error) {
	for t := ARM64; t.valid(); t++ {
		if abis[t].name == name {
			return t, nil
		}
	}
	return 0, fmt.Errorf("objctype: unknown target %q: expected arm64, x86_64, i386 or armv7", name)
}

// String returns the name that [ParseTarget] reads.
func (t Target) String() string {
	if !t.valid() {
		return fmt.Sprintf("Target(%d)", t)
	}
	return abis[t].name
}

// GoTarget returns the target on which the encodings from [FromGo] have the
// layout that their Go types have in this program.
func GoTarget() Target {
	switch {
	case runtime.GOARCH == "amd64":
		return X86_64
	case runtime.GOARCH == "386":
		return I386
	case bits.UintSize == 32:
		return ARMv7
	}
	return ARM64
}
