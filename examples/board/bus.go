package main

import (
	"context"
	"errors"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/visit"
)

// An Access is a read or a write of 1 to 4 bytes, in little-endian order.
type Access struct {
	Addr  uint32 `kin:"addr,required"`
	Size  uint32 `kin:"size" default:"4" range:"1..4"`
	Value uint32 `kin:"value" doc:"what to write"`
}

// The bus and its devices answer the same two messages. To a device the address
// is an offset into its window.
var (
	read  = kin.NewMethod[kin.Object, Access, uint32]("read")
	write = kin.NewMethod[kin.Object, Access, kin.Void]("write")
)

// The addresses that the bus hands to devices that ask for none.
const (
	firstFree   = 0x2000_0000
	lastAddress = 0xffff_ffff
)

// A SystemBus hands each access to the device at its address.
type SystemBus struct {
	kin.Bus
	space device.Space
}

// An MMIO is a device that has a window of addresses.
type MMIO struct {
	kin.Device
	Base kin.Var[*uint32] `kin:"base,fixed" doc:"the first address of its window; the bus picks one by default"`
	Size visit.Size       `kin:"size" default:"4K" range:"4..1G" doc:"the length of its window"`
}

func init() {
	kin.Define("system-bus", func(c *kin.Def[SystemBus]) {
		c.Doc("a 32-bit address space")
		device.OnPlug(c, (*SystemBus).plug)
		kin.Implement(c, read, route(read))
		kin.Implement(c, write, route(write))
		c.Remote(read, "read from an address")
		c.Remote(write, "write to an address")
	})
	kin.Define("mmio-device", func(c *kin.Def[MMIO]) {
		c.Doc("a device with a window of addresses")
		c.Abstract()
		c.UserCreatable() // its subclasses can be hot-plugged
		c.Require(read, write)
		device.Fits(c, "system-bus")
	})
}

func (b *SystemBus) plug(_ context.Context, o *kin.Object) error {
	d, ok := kin.As[*MMIO](o)
	if !ok {
		return nil // a CPU has no address
	}
	size := uint64(d.Size)
	if base := d.Base.Get(); base != nil {
		if uint64(*base)+size-1 > lastAddress {
			return errors.New("its window runs past the last address")
		}
		return b.space.Claim(d, uint64(*base), size)
	}
	base, err := b.space.Assign(d, firstFree, lastAddress, size)
	if err != nil {
		return err
	}
	return d.Base.Set(new(uint32(base)))
}

func route[Out any](m *kin.Method[kin.Object, Access, Out]) kin.Func[SystemBus, Access, Out] {
	return func(b *SystemBus, ctx context.Context, a Access) (out Out, err error) {
		err = b.space.Use(ctx, uint64(a.Addr), uint64(a.Size), func(d *kin.Object, offset uint64) (err error) {
			a.Addr = uint32(offset)
			out, err = m.Send(ctx, d, a)
			return err
		})
		return out, err
	}
}
