// Package sandbox runs one WebAssembly guest within limits, and exchanges
// messages with it. It does not know what they mean.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kin/kin/wasm/internal/gate"
	"github.com/kin/kin/wasm/internal/wire"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"
)

// Config describes an instance.
type Config struct {
	Name     string
	SHA256   string        // of the binary, in hexadecimal
	CacheDir string        // for machine code; "" for none
	Memory   uint64        // bytes
	Timeout  time.Duration // for the guest's share of a call, and for the wait before it
	Log      *slog.Logger  // gets what the guest prints

	// Serve answers a call from the guest. It may keep neither slice, and
	// may call the instance again.
	Serve func(ctx context.Context, request []byte) (reply []byte)
	// Failed is told, once, that the guest has crashed.
	Failed func(error)
}

// ErrFailed is in the error of every call to a guest that has crashed.
var ErrFailed = errors.New("module has failed")

var errClosed = errors.New("module is unloaded")

// background is the context for the engine, which searches it on every call.
var background = context.Background()

// An Instance is a running guest. It is safe for concurrent use. The first
// trap ends it, since the guest's runtime is then in no known state.
type Instance struct {
	cfg     Config
	gate    *gate.Gate
	cause   atomic.Pointer[error] // why it has stopped
	stopped chan struct{}

	// Guarded by the gate.
	runtime wazero.Runtime
	closers []api.Closer
	module  api.Module
	memory  api.Memory
	output  output
	frames  []*frame // by depth, kept for reuse
	top     *frame
}

// A frame is a call into the guest.
type frame struct {
	// Re-entering an api.Function overflows the host's stack, so each depth has its own.
	call, buffer api.Function
	stack        [2]uint64
	inbox, room  uint32 // the guest's buffer for requests

	ctx      context.Context
	pass     *gate.Pass
	deadline time.Duration // since epoch; moves on while the host works for the guest
	reply    []byte        // too long for the guest's buffer, and not yet fetched
}

var epoch = time.Now()

// Err returns why the instance has stopped, or nil.
func (in *Instance) Err() error {
	if cause := in.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Call sends a request and returns the reply, which overwrites it. The end
// of ctx cuts short the wait for a turn; after that the guest is only told.
func (in *Instance) Call(ctx context.Context, request []byte) ([]byte, error) {
	if len(request) > wire.MaxMessage {
		return nil, wire.ErrTooLong
	}
	pass, err := in.gate.Enter(ctx)
	if err != nil {
		return nil, err
	}
	f := in.push(ctx, pass)
	defer in.pop(f)
	if err := in.Err(); err != nil {
		return nil, err
	}
	reply, err := in.exchange(f, request)
	if err != nil {
		return nil, in.crashed(err)
	}
	return append(request[:0], reply...), nil
}

func (in *Instance) exchange(f *frame, request []byte) ([]byte, error) {
	depth, size := uint64(f.pass.Depth()), uint32(len(request))
	if f.call == nil {
		f.call, f.buffer = in.module.ExportedFunction("kin_call"), in.module.ExportedFunction("kin_buffer")
	}
	if size > f.room {
		f.room = max(size, min(2*f.room, wire.MaxMessage), 1024)
		f.stack = [2]uint64{depth, uint64(f.room)}
		if err := f.buffer.CallWithStack(background, f.stack[:]); err != nil {
			return nil, err
		}
		f.inbox = uint32(f.stack[0])
	}
	if !in.memory.Write(f.inbox, request) {
		return nil, errOutOfBounds
	}
	f.stack = [2]uint64{depth, uint64(size)}
	if err := f.call.CallWithStack(background, f.stack[:]); err != nil {
		return nil, err
	}
	reply, ok := in.memory.Read(uint32(f.stack[0]>>32), uint32(f.stack[0]))
	switch {
	case !ok || len(reply) == 0:
		return nil, errOutOfBounds
	case len(reply)-1 > wire.MaxMessage:
		return nil, wire.ErrTooLong
	case uint64(reply[0]) != depth:
		return nil, errors.New("nested calls returned out of order: goroutines that a module starts must not call back into it through the host")
	}
	return reply[1:], nil
}

var errOutOfBounds = errors.New("it named a buffer outside its memory")

func (in *Instance) push(ctx context.Context, pass *gate.Pass) *frame {
	if pass.Depth() == len(in.frames) {
		in.frames = append(in.frames, new(frame))
	}
	f := in.frames[pass.Depth()]
	f.ctx, f.pass, f.deadline = ctx, pass, time.Since(epoch)+min(in.cfg.Timeout, 1<<62)
	in.top = f
	return f
}

func (in *Instance) pop(f *frame) {
	pass, printed := f.pass, ""
	f.ctx, f.pass, f.reply, in.top = nil, nil, nil, nil
	if pass.Depth() == 0 && len(in.output.text) > 0 {
		printed = in.output.take()
	}
	pass.Leave()
	if printed != "" {
		in.cfg.Log.Info("module printed", "text", strings.TrimSuffix(printed, "\n"))
	}
	if in.cause.Load() != nil {
		in.freeIfIdle()
	}
}

// stop records why the instance ends, and reports whether this is the first reason.
func (in *Instance) stop(cause error) bool {
	first := in.cause.CompareAndSwap(nil, &cause)
	if first {
		close(in.stopped)
	}
	return first
}

// crashed ends the instance after a trap, and returns the cause.
func (in *Instance) crashed(trap error) error {
	reason, _, _ := strings.Cut(trap.Error(), "\n") // the engine's stack trace follows
	reason = strings.TrimSuffix(reason, " (recovered by wazero)")
	if exit, ok := errors.AsType[*sys.ExitError](trap); ok {
		reason = fmt.Sprintf("it exited with status %d", exit.ExitCode())
	}
	if words := lastWords(string(in.output.text)); strings.Contains(words, "out of memory") {
		reason = fmt.Sprintf("out of memory (the limit is %d MiB)", in.cfg.Memory>>20)
	} else if words != "" {
		reason = words
	}
	in.Fail(errors.New(reason))
	return in.Err()
}

// Fail ends the instance as if it had crashed.
func (in *Instance) Fail(reason error) {
	if in.stop(fmt.Errorf("%w: %w", ErrFailed, reason)) {
		in.freeIfIdle()
		in.cfg.Failed(in.Err())
	}
}

// Close stops the guest. Its memory goes once calls under way have unwound.
func (in *Instance) Close() {
	in.stop(errClosed)
	in.freeIfIdle()
}

func (in *Instance) freeIfIdle() {
	if pass := in.gate.TryEnter(); pass != nil {
		in.free()
		pass.Leave()
	}
}

func (in *Instance) free() {
	for _, c := range slices.Backward(in.closers) {
		c.Close(background)
	}
	in.closers, in.runtime, in.module, in.memory, in.frames = nil, nil, nil, nil, nil
}
