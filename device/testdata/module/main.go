// This program is a module that supplies a device and a bus.
package main

import (
	"context"
	"errors"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/wasm/guest"
)

type (
	dock struct {
		kin.Bus
		Plugs kin.Var[int] `kin:"plugs,readonly"`
	}
	dongle struct {
		kin.Device
		Resets kin.Var[int] `kin:"resets,readonly"`
	}
)

func init() {
	kin.Define("dock", func(c *kin.Def[dock]) {
		device.OnPlug(c, func(b *dock, _ context.Context, d *kin.Object) error {
			if kin.Name(d) == "unwelcome" {
				return errors.New("not that one")
			}
			return b.Plugs.Set(b.Plugs.Get() + 1)
		})
	})
	kin.Define("dongle", func(c *kin.Def[dongle]) {
		device.Fits(c, "dock")
		device.OnReset(c, device.Enter, func(d *dongle, _ context.Context) error { return d.Resets.Set(d.Resets.Get() + 1) })
	})
	guest.Export(guest.Module{ID: "dongle", Version: "1.0.0"})
}

func main() { guest.Main() }
