// This program is a module with one class.
package main

import (
	"context"
	"os"

	"github.com/kin/kin"
	"github.com/kin/kin/wasm/guest"
)

var version string // set by the linker

type tally struct {
	kin.Object
	Count kin.Var[int] `kin:"count"`
}

var (
	which = kin.NewMethod[tally, kin.Void, string]("which")
	quit  = kin.NewMethod[tally, kin.Void, kin.Void]("quit")
)

func init() {
	kin.Define("tally", func(c *kin.Def[tally]) {
		c.UserCreatable()
		kin.Implement(c, which, func(*tally, context.Context, kin.Void) (string, error) { return version, nil })
		kin.Implement(c, quit, func(*tally, context.Context, kin.Void) (kin.Void, error) { os.Exit(3); return kin.Void{}, nil })
		c.Remote(which, "tells the version")
		c.Remote(quit, "crashes the module")
	})
	guest.Export(guest.Module{ID: "counting", Version: version})
}

func main() {}
