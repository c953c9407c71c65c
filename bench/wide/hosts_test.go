package wide

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
)

// These are what a server does on each request or each change, beside the plain
// Go that it would otherwise use. On two threads an op's time is the wall time
// over one thread's iterations, so perfect scaling gives the one-thread figure.

type (
	stepper interface{ Step(x int) int }

	backend struct {
		kin.Object
		stride int
	}
	route struct {
		kin.Object
		Timeout  kin.Var[time.Duration] `kin:"timeout" default:"30s" range:"1ms..1h"`
		Retries  int                    `kin:"retries" default:"3" range:"0..10"`
		Prefix   string                 `kin:"prefix" default:"/"`
		Backend  kin.Link[stepper]      `kin:"backend"`
		Fallback kin.Link[stepper]      `kin:"fallback"`
	}
	chain struct {
		kin.Object
		Stages kin.Links[stepper] `kin:"stages"`
	}
	hooked struct {
		kin.Object
		up bool
	}

	plainRoute struct {
		timeout           atomic.Int64
		retries           int
		prefix            string
		mu                sync.RWMutex
		backend, fallback stepper
	}
)

func (b *backend) Step(x int) int { return x + b.stride }

var (
	_ = kin.Define[backend]("backend", nil)
	_ = kin.Define[route]("route", nil)
	_ = kin.Define[chain]("chain", nil)
	_ = kin.Define("hooked", func(c *kin.Def[hooked]) {
		c.OnRealize(func(h *hooked, _ context.Context) error { h.up = true; return nil })
	})
)

var errOutOfRange = errors.New("out of range")

//go:noinline
func (r *plainRoute) setTimeout(d time.Duration) error {
	if d < time.Millisecond || d > time.Hour {
		return errOutOfRange
	}
	r.timeout.Store(int64(d))
	return nil
}

//go:noinline
func newPlainRoute() *plainRoute {
	r := &plainRoute{retries: 3, prefix: "/"}
	r.timeout.Store(int64(30 * time.Second))
	return r
}

func newTree(b *testing.B) *kin.Object {
	root := kin.NewRoot()
	b.Cleanup(func() { must.Do(kin.Close(ctx, root)) })
	return root
}

func addBackend(parent kin.Instance, name string) *backend {
	target := kin.New[backend]()
	target.stride = 1
	must.Do(kin.Add(ctx, parent, name, target))
	return target
}

// onThreads times run on one goroutine, and then on two at once. Run does n
// iterations, and returns how many of them gave the right result.
func onThreads(b *testing.B, name string, run func(thread, n int) int) {
	for _, threads := range []int{1, 2} {
		b.Run(fmt.Sprintf("%s/threads=%d", name, threads), func(b *testing.B) {
			var wg sync.WaitGroup
			for thread := range threads {
				wg.Go(func() {
					if right := run(thread, b.N); right != b.N {
						b.Errorf("%d of %d results were right", right, b.N)
					}
				})
			}
			wg.Wait()
		})
	}
}

func BenchmarkHostLink(b *testing.B) {
	// Each way has a target of its own, as two threads leave a count striped.
	newRoute := func() *route {
		root, r := newTree(b), kin.New[route]()
		must.Do(r.Backend.Set(addBackend(root, "backend")))
		must.Do(kin.Add(ctx, root, "route", r))
		return r
	}
	r := newRoute()
	plain := &plainRoute{backend: r.Backend.Get(), fallback: r.Backend.Get()}

	onThreads(b, "lock", func(_, n int) (x int) {
		for range n {
			plain.mu.RLock()
			x = plain.backend.Step(x)
			plain.mu.RUnlock()
		}
		return x
	})
	onThreads(b, "Acquire", func(_, n int) (x int) {
		for range n {
			s, held := r.Backend.Acquire()
			x = s.Step(x)
			held.Release()
		}
		return x
	})
	r = newRoute()
	onThreads(b, "Use", func(_, n int) (x int) {
		for range n {
			must.Do(r.Backend.Use(ctx, func(s stepper) error { x = s.Step(x); return nil }))
		}
		return x
	})
}

// BenchmarkHostList holds a list of links and calls every item.
func BenchmarkHostList(b *testing.B) {
	for _, length := range []int{8, 64} {
		root, c := newTree(b), kin.New[chain]()
		var (
			mu      sync.RWMutex
			plain   []stepper
			targets []kin.Instance
		)
		for i := range length {
			target := addBackend(root, fmt.Sprint("backend", i))
			plain, targets = append(plain, target), append(targets, target)
		}
		must.Do(c.Stages.Set(targets...))
		must.Do(kin.Add(ctx, root, "chain", c))

		onThreads(b, fmt.Sprint(length, "/lock"), func(_, n int) (x int) {
			for range n {
				mu.RLock()
				for _, s := range plain {
					x = s.Step(x)
				}
				mu.RUnlock()
			}
			return x / length
		})
		onThreads(b, fmt.Sprint(length, "/Acquire"), func(_, n int) (x int) {
			for range n {
				stages, _ := c.Stages.Acquire()
				for s := range stages.All() {
					x = s.Step(x)
				}
				stages.Release()
			}
			return x / length
		})
		onThreads(b, fmt.Sprint(length, "/UseEach"), func(_, n int) (x int) {
			for range n {
				must.Do(c.Stages.UseEach(ctx, func(s stepper) error { x = s.Step(x); return nil }))
			}
			return x / length
		})
	}
}

func BenchmarkHostSetRanged(b *testing.B) {
	b.Run("atomic", func(b *testing.B) {
		r := newPlainRoute()
		for i := range b.N {
			must.Do(r.setTimeout(time.Second + time.Duration(i)))
		}
	})
	b.Run("Var", func(b *testing.B) {
		r := kin.New[route]()
		for i := range b.N {
			must.Do(r.Timeout.Set(time.Second + time.Duration(i)))
		}
	})
}

// BenchmarkHostNew makes and drops an object with three defaults and two links.
func BenchmarkHostNew(b *testing.B) {
	onThreads(b, "struct", func(_, n int) (retries int) {
		for range n {
			retries += newPlainRoute().retries
		}
		return retries / 3
	})
	onThreads(b, "New", func(_, n int) (retries int) {
		for range n {
			r := kin.New[route]()
			retries += r.Retries
			r.Release()
		}
		return retries / 3
	})
}

// BenchmarkHostResolve gives each thread a tree of its own.
func BenchmarkHostResolve(b *testing.B) {
	var roots, wanted [2]*kin.Object
	for i := range roots {
		roots[i] = newTree(b)
		wanted[i] = &addBackend(must.Get(kin.EnsureContainer(ctx, roots[i], "objects/pools")), "main").Object
	}
	onThreads(b, "Resolve", func(thread, n int) (found int) {
		for range n {
			if must.Get(kin.Resolve(roots[thread], "/objects/pools/main")) == wanted[thread] {
				found++
			}
		}
		return found
	})
}

func BenchmarkHostAddRemove(b *testing.B) {
	root := newTree(b)
	b.ReportAllocs()
	for b.Loop() {
		h := kin.New[hooked]()
		must.Do(kin.Add(ctx, root, "hooked", h))
		if !h.up {
			b.Fatal("the hook did not run")
		}
		must.Do(kin.Remove(ctx, h))
	}
}

// BenchmarkHostAddRemoveAlone leaves out the cost of waking an idle processor for the hook's goroutine.
func BenchmarkHostAddRemoveAlone(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	BenchmarkHostAddRemove(b)
}
