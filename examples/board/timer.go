package main

import (
	"context"
	"sync"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
)

// A Timer is a clock with one alarm. The clock stands while the board is paused.
type Timer struct {
	MMIO
	Expired kin.Signal[kin.Void] `kin:"expired" doc:"the alarm went off"`
	IRQ     kin.Link[*CPU]       `kin:"irq" doc:"the CPU that the alarm interrupts"`

	mu      sync.Mutex
	elapsed time.Duration  `state:""` // as of since
	alarm   *time.Duration `state:""` // by that clock
	since   time.Time      // zero while the clock stands
	changed chan kin.Void
}

func init() {
	kin.Define("timer", func(c *kin.Def[Timer]) {
		c.Doc("reads as the milliseconds since reset, and expires as many after a write")
		c.OnRealize((*Timer).start)
		device.OnReset(c, device.Enter, (*Timer).reset)
		kin.Implement(c, read, (*Timer).read)
		kin.Implement(c, write, (*Timer).write)
	})
}

func (t *Timer) start(context.Context) error {
	t.changed = make(chan kin.Void, 1)
	kin.GoPausable(t, t.run)
	return nil
}

func (t *Timer) run(ctx context.Context) error {
	t.setRunning(true)
	defer t.setRunning(false)
	for ctx.Err() == nil {
		due, expired := t.checkAlarm()
		if expired {
			t.Expired.Emit(kin.Void{})
			t.IRQ.Use(ctx, (*CPU).interrupt) // fails only if it is wired to none
		}
		select {
		case <-due:
		case <-t.changed:
		case <-ctx.Done():
		}
	}
	return nil
}

func (t *Timer) setRunning(running bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.elapsed, t.since = t.now(), time.Time{}
	if running {
		t.since = time.Now()
	}
}

// checkAlarm clears the alarm if its time has come, or else says when that is.
func (t *Timer) checkAlarm() (due <-chan time.Time, expired bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.alarm == nil {
		return nil, false
	}
	if left := *t.alarm - t.now(); left > 0 {
		return time.After(left), false
	}
	t.alarm = nil
	return nil, true
}

// now needs t.mu.
func (t *Timer) now() time.Duration {
	if t.since.IsZero() {
		return t.elapsed
	}
	return t.elapsed + time.Since(t.since)
}

func (t *Timer) read(context.Context, Access) (uint32, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return uint32(t.now().Milliseconds()), nil
}

func (t *Timer) write(_ context.Context, a Access) (kin.Void, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.alarm = new(t.now() + time.Duration(a.Value)*time.Millisecond)
	offer(t.changed)
	return kin.Void{}, nil
}

func (t *Timer) reset(context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.elapsed, t.alarm = 0, nil
	return nil
}
