// Package boundary says what carries messages between a host and a guest, the
// running program of a module. The packages below it are the boundary itself:
//
//	wire      the format of the messages
//	host      the host's side: proxy classes, shadows, mirrors, restarts
//	process   the transport to a native program, over package stream
//	contract  the tests that linked, sandboxed and native classes all pass
//
// The guest's side is package wasm/guest, and the other transport is
// wasm/internal/sandbox. docs/module-boundary.md describes the protocol.
package boundary

import (
	"context"
	"errors"
	"strings"

	"github.com/kin/kin/internal/boundary/wire"
)

var (
	// ErrFailed is in the error of every call to a guest that has crashed.
	ErrFailed = errors.New("module has failed")
	// ErrClosed is the error of a call to a guest that was closed.
	ErrClosed = errors.New("module is unloaded")
	// ErrBusy is in the error of a call for which a guest had no room.
	ErrBusy = errors.New("module is busy")
)

// A Transport exchanges messages with one guest, without knowing what they mean.
// It is safe for concurrent use.
type Transport interface {
	// Begin starts a call, which the caller must End. The end of ctx cuts a wait
	// for a turn short; after that the guest is only told of it.
	Begin(ctx context.Context) (Call, error)
	// TryBegin is Begin, or returns nil where that would wait or fail.
	TryBegin() Call
	// Parallel reports whether calls overlap. If not they nest, and a call
	// excludes all others except during its Out.
	Parallel() bool
	// Version is the version of the boundary that the guest speaks.
	Version() int
	// Err returns why the guest has stopped, or nil.
	Err() error
	// Close stops the guest.
	Close()
}

// A Call is one caller's conversation with a guest. It belongs to one goroutine.
type Call interface {
	// Exchange sends a request and waits for the reply. That is the caller's to
	// keep if the transport is parallel, and else valid until the next method.
	Exchange(request wire.Message, wait Wait) (reply []byte, err error)
	// Post sends a request that the guest takes before any sent later, by anyone.
	// A parallel transport does not wait for that, and gives no reply.
	Post(request []byte) (reply []byte, err error)
	// Out runs code that may begin other calls.
	Out(f func(context.Context))
	// Await is Out for code that waits for the life cycle, whose steps run on
	// goroutines of their own. Meanwhile any call of a [Step] gets its turn.
	Await(f func(context.Context))
	End()
}

type stepKey struct{}

// Step marks the context of a call that is a step of an object's life cycle.
func Step(ctx context.Context) context.Context { return context.WithValue(ctx, stepKey{}, true) }

// IsStep reports whether ctx comes from [Step].
func IsStep(ctx context.Context) bool { return ctx.Value(stepKey{}) != nil }

// A Wait says how long a reply may take. A transport that is not parallel holds
// every request to the module's time limit, since it holds up all others.
type Wait uint8

// The waits.
const (
	Limited Wait = iota // the module's time limit
	Patient             // as long as the guest answers other requests
	Endless             // unwatched, so that a guest which only waits costs nothing
)

// A Host is what a transport tells of its guest's doings.
type Host interface {
	// Serve answers a request, within a call that it must not End. Unless the
	// transport is parallel the request is valid only until the call's Out.
	Serve(c Call, request []byte) (reply []byte)
	// Stopped is called once, when the guest has crashed or been closed.
	Stopped(cause error)
}

// LastWords returns the last line in which a crashing Go program gave the reason, or "".
func LastWords(printed string) string {
	reason := ""
	for line := range strings.Lines(printed) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			reason = strings.TrimSpace(line)
		}
	}
	return reason
}
