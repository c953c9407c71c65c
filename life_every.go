package kin

import (
	"context"
	"time"
)

// Every calls f at each interval, for as long as a function given to [Go] would
// run. Calls do not overlap, and one that takes too long skips ticks. An error or
// panic ends the timer, as it ends a goroutine. Unlike Go it also works in a
// sandboxed module. It panics unless the interval is positive.
func Every(o Instance, interval time.Duration, f func(context.Context) error) {
	if interval <= 0 {
		panic("kin: Every needs a positive interval")
	}
	Go(o, func(ctx context.Context) error {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				return nil
			}
			if err := f(ctx); err != nil {
				return err
			}
		}
	})
}
