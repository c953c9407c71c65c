package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/kin/kin"
)

// A hart interprets RV32I, and perhaps M. It has no traps and no control
// registers: ecall and ebreak halt it, and wfi waits for the timer.
type hart struct {
	pc         uint32
	x          *[32]uint32
	bus        *kin.Object
	multiplies bool
}

var (
	errHalt = errors.New("halted")
	errWait = errors.New("waiting for an interrupt")
)

// step executes one instruction.
func (h *hart) step(ctx context.Context) error {
	in, err := read.Send(ctx, h.bus, Access{Addr: h.pc, Size: 4})
	if err != nil {
		return err
	}
	field := func(low, width int) uint32 { return in >> low & (1<<width - 1) }
	sign := func(from int) uint32 { return uint32(int32(in)>>31) << from }
	var (
		rd, funct3, funct7 = field(7, 5), field(12, 3), field(25, 7)
		a, b               = h.x[field(15, 5)], h.x[field(20, 5)]
		imm                = sign(12) | field(20, 12)
		next               = h.pc + 4
		alternate          = funct7 == 0x20 // sub, not add; sra, not srl
		result             uint32
	)
	switch opcode := field(0, 7); {
	case opcode == 0x37: // lui
		result = in &^ 0xfff
	case opcode == 0x17: // auipc
		result = h.pc + in&^0xfff
	case opcode == 0x6f: // jal
		result, next = next, h.pc+(sign(20)|field(12, 8)<<12|field(20, 1)<<11|field(21, 10)<<1)
	case opcode == 0x67 && funct3 == 0: // jalr
		result, next = next, (a+imm)&^1
	case opcode == 0x63 && funct3>>1 != 1: // beq, bne, blt, bge, bltu, bgeu
		holds := [4]bool{0: a == b, 2: int32(a) < int32(b), 3: a < b}[funct3>>1]
		rd = 0
		if holds != (funct3&1 == 1) {
			next = h.pc + (sign(12) | field(7, 1)<<11 | field(25, 6)<<5 | field(8, 4)<<1)
		}
	case opcode == 0x03 && funct3 != 3 && funct3 < 6: // lb, lh, lw, lbu, lhu
		size := uint32(1) << (funct3 & 3)
		result, err = read.Send(ctx, h.bus, Access{Addr: a + imm, Size: size})
		if unused := 32 - 8*size; funct3 < 4 {
			result = uint32(int32(result<<unused) >> unused)
		}
	case opcode == 0x23 && funct3 < 3: // sb, sh, sw
		_, err = write.Send(ctx, h.bus, Access{Addr: a + (imm&^31 | rd), Size: 1 << funct3, Value: b})
		rd = 0
	case opcode == 0x13 && (funct3&3 != 1 || funct7 == 0 || alternate && funct3 == 5): // addi and its kin
		result = arithmetic(funct3, alternate && funct3 == 5, a, imm)
	case opcode == 0x33 && (funct7 == 0 || alternate && (funct3 == 0 || funct3 == 5)): // add and its kin
		result = arithmetic(funct3, alternate, a, b)
	case opcode == 0x33 && funct7 == 1 && h.multiplies:
		result = multiply(funct3, a, b)
	case opcode == 0x0f: // fence
		rd = 0
	case in == 0x00000073, in == 0x00100073: // ecall, ebreak
		return errHalt
	case in == 0x10500073: // wfi
		h.pc = next
		return errWait
	default:
		return fmt.Errorf("illegal instruction %#08x", in)
	}
	if err == nil {
		h.x[rd], h.x[0], h.pc = result, 0, next
	}
	return err
}

func arithmetic(funct3 uint32, alternate bool, a, b uint32) uint32 {
	switch {
	case alternate && funct3 == 0:
		return a - b
	case alternate:
		return uint32(int32(a) >> (b & 31))
	}
	bit := func(set bool) uint32 {
		if set {
			return 1
		}
		return 0
	}
	return [8]uint32{a + b, a << (b & 31), bit(int32(a) < int32(b)), bit(a < b), a ^ b, a >> (b & 31), a | b, a & b}[funct3]
}

func multiply(funct3, a, b uint32) uint32 {
	signedA, signedB := int64(int32(a)), int64(int32(b))
	switch {
	case funct3 < 4: // mul, mulh, mulhsu, mulhu
		return [4]uint32{a * b, uint32(signedA * signedB >> 32), uint32(signedA * int64(b) >> 32), uint32(uint64(a) * uint64(b) >> 32)}[funct3]
	case b == 0: // dividing by zero does not trap
		return [4]uint32{1<<32 - 1, 1<<32 - 1, a, a}[funct3-4]
	}
	return [4]uint32{uint32(signedA / signedB), a / b, uint32(signedA % signedB), a % b}[funct3-4] // div, divu, rem, remu
}
