package classes

import (
	"sync"
	"time"
)

// A bucket is a token bucket whose rate may differ from one call to the next.
// The zero bucket is full.
type bucket struct {
	mu    sync.Mutex
	spent float64
	last  time.Time
}

// take spends a token. If there is none it returns the time until the next.
func (b *bucket) take(now time.Time, rate, burst float64) (wait time.Duration, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now.After(b.last) {
		b.spent = max(0, b.spent-now.Sub(b.last).Seconds()*rate)
		b.last = now
	}
	b.spent = min(b.spent, burst) // a lowered burst leaves no debt
	if missing := b.spent + 1 - burst; missing > 0 {
		return time.Duration(min(missing/rate, time.Hour.Seconds()) * float64(time.Second)), false
	}
	b.spent++
	return 0, true
}
