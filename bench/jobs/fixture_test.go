//go:build unix

// Package jobs times whole jobs as users call them, each at a usual size and at ten times it.
package jobs

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
	"github.com/kin/kin/config"
)

// A worker has a little of everything that a real class has.
type worker struct {
	kin.Object
	Version int                         `kin:"version"`
	Limit   kin.Var[int]                `kin:"limit" default:"10" range:"0.."`
	Tuning  kin.Var[struct{ A, B int }] `kin:"tuning,merge"`
	Next    kin.Link[*worker]           `kin:"next"`
	Parts   kin.Children[*worker]       `kin:"parts"`
	Served  kin.Counter                 `kin:"served"`
}

// A runner is a worker with a goroutine and hooks.
type runner struct{ worker }

var (
	ctx = context.Background()

	_ = kin.Define("worker", func(c *kin.Def[worker]) { c.UserCreatable() })
	_ = kin.Define("runner", func(c *kin.Def[runner]) {
		c.OnRealize(func(r *runner, _ context.Context) error {
			kin.Go(r, func(ctx context.Context) error { <-ctx.Done(); return nil })
			kin.Defer(r, func() error { return nil })
			return nil
		})
		c.OnDrained(func(*runner, context.Context) error { return nil })
	})
)

func expect[V comparable](b *testing.B, what string, got, want V) {
	if got != want {
		b.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// await polls until done reports true.
func await(b *testing.B, what string, done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal("timed out waiting for", what)
		}
	}
}

// A host is a tree that a document manages.
type host struct {
	*config.Manager
	root *kin.Object
}

func newHost(b *testing.B) host {
	root := kin.NewRoot()
	kin.Provide(root, slog.New(slog.DiscardHandler))
	b.Cleanup(func() {
		if kin.StateOf(root) == kin.Realized {
			must.Do(kin.Close(ctx, root))
		}
	})
	return host{config.New(root, config.Options{}), root}
}

// hostOf returns a host that runs the n objects that members describes.
func hostOf(b *testing.B, n int, members func(i int) string) host {
	h := newHost(b)
	must.Get(h.Apply(ctx, document(n, members)))
	return h
}

// object returns the one that document made from members(i).
func (h host) object(i int) *kin.Object {
	return must.Get(kin.Resolve(h.root, fmt.Sprint("/objects/o", i)))
}

func document(n int, members func(i int) string) *config.Document {
	var text strings.Builder
	text.WriteString("kin: 1\nobjects:\n")
	for i := range n {
		fmt.Fprintf(&text, "  o%d: {%s}\n", i, members(i))
	}
	return must.Get(config.Parse("bench.yaml", []byte(text.String())))
}

func all(members string) func(int) string { return func(int) string { return members } }

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must.Do(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// A job is the timed part of a benchmark. Its argument counts its calls.
type job func(i int)

// repeated times a job that can be done again and again.
func repeated(b *testing.B, usual int, prepare func(b *testing.B, n int) job) {
	atBothSizes(b, usual, func(b *testing.B, n int) func() job {
		j := prepare(b, n)
		runtime.GC()
		return func() job { return j }
	})
}

// once times a job that uses up what was prepared for it.
func once(b *testing.B, usual int, prepare func(b *testing.B, n int) job) {
	atBothSizes(b, usual, func(b *testing.B, n int) func() job {
		return func() job {
			b.StopTimer()
			defer b.StartTimer()
			defer runtime.GC()
			return prepare(b, n)
		}
	})
}

// atBothSizes reports processor time too, which other programs disturb less.
func atBothSizes(b *testing.B, usual int, jobs func(b *testing.B, n int) (next func() job)) {
	for _, n := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.ReportAllocs()
			next := jobs(b, n)
			var spent time.Duration
			for i := 0; b.Loop(); i++ {
				j := next()
				start := cpuTime()
				j(i)
				spent += cpuTime() - start
			}
			b.ReportMetric(float64(spent)/float64(b.N), "cpu-ns/op")
		})
	}
}
