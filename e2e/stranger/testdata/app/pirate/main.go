// Pirate is a module with a subclass of the host's greeter.
package main

import (
	"context"

	"github.com/kin/kin"
	"github.com/kin/kin/wasm/guest"

	"example.com/app/greeter"
)

type Pirate struct {
	greeter.Greeter
	Oath string `kin:"oath" default:"arr"`
}

func (p *Pirate) greet(ctx context.Context, name string) (string, error) {
	plain, err := kin.Super(ctx, greeter.Greet, p, name)
	return plain + ", " + p.Oath, err
}

func init() {
	kin.Define("pirate", func(c *kin.Def[Pirate]) {
		c.UserCreatable()
		kin.Implement(c, greeter.Greet, (*Pirate).greet)
	})
	guest.Export(guest.Module{ID: "pirate", Version: "1.0.0"})
}

func main() {}
