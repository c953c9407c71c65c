// App is a host with a front desk, whose greeter may come from a module.
package main

import (
	"context"
	"errors"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"

	"example.com/app/greeter"
)

type Desk struct {
	kin.Object
	Greeter kin.Link[*greeter.Greeter] `kin:"greeter,required"`
}

var welcome = kin.NewMethod[Desk, string, string]("welcome")

func (d *Desk) welcome(ctx context.Context, name string) (string, error) {
	g, held := d.Greeter.Acquire()
	if held == nil {
		return "", errors.New("nobody is at the desk")
	}
	defer held.Release()
	return greeter.Greet.Send(ctx, g, name)
}

func main() {
	kin.Define("desk", func(c *kin.Def[Desk]) {
		c.UserCreatable()
		kin.Implement(c, welcome, (*Desk).welcome)
		c.Remote(welcome, "greets a visitor")
	})
	cli.Main()
}
