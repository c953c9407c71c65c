// App is a host with a front desk, whose greeter may come from a module.
package main

import (
	"context"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"

	"example.com/app/greeter"
)

type Desk struct {
	kin.Object
	Greeter kin.Link[*greeter.Greeter] `kin:"greeter,required"`
}

var welcome = kin.NewMethod[Desk, string, string]("welcome")

func (d *Desk) welcome(ctx context.Context, name string) (greeting string, err error) {
	err = d.Greeter.Use(ctx, func(g *greeter.Greeter) (err error) {
		greeting, err = greeter.Greet.Send(ctx, g, name)
		return err
	})
	return greeting, err
}

func main() {
	kin.Define("desk", func(c *kin.Def[Desk]) {
		c.UserCreatable()
		kin.Implement(c, welcome, (*Desk).welcome)
		c.Remote(welcome, "greets a visitor")
	})
	cli.Main()
}
