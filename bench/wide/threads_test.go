package wide

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
)

// plainItem is an item's size, and what plain Go would do in its place.
type plainItem struct {
	n atomic.Int64
	_ [21]*int
}

//go:noinline
func (p *plainItem) step(x int) int { return x + 1 }

//go:noinline
func newPlainItem() *plainItem { return new(plainItem) }

var plainOps = map[string]func(p *plainItem, n int){
	"send": func(p *plainItem, n int) {
		for x := 0; x < n; x = p.step(x) {
		}
	},
	"get": func(p *plainItem, n int) {
		for range n {
			p.n.Load()
		}
	},
	"set": func(p *plainItem, n int) {
		for i := range n {
			p.n.Store(int64(i))
		}
	},
	"new": func(_ *plainItem, n int) {
		for range n {
			newPlainItem()
		}
	},
}

// speedUp is the work that two goroutines do in the time that one does one unit,
// from the best of several tries of about 30 ms.
func speedUp(prepare func() func(n int)) float64 {
	timed := func(goroutines, n int) time.Duration {
		var wg sync.WaitGroup
		start := time.Now()
		for range goroutines {
			wg.Go(func() { prepare()(n) })
		}
		wg.Wait()
		return time.Since(start)
	}
	n := 1 << 16
	for timed(1, n) < 30*time.Millisecond {
		n *= 2
	}
	one, two := time.Hour, time.Hour
	for range 9 {
		one, two = min(one, timed(1, n)), min(two, timed(2, n))
	}
	return 2 * float64(one) / float64(two)
}

func BenchmarkTwoGoroutines(b *testing.B) {
	for _, op := range ops {
		plainOp := plainOps[op.name]
		if plainOp == nil {
			continue
		}
		b.Run(op.name, func(b *testing.B) {
			ours := speedUp(func() func(int) {
				it := kin.New[item]()
				return func(n int) { op.run(it, n) }
			})
			plain := speedUp(func() func(int) {
				p := newPlainItem()
				return func(n int) { plainOp(p, n) }
			})
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours, "kin-speedup")
			b.ReportMetric(plain, "go-speedup")
			b.ReportMetric(ours/plain, "ratio")
		})
	}
}
