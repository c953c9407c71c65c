package inspect_test

import (
	"fmt"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
)

func BenchmarkTreeGraph(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			root, first := newTree(b.Context())
			defer kin.Close(b.Context(), root)
			for i := range n {
				uart := kin.New[UART]()
				uart.Backend.Set(first.Backend.Get())
				if err := kin.Add(b.Context(), root, fmt.Sprint("u", i), uart); err != nil {
					b.Fatal(err)
				}
			}
			for b.Loop() {
				inspect.TreeGraph(root).DOT()
			}
		})
	}
}

func BenchmarkABI(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for i := range n {
				class, err := kin.Subclass[UART](uartClass, fmt.Sprint("uart-", i), nil)
				if err != nil {
					b.Fatal(err)
				}
				defer class.Dispose()
			}
			for b.Loop() {
				if abi := inspect.SnapshotABI(kin.Classes()); abi.Check(abi) != nil {
					b.Fatal("an ABI breaks itself")
				}
			}
		})
	}
}
