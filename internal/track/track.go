// Package track lets other packages watch reference counts and label goroutines,
// while package kin stays free of the profiler's code.
package track

import (
	"context"
	"sync/atomic"
)

// Hooks are called with a *kin.Object.
type Hooks struct {
	Created   func(object any)
	Finalized func(object any)
	Tagged    func(object any, tag string, delta int)
}

// Current is nil unless leaks are being tracked.
var Current atomic.Pointer[Hooks]

// Label names the calling goroutine's object in profiles. It is nil unless the
// program imports package labels.
var Label func(ctx context.Context, path string) context.Context
