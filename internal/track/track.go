// Package track lets package leak watch reference counts, while package kin
// stays free of the profiler's code.
package track

import "sync/atomic"

// Hooks are called with a *kin.Object.
type Hooks struct {
	Created   func(object any)
	Finalized func(object any)
	Tagged    func(object any, tag string, delta int)
}

// Current is nil unless leaks are being tracked.
var Current atomic.Pointer[Hooks]
