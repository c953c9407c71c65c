package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/kin/kin/internal/boundary/wire"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// These functions run while the guest calls them. A panic in one is a trap:
// the engine unwinds the guest and returns it as an error.

// fuel is the number of loop turns between checks: about 0.2 ms.
const fuel = 1 << 16

func (in *Instance) refuel(stack []uint64) {
	in.checkLimits()
	in.checkStack()
	stack[0] = fuel
}

// checkStack raises the guest's allowance of call stack, as far as its memory leaves room.
func (in *Instance) checkStack() {
	if in.memory == nil || in.stack.Get() <= in.allowance.Get() {
		return
	}
	used := in.stack.Get()
	room := in.cfg.Memory - min(in.cfg.Memory, uint64(in.memory.Size()))
	if used > room {
		panic(fmt.Errorf("out of memory for its call stack (the limit is %d MiB)", in.cfg.Memory>>20))
	}
	in.allowance.Set(min(2*used, room))
}

// provideWASI gives the guest the engine's WASI functions, each behind a check of
// the limits, since one turn of a loop may be one long call.
func (in *Instance) provideWASI(ctx context.Context) error {
	plain, err := wasi_snapshot_preview1.NewBuilder(in.runtime).Compile(ctx)
	if err != nil {
		return err
	}
	defer plain.Close(ctx)
	checked := in.runtime.NewHostModuleBuilder(wasi_snapshot_preview1.ModuleName)
	for name, def := range plain.ExportedFunctions() {
		f := def.GoFunction().(api.GoModuleFunction)
		call := func(ctx context.Context, m api.Module, stack []uint64) {
			in.checkLimits()
			f.Call(ctx, m, stack)
		}
		checked.NewFunctionBuilder().WithGoModuleFunction(api.GoModuleFunc(call), def.ParamTypes(), def.ResultTypes()).Export(name)
	}
	_, err = checked.Instantiate(ctx)
	return err
}

// A device is the guest's source of random numbers and the sink of what it prints.
// One call of WASI may use it any number of times, so it checks the limits too.
type device struct{ in *Instance }

func (d device) Read(p []byte) (int, error) {
	d.in.checkLimits()
	return rand.Read(p[:min(len(p), 64<<10)])
}

func (d device) Write(p []byte) (int, error) {
	d.in.checkLimits()
	return d.in.output.Write(p)
}

// checkLimits traps if the guest must not go on, and returns its time left.
func (in *Instance) checkLimits() time.Duration {
	if err := in.Err(); err != nil {
		panic(err)
	}
	now := time.Since(epoch)
	if in.top.deadline == 0 {
		in.top.deadline = now + min(in.cfg.Timeout, 1<<62)
	}
	left := in.top.deadline - now
	if left <= 0 {
		panic(fmt.Errorf("a call ran past the time limit of %v", in.cfg.Timeout))
	}
	return left
}

func (in *Instance) sleep(ns int64) {
	timer := time.NewTimer(min(time.Duration(ns), in.checkLimits()))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-in.stopped:
	}
	in.checkLimits()
}

// hostCall is kin.call(buffer, size, room) size.
func (in *Instance) hostCall(stack []uint64) {
	buffer, size, room := uint32(stack[0]), uint32(stack[1]), uint32(stack[2])
	t, left := in.top, in.checkLimits()
	if size > wire.MaxMessage {
		panic(wire.ErrTooLong)
	}
	if in.memory == nil {
		panic(errors.New("it called the host from its start function"))
	}
	request, ok := in.memory.Read(buffer, size)
	if !ok {
		panic(errOutOfBounds)
	}
	t.stackUsed = in.stack.Get()
	reply := in.cfg.Host.Serve(t, request)
	in.top, t.deadline = t, time.Since(epoch)+left
	if err := in.Err(); err != nil {
		panic(err) // a nested call trapped, so this frame must not resume
	}
	if stack[0] = uint64(len(reply)); stack[0] > uint64(room) {
		t.reply = reply
	} else if !in.memory.Write(buffer, reply) {
		panic(errOutOfBounds)
	}
}

// hostReply is kin.reply(buffer).
func (in *Instance) hostReply(stack []uint64) {
	if in.memory == nil || !in.memory.Write(uint32(stack[0]), in.top.reply) {
		panic(errOutOfBounds)
	}
	in.top.reply = nil
}

// hostDone is kin.done(depth) state.
func (in *Instance) hostDone(stack []uint64) {
	err := context.Canceled
	if depth := uint32(stack[0]); depth <= uint32(in.top.pass.Depth()) {
		err = in.turns[depth].ctx.Err()
	}
	switch err {
	case nil:
		stack[0] = wire.Running
	case context.DeadlineExceeded:
		stack[0] = wire.DeadlineExceeded
	default:
		stack[0] = wire.Canceled
	}
}
