package wide

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
)

func addItems(parent kin.Instance, pattern string, n int) []*item {
	items := make([]*item, n)
	for i := range items {
		items[i] = kin.New[item]()
		must.Do(kin.Add(ctx, parent, fmt.Sprintf(pattern, i), items[i]))
	}
	return items
}

func removeAll(items []*item) {
	for _, it := range items {
		must.Do(kin.Remove(ctx, it))
	}
}

var jobs = []struct {
	name  string
	large int
	run   func(root *kin.Object, n int)
}{
	{"children", 1_000_000, func(root *kin.Object, n int) { removeAll(addItems(root, "c%d", n)) }},
	{"listItems", 100_000, func(root *kin.Object, n int) { removeAll(addItems(addItems(root, "top%d", 1)[0], "items[%d]", n)) }},
	{"partialPaths", 100_000, func(root *kin.Object, n int) {
		for i := range n {
			addItems(must.Get(kin.EnsureContainer(ctx, root, fmt.Sprint("group", i%100))), fmt.Sprint("c", i, "-%d"), 1)
			must.Get(kin.Resolve(root, fmt.Sprint("c", i/2, "-0")))
		}
	}},
	{"observers", 10_000, func(root *kin.Object, n int) {
		it, calls := addItems(root, "c%d", 1)[0], 0
		cancels := make([]func(), n)
		for i := range cancels {
			cancels[i] = it.N.Observe(func(_, _ int) { calls++ })
		}
		for i := range 100 {
			must.Do(it.N.Set(i + 1))
		}
		for _, cancel := range cancels {
			cancel()
		}
		if calls != 100*n {
			panic("wrong result")
		}
	}},
	{"linksToOne", 10_000, func(root *kin.Object, n int) {
		target, users := addItems(root, "target%d", 1)[0], addItems(root, "c%d", n)
		for _, user := range users {
			must.Do(user.Peer.Set(target))
		}
		var c kin.Change
		must.Do(c.Replace(target, kin.New[item]()))
		must.Do(c.Commit(ctx))
		removeAll(users)
	}},
	{"chainOfLinks", 100_000, func(root *kin.Object, n int) {
		items := addItems(root, "c%d", n)
		for i, it := range items[1:] {
			must.Do(it.Peer.Set(items[i]))
		}
	}},
	{"wrapRoot", 10_000, func(_ *kin.Object, n int) {
		base := subclass(itemClass, nil)
		items := make([]*item, n)
		for i := range items {
			items[i] = instance(subclass(base, nil))
		}
		for range 10 {
			unwrap := must.Get(step.Wrap(base, passOn))
			for _, it := range items {
				must.Get(step.Send(ctx, it, 0))
			}
			unwrap()
		}
		for _, it := range slices.Backward(items) {
			it.Release()
			must.Do(it.Class().Dispose())
		}
		must.Do(base.Dispose())
	}},
}

// cost returns the least time and allocation of three runs, closing the tree included.
func cost(run func(*kin.Object, int), n int) (seconds, bytes float64) {
	seconds, bytes = math.Inf(1), math.Inf(1)
	for range 3 {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		start, root := time.Now(), kin.NewRoot()
		run(root, n)
		must.Do(kin.Close(ctx, root))
		seconds = min(seconds, time.Since(start).Seconds())
		runtime.ReadMemStats(&after)
		bytes = min(bytes, float64(after.TotalAlloc-before.TotalAlloc))
	}
	return seconds, bytes
}

// BenchmarkGrowth reports what ten times the input costs. Run it with -benchtime 1x.
func BenchmarkGrowth(b *testing.B) {
	for _, job := range jobs {
		b.Run(fmt.Sprint(job.name, "/", job.large), func(b *testing.B) {
			smallTime, smallBytes := cost(job.run, job.large/10)
			time, bytes := cost(job.run, job.large)
			b.ReportMetric(time*1e9/float64(job.large), "ns/op")
			b.ReportMetric(time/smallTime, "x-time")
			b.ReportMetric(bytes/smallBytes, "x-memory")
		})
	}
}

// BenchmarkStartUp defines 1,000 classes, each with 8 properties and a method.
func BenchmarkStartUp(b *testing.B) {
	classes := make([]*kin.Class, 1000)
	for b.Loop() {
		for i := range classes {
			classes[i] = subclass(itemClass, func(c *kin.Def[item]) {
				for _, name := range []string{"a", "b", "c", "d", "e", "f", "g", "h"} {
					c.Property(kin.Stored[int](name + ` doc:"a property" default:"1"`))
				}
				kin.Override(c, step, passOn)
			})
		}
		b.StopTimer()
		for _, c := range slices.Backward(classes) {
			must.Do(c.Dispose())
		}
		b.StartTimer()
	}
}
