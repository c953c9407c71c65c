// Package vault has a class with a secret in every place that one can be.
package vault

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/kin/kin"
)

// A Login is a value that is partly secret.
type Login struct {
	User     string
	Password string `kin:",secret"`
	Pin      int    `kin:",secret"`
}

// Secrets is what the classes of the host and of the module have alike.
type Secrets struct {
	kin.Object
	Note    kin.Var[string]            `kin:"note"`
	Plain   string                     `kin:"plain,secret" default:"hunter2-default"`
	Live    kin.Var[string]            `kin:"live,secret"`
	Pin     kin.Var[int32]             `kin:"pin,secret" range:"0..800000000"`
	Mode    kin.Var[string]            `kin:"mode,secret" enum:"a,b" default:"a"`
	Wait    kin.Var[time.Duration]     `kin:"wait,secret"`
	Peer    kin.Var[netip.Addr]        `kin:"peer,secret"`
	Key     kin.Var[[]byte]            `kin:"key,secret"`
	Tokens  kin.Var[map[string]string] `kin:"tokens,secret"`
	Login   kin.Var[Login]             `kin:"login"`
	Logins  kin.Var[[]Login]           `kin:"logins"`
	Rotated kin.Signal[Login]          `kin:"rotated"`
}

var (
	rotate = kin.NewMethod[Secrets, Login, Login]("rotate")
	count  = kin.NewMethod[Secrets, kin.Void, int]("count")
)

func init() {
	kin.Define("secrets", func(c *kin.Def[Secrets]) {
		c.UserCreatable()
		c.Remote(rotate, "")
		c.Remote(count, "")
		c.Property(kin.Alias[string]("alias", "live"))
		kin.Validate(c, "live", Screen)
		kin.Implement(c, rotate, func(s *Secrets, _ context.Context, l Login) (Login, error) {
			s.Rotated.Emit(l)
			return l, s.Login.Set(l)
		})
		// This shows that the secrets did arrive.
		kin.Implement(c, count, func(s *Secrets, _ context.Context, _ kin.Void) (int, error) {
			return strings.Count(s.Plain+s.Live.Get()+s.Login.Get().Password, "hunter2"), nil
		})
	})
}

// Screen is a validator that carelessly quotes what it refuses.
func Screen(s string) error {
	if strings.HasSuffix(s, "weak") {
		return fmt.Errorf("%q is weak", s)
	}
	return nil
}
