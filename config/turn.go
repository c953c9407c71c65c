package config

import (
	"context"
	"fmt"
	"sync"

	"github.com/kin/kin"
)

// A turn is what plans and applies hold, one at a time.
type turn struct {
	held chan struct{}

	mu      sync.Mutex
	waiting int    // callers that do not yield
	yield   func() // of the holder, or nil
}

// take waits for the turn, and returns the function that ends it, which may be
// called twice. Work in the background gives a yield function, which is called
// as soon as anyone else wants the turn.
func (t *turn) take(ctx context.Context, yield func()) (done func(), err error) {
	if yield == nil {
		t.update(func() { t.waiting++ })
		defer t.update(func() { t.waiting-- })
	}
	select {
	case t.held <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", kin.ErrBusy, ctx.Err())
	}
	t.update(func() { t.yield = yield })
	return sync.OnceFunc(func() {
		t.update(func() { t.yield = nil })
		<-t.held
	}), nil
}

func (t *turn) update(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	if t.yield != nil && t.waiting > 0 {
		t.yield()
	}
}
