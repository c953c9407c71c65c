package device

import (
	"context"
	"fmt"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
)

// busLink is the name of the property [kin.Device.ParentBus].
const busLink = "parent_bus"

var (
	busClass      = kin.NewMethod[kin.Object, kin.Void, string]("device-fits")
	plug          = kin.NewMethod[kin.Object, *kin.Object, kin.Void]("bus-plug")
	unplugRequest = kin.NewMethod[kin.Object, *kin.Object, kin.Void]("bus-unplug-request")
)

func init() {
	_, err := kin.Extend(kin.ClassFor(reflect.TypeFor[kin.Device]()), func(c *kin.Def[kin.Device]) {
		c.OnRealize(takeSeat)
		c.OnFinalize(leaveSeat)
	})
	if err != nil {
		panic(err)
	}
	kin.Seam(bridge.Key{}).SetBuses(seating{})
}

// Fits declares that devices of the class need a bus of the named class or
// interface. Subclasses inherit it, and may name another. A device that declares
// nothing goes on any bus, or on none.
func Fits[T any](c *kin.Def[T], bus string) {
	mustExtend[T, kin.Device]("Fits")
	kin.Implement(c, busClass, func(*T, context.Context, kin.Void) (string, error) { return bus, nil })
}

// OnPlug adds a hook that a bus runs for each device that joins it, before the
// device's own realize hooks. An error refuses the device. The change may still
// fail afterwards, so undo what the hook does with [kin.Defer] on the device, and
// tell the guest in [kin.Go] on the device. Hooks run parent class first, and those
// for different devices may overlap.
//
// The hook also runs for a device that is in service: when the bus replaces the one
// that the device is on, and when a load has changed its address; see [Space.Assign].
func OnPlug[T any](c *kin.Def[T], f func(bus *T, ctx context.Context, d *kin.Object) error) {
	mustExtend[T, kin.Bus]("OnPlug")
	addHook(c, plug, f)
}

// OnUnplugRequest adds a hook that [RequestUnplug] runs instead of removing a
// device from the bus. The hook refuses with an error, or sees to it that [Unplug]
// is called, now or when the guest has agreed. It runs again if the request is repeated.
func OnUnplugRequest[T any](c *kin.Def[T], f func(bus *T, ctx context.Context, d *kin.Object) error) {
	mustExtend[T, kin.Bus]("OnUnplugRequest")
	addHook(c, unplugRequest, f)
}

// On returns the devices on a bus, borrowed, ordered by path. Those that a change
// is adding or removing just now are left out.
func On(bus kin.Instance) []*kin.Object {
	var devices []*kin.Object
	for o, link := range kin.Holders(bus) {
		if link == busLink && is[*kin.Device](o) {
			devices = append(devices, o)
		}
	}
	return devices
}

func is[T any](o *kin.Object) bool {
	_, ok := kin.As[T](o)
	return ok
}

// neededBus returns the class that d has named with Fits, or nil.
func neededBus(ctx context.Context, d *kin.Device) (*kin.Class, error) {
	fits := busClass.Lookup(&d.Object)
	if fits == nil {
		return nil, nil
	}
	name, err := fits(&d.Object, ctx, kin.Void{})
	if err != nil {
		return nil, err
	}
	class, err := kin.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf("the bus that a %s fits: %w", d.Class().Name(), err)
	}
	return class, nil
}

// checkFit refuses a bus, which may be nil, that is not of the class that d needs.
func checkFit(ctx context.Context, d *kin.Device, bus *kin.Object) error {
	needed, err := neededBus(ctx, d)
	switch {
	case err != nil || needed == nil:
		return err
	case bus == nil:
		return fmt.Errorf("%s: %w: a %s goes on a %s", busLink, kin.ErrRequired, d.Class().Name(), needed.Name())
	case !bus.Class().Is(needed):
		return fmt.Errorf("%s: %w: a %s goes on a %s, but %s is a %s",
			busLink, kin.ErrType, d.Class().Name(), needed.Name(), kin.Path(bus), bus.Class().Name())
	}
	return nil
}
