// Package greeter is what the host and its modules share.
package greeter

import (
	"context"

	"github.com/kin/kin"
)

// A Greeter says hello.
type Greeter struct {
	kin.Object
	Word kin.Var[string] `kin:"word" default:"hello"`
}

// Greet returns a greeting for a name.
var Greet = kin.NewMethod[Greeter, string, string]("greet")

func init() {
	kin.Define("greeter", func(c *kin.Def[Greeter]) {
		c.UserCreatable()
		kin.Implement(c, Greet, func(g *Greeter, _ context.Context, name string) (string, error) {
			return g.Word.Get() + ", " + name, nil
		})
	})
}
