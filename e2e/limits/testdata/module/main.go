// This module uses as much of anything as it is asked to.
package main

import (
	"context"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/wasm/guest"
)

type glutton struct {
	kin.Object
	kept [][]byte
}

func remote[Out any](c *kin.Def[glutton], name string, f func(g *glutton, n int) Out) {
	m := kin.NewMethod[glutton, int, Out](name)
	kin.Implement(c, m, func(g *glutton, _ context.Context, n int) (Out, error) { return f(g, n), nil })
	c.Remote(m, "")
}

func init() {
	kin.Define("glutton", func(c *kin.Def[glutton]) {
		c.UserCreatable()
		remote(c, "keep-mebibytes", func(g *glutton, n int) int {
			for range n {
				g.kept = append(g.kept, make([]byte, 1<<20))
			}
			return len(g.kept)
		})
		remote(c, "spin", func(_ *glutton, n int) (sum int) {
			for i := range n {
				sum += i * i
			}
			return sum
		})
		remote(c, "return-mebibytes", func(_ *glutton, n int) string { return strings.Repeat("x", n<<20) })
		remote(c, "return-items", func(_ *glutton, n int) []bool { return make([]bool, n) })
	})
	guest.Export(guest.Module{ID: "glutton", Version: "1.0.0"})
}

func main() {}
