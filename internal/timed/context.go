// Package timed runs user code under a deadline, on a goroutine of its own, so
// that code which hangs or ends its goroutine costs only that call.
package timed

import (
	"context"
	"sync/atomic"
	"time"
)

// A Context is one with a deadline that can also be cancelled with a cause. Most
// hooks never ask whether their context has ended, so it sets up the timer and the
// tie to its parent only when the first one does.
type Context struct {
	parent   context.Context
	deadline time.Time                // zero if it has none of its own
	started  atomic.Pointer[standard] // nil until somebody asks, or it ends
}

// A standard is what package context makes of a parent and a deadline.
type standard struct {
	context.Context
	cancel    context.CancelCauseFunc
	stopTimer context.CancelFunc // or nil
}

func newStandard(parent context.Context, deadline time.Time) *standard {
	s := new(standard)
	if !deadline.IsZero() {
		parent, s.stopTimer = context.WithDeadline(parent, deadline)
	}
	s.Context, s.cancel = context.WithCancelCause(parent)
	return s
}

func (s *standard) end(cause error) {
	s.cancel(cause)
	if s.stopTimer != nil {
		s.stopTimer()
	}
}

// finished is shared by all the Contexts that Finish ended before anybody had asked.
var finished = func() *standard {
	s := newStandard(context.Background(), time.Time{})
	s.end(context.Canceled)
	return s
}()

// Init must come first. A zero deadline is none.
func (c *Context) Init(parent context.Context, deadline time.Time) {
	c.parent, c.deadline = parent, deadline
}

// Cancel ends c with a cause.
func (c *Context) Cancel(cause error) { c.start().end(cause) }

// Finish ends c because the work that it was for is over.
func (c *Context) Finish() {
	if !c.started.CompareAndSwap(nil, finished) {
		c.Cancel(context.Canceled)
	}
}

func (c *Context) start() *standard {
	if c.started.Load() == nil {
		s := newStandard(c.parent, c.deadline)
		if !c.started.CompareAndSwap(nil, s) {
			s.end(context.Canceled)
		}
	}
	return c.started.Load()
}

func (c *Context) Done() <-chan struct{} { return c.start().Done() }

func (c *Context) Err() error {
	if c.started.Load() == nil && c.deadline.IsZero() && c.parent.Err() == nil {
		return nil
	}
	return c.start().Err()
}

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
	if s := c.started.Load(); s != nil {
		if v := s.Value(key); v != nil || s != finished { // which has no parent
			return v
		}
	}
	return c.parent.Value(key)
}
