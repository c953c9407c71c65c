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

// brief is how long Call waits for the code alone. Most code returns by then,
// which spares setting up a watch on its context.
const brief = Grace / 10

type call struct {
	ctx      Context
	err      error
	returned chan bool // true from the code, and false from a timer; it has room for the one that loses
}

// Call runs f and returns its error or panic. The context of f ends when it
// returns, when ctx does, or after the limit. If f has not returned by the end of
// the grace, it is left running and the error is a [LateError].
func Call(ctx context.Context, limit time.Duration, f func(context.Context) error) error {
	c := &call{err: ErrGoexit, returned: make(chan bool, 1)}
	c.ctx.Init(ctx, time.Now().Add(limit))
	go c.run(f)
	if c.returnsWithin(brief) {
		return c.err
	}
	<-c.ctx.Done()
	if c.returnsWithin(Grace) {
		return c.err
	}
	return &LateError{context.Cause(&c.ctx)}
}

// returnsWithin uses no select, which with a timer's channel costs as much as the goroutine.
func (c *call) returnsWithin(d time.Duration) bool {
	timer := time.AfterFunc(d, func() { c.returned <- false })
	defer timer.Stop()
	return <-c.returned
}

func (c *call) run(f func(context.Context) error) {
	defer func() {
		c.ctx.Finish()
		c.returned <- true
	}()
	c.err = errs.Protect(func() error { return f(&c.ctx) })
}
