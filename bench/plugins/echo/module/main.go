// This program is the echo module.
package main

import (
	"context"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/plugins/echo"
	"github.com/kin/kin/wasm/guest"
)

type parrot struct{ echo.Echoer }

func init() {
	kin.Define("parrot", func(c *kin.Def[parrot]) {
		kin.Implement(c, echo.Echo, func(_ *parrot, _ context.Context, s string) (string, error) { return s, nil })
	})
	guest.Export(guest.Module{ID: "parrot", Version: "1.0.0"})
}

func main() { guest.Main() }
