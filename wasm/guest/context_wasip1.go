package guest

import (
	"context"
	"runtime"
	"time"

	"github.com/kin/kin/internal/boundary/wire"
)

// pollInterval is how soon a guest that waits on a context learns of its end.
// The host cannot interrupt a guest, so the guest asks.
const pollInterval = time.Millisecond

// A callContext follows the context of the host's call, and ends with the call.
type callContext struct {
	depth, state uint32 // the state as the host last gave it
	lifetime     wire.Lifetime
	*waiting     // nil until Done is called
}

type waiting struct {
	done chan struct{}
	poll *time.Timer
}

func (f *frame) newContext() context.Context {
	if f.Lifetime == wire.Endless {
		return context.Background()
	}
	if f.contexts == nil || f.used == len(f.contexts) {
		f.contexts, f.used = new([64]callContext), 0
	}
	c := &f.contexts[f.used]
	c.depth, c.lifetime = f.depth, f.Lifetime
	f.used, f.hasContext = f.used+1, true
	return c
}

func (f *frame) endContext() {
	c := &f.contexts[f.used-1]
	f.hasContext = false
	if c.waiting != nil {
		c.finish()
	} else if c.state == wire.Running {
		c.state = wire.Canceled
	}
}

func (c *callContext) Deadline() (time.Time, bool) { return c.lifetime.Deadline() }
func (c *callContext) Value(any) any               { return nil }

func (c *callContext) Err() error {
	if c.state == wire.Running {
		c.become(contextState(c.depth))
	}
	switch c.state {
	case wire.Running:
		return nil
	case wire.DeadlineExceeded:
		return context.DeadlineExceeded
	}
	return context.Canceled
}

// Done asks the host at once too, since timers do not fire in a busy loop.
func (c *callContext) Done() <-chan struct{} {
	if c.Err(); c.waiting != nil {
		return c.done
	}
	if c.waiting = (&waiting{done: make(chan struct{})}); c.state != wire.Running {
		close(c.done)
		return c.done
	}
	c.poll = time.AfterFunc(pollInterval, func() {
		if c.Err() == nil {
			c.poll.Reset(pollInterval)
		}
	})
	return c.done
}

func (c *callContext) become(state uint32) {
	if c.state = state; state != wire.Running && c.waiting != nil {
		c.poll.Stop()
		close(c.done)
	}
}

func (c *callContext) finish() {
	if c.state == wire.Running {
		c.become(wire.Canceled)
	}
	runtime.Gosched() // for the goroutines of derived contexts
}
