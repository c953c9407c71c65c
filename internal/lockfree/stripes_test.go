package lockfree

import (
	"sync"
	"sync/atomic"
	"testing"
)

// One owner keeps the count above zero, while users come and go and the count is
// striped and folded under them.
func TestStripesLoseNothingWhenFolded(t *testing.T) {
	var (
		central atomic.Int32
		stripes atomic.Pointer[Stripes]
		done    atomic.Bool
		users   sync.WaitGroup
	)
	central.Store(1)
	add := func(delta int32) {
		if !stripes.Load().Mine().Add(int64(delta)) && central.Add(delta) <= 0 && !done.Swap(true) {
			t.Error("the count seemed to reach zero")
		}
	}
	for range 2 {
		users.Go(func() {
			for !done.Load() {
				add(1)
				add(-1)
			}
			add(1)
		})
	}
	var last *Stripes
	for range 100_000 {
		last = NewStripes()
		stripes.Store(last)
		Fold(&stripes, &central)
	}
	done.Store(true)
	users.Wait()
	if n := central.Load(); n != 3 || stripes.Load() != nil || last.Mine().Add(1) {
		t.Fatalf("the count is %d, or the stripes are open", n)
	}
}
