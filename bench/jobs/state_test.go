//go:build unix

package jobs

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
)

// A core has registers, and perhaps memory, that a state file holds.
type core struct {
	kin.Object
	Registers [16]uint32 `state:""`
	Memory    []byte     `state:""`
}

var _ = kin.Define[core]("core", nil)

// saveAndLoad times both directions for the machine that build makes of size n.
func saveAndLoad(b *testing.B, usual int, build func(n int) []*core) {
	machine := func(b *testing.B, n int) (*kin.Object, *core) {
		root, cores := newHost(b).root, build(n)
		for i, c := range cores {
			c.Registers[0] = 1
			must.Do(kin.Add(ctx, root, fmt.Sprint("core", i), c))
		}
		return root, cores[0]
	}
	b.Run("save", func(b *testing.B) {
		repeated(b, usual, func(b *testing.B, n int) job {
			root, _ := machine(b, n)
			return func(int) { must.Do(kin.SaveState(ctx, root, io.Discard)) }
		})
	})
	b.Run("load", func(b *testing.B) {
		repeated(b, usual, func(b *testing.B, n int) job {
			root, first := machine(b, n)
			var file bytes.Buffer
			must.Do(kin.SaveState(ctx, root, &file))
			return func(int) {
				first.Registers[0] = 2
				must.Do(kin.LoadState(ctx, root, bytes.NewReader(file.Bytes())))
				expect(b, "a register", first.Registers[0], 1)
			}
		})
	})
}

func BenchmarkStateOfObjects(b *testing.B) {
	saveAndLoad(b, 1000, func(n int) (cores []*core) {
		for range n {
			cores = append(cores, kin.New[core]())
		}
		return cores
	})
}

// BenchmarkStateOfMemory has one object with n MiB.
func BenchmarkStateOfMemory(b *testing.B) {
	saveAndLoad(b, 10, func(n int) []*core {
		c := kin.New[core]()
		c.Memory = bytes.Repeat([]byte("some 16 byte row"), n<<16)
		return []*core{c}
	})
}
