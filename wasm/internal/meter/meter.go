// Package meter rewrites a WebAssembly binary so that it cannot run for long
// without calling the host.
//
// Compiled guest code cannot be preempted: a spinning guest would stall the
// host's next garbage collection, and with it every goroutine. The rewritten
// code counts down fuel in each loop, in each function that may recurse, and
// for each bulk copy. When fuel runs out it calls an added import, which
// returns more or stops the guest. That costs a fraction of the engine's own
// check, which leaves guest code on every turn of every loop.
//
// The engine's call stack is not in the guest's memory, so the rewritten code
// also reckons how large that is; see stack.go.
//
// The rewrite reads the whole binary, so it also refuses the false lengths
// that would make the engine allocate gigabytes for a small file. It accepts
// WebAssembly 2.0 and drops custom sections.
package meter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// The added import, which takes nothing and returns the fuel as an i64.
const (
	ImportModule = "kin"
	ImportName   = "refuel"
)

// Limits on what a binary may declare.
const (
	maxTables       = 4
	maxTableEntries = 1 << 20
	maxLocals       = 50_000 // in one function, as in web browsers
)

// Section ids.
const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
)

const (
	magic   = "\x00asm"
	version = "\x01\x00\x00\x00"

	typeI32  = 0x7f
	typeI64  = 0x7e
	typeFunc = 0x60

	kindFunc   = 0
	kindGlobal = 3
)

// The added globals, after those of the original.
const (
	globalFuel   = iota
	globalLength // scratch space for that of a bulk copy
	globalStack
	globalAllowance
	addedGlobals
)

type rewriter struct {
	copier
	types, imports, globals uint32 // how many the original has
	spareLocals             int    // how many more locals the file's size justifies
	countTurn, chargeBulk   []byte // the code to insert

	params    []uint32 // how many each type has
	functions []uint32 // the type of each function whose body is yet to come
	locals    uint32   // of the function being read, with its parameters
}

// Rewrite returns the metered form of a binary, in time linear in its size.
// It checks structure only; the engine validates the result.
func Rewrite(wasm []byte) (out []byte, err error) {
	if !bytes.HasPrefix(wasm, []byte(magic)) {
		return nil, errors.New("not a WebAssembly file")
	}
	defer func() {
		switch p := recover().(type) {
		case nil:
		case *Error:
			out, err = nil, p
		default:
			panic(p)
		}
	}()
	r := &rewriter{spareLocals: maxLocals + len(wasm)}
	r.in, r.out = wasm, make([]byte, 0, len(wasm)+len(wasm)/8)
	if string(r.bytes(8)) != magic+version {
		r.fail("not a core module of version 1")
	}
	r.sections()
	r.flush()
	return r.out, nil
}

func (r *rewriter) sections() {
	order := []byte{sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
		sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData}
	for _, id := range order {
		r.dropCustomSections()
		if r.left() > 0 && r.in[r.pos] == id {
			r.byte()
			r.sized(func() { r.section(id) })
		} else if n, entries := r.additions(id); n > 0 {
			r.insert(id, byte(1+len(entries)), byte(n))
			r.insert(entries...)
		}
	}
	r.dropCustomSections()
	if r.left() > 0 {
		r.fail("section %d is unknown, repeated or out of order", r.in[r.pos])
	}
}

func (r *rewriter) dropCustomSections() {
	for r.left() > 0 && r.in[r.pos] == sectionCustom {
		start := r.pos
		r.byte()
		r.bytes(r.count())
		r.replace(start)
	}
}

// additions returns the entries that metering appends to a section.
func (r *rewriter) additions(id byte) (n int, entries []byte) {
	switch id {
	case sectionType:
		return 1, []byte{typeFunc, 0, 1, typeI64}
	case sectionImport:
		for _, s := range []string{ImportModule, ImportName} {
			entries = append(append(entries, byte(len(s))), s...)
		}
		return 1, binary.AppendUvarint(append(entries, kindFunc), uint64(r.types))
	case sectionGlobal: // in the order of their constants
		zero := []byte{typeI64, 1, opI64Const, 0, opEnd}
		allowance := append(appendSigned([]byte{typeI64, 1, opI64Const}, FirstAllowance), opEnd)
		return addedGlobals, slices.Concat(zero, []byte{typeI32, 1, opI32Const, 0, opEnd}, zero, allowance)
	case sectionExport:
		for i, name := range []string{StackExport, AllowanceExport} {
			entries = append(append(entries, byte(len(name))), name...)
			entries = binary.AppendUvarint(append(entries, kindGlobal), uint64(r.globals+globalStack)+uint64(i))
		}
		return 2, entries
	}
	return 0, nil
}

