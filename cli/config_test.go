package cli

import (
	"context"
	"errors"

	"github.com/kin/kin"
)

type confPump struct {
	kin.Object
	Model  string              `kin:"model"`
	Speed  kin.Var[int]        `kin:"speed" default:"1" range:"0..9"`
	Key    string              `kin:"key,secret"`
	Source kin.Link[*confPump] `kin:"source"`
}

func init() {
	kin.Define("conf-pump", func(c *kin.Def[confPump]) {
		c.UserCreatable()
		c.OnRealize(func(p *confPump, _ context.Context) error {
			if p.Model == "broken" {
				return errors.New("it will not start")
			}
			return nil
		})
	})
}
