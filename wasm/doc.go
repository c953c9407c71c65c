// Package wasm loads, unloads and upgrades modules of classes, compiled to
// WebAssembly. Package [github.com/kin/kin/wasm/guest] builds them.
//
//	loader := wasm.NewLoader(wasm.Options{})
//	defer loader.Close()
//	m, err := loader.Load(ctx, config.Module{File: "shout.wasm"})
//	o, err := kin.NewByName("shout") // an ordinary class from here on
//
// A [Loader] also serves the modules section of documents, loads the module of
// a missing class on demand ([Loader.LoadClass]), and answers QMP commands
// ([Loader.Serve]).
//
// A module has no files, network or environment, reaches only the objects that
// it is handed, and runs within limits on memory and time. It takes one call at
// a time, and calls may nest. A module that breaks a limit or crashes fails
// its own calls with [ErrFailed] until it is loaded again; the host carries on.
package wasm

import (
	"time"

	"github.com/kin/kin/wasm/internal/gate"
	"github.com/kin/kin/wasm/internal/sandbox"
)

// Limits.
const (
	DefaultMemory  = 256 << 20        // for a module; the most is 2 GiB
	DefaultTimeout = 10 * time.Second // for a module's own share of one call, and for the wait before it
	MaxFileSize    = 128 << 20
)

var (
	// ErrFailed is wrapped, with the cause, by calls to a module that has crashed
	// or broken a limit.
	ErrFailed = sandbox.ErrFailed
	// ErrBusy is wrapped by a call that waited its module's timeout for a turn.
	ErrBusy = gate.ErrBusy
	// ErrCycle is wrapped by a call that would deadlock, because the module is
	// waiting for one that the caller is inside of.
	ErrCycle = gate.ErrCycle
)
