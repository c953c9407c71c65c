package cli

import (
	"context"
	"errors"
	"os"

	"github.com/kin/kin"
)

// A healthProbe does not realize while its lock file exists, and ails on request.
type healthProbe struct {
	kin.Object
	Lock  string                 `kin:"lock"`
	Level kin.Var[int]           `kin:"level"`
	Key   kin.Var[string]        `kin:"key,secret"`
	Next  kin.Link[*healthProbe] `kin:"next"`
}

func init() {
	kin.Define("health-probe", func(c *kin.Def[healthProbe]) {
		c.UserCreatable()
		c.OnRealize(func(p *healthProbe, _ context.Context) error {
			if _, err := os.Stat(p.Lock); err == nil {
				return errors.New("locked")
			}
			return nil
		})
		for name, ail := range map[string]func(kin.Instance, error){"fail": kin.Fail, "degrade": kin.Degrade} {
			m := kin.NewMethod[healthProbe, kin.Void, kin.Void](name)
			kin.Implement(c, m, func(p *healthProbe, _ context.Context, _ kin.Void) (kin.Void, error) {
				ail(p, errors.New("asked \x1b[31mto "+name+"\xff"))
				return kin.Void{}, nil
			})
			c.Remote(m, "")
		}
		hasKey := kin.NewMethod[healthProbe, string, bool]("has-key")
		kin.Implement(c, hasKey, func(p *healthProbe, _ context.Context, key string) (bool, error) { return p.Key.Get() == key, nil })
		c.Remote(hasKey, "")
	})
}
