package qom

import (
	"context"
	"time"
)

// A Cached value is loaded again once it is older than its life.
type Cached[T any] struct {
	life  time.Duration
	load  func(context.Context) (T, error)
	turn  chan struct{} // a lock that honours a context
	value T
	at    time.Time
}

// NewCached returns a value that is first loaded when it is asked for.
func NewCached[T any](life time.Duration, load func(context.Context) (T, error)) *Cached[T] {
	return &Cached[T]{life: life, load: load, turn: make(chan struct{}, 1)}
}

// Get returns the value, which callers share. Errors are not remembered.
func (c *Cached[T]) Get(ctx context.Context) (T, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
	if time.Since(c.at) > c.life {
		value, err := c.load(ctx)
		if err != nil {
			return value, err
		}
		c.value, c.at = value, time.Now()
	}
	return c.value, nil
}
