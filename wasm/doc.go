// Package wasm loads, unloads and upgrades modules of classes: WebAssembly files,
// which run in a sandbox, and native programs, which run as processes beside the
// host. Package [github.com/kin/kin/wasm/guest] builds both from one source.
//
//	loader := wasm.NewLoader(wasm.Options{})
//	defer loader.Close()
//	m, err := loader.Load(ctx, config.Module{File: "shout.wasm"}) // or Exec: "./shout"
//	o, err := kin.NewByName("shout") // an ordinary class from here on
//
// A [Loader] also serves the modules section of documents, loads the module of
// a missing class on demand ([Loader.LoadClass]), and answers QMP commands
// ([Loader.Serve]).
//
// A sandboxed module has no files, network or environment, reaches only its own
// objects and those that it is handed, and runs within limits on memory and time.
// It takes one call at a time, and calls may nest. A process module has all the
// rights of the host's user, and takes calls in parallel.
//
// A module that crashes or breaks a limit fails its objects' calls with
// [ErrFailed], and is started again. The host carries on.
package wasm

import (
	"time"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/wasm/internal/gate"
)

// Limits.
const (
	DefaultMemory  = 256 << 20        // for a sandboxed module; the most is 2 GiB
	DefaultTimeout = 10 * time.Second // for a module's own share of one call, and for the wait before it
	MaxFileSize    = 128 << 20        // of a WebAssembly file
)

var (
	// ErrFailed is wrapped, with the cause, by calls to a module that has crashed
	// or broken a limit.
	ErrFailed = boundary.ErrFailed
	// ErrBusy is wrapped by a call that waited a sandboxed module's timeout for a
	// turn, or for which a process module had too many in flight.
	ErrBusy = boundary.ErrBusy
	// ErrCycle is wrapped by a call that would deadlock, because a sandboxed module
	// is waiting for one that the caller is inside of.
	ErrCycle = gate.ErrCycle
)
