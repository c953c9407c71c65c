package meter

import (
	"encoding/binary"
	"slices"
)

// The opcodes that have immediates or that metering treats specially.
const (
	opUnreachable   = 0x00
	opBlock         = 0x02
	opLoop          = 0x03
	opIf            = 0x04
	opEnd           = 0x0b
	opBr            = 0x0c
	opBrIf          = 0x0d
	opBrTable       = 0x0e
	opCall          = 0x10
	opCallIndirect  = 0x11
	opSelectTyped   = 0x1c
	opLocalGet      = 0x20
	opLocalSet      = 0x21
	opLocalTee      = 0x22
	opGlobalGet     = 0x23
	opGlobalSet     = 0x24
	opTableGet      = 0x25
	opTableSet      = 0x26
	opFirstLoad     = 0x28
	opLastStore     = 0x3e
	opMemorySize    = 0x3f
	opMemoryGrow    = 0x40
	opI32Const      = 0x41
	opI64Const      = 0x42
	opF32Const      = 0x43
	opF64Const      = 0x44
	opFirstNumeric  = 0x45
	opI64LtS        = 0x53
	opI64GtU        = 0x56
	opI32ShrU       = 0x76
	opI64Add        = 0x7c
	opI64Sub        = 0x7d
	opI64ExtendI32U = 0xad
	opLastNumeric   = 0xc4
	opRefNull       = 0xd0
	opRefIsNull     = 0xd1
	opRefFunc       = 0xd2
	opBulk          = 0xfc
	opVector        = 0xfd

	emptyBlock = 0x40
)

// with returns an instruction that has an index.
func with(op byte, index uint32) []byte { return binary.AppendUvarint([]byte{op}, uint64(index)) }

// assemble prepares the code to insert, once the added indexes are known.
func (r *rewriter) assemble() {
	getFuel, setFuel := with(opGlobalGet, r.globals+globalFuel), with(opGlobalSet, r.globals+globalFuel)
	getLength, setLength := with(opGlobalGet, r.globals+globalLength), with(opGlobalSet, r.globals+globalLength)

	// fuel--; if fuel < 0 { fuel = refuel() }
	r.countTurn = slices.Concat(
		getFuel, []byte{opI64Const, 1, opI64Sub}, setFuel,
		getFuel, []byte{opI64Const, 0, opI64LtS, opIf, emptyBlock},
		with(opCall, r.imports), setFuel, []byte{opEnd})
	// fuel -= length >> 6, and a turn, since no loop need follow. The length stays on the stack.
	r.chargeBulk = slices.Concat(
		setLength, getFuel, getLength, []byte{opI32Const, 6, opI32ShrU, opI64ExtendI32U, opI64Sub},
		setFuel, r.countTurn, getLength)
}

// declarations copies a function's locals, and adds the one for the size of the stack.
func (r *rewriter) declarations() {
	start := r.pos
	groups, locals := r.count(), uint64(0)
	r.replaceU32(start, uint32(groups+1))
	for range groups {
		locals += uint64(r.u32())
		r.valueTypes(1)
	}
	if locals > uint64(min(maxLocals, r.spareLocals)) {
		r.fail("too many locals")
	}
	if len(r.functions) == 0 || r.functions[0] >= r.types {
		r.fail("a body without a function, or a function without a type")
	}
	r.spareLocals -= int(locals)
	r.locals, r.functions = r.params[r.functions[0]]+uint32(locals), r.functions[1:]
	r.insert(1, typeI64)
}

func (r *rewriter) function() {
	r.declarations()
	entry, size, beforeCall := len(r.out), r.left(), r.publishStack()

	// Recursion needs a count on entry, unless the function calls nothing or
	// starts with a loop, as most of Go's do.
	var branched, startsWithLoop, calls bool
	var jumps threader
	for r.left() > 0 {
		start := r.pos
		if op := r.in[start]; op == opCall || op == opCallIndirect {
			r.insert(beforeCall...)
		}
		op := r.instruction()
		switch jumps.follow(r, start); op {
		case opLoop:
			r.insert(r.countTurn...)
			startsWithLoop = startsWithLoop || !branched
		case opCall, opCallIndirect:
			calls, branched = true, true
		case opIf, opBr, opBrIf, opBrTable:
			branched = true
		}
	}
	if calls && !startsWithLoop {
		r.out = slices.Insert(r.out, entry, r.countTurn...)
	}
	if calls {
		r.out = slices.Insert(r.out, entry, r.countFrame(size)...)
	}
}

// constant copies a constant expression.
func (r *rewriter) constant() {
	for {
		switch op := r.instruction(); op {
		case opEnd:
			return
		case opI32Const, opI64Const, opF32Const, opF64Const, opGlobalGet, opRefNull, opRefFunc, opVector:
		default:
			r.fail("opcode %#x in a constant", op)
		}
	}
}

// instruction copies one instruction and returns its opcode.
func (r *rewriter) instruction() byte {
	op := r.byte()
	switch op {
	case opUnreachable, 0x01, 0x05, opEnd, 0x0f, 0x1a, 0x1b, opRefIsNull: // no immediates
	case opBlock, opLoop, opIf, opI32Const, opI64Const:
		r.skipSigned()
	case opLocalGet, opLocalSet, opLocalTee:
		if i := r.u32(); i >= r.locals { // the engine would accept the added one
			r.fail("no local %d", i)
		}
	case opBr, opBrIf, opTableGet, opTableSet, opMemorySize, opMemoryGrow:
		r.u32()
	case opBrTable:
		r.indexes(r.count() + 1)
	case opCall, opRefFunc:
		r.functionIndex()
	case opCallIndirect:
		r.indexes(2)
	case opSelectTyped:
		r.valueTypes(r.count())
	case opGlobalGet, opGlobalSet:
		r.globalIndex()
	case opF32Const:
		r.bytes(4)
	case opF64Const:
		r.bytes(8)
	case opRefNull:
		r.valueTypes(1)
	case opBulk:
		r.bulk()
	case opVector:
		r.vector()
	default:
		if opFirstLoad <= op && op <= opLastStore {
			r.indexes(2)
		} else if op < opFirstNumeric || op > opLastNumeric {
			r.fail("unsupported opcode %#x", op)
		}
	}
	return op
}

func (r *rewriter) indexes(n int) {
	for range n {
		r.u32()
	}
}

// bulk copies an instruction with the prefix 0xfc.
func (r *rewriter) bulk() {
	start := r.pos - 1
	switch op := r.u32(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
		return
	case 9, 13, 15, 16: // data.drop, elem.drop, table.grow, table.size
		r.indexes(1)
		return
	case 11, 17: // fill
		r.indexes(1)
	case 8, 10, 12, 14: // init, copy
		r.indexes(2)
	default:
		r.fail("unsupported opcode 0xfc %d", op)
	}
	r.replace(start, r.chargeBulk...)
	r.insert(r.in[start:r.pos]...)
}

// vector copies an instruction with the prefix 0xfd.
func (r *rewriter) vector() {
	switch op := r.u32(); {
	case op <= 11, op == 92, op == 93: // load, store
		r.indexes(2)
	case op <= 13: // const, shuffle
		r.bytes(16)
	case 21 <= op && op <= 34: // extract or replace a lane
		r.byte()
	case 84 <= op && op <= 91: // load or store a lane
		r.indexes(2)
		r.byte()
	case op > 255:
		r.fail("unsupported opcode 0xfd %d", op)
	}
}
