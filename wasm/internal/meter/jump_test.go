package meter

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// dispatcher returns a function in the form of Go's, with random jumps. Its
// parameter is the pc. A word of memory sums the blocks that run, and the
// function returns it once it is large, or after the last block.
func dispatcher(r *rand.Rand) []byte {
	const blocks, opLoad, opStore, opMul, opAnd, opGtU, opReturn = 3, 0x28, 0x36, 0x6c, 0x71, 0x4b, 0x0f
	sum := []byte{opI32Const, 0, opLoad, 0, 0}
	code := slices.Concat([]byte{opLoop, emptyBlock}, slices.Repeat([]byte{opBlock, emptyBlock}, blocks), []byte{opLocalGet, 0, opBrTable, 3})
	for range 4 {
		code = append(code, byte(r.IntN(blocks)))
	}
	for i := range byte(blocks) {
		code = slices.Concat(code, []byte{opEnd, opI32Const, 0}, sum, []byte{opI32Const, 3, opMul, opI32Const, i + 1, opI32Add, opStore, 0, 0},
			sum, []byte{opI32Const, 0xff, 0xff, 0x3f, opGtU, opIf, emptyBlock}, sum, []byte{opReturn, opEnd},
			sum, []byte{opI32Const, byte(1 + r.IntN(7)), opAnd, opIf, emptyBlock,
				opI32Const, []byte{0, 1, 2, 3, 9, 0x7f}[r.IntN(6)], opLocalSet, 0, opBr, blocks - i, opEnd})
	}
	return program(slices.Concat(code, []byte{opEnd}, sum)...)
}

func TestShortenedJumpsKeepTheirMeaning(t *testing.T) {
	rt := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer rt.Close(t.Context())
	turns := 0
	_, err := rt.NewHostModuleBuilder(ImportModule).NewFunctionBuilder().
		WithGoFunction(api.GoFunc(func(_ context.Context, stack []uint64) { turns++; stack[0] = 0 }),
			nil, []api.ValueType{api.ValueTypeI64}).Export(ImportName).Instantiate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	run := func(wasm []byte, pc uint64) uint64 {
		mod, err := rt.Instantiate(t.Context(), wasm)
		if err != nil {
			t.Fatal(err)
		}
		defer mod.Close(t.Context())
		got, err := mod.ExportedFunction("f").Call(t.Context(), pc)
		if err != nil {
			t.Fatal(err)
		}
		return got[0]
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		original, pc := dispatcher(r), r.Uint64N(5)
		metered, err := Rewrite(original)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := run(metered, pc), run(original, pc); got != want {
			t.Fatalf("f(%d) = %d, want %d, in %x", pc, got, want, original)
		}
	}

	// A jump forward is no turn of the loop.
	forward, _ := Rewrite(program(opLoop, emptyBlock, opBlock, emptyBlock, opBlock, emptyBlock, opLocalGet, 0, opBrTable, 1, 0, 1, opEnd,
		opI32Const, 1, opLocalSet, 0, opBr, 1, opEnd, opEnd, opLocalGet, 0))
	if turns = 0; run(forward, 0) != 1 || turns != 1 {
		t.Errorf("%d turns", turns)
	}
}
