package meter

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

func sized(body ...byte) []byte { return append(binary.AppendUvarint(nil, uint64(len(body))), body...) }

func section(id byte, body ...byte) []byte { return append([]byte{id}, sized(body...)...) }

func file(sections ...[]byte) []byte {
	return append([]byte(magic+version), slices.Concat(sections...)...)
}

// program returns a module that exports code as f(i32) i32. The function is
// also entry 0 of a table.
func program(code ...byte) []byte {
	return file(
		section(sectionCustom, 1, 'x'),
		section(sectionType, 1, typeFunc, 1, typeI32, 1, typeI32),
		section(sectionFunction, 1, 0),
		section(sectionTable, 1, 0x70, 0, 1),
		section(sectionMemory, 1, 0, 1),
		section(sectionExport, 1, 1, 'f', kindFunc, 0),
		section(sectionElement, 1, 0, opI32Const, 0, opEnd, 1, 0),
		section(sectionCode, append([]byte{1}, sized(slices.Concat([]byte{0}, code, []byte{opEnd})...)...)...),
	)
}

const opI32Add, opI32Sub, opElse = 0x6a, 0x6b, 0x05

// recursion computes f(n) = n == 0 ? 0 : f(n-1) + 2.
func recursion(call ...byte) []byte {
	return program(slices.Concat(
		[]byte{opLocalGet, 0, opIf, typeI32, opLocalGet, 0, opI32Const, 1, opI32Sub}, call,
		[]byte{opI32Const, 2, opI32Add, opElse, opI32Const, 0, opEnd})...)
}

var programs = []struct {
	name           string
	wasm           []byte
	arg, want      uint64
	refuelsAtLeast int
}{
	{"loop", program(opLoop, emptyBlock, opLocalGet, 0, opI32Const, 1, opI32Sub, opLocalTee, 0, opBrIf, 0, opEnd, opI32Const, 7), 1000, 7, 90},
	{"recursion", recursion(opCall, 0), 500, 1000, 45},
	{"indirect recursion", recursion(opI32Const, 0, opCallIndirect, 0, 0), 500, 1000, 45},
	{"fill", program(opLoop, emptyBlock,
		opI32Const, 0, opI32Const, 9, opI32Const, 0x80, 0x20, opBulk, 11, 0,
		opLocalGet, 0, opI32Const, 1, opI32Sub, opLocalTee, 0, opBrIf, 0, opEnd,
		opI32Const, 0, 0x2d, 0, 0xff, 0x1f), 20, 9, 20},
	{"fills in no loop", program(append(bytes.Repeat([]byte{opI32Const, 0, opI32Const, 9, opI32Const, 0x80, 0x20, opBulk, 11, 0}, 20),
		opLocalGet, 0)...), 3, 3, 20},
	{"vector", program(opLocalGet, 0, opVector, 17, opVector, 27, opLoop), 5, 5, 0},
}

func TestMeteredCodeRefuelsAndKeepsItsMeaning(t *testing.T) {
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			ctx := t.Context()
			rt := wazero.NewRuntime(ctx)
			defer rt.Close(ctx)
			refuels := 0
			_, err := rt.NewHostModuleBuilder(ImportModule).NewFunctionBuilder().
				WithGoFunction(api.GoFunc(func(_ context.Context, stack []uint64) { refuels++; stack[0] = 10 }),
					nil, []api.ValueType{api.ValueTypeI64}).Export(ImportName).Instantiate(ctx)
			if err != nil {
				t.Fatal(err)
			}
			metered, err := Rewrite(p.wasm)
			if err != nil {
				t.Fatal(err)
			}
			mod, err := rt.Instantiate(ctx, metered)
			if err != nil {
				t.Fatal(err)
			}
			got, err := mod.ExportedFunction("f").Call(ctx, p.arg)
			if err != nil || uint64(uint32(got[0])) != p.want || refuels < p.refuelsAtLeast {
				t.Errorf("f(%d) = %v, %v after %d refuels; want %d after %d or more", p.arg, got, err, refuels, p.want, p.refuelsAtLeast)
			}
		})
	}
}

var huge = []byte{0xff, 0xff, 0xff, 0xff, 0x07}

var malformed = []struct {
	wasm []byte
	want string
}{
	{nil, "not a WebAssembly file"},
	{[]byte("\x7fELF...."), "not a WebAssembly file"},
	{[]byte(magic + "\x0d\x00\x01\x00"), "not a core module"},
	{programs[0].wasm[:len(programs[0].wasm)-3], "cut short"},
	{file(section(sectionFunction, huge...)), "a length of 2147483647"},
	{file(section(sectionMemory, 0), section(sectionType, 0)), "out of order"},
	{file(section(sectionType, 0, 0)), "stray bytes"},
	{file(section(sectionMemory, 1, 3, 1, 1)), "shared"},
	{file(section(sectionImport, 1, 1, 'a', 1, 'b', 2, 0, 1)), "not a function"},
	{file(section(sectionTable, append([]byte{1, 0x70, 0}, huge...)...)), "a table of"},
	{file(section(sectionCode, slices.Concat([]byte{1, 8, 1}, huge, []byte{typeI32, opEnd})...)), "too many locals"},
	{program(opI64Const, 0, opGlobalSet, 0, opI32Const, 0), "no global 0"},
	{file(section(sectionExport, 1, 1, 'g', kindGlobal, 0)), "no global 0"},
	{program(opI64Const, 0, opLocalSet, 1, opI32Const, 0), "no local 1"},
	{program(0x12, 0), "unsupported opcode 0x12"},
}

func TestMalformed(t *testing.T) {
	for _, m := range malformed {
		if _, err := Rewrite(m.wasm); err == nil || !strings.Contains(err.Error(), m.want) {
			t.Errorf("Rewrite(%x): %v; want %q", m.wasm, err, m.want)
		}
	}
}

// FuzzRewrite checks that a module the engine accepts still is one afterwards.
func FuzzRewrite(f *testing.F) {
	for _, p := range programs {
		f.Add(p.wasm)
	}
	f.Add(dispatcher(rand.New(rand.NewPCG(1, 2))))
	for _, m := range malformed {
		f.Add(m.wasm)
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		original := bytes.Clone(wasm)
		metered, err := Rewrite(wasm)
		if !bytes.Equal(wasm, original) {
			t.Fatal("Rewrite changed its input")
		}
		if err != nil || bytes.Contains(wasm, []byte("name")) { // the engine trusts that section's lengths
			return
		}
		rt := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
		defer rt.Close(t.Context())
		_, before := rt.CompileModule(t.Context(), wasm)
		if _, after := rt.CompileModule(t.Context(), metered); before == nil && after != nil {
			t.Fatalf("the rewrite broke a valid module: %v", after)
		}
	})
}
