package device

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kin/kin"
)

// arrival is set on a device from the start of its hot plug until its first reset has ended.
var arrival = kin.NewKey[struct{}](kin.Assigned)

// Plug is [kin.Add] for a device that joins a running machine. If the device needs
// a bus and has none, it gets the one bus of the tree that fits. Once realized it is
// reset, and only then does it answer in a [Space]. If anything fails, it is gone.
// A snapshot records it as plugged in; see [kin.SetPlugged].
func Plug(ctx context.Context, parent kin.Instance, name string, d kin.Instance) error {
	var change kin.Change
	defer change.Discard()
	if err := change.Add(parent, name, d); err != nil {
		return err
	}
	return Commit(ctx, &change, d)
}

// Commit is [Plug] for a device that a change has staged, so that its links could
// be set by path. It commits the change, unless it finds no bus.
func Commit(ctx context.Context, change *kin.Change, device kin.Instance) error {
	d, err := asDevice(device)
	if err != nil {
		return err
	}
	if err := pickBus(ctx, d); err != nil {
		return &kin.Error{Path: kin.Path(d), Property: busLink, Err: err}
	}
	kin.SetPlugged(d, true)
	arrival.Set(d, struct{}{})
	defer arrival.Delete(d)
	if err := change.Commit(ctx); err != nil {
		return err
	}
	if err := resetNew(ctx, &d.Object); err != nil {
		return errors.Join(err, Unplug(context.WithoutCancel(ctx), d))
	}
	return nil
}

func asDevice(o kin.Instance) (*kin.Device, error) {
	d, ok := kin.As[*kin.Device](kin.ObjectOf(o))
	if !ok {
		return nil, &kin.Error{Path: kin.Path(o), Err: fmt.Errorf("%w: it is not a device", kin.ErrType)}
	}
	return d, nil
}

// pickBus gives d a bus, if it needs one and has none.
func pickBus(ctx context.Context, d *kin.Device) error {
	needed, err := neededBus(ctx, d)
	if err != nil || needed == nil || d.ParentBus.Get() != nil {
		return err
	}
	var buses []*kin.Object
	for o := range kin.Walk(kin.Root(d)) {
		if o.Class().Is(needed) && is[*kin.Bus](o) && kin.StateOf(o) == kin.Realized {
			buses = append(buses, o)
		}
	}
	switch len(buses) {
	case 0:
		return fmt.Errorf("%w: a %s goes on a %s, and there is none", kin.ErrRequired, d.Class().Name(), needed.Name())
	case 1:
		return d.ParentBus.Set(buses[0])
	}
	return fmt.Errorf("%w: a %s fits %d buses, so name one: %s", kin.ErrRequired, d.Class().Name(), len(buses), listPaths(buses))
}

func listPaths(objects []*kin.Object) string {
	const most = 8
	var paths []string
	for _, o := range objects[:min(most, len(objects))] {
		paths = append(paths, kin.Path(o))
	}
	if len(objects) > most {
		paths = append(paths, "...")
	}
	return strings.Join(paths, ", ")
}

// RequestUnplug asks for a device to be removed. If its bus has a hook from
// [OnUnplugRequest], that decides whether and when. If not, it is [Unplug].
func RequestUnplug(ctx context.Context, device kin.Instance) error {
	d, err := asDevice(device)
	if err != nil {
		return err
	}
	if bus := d.ParentBus.Get(); bus == nil || unplugRequest.Lookup(&bus.Object) == nil || kin.StateOf(d) != kin.Realized {
		return Unplug(ctx, d)
	}
	if err := checkRemovable(d); err != nil { // before the guest gives it up for nothing
		return err
	}
	return d.ParentBus.Use(ctx, func(bus *kin.Bus) error {
		if err := runHooks(ctx, unplugRequest, &bus.Object, &d.Object); err != nil {
			return &kin.Error{Path: kin.Path(d), Err: fmt.Errorf("%s does not release it: %w", kin.Path(bus), err)}
		}
		return nil
	})
}

// checkRemovable refuses a device that is embedded, already gone, or in a change.
func checkRemovable(d *kin.Device) error {
	var trial kin.Change
	defer trial.Discard()
	return trial.Remove(d)
}

// Unplug removes a device without asking its bus. If it is a bridge, the devices
// behind it go too, the farthest first. It is one change, as in [kin.Remove]: if
// something else links to any of them, all stay.
func Unplug(ctx context.Context, device kin.Instance) error {
	d, err := asDevice(device)
	if err != nil {
		return err
	}
	var change kin.Change
	defer change.Discard()
	if err := change.Remove(d); err != nil {
		return err
	}
	for _, p := range behind(&d.Object) {
		if err := change.Remove(p.device); err != nil {
			return err
		}
		undo, err := p.order()
		if err != nil {
			return err
		}
		defer func() {
			if !change.Committed() {
				undo()
			}
		}()
	}
	return change.Commit(ctx)
}

// A passenger is a device on a bus that lies in the subtree of a bridge.
type passenger struct{ device, bridge *kin.Object }

// behind returns the devices that must go with a bridge and are not descendants
// of it or of each other.
func behind(bridge *kin.Object) []passenger {
	found := []passenger{{device: bridge}}
	going := map[*kin.Object]bool{bridge: true}
	for i := 0; i < len(found); i++ {
		for bus := range kin.Walk(found[i].device) {
			if !is[*kin.Bus](bus) {
				continue
			}
			for _, d := range On(bus) {
				if !going[d] && !hasAncestor(bridge, func(o *kin.Object) bool { return o == d }) {
					going[d] = true
					found = append(found, passenger{d, found[i].device})
				}
			}
		}
	}
	return slices.DeleteFunc(found[1:], func(p passenger) bool {
		return hasAncestor(p.device, func(o *kin.Object) bool { return going[o] })
	})
}

// order makes the device go down before its bridge, by giving it a link to that.
// Its link to the bus is not enough, since a bus outlasts its parent.
func (p passenger) order() (undo func(), err error) {
	const name = "unplugs-before"
	err = kin.AddProperty(p.device, kin.Stored[kin.Link[*kin.Object]](name))
	if errors.Is(err, kin.ErrExists) {
		err = &kin.Error{Path: kin.Path(p.device), Err: kin.ErrBusy}
	}
	if err != nil {
		return nil, err
	}
	undo = func() { kin.RemoveProperty(p.device, name) } // fails only if the device has gone
	// A bridge that itself links to the device has chosen the other order.
	if err := kin.Set(p.device, name, p.bridge); err != nil && !errors.Is(err, kin.ErrCycle) {
		undo()
		return nil, err
	}
	return undo, nil
}
