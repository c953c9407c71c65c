// This program is a module that does what no module can.
package main

import (
	"context"

	"github.com/kin/kin"
	"github.com/kin/kin/wasm/guest"
)

type unfit struct {
	kin.Object
	Inner kin.Container `kin:"inner"`
}

type halfPrivate struct{ Shown, hidden int }

func init() {
	kin.Define("unfit", func(c *kin.Def[unfit]) {
		c.OnAttach(func(*unfit, string, *kin.Object) error { return nil })
		c.Optional(kin.NewMethod[unfit, halfPrivate, kin.Void]("lossy"))
		kin.Implement(c, kin.NewMethod[unfit, chan int, kin.Void]("stream"), func(*unfit, context.Context, chan int) (kin.Void, error) {
			return kin.Void{}, nil
		})
	})
	guest.Export(guest.Module{ID: "unfit", Version: "1", Packages: []string{"example.com/forgotten"}})
}

func main() {}
