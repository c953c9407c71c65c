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

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/wasm/internal/gate"
	"github.com/kin/kin/wasm/internal/meter"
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
	Host     boundary.Host
}

// background is the context for the engine, which searches it on every call.
var background = context.Background()

// An Instance is a running guest, and a [boundary.Transport]. The first
// trap ends it, since the guest's runtime is then in no known state.
type Instance struct {
	cfg     Config
	gate    *gate.Gate
	cause   atomic.Pointer[error] // why it has stopped
	stopped chan struct{}
	version int

	// Guarded by the gate.
	runtime          wazero.Runtime
	closers          []api.Closer
	module           api.Module
	memory           api.Memory
	stack, allowance api.MutableGlobal // see package meter
	output           output
	turns            []*Turn // by depth, kept for reuse
	top              *Turn
}

// A Turn is one caller's hold on the instance, and a [boundary.Call].
type Turn struct {
	in *Instance

	// Re-entering an api.Function overflows the host's stack, so each depth has its own.
	call, buffer api.Function
	stack        [2]uint64
	inbox, room  uint32 // the guest's buffer for requests

	ctx       context.Context
	pass      *gate.Pass
	deadline  time.Duration // since epoch, or 0; moves on while the host works for the guest
	stackUsed uint64        // when the guest last called the host
	reply     []byte        // too long for the guest's buffer, and not yet fetched
}

var epoch = time.Now()

// Err returns why the instance has stopped, or nil.
func (in *Instance) Err() error {
	if cause := in.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (in *Instance) Parallel() bool { return false }
func (in *Instance) Version() int   { return in.version }

func (in *Instance) Begin(ctx context.Context) (boundary.Call, error) {
	if err := in.Err(); err != nil {
		return nil, err
	}
	pass, err := in.gate.Enter(ctx)
	if err != nil {
		return nil, err
	}
	return in.admit(ctx, pass)
}

func (in *Instance) TryBegin() (c boundary.Call) {
	if pass := in.gate.TryEnter(); pass != nil {
		c, _ = in.admit(background, pass)
	}
	return c
}

func (in *Instance) admit(ctx context.Context, pass *gate.Pass) (boundary.Call, error) {
	if err := in.Err(); err != nil {
		pass.Leave()
		in.freeIfIdle()
		return nil, err
	}
	if pass.Depth() == len(in.turns) {
		in.turns = append(in.turns, &Turn{in: in})
	}
	t := in.turns[pass.Depth()]
	t.ctx, t.pass = ctx, pass
	return t, nil
}

func (t *Turn) End() {
	in, pass, printed := t.in, t.pass, ""
	t.ctx, t.pass, t.reply = nil, nil, nil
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

// Out runs f, which may enter the instance again; see [gate.Pass.CallOut].
func (t *Turn) Out(f func(context.Context)) { t.pass.CallOut(t.ctx, f) }

func (t *Turn) Await(f func(context.Context)) { t.pass.Invite(t.ctx, f) }

// Exchange sends a request. The reply is the guest's own memory, valid until
// the turn's next method.
func (t *Turn) Exchange(request wire.Message, _ boundary.Wait) ([]byte, error) {
	if request.Len() > wire.MaxMessage {
		return nil, wire.ErrTooLong
	}
	if err := t.in.Err(); err != nil {
		return nil, err
	}
	t.begin()
	reply, err := t.exchange(request)
	t.shrinkStacks()
	if err != nil {
		return nil, t.in.crashed(err)
	}
	return reply, nil
}

// Post is Exchange, as there is no way to leave a message.
func (t *Turn) Post(request []byte) ([]byte, error) {
	return t.Exchange(wire.Message{Buf: request}, boundary.Limited)
}

// begin makes t the turn that the guest runs for. Its clock starts at the first
// check of the limits, which most calls are too short to reach.
func (t *Turn) begin() { t.in.top, t.deadline = t, 0 }

// shrinkStacks lets go of the engine's stacks once a call has made them large.
func (t *Turn) shrinkStacks() {
	in := t.in
	if in.allowance.Get() == meter.FirstAllowance {
		return
	}
	t.call, t.buffer = nil, nil
	if t.pass.Depth() == 0 {
		in.allowance.Set(meter.FirstAllowance)
	}
}

// invoke calls an export, on top of the stack of the calls that enclose it.
func (t *Turn) invoke(f api.Function) error {
	var used uint64
	if depth := t.pass.Depth(); depth > 0 {
		used = t.in.turns[depth-1].stackUsed
	}
	t.in.stack.Set(used)
	return f.CallWithStack(background, t.stack[:])
}

func (t *Turn) exchange(request wire.Message) ([]byte, error) {
	in, depth, size := t.in, uint64(t.pass.Depth()), uint32(request.Len())
	if t.call == nil {
		t.call, t.buffer = in.module.ExportedFunction("kin_call"), in.module.ExportedFunction("kin_buffer")
	}
	if size > t.room {
		t.room = max(size, min(2*t.room, wire.MaxMessage), 1024)
		t.stack = [2]uint64{depth, uint64(t.room)}
		if err := t.invoke(t.buffer); err != nil {
			return nil, err
		}
		t.inbox = uint32(t.stack[0])
	}
	inbox, ok := in.memory.Read(t.inbox, size)
	if !ok {
		return nil, errOutOfBounds
	}
	request.Append(inbox[:0]) // in place
	t.stack = [2]uint64{depth, uint64(size)}
	if err := t.invoke(t.call); err != nil {
		return nil, err
	}
	reply, ok := in.memory.Read(uint32(t.stack[0]>>32), uint32(t.stack[0]))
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

// stop ends the instance, unless it has ended for another reason.
func (in *Instance) stop(cause error) {
	if in.cause.CompareAndSwap(nil, &cause) {
		close(in.stopped)
	}
}

// crashed ends the instance after a trap, and returns the cause.
func (in *Instance) crashed(trap error) error {
	reason, _, _ := strings.Cut(trap.Error(), "\n") // the engine's stack trace follows
	reason = strings.TrimSuffix(reason, " (recovered by wazero)")
	if exit, ok := errors.AsType[*sys.ExitError](trap); ok {
		reason = fmt.Sprintf("it exited with status %d", exit.ExitCode())
	}
	if words := boundary.LastWords(string(in.output.text)); strings.Contains(words, "out of memory") {
		reason = fmt.Sprintf("out of memory (the limit is %d MiB)", in.cfg.Memory>>20)
	} else if words != "" {
		reason = words
	}
	in.stop(fmt.Errorf("%w: %s", boundary.ErrFailed, reason))
	return in.Err()
}

// Close stops the guest. Its memory goes once calls under way have unwound.
func (in *Instance) Close() {
	in.stop(boundary.ErrClosed)
	in.freeIfIdle()
}

func (in *Instance) freeIfIdle() {
	if pass := in.gate.TryEnter(); pass != nil {
		first := in.closers != nil
		in.free()
		if pass.Leave(); first {
			in.cfg.Host.Stopped(in.Err())
		}
	}
}

func (in *Instance) free() {
	for _, c := range slices.Backward(in.closers) {
		c.Close(background)
	}
	in.closers, in.runtime, in.module, in.memory, in.turns = nil, nil, nil, nil, nil
	in.stack, in.allowance = nil, nil
}
