//go:build unix

package jobs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/config"
)

// BenchmarkFolderEdit saves one of n files, then reads, parses and applies the folder.
func BenchmarkFolderEdit(b *testing.B) {
	repeated(b, 1000, func(b *testing.B, n int) job {
		dir, h := b.TempDir(), newHost(b)
		save := func(file, limit int) {
			text := fmt.Appendf(nil, "kin: 1\nobjects:\n  o%d: {type: worker, limit: %d, parts: [{type: worker}]}\n", file, limit)
			must.Do(os.WriteFile(filepath.Join(dir, fmt.Sprint(file, ".yaml")), text, 0o600))
		}
		var parser config.Parser
		reload := func() *config.Plan {
			return must.Get(h.Apply(ctx, must.Get(parser.Parse(must.Get(config.LoadFiles(dir))...))))
		}
		for file := range n {
			save(file, 0)
		}
		reload()
		return func(i int) {
			save(n/2, i+1)
			expect(b, "steps", len(reload().Steps), 1)
		}
	})
}

// alternate applies two versions of a document in turn. They are parsed beforehand.
func alternate(b *testing.B, usual int, members func(i, version int) string) {
	repeated(b, usual, func(b *testing.B, n int) job {
		var docs [2]*config.Document
		for version := range docs {
			docs[version] = document(n, func(i int) string { return members(i, version) })
		}
		h := newHost(b)
		must.Get(h.Apply(ctx, docs[1]))
		return func(i int) { expect(b, "an empty plan", must.Get(h.Apply(ctx, docs[i%2])).Empty(), false) }
	})
}

func BenchmarkReplaceAll(b *testing.B) {
	alternate(b, 2000, func(_, version int) string { return fmt.Sprint("type: runner, version: ", version) })
}

// BenchmarkRelinkChain replaces every second object of a chain.
func BenchmarkRelinkChain(b *testing.B) {
	alternate(b, 2000, func(i, version int) string {
		if i == 0 {
			return "type: worker"
		}
		return fmt.Sprintf("type: worker, version: %d, next: /objects/o%d", version*(i%2), i-1)
	})
}

func BenchmarkMergeEverywhere(b *testing.B) {
	alternate(b, 5000, func(_, version int) string { return fmt.Sprintf("type: worker, tuning: {a: %d}", version) })
}

// BenchmarkRollback undoes an edit of one value among n objects.
func BenchmarkRollback(b *testing.B) {
	repeated(b, 5000, func(b *testing.B, n int) job {
		h := hostOf(b, n, all("type: worker"))
		must.Get(h.Apply(ctx, document(n, func(i int) string { return fmt.Sprint("type: worker, limit: ", 10+i/(n-1)) })))
		return func(int) {
			at := h.Status().Revision
			expect(b, "steps", len(must.Get(h.Rollback(ctx, at-1, at)).Steps), 1)
		}
	})
}

// BenchmarkOverrides lists the one value that was set by hand.
func BenchmarkOverrides(b *testing.B) {
	repeated(b, 5000, func(b *testing.B, n int) job {
		h := hostOf(b, n, all("type: worker, limit: 1"))
		must.Do(kin.Set(h.object(0), "limit", 2))
		return func(int) { expect(b, "overrides", len(h.Overrides()), 1) }
	})
}

func BenchmarkDump(b *testing.B) {
	repeated(b, 5000, func(b *testing.B, n int) job {
		h := hostOf(b, n, all("type: worker, limit: 1"))
		return func(int) { must.Do(h.DumpTo(io.Discard, config.YAML)) }
	})
}
