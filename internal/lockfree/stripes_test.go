package lockfree

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestStripesLoseNothingWhenFolded(t *testing.T) {
	for range 200 {
		var central atomic.Int32
		var wg sync.WaitGroup
		s := NewStripes()
		central.Store(1)
		add := func(delta int32) {
			if !s.Mine().Add(int64(delta)) && central.Add(delta) <= 0 {
				t.Error("the count seemed to reach zero")
			}
		}
		for range 4 {
			wg.Go(func() {
				for range 200 {
					add(1)
					add(-1)
				}
				add(1)
			})
		}
		s.FoldInto(&central)
		wg.Wait()
		if n := central.Load(); n != 5 || s.Mine().Add(1) {
			t.Fatalf("the count is %d, or the stripes are open", n)
		}
	}
}
