package timed

import (
	"context"
	"errors"
	"time"

	"github.com/kin/kin/internal/errs"
)

// Grace is how long code has to notice that its context has ended.
const Grace = 100 * time.Millisecond

// ErrGoexit is the result of code that called [runtime.Goexit].
var ErrGoexit = errors.New("the hook ended its goroutine")

// A LateError reports code that was left running.
type LateError struct{ Cause error }

func (e *LateError) Error() string { return "it has not returned: " + e.Cause.Error() }
func (e *LateError) Unwrap() error { return e.Cause }

// IsLate reports whether err itself is a [LateError].
func IsLate(err error) bool {
	_, late := err.(*LateError)
	return late
}

type call struct {
	ctx      Context
	err      error
	returned chan struct{}
}

// Call runs f and returns its error or panic. The context of f ends when it
// returns, when ctx does, or after the limit. If f has not returned by the end of
// the grace, it is left running and the error is a [LateError].
func Call(ctx context.Context, limit time.Duration, f func(context.Context) error) error {
	c := &call{err: ErrGoexit, returned: make(chan struct{})}
	c.ctx.Init(ctx, time.Now().Add(limit))
	timer := time.NewTimer(limit)
	defer timer.Stop()
	go c.run(f)
	select {
	case <-c.returned:
		return c.err
	case <-ctx.Done():
	case <-timer.C:
	}
	<-c.ctx.Done()
	timer.Reset(Grace)
	select {
	case <-c.returned:
		return c.err
	case <-timer.C:
		return &LateError{context.Cause(&c.ctx)}
	}
}

func (c *call) run(f func(context.Context) error) {
	defer close(c.returned)
	defer c.ctx.Cancel(context.Canceled)
	c.err = errs.Protect(func() error { return f(&c.ctx) })
}
