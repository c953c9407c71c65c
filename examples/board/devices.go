package main

import (
	"context"
	"encoding/binary"
	"io"
	"sync"
	"time"

	"github.com/kin/kin"
)

func init() {
	kin.Define("ram", func(c *kin.Def[RAM]) {
		c.Doc("memory")
		c.Default("size", "64K")
		c.OnRealize((*RAM).allocate)
		kin.Implement(c, read, (*RAM).read)
		kin.Implement(c, write, (*RAM).write)
		kin.Implement(c, hold, (*RAM).hold)
	})
	kin.Define("uart", func(c *kin.Def[UART]) {
		c.Doc("a serial port: it sends each byte written to it, and reads as the number sent")
		kin.Implement(c, read, (*UART).read)
		kin.Implement(c, write, (*UART).write)
		kin.Implement(c, hold, (*UART).hold)
	})
	kin.Define("timer", func(c *kin.Def[Timer]) {
		c.Doc("reads as the milliseconds since reset, and expires as many after a write")
		c.OnRealize((*Timer).start)
		kin.Implement(c, read, (*Timer).read)
		kin.Implement(c, write, (*Timer).write)
		kin.Implement(c, hold, (*Timer).hold)
	})
}

// RAM is memory that fills its window.
type RAM struct {
	MMIO
	mu    sync.Mutex
	bytes []byte
}

func (r *RAM) allocate(context.Context) error {
	r.bytes = make([]byte, r.Size)
	return nil
}

// load makes image the whole content.
func (r *RAM) load(image []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.bytes[copy(r.bytes, image):])
}

func (r *RAM) read(_ context.Context, a Access) (uint32, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var word [4]byte
	copy(word[:a.Size], r.bytes[a.Addr:])
	return binary.LittleEndian.Uint32(word[:]), nil
}

func (r *RAM) write(_ context.Context, a Access) (kin.Void, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var word [4]byte
	binary.LittleEndian.PutUint32(word[:], a.Value)
	copy(r.bytes[a.Addr:], word[:a.Size])
	return kin.Void{}, nil
}

func (r *RAM) hold(context.Context, kin.Void) (kin.Void, error) {
	r.load(nil)
	return kin.Void{}, nil
}

// A UART is a serial port that only sends.
type UART struct {
	MMIO
	Chardev kin.Link[io.Writer] `kin:"chardev" class:"chardev" doc:"where bytes go; may change while running"`
	Sent    kin.Var[uint32]     `kin:"sent,readonly" doc:"bytes sent since reset"`
}

func (u *UART) read(context.Context, Access) (uint32, error) { return u.Sent.Get(), nil }

func (u *UART) write(_ context.Context, a Access) (kin.Void, error) {
	if w, held := u.Chardev.Acquire(); held != nil { // it stays open, even if it is swapped now
		defer held.Release()
		if _, err := w.Write([]byte{byte(a.Value)}); err != nil {
			return kin.Void{}, err
		}
	}
	return kin.Void{}, u.Sent.Update(func(n uint32) uint32 { return n + 1 })
}

func (u *UART) hold(context.Context, kin.Void) (kin.Void, error) { return kin.Void{}, u.Sent.Set(0) }

// A Timer is a clock with one alarm.
type Timer struct {
	MMIO
	Expired kin.Signal[kin.Void] `kin:"expired" doc:"the alarm went off"`
	epoch   kin.Var[time.Time]
	alarm   *time.Timer
}

func (t *Timer) start(ctx context.Context) error {
	t.alarm = time.NewTimer(time.Hour)
	kin.Go(t, func(ctx context.Context) error {
		for {
			select {
			case <-t.alarm.C:
				t.Expired.Emit(kin.Void{})
			case <-ctx.Done():
				return nil
			}
		}
	})
	_, err := t.hold(ctx, kin.Void{})
	return err
}

func (t *Timer) read(context.Context, Access) (uint32, error) {
	return uint32(time.Since(t.epoch.Get()).Milliseconds()), nil
}

func (t *Timer) write(_ context.Context, a Access) (kin.Void, error) {
	t.alarm.Reset(time.Duration(a.Value) * time.Millisecond)
	return kin.Void{}, nil
}

func (t *Timer) hold(context.Context, kin.Void) (kin.Void, error) {
	t.alarm.Stop()
	return kin.Void{}, t.epoch.Set(time.Now())
}
