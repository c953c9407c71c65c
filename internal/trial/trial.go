// Package trial marks the context of a check or a plan, which must leave nothing
// behind. Modules that are loaded for one are only asked to describe themselves.
package trial

import (
	"context"
	"slices"
	"sync"
)

// A Trial is one check or plan. It is safe for concurrent use.
type Trial struct {
	mu   sync.Mutex
	undo []func()
}

type key struct{}

// Begin returns the context of a new trial, which the caller must End.
func Begin(ctx context.Context) (context.Context, *Trial) {
	t := new(Trial)
	return context.WithValue(ctx, key{}, t), t
}

// Of returns the trial that ctx belongs to, or nil.
func Of(ctx context.Context) *Trial {
	t, _ := ctx.Value(key{}).(*Trial)
	return t
}

// Defer registers a function for End to run.
func (t *Trial) Defer(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.undo = append(t.undo, f)
}

// End runs the registered functions, the latest first.
func (t *Trial) End() {
	t.mu.Lock()
	undo := t.undo
	t.undo = nil
	t.mu.Unlock()
	for _, f := range slices.Backward(undo) {
		f()
	}
}
