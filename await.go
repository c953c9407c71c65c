package kin

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// grace is how long a hook has to notice that its context has ended.
	grace = 100 * time.Millisecond
	// leastTeardown is what an object gets even if its caller has no time left,
	// since unrealize cannot be refused.
	leastTeardown = time.Second
)

func (o *Object) teardownTime(ctx context.Context) time.Duration {
	limit := o.deadlines().Hook
	if end, ok := ctx.Deadline(); ok {
		return min(limit, max(leastTeardown, time.Until(end)))
	}
	return limit
}

// await runs hooks of o on a goroutine of their own, so that one that hangs or
// ends its goroutine costs only this call. If they are late, await returns and
// finishLate runs when they end.
func (o *Object) await(ctx context.Context, limit time.Duration, hooks func(context.Context) error, finishLate func()) (late bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, abandoned := make(chan error), make(chan struct{})
	o.Retain()
	go func() {
		err := errors.New("the hook ended its goroutine")
		defer func() {
			select {
			case result <- err:
			case <-abandoned:
				defer o.Release()
				finishLate()
			}
		}()
		err = protect(func() error { return hooks(ctx) })
	}()
	select {
	case err = <-result:
	case <-ctx.Done():
		select {
		case err = <-result:
		case <-time.After(grace):
			close(abandoned)
			return true, fmt.Errorf("the hook has not returned: %w", ctx.Err())
		}
	}
	o.Release()
	return false, err
}
