package meter

import "slices"

// A function that calls others adds its frame to the size of the stack, which it
// finds in a global, and keeps the sum in a local. Before each call it copies that
// to the global, so nothing has to be done on the way out. If the sum is past an
// allowance it calls the import, and traps unless the host has raised that.
//
// The host must set the size before it calls the guest.

// The added exports: two mutable i64 globals, in bytes.
const (
	StackExport     = "kin.stack"
	AllowanceExport = "kin.allowance"
)

// FirstAllowance is what the allowance starts at.
const FirstAllowance = 256 << 10

// publishStack returns the code that comes before a call.
func (r *rewriter) publishStack() []byte {
	return append(with(opLocalGet, r.locals), with(opGlobalSet, r.globals+globalStack)...)
}

// countFrame returns the code that starts a function of that many bytes.
func (r *rewriter) countFrame(codeSize int) []byte {
	// The engine does not tell the size of a frame. It has room for the locals, and
	// for the intermediate values, each of which takes a few bytes of code to make.
	frame := 64 + 16*int64(r.locals) + 2*int64(codeSize)
	ifPastAllowance := slices.Concat(with(opLocalGet, r.locals), with(opGlobalGet, r.globals+globalAllowance), []byte{opI64GtU, opIf, emptyBlock})
	return slices.Concat(
		with(opGlobalGet, r.globals+globalStack), appendSigned([]byte{opI64Const}, frame), []byte{opI64Add}, with(opLocalSet, r.locals),
		ifPastAllowance,
		r.publishStack(), with(opCall, r.imports), with(opGlobalSet, r.globals+globalFuel),
		ifPastAllowance, []byte{opUnreachable, opEnd},
		[]byte{opEnd})
}

// appendSigned appends a number that is not negative, as a signed LEB128.
func appendSigned(b []byte, n int64) []byte {
	for ; n >= 0x40; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n))
}
