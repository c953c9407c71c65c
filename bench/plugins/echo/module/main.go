// This program is the echo module.
package main

import (
	"context"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/plugins/echo"
	"github.com/kin/kin/wasm/guest"
)

type parrot struct{ echo.Echoer }

func repeat[T any](_ *parrot, _ context.Context, in T) (T, error) { return in, nil }

func init() {
	kin.Define("parrot", func(c *kin.Def[parrot]) {
		kin.Implement(c, echo.Text, repeat)
		kin.Implement(c, echo.Data, repeat)
		kin.Implement(c, echo.Measure, repeat)
	})
	guest.Export(guest.Module{ID: "parrot", Version: "1.0.0"})
}

func main() { guest.Main() }
