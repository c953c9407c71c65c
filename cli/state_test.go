package cli

import (
	"context"

	"github.com/kin/kin"
)

type stateCounter struct {
	kin.Object
	Label kin.Var[string] `kin:"label"`
	Note  string          `kin:"note"`
	total int             `state:""`
}

func init() {
	kin.Define("state-counter", func(c *kin.Def[stateCounter]) {
		count := kin.NewMethod[stateCounter, kin.Void, int]("count")
		c.UserCreatable()
		kin.Implement(c, count, func(s *stateCounter, _ context.Context, _ kin.Void) (int, error) {
			s.total++
			return s.total, nil
		})
		c.Remote(count, "adds one")
	})
}
