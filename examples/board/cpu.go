package main

import (
	"context"
	"errors"
	"sync"

	"github.com/kin/kin"
)

// multiplies is class data: whether a model has the M extension.
var multiplies = kin.NewKey[bool](kin.Assigned)

// A CPU runs a hart on a goroutine, from address 0.
type CPU struct {
	kin.Device
	Status kin.Var[string] `kin:"status,readonly" default:"running" enum:"running,held,halted,faulted"`
	PC     kin.Var[uint32] `kin:"pc,readonly" doc:"the program counter, as of the last pause"`

	mu      sync.Mutex
	hart    hart
	pending chan kin.Void // an interrupt that wfi has not taken
	resumed chan kin.Void
}

func init() {
	kin.Define("rv32i", func(c *kin.Def[CPU]) {
		c.Doc("a RISC-V core with the base integer instructions")
		c.Adopt(resettable)
		c.OnRealize((*CPU).start)
		kin.Implement(c, hold, (*CPU).hold)
		kin.Implement(c, resume, (*CPU).resume)
		c.Variant("rv32im", func(c *kin.Def[CPU]) {
			c.Doc("a RISC-V core that also multiplies and divides")
			kin.SetData(c, multiplies, true)
		})
	})
}

func (c *CPU) start(context.Context) (err error) {
	c.hart.bus, err = systemBus(&c.Device)
	c.hart.multiplies, _ = multiplies.Data(c.Class())
	c.pending, c.resumed = make(chan kin.Void, 1), make(chan kin.Void, 1)
	kin.Go(c, c.run) // starts once the whole board is realized
	return err
}

func (c *CPU) run(ctx context.Context) error {
	for ctx.Err() == nil {
		if wake, idle := c.slice(ctx); idle {
			select {
			case <-wake:
			case <-c.resumed:
			case <-ctx.Done():
			}
		}
	}
	return nil
}

// slice runs some instructions. If the CPU then idles, it says what besides a
// reset can wake it.
func (c *CPU) slice(ctx context.Context) (wake <-chan kin.Void, idle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Status.Get() != "running" {
		return nil, true
	}
	var err error
	for n := 0; n < 10_000 && err == nil; n++ {
		err = c.hart.step(ctx)
	}
	c.PC.Set(c.hart.pc)
	switch {
	case errors.Is(err, errWait):
		return c.pending, true
	case errors.Is(err, errHalt):
		c.Status.Set("halted")
	case err != nil && ctx.Err() == nil:
		kin.Logger(c).Error("fault", "pc", c.hart.pc, "err", err)
		c.Status.Set("faulted")
	}
	return nil, false
}

func (c *CPU) interrupt(kin.Void) { offer(c.pending) }

func (c *CPU) hold(context.Context, kin.Void) (kin.Void, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hart.pc, c.hart.x = 0, [32]uint32{}
	return kin.Void{}, errors.Join(c.PC.Set(0), c.Status.Set("held"))
}

func (c *CPU) resume(context.Context, kin.Void) (kin.Void, error) {
	select {
	case <-c.pending: // it is from before the reset
	default:
	}
	defer offer(c.resumed)
	return kin.Void{}, c.Status.Set("running")
}

func offer(c chan<- kin.Void) {
	select {
	case c <- kin.Void{}:
	default:
	}
}
