package device_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/kintest"
)

func TestPlugPicksTheBus(t *testing.T) {
	r := newRig(t)
	wrong := kintest.Add[rail](r.tree, "rail", nil)
	plug := func(name string) error { return device.Plug(t.Context(), r.root, name, kin.New[card]()) }
	r.refused(plug("a"), kin.ErrRequired, "a card goes on a rack, and there is none")
	one := r.rack("one")
	r.must(plug("a"))
	if got := device.On(one); len(got) != 1 || kin.Name(got[0]) != "a" {
		t.Errorf("the rack has %v", got)
	}
	r.rack("two")
	r.refused(plug("b"), kin.ErrRequired, "fits 2 buses, so name one: /one, /two")

	c := kin.New[card]()
	r.must(c.ParentBus.Set(wrong))
	r.refused(device.Plug(t.Context(), r.root, "b", c), kin.ErrType, "a card goes on a rack, but /rail is a rail")
	r.refused(kin.Add(t.Context(), r.root, "b", kin.New[card]()), kin.ErrRequired, "a card goes on a rack")
	r.refused(device.Plug(t.Context(), r.root, "b", kin.New[rail]()), kin.ErrType, "not a device")
}

func TestDeviceThatNamesNoBus(t *testing.T) {
	r := newRig(t)
	r.rack("rack")
	kintest.Add[rail](r.tree, "rail", nil)
	r.must(device.Plug(t.Context(), r.root, "alone", kin.New[plain]()))
	kintest.Add[plain](r.tree, "railed", kintest.Props{"parent_bus": "/rail"})
	_, err := kintest.TryAdd[plain](r.tree, "racked", kintest.Props{"parent_bus": "/rack"})
	r.refused(err, errBroken, "/rack refuses it")
}

func TestHooksNeedTheirBase(t *testing.T) {
	type thing struct{ kin.Object }
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, "does not embed kin.Device") {
			t.Errorf("got %q", message)
		}
	}()
	kin.Define("thing", func(c *kin.Def[thing]) { device.Fits(c, "rack") })
}

func TestFailedPlugLeavesNothing(t *testing.T) {
	for _, step := range []string{"c:up", "c:enter", "c:exit"} {
		r := newRig(t)
		bus := r.rack("bus")
		r.on(step, broken)
		r.refused(device.Plug(t.Context(), r.root, "c", kin.New[card]()), errBroken, "/c")
		if kin.ChildOf(r.root, "c") != nil || len(device.On(bus)) > 0 {
			t.Errorf("it failed at %s, and is still there", step)
		}
		r.plug("next", bus)
		r.wantSlots(bus, "1=next")
	}
}

func TestDeviceAnswersAfterItsFirstReset(t *testing.T) {
	r := newRig(t)
	bus := r.rack("bus")
	r.on("c:up", func(ctx context.Context) error {
		_, err := bus.at(ctx, 1)
		r.refused(err, device.ErrUnmapped, "no device at 0x1")
		return nil
	})
	r.on("c:hold", func(ctx context.Context) error {
		outsider, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := bus.at(outsider, 1)
		r.refused(err, context.Canceled, "waiting for the device")
		_, err = bus.at(ctx, 1)
		return err
	})
	c := r.plug("c", bus)
	if got, err := bus.at(t.Context(), 1); got != &c.Object {
		t.Error(got, err)
	}
}

func TestUnplugWaitsForTheGuest(t *testing.T) {
	r := newRig(t)
	bus := kintest.Add[politeRack](r.tree, "bus", nil)
	c := r.plug("c", &bus.rack)
	r.take()
	r.on("c:asked", broken)
	r.refused(device.RequestUnplug(t.Context(), c), errBroken, "/bus does not release it")
	r.on("c:asked", nil)
	r.must(device.RequestUnplug(t.Context(), c))
	r.wantNotes("c:asked c:asked")
	r.wantSlots(&bus.rack, "1=c")

	r.on("c:asked", func(ctx context.Context) error { return device.Unplug(ctx, c) })
	r.must(device.RequestUnplug(t.Context(), c))
	r.wantNotes("c:asked c:down")
	r.wantSlots(&bus.rack, "")
}

func TestUnplugBridge(t *testing.T) {
	r := newRig(t)
	top := r.rack("top")
	outer := r.bridge("outer", top)
	inner := r.bridge("inner", &outer.Down)
	far := r.plug("far", &inner.Down)
	user := r.plug("user", top)
	r.must(user.Peer.Set(far))
	properties := len(kin.Properties(far))
	r.take()

	r.refused(device.RequestUnplug(t.Context(), outer), kin.ErrInUse, "/user (peer)")
	r.wantNotes("")
	if len(kin.Properties(far)) != properties || len(maps.Collect(kin.Holders(inner))) > 0 {
		t.Error("the refusal has left a trace")
	}

	r.must(user.Peer.Set(nil))
	r.on("far:down", func(context.Context) error {
		if kin.StateOf(inner) != kin.Realized || kin.StateOf(outer) != kin.Realized {
			return errors.New("a bridge has gone first")
		}
		return nil
	})
	r.must(device.RequestUnplug(t.Context(), outer))
	r.wantNotes("far:down inner:down outer:down")
	r.wantSlots(top, "2=user")
}

func TestUnplugBridgeThatUsesItsDevices(t *testing.T) {
	r := newRig(t)
	br := r.bridge("br", r.rack("top"))
	r.must(br.Peer.Set(r.plug("used", &br.Down)))
	r.must(device.Plug(t.Context(), br, "own", newCard(&br.Down, 0)))
	r.must(device.Unplug(t.Context(), br))
	if n := kin.NumChildren(r.root); n != 1 {
		t.Errorf("%d objects are left", n)
	}
}
