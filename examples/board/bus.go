package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kin/kin"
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

// A SystemBus hands each access to the device at its address.
type SystemBus struct {
	kin.Bus
	mu     sync.RWMutex
	mapped []*MMIO
}

// An MMIO is a device that has a window of addresses while it is realized.
type MMIO struct {
	kin.Device
	Base uint32     `kin:"base" doc:"the first address of its window"`
	Size visit.Size `kin:"size" default:"4K" range:"4..1G" doc:"the length of its window"`
}

func init() {
	kin.Define("system-bus", func(c *kin.Def[SystemBus]) {
		c.Doc("a 32-bit address space")
		kin.Implement(c, read, route(read))
		kin.Implement(c, write, route(write))
		c.Remote(read, "read from an address")
		c.Remote(write, "write to an address")
	})
	kin.Define("mmio-device", func(c *kin.Def[MMIO]) {
		c.Doc("a device with a window of addresses")
		c.Abstract()
		c.UserCreatable() // its subclasses can be hot-plugged
		c.Adopt(resettable)
		c.Require(read, write)
		c.OnRealize((*MMIO).plug)
		c.OnUnrealize((*MMIO).unplug)
	})
}

func route[Out any](m *kin.Method[kin.Object, Access, Out]) kin.Func[SystemBus, Access, Out] {
	return func(b *SystemBus, ctx context.Context, a Access) (none Out, err error) {
		d := b.deviceAt(a)
		if d == nil {
			return none, fmt.Errorf("no device at %#x", a.Addr)
		}
		a.Addr -= d.Base
		return m.Send(ctx, &d.Object, a)
	}
}

func (b *SystemBus) deviceAt(a Access) *MMIO {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, d := range b.mapped {
		if d.Base <= a.Addr && uint64(a.Addr)+uint64(a.Size) <= d.end() && kin.StateOf(d) == kin.Realized {
			return d
		}
	}
	return nil
}

func (d *MMIO) end() uint64 { return uint64(d.Base) + uint64(d.Size) }

// plug claims the window. The device answers there only once it is in service.
func (d *MMIO) plug(context.Context) error {
	bus, err := systemBus(&d.Device)
	if err != nil {
		return err
	}
	bus.mu.Lock()
	defer bus.mu.Unlock()
	for _, other := range bus.mapped {
		if uint64(d.Base) < other.end() && uint64(other.Base) < d.end() {
			return fmt.Errorf("its window at %#x overlaps that of %s", d.Base, kin.Path(other))
		}
	}
	bus.mapped = append(bus.mapped, d)
	return nil
}

func (d *MMIO) unplug(context.Context) error {
	bus, err := systemBus(&d.Device)
	if err != nil {
		return err
	}
	bus.mu.Lock()
	defer bus.mu.Unlock()
	bus.mapped = slices.DeleteFunc(bus.mapped, func(other *MMIO) bool { return other == d })
	return nil
}

func systemBus(d *kin.Device) (*SystemBus, error) {
	if bus := d.ParentBus.Get(); bus != nil {
		if system, ok := kin.As[*SystemBus](&bus.Object); ok {
			return system, nil
		}
	}
	return nil, errors.New("it must be plugged into a system-bus")
}