func (r *rewriter) section(id byte) {
	switch id {
	case sectionStart:
		r.functionIndex()
		return
	case sectionDataCount:
		r.u32()
		return
	case sectionCode:
		r.assemble()
	}
	start := r.pos
	n := r.count()
	if id == sectionTable && n > maxTables {
		r.fail("%d tables; the limit is %d", n, maxTables)
	}
	added, entries := r.additions(id)
	r.replaceU32(start, uint32(n+added))
	for range n {
		r.entry(id)
	}
	r.insert(entries...)
}

func (r *rewriter) entry(section byte) {
	switch section {
	case sectionType:
		if form := r.byte(); form != typeFunc {
			r.fail("unsupported type form %#x", form)
		}
		params := r.count()
		r.valueTypes(params)
		r.valueTypes(r.count())
		r.params = append(r.params, uint32(params))
		r.types++
	case sectionImport:
		module, name := r.name(), r.name()
		if r.byte() != kindFunc {
			r.fail("import %q of %q is not a function", name, module)
		}
		r.u32()
		r.imports++
	case sectionFunction:
		r.functions = append(r.functions, r.u32())
	case sectionTable:
		r.table()
	case sectionMemory:
		r.limits()
	case sectionGlobal:
		r.valueTypes(1)
		r.byte()
		r.constant()
		r.globals++
	case sectionExport:
		r.name()
		switch r.byte() {
		case kindFunc:
			r.functionIndex()
		case kindGlobal:
			r.globalIndex()
		default:
			r.u32()
		}
	case sectionElement:
		r.element()
	case sectionCode:
		r.sized(r.function)
	case sectionData:
		r.data()
	}
}

func (r *rewriter) valueTypes(n int) {
	for _, t := range r.bytes(n) {
		if (t < 0x7b || t > typeI32) && t != 0x70 && t != 0x6f {
			r.fail("unsupported value type %#x", t)
		}
	}
}

func (r *rewriter) limits() (least, most uint32) {
	switch flags := r.byte(); flags {
	case 0:
		return r.u32(), 1<<32 - 1
	case 1:
		return r.u32(), r.u32()
	}
	r.fail("shared and 64-bit memories and tables are not supported")
	return
}

// table gives a table a maximum, as the memory limit does not cover tables.
func (r *rewriter) table() {
	r.valueTypes(1)
	start := r.pos
	least, most := r.limits()
	if least > maxTableEntries {
		r.fail("a table of %d entries; the limit is %d", least, maxTableEntries)
	}
	r.replace(start, 1)
	r.replaceU32(r.pos, least)
	r.replaceU32(r.pos, min(most, maxTableEntries))
}

func (r *rewriter) element() {
	const passive, explicit, expressions = 1, 2, 4
	flags := r.u32()
	if flags > 7 {
		r.fail("unknown kind of element segment %d", flags)
	}
	if flags&passive == 0 {
		if flags&explicit != 0 {
			r.u32()
		}
		r.constant()
	}
	switch {
	case flags&(passive|explicit) == 0:
	case flags&expressions != 0:
		r.valueTypes(1)
	default:
		r.byte()
	}
	for range r.count() {
		if flags&expressions != 0 {
			r.constant()
		} else {
			r.functionIndex()
		}
	}
}

func (r *rewriter) data() {
	switch flags := r.u32(); flags {
	case 0:
		r.constant()
	case 1:
	case 2:
		r.u32()
		r.constant()
	default:
		r.fail("unknown kind of data segment %d", flags)
	}
	r.bytes(r.count())
}

// functionIndex renumbers a function, since the added import precedes all
// that the module defines.
func (r *rewriter) functionIndex() {
	start := r.pos
	switch i := r.u32(); {
	case i == 1<<32-1:
		r.fail("no function %d", i)
	case i >= r.imports:
		r.replaceU32(start, i+1)
	}
}

// globalIndex refuses those of the added globals, which the engine would accept.
func (r *rewriter) globalIndex() {
	if i := r.u32(); i >= r.globals {
		r.fail("no global %d", i)
	}
}
