package qmp

import (
	"context"
	"errors"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
)

type (
	hubBus struct{ kin.Bus }
	gadget struct {
		kin.Device
		Resets kin.Var[int] `kin:"resets,readonly"`
	}
	hub struct {
		gadget
		Ports hubBus `kin:"ports"`
	}
	gadgetDriver struct {
		kin.Device
		Provider kin.Link[*gadget] `kin:"provider,parent"`
	}
)

func (d *gadgetDriver) useProvider(ctx context.Context) error {
	return d.Provider.Use(ctx, func(g *gadget) error {
		if kin.StateOf(g) != kin.Realized {
			return errors.New("the provider is not in service")
		}
		return nil
	})
}

func init() {
	kin.Define[hubBus]("hub-bus", nil)
	kin.Define[hub]("hub", nil)
	kin.Define("gadget", func(c *kin.Def[gadget]) {
		c.UserCreatable()
		device.Fits(c, "hub-bus")
		device.OnReset(c, device.Enter, func(g *gadget, _ context.Context) error { return g.Resets.Set(g.Resets.Get() + 1) })
	})
	kin.Define("gadget-driver", func(c *kin.Def[gadgetDriver]) {
		c.UserCreatable()
		c.OnRealize((*gadgetDriver).useProvider)
		c.OnUnrealize((*gadgetDriver).useProvider)
	})
}

func (h host) expectDeleted(events *Subscription, paths ...string) {
	h.Helper()
	for _, want := range paths {
		if got, _ := DeviceDeleted.Decode(must(events.Next(h.Context()))); got.Path != want {
			h.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestBuses(t *testing.T) {
	h := newHost(t)
	events := h.client.Subscribe(DeviceDeleted.Name())
	h.add("rail0", kin.New[rail]())
	h.expect("device_add", `{'driver':'hub','id':'h'}`, "GenericError", "goes on a hub-bus, and there is none")
	h.add("usb", kin.New[hubBus]())
	h.expect("device_add", `{'driver':'hub','id':'h','bus':'rail0'}`, "GenericError", "but /rail0 is a rail")
	h.expect("device_add", `{'driver':'hub','id':'h'}`, "{}")
	h.expect("qom-get", `{'path':'h','property':'parent_bus'}`, "'/usb'")
	h.expect("device_add", `{'driver':'gadget','id':'g'}`, "GenericError", "name one: /machine/peripheral/h/ports, /usb")
	h.expect("device_add", `{'driver':'gadget','id':'g','bus':'ports'}`, "{}")
	h.expect("qom-get", `{'path':'g','property':'resets'}`, "1")
	h.expect("device_del", `{'id':'h'}`, "{}")
	h.expectDeleted(events, "/machine/peripheral/g", "/machine/peripheral/h")
}

func TestDriverUnderItsProvider(t *testing.T) {
	h := newHost(t)
	events := h.client.Subscribe(DeviceDeleted.Name())
	h.add("usb", kin.New[hubBus]())
	h.expect("device_add", `{'driver':'gadget','id':'g'}`, "{}")
	h.expect("device_add", `{'driver':'gadget-driver','id':'d'}`, "GenericError", "provider", "expected a gadget")
	h.expect("device_add", `{'driver':'gadget-driver','id':'d','provider':'usb'}`, "GenericError", "expected a gadget")
	h.expect("device_add", `{'driver':'gadget-driver','id':'d','provider':'none'}`, "DeviceNotFound")
	h.expect("device_add", `{'driver':'gadget-driver','id':'d','provider':3}`, "GenericError", "provider")
	h.expect("device_add", `{'driver':'gadget-driver','id':'d','provider':'g'}`, "{}")
	h.expect("kin-add-text", `{'spec':'gadget-driver,id=e,provider=g','device':true}`, "/machine/peripheral/g/e")
	h.expect("device_del", `{'id':'/machine/peripheral/g/e'}`, "{}")
	h.expect("device_del", `{'id':'g'}`, "{}")
	h.expectDeleted(events, "/machine/peripheral/g/e", "/machine/peripheral/g/d", "/machine/peripheral/g")
}
