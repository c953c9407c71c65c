package kin

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkSaveState saves 256 MiB of RAM to a file, beside a copy of that file.
func BenchmarkSaveState(b *testing.B) {
	const size = 256 << 20
	root, _ := newTree(b)
	ram := addTally(b, root, "ram", func(c *tally) { c.Size = size }).ram
	for i := range ram {
		ram[i] = byte(i)
	}
	dir := b.TempDir()
	run := func(name string, write func(*os.File) error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				path := filepath.Join(dir, name)
				os.Remove(path)
				f := value(os.Create(path))
				ok(b, join(write(f), f.Close()))
			}
		})
	}
	run("save", func(f *os.File) error { return SaveState(bg, root, f) })
	run("copy", func(f *os.File) error {
		from := value(os.Open(filepath.Join(dir, "save")))
		defer from.Close()
		return errOf(io.Copy(f, from))
	})
}
