package device

import (
	"context"
	"fmt"
	"reflect"

	"github.com/kin/kin"
)

// A device joins its bus in the first of its realize hooks, which this package
// adds to the class "device". So a refusal undoes the change like any failed hook.

// busLink is the name of the property [kin.Device.ParentBus].
const busLink = "parent_bus"

var (
	busClass      = kin.NewMethod[kin.Object, kin.Void, string]("device-fits")
	plug          = kin.NewMethod[kin.Object, *kin.Object, kin.Void]("bus-plug")
	unplugRequest = kin.NewMethod[kin.Object, *kin.Object, kin.Void]("bus-unplug-request")
)

func init() {
	_, err := kin.Extend(kin.ClassFor(reflect.TypeFor[kin.Device]()), func(c *kin.Def[kin.Device]) {
		c.OnRealize(joinBus)
		c.OnFinalize(func(d *kin.Device) { releaseWindows(&d.Object) })
	})
	if err != nil {
		panic(err)
	}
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

func joinBus(d *kin.Device, ctx context.Context) error {
	if err := askBus(ctx, d); err != nil || d.ParentBus.Get() == nil {
		return err
	}
	// When the bus is replaced and the device stays, the link moves to a bus that
	// has not heard of it.
	_, err := kin.Observe(d, busLink, func(_, _ any) {
		if kin.StateOf(d) != kin.Realized || d.ParentBus.Get() == nil {
			return
		}
		releaseWindows(&d.Object)
		if err := askBus(context.Background(), d); err != nil {
			kin.Fail(d, err)
		}
	}, kin.Until(d))
	return err
}

// askBus checks that d fits its bus, and runs the hooks of that.
func askBus(ctx context.Context, d *kin.Device) error {
	needed, err := neededBus(ctx, d)
	if err != nil {
		return err
	}
	bus := d.ParentBus.Get()
	switch {
	case bus == nil && needed == nil:
		return nil
	case bus == nil:
		return fmt.Errorf("%s: %w: a %s goes on a %s", busLink, kin.ErrRequired, d.Class().Name(), needed.Name())
	case needed != nil && !bus.Class().Is(needed):
		return fmt.Errorf("%s: %w: a %s goes on a %s, but %s is a %s",
			busLink, kin.ErrType, d.Class().Name(), needed.Name(), kin.Path(bus), bus.Class().Name())
	}
	if err := runHooks(ctx, plug, &bus.Object, &d.Object); err != nil {
		return fmt.Errorf("%s refuses it: %w", kin.Path(bus), err)
	}
	return nil
}
