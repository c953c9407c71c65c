package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
)

// multiplies is class data: whether a model has the M extension.
var multiplies = kin.NewKey[bool](kin.Assigned)

// A CPU runs a hart on a goroutine, from address 0. That goroutine has ended
// whenever a reset, save or load touches the registers, so they need no lock.
type CPU struct {
	kin.Device
	Status kin.Var[string] `kin:"status,readonly" state:"" default:"running" enum:"running,halted,faulted"`
	PC     kin.Var[uint32] `kin:"pc,readonly" state:"" doc:"the program counter, as of the last slice of instructions"`

	x       [32]uint32  `state:""`
	waiting bool        `state:""` // in wfi
	pending atomic.Bool `state:""` // an interrupt that wfi has not taken
	wake    chan kin.Void
}

func init() {
	kin.Define("rv32i", func(c *kin.Def[CPU]) {
		c.Doc("a RISC-V core with the base integer instructions")
		device.Fits(c, "system-bus")
		c.OnInit(func(c *CPU) { c.wake = make(chan kin.Void, 1) })
		c.OnRealize((*CPU).start)
		device.OnReset(c, device.Enter, (*CPU).reset)
		c.Variant("rv32im", func(c *kin.Def[CPU]) {
			c.Doc("a RISC-V core that also multiplies and divides")
			kin.SetData(c, multiplies, true)
		})
	})
}

func (c *CPU) start(context.Context) error {
	kin.GoPausable(c, c.run) // starts once the whole board is realized
	return nil
}

func (c *CPU) run(ctx context.Context) error {
	for ctx.Err() == nil {
		if c.waiting && c.pending.Swap(false) {
			c.waiting = false
		}
		if c.waiting || c.Status.Get() != "running" {
			select {
			case <-c.wake:
			case <-ctx.Done():
			}
			continue
		}
		if err := c.ParentBus.Use(ctx, func(bus *kin.Bus) error { return c.slice(ctx, &bus.Object) }); err != nil {
			return err
		}
	}
	return nil
}

// slice runs some instructions.
func (c *CPU) slice(ctx context.Context, bus *kin.Object) error {
	h := hart{pc: c.PC.Get(), x: &c.x, bus: bus}
	h.multiplies, _ = multiplies.Data(c.Class())
	var stop error
	for n := 0; n < 10_000 && stop == nil; n++ {
		stop = h.step(ctx)
	}
	err := c.PC.Set(h.pc)
	switch {
	case stop == nil || errors.Is(stop, context.Canceled): // an access that was cut short is made again
	case errors.Is(stop, errWait):
		c.waiting = true
	case errors.Is(stop, errHalt):
		err = errors.Join(err, c.Status.Set("halted"))
	default:
		kin.Logger(c).Error("fault", "pc", h.pc, "err", stop)
		err = errors.Join(err, c.Status.Set("faulted"))
	}
	return err
}

// interrupt changes state, so it is called through a link: the caller then stops before that is copied.
func (c *CPU) interrupt() error {
	c.pending.Store(true)
	offer(c.wake)
	return nil
}

func (c *CPU) reset(context.Context) error {
	c.x, c.waiting = [32]uint32{}, false
	c.pending.Store(false)
	return errors.Join(c.PC.Set(0), c.Status.Set("running"))
}

func offer(c chan<- kin.Void) {
	select {
	case c <- kin.Void{}:
	default:
	}
}
