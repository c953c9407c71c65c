package meter

import "encoding/binary"

// Go's compiler makes every jump within a function a turn of one loop:
//
//	loop  block ... block  local.get $pc  br_table ...  end
//	  ...  i32.const N  local.set $pc  br $loop  ...
//
// Counting those turns would tax every if statement. But a jump forward can go
// straight to the end of the block that the table gives for N, which needs
// neither the count nor the table.

// A threader follows the instructions of one function and shortens such jumps.
// The level of a block is the number of blocks around its body.
type threader struct {
	level int

	// The dispatch loop.
	loop    int    // its level, or 0
	open    int    // the level of the innermost of its blocks that has not ended
	local   uint32 // that its table is indexed by
	targets []int  // the level for each index; the last is for any other

	// The instructions just before.
	prologue   int // the level of a loop that only plain blocks have followed, or 0
	last, prev []byte
}

// follow takes note of the instruction that r has just read, and may replace it.
func (t *threader) follow(r *rewriter, start int) {
	code := r.in[start:r.pos]
	prologue := 0
	switch op := code[0]; op {
	case opLoop, opBlock, opIf:
		if t.level++; code[1] == emptyBlock && op == opLoop {
			prologue = t.level
		} else if code[1] == emptyBlock && op == opBlock && !t.lastIs(opLocalGet) {
			prologue = t.prologue
		}
	case opEnd:
		t.level--
		t.open = min(t.open, t.level)
	case opLocalGet:
		if !t.lastIs(opLocalGet) {
			prologue = t.prologue
		}
	case opBrTable:
		if t.prologue != 0 && t.lastIs(opLocalGet) {
			t.enterDispatch(code)
		}
	case opBr:
		if target := t.shortcut(operand(code)); target != 0 {
			r.replaceU32(start+1, uint32(t.level-target))
		}
	}
	t.prologue, t.prev, t.last = prologue, t.last, code
}

func (t *threader) lastIs(op byte) bool { return t.last != nil && t.last[0] == op }

func operand(code []byte) uint32 {
	v, _ := binary.Uvarint(code[1:])
	return uint32(v)
}

func (t *threader) enterDispatch(table []byte) {
	t.loop, t.open, t.local, t.targets = t.prologue, t.level, operand(t.last), t.targets[:0]
	c := copier{in: table, pos: 1}
	for range c.count() + 1 {
		t.targets = append(t.targets, t.level-int(min(c.u32(), uint32(t.level))))
	}
}

// shortcut returns the level of the block that a branch to label would end
// by way of the dispatch loop, or 0.
func (t *threader) shortcut(label uint32) int {
	if t.open <= t.loop || label != uint32(t.level-t.loop) || !t.lastIs(opLocalSet) || operand(t.last) != t.local ||
		t.prev[0] != opI32Const || t.prev[len(t.prev)-1]&0x40 != 0 { // a negative number
		return 0
	}
	if target := t.targets[min(operand(t.prev), uint32(len(t.targets)-1))]; t.loop < target && target <= t.open {
		return target
	}
	return 0
}
