// Package timed runs user code under a deadline, on a goroutine of its own, so
// that code which hangs or ends its goroutine costs only that call.
package timed

import (
	"context"
	"sync"
	"time"
)

// A Context is one with a deadline that can also be cancelled with a cause. Most
// hooks never ask whether their context has ended, so it sets up the timer and the
// tie to its parent only when the first one does.
type Context struct {
	parent   context.Context
	deadline time.Time // zero if it has none of its own

	mu      sync.Mutex
	started context.Context // nil until somebody asks
	cancel  context.CancelCauseFunc
	stop    context.CancelFunc // of the timer, or nil
	cause   error              // of the first Cancel
}

// Init must come first. A zero deadline is none.
func (c *Context) Init(parent context.Context, deadline time.Time) {
	c.parent, c.deadline = parent, deadline
}

// Cancel ends c. The cause must not be nil.
func (c *Context) Cancel(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cause == nil {
		c.cause = cause
		c.passCause()
	}
}

func (c *Context) passCause() {
	if c.started == nil || c.cause == nil {
		return
	}
	c.cancel(c.cause)
	if c.stop != nil {
		c.stop()
	}
}

func (c *Context) start() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.started == nil {
		ctx := c.parent
		if c.cause != nil { // it came first, whatever has happened since
			ctx = context.WithoutCancel(ctx)
		} else if !c.deadline.IsZero() {
			ctx, c.stop = context.WithDeadline(ctx, c.deadline)
		}
		c.started, c.cancel = context.WithCancelCause(ctx)
		c.passCause()
	}
	return c.started
}

func (c *Context) Done() <-chan struct{} { return c.start().Done() }
func (c *Context) Err() error            { return c.start().Err() }

func (c *Context) Deadline() (time.Time, bool) {
	end, ok := c.parent.Deadline()
	if c.deadline.IsZero() || ok && end.Before(c.deadline) {
		return end, ok
	}
	return c.deadline, true
}

// Value also serves package context, which finds the cause by a key of its own
// once it has called Err or Done.
func (c *Context) Value(key any) any {
	c.mu.Lock()
	ctx := c.started
	c.mu.Unlock()
	if ctx == nil {
		ctx = c.parent
	}
	return ctx.Value(key)
}
