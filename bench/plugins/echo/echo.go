// Package echo is the host's side of an echo module for kin.
package echo

import "github.com/kin/kin"

// An Echoer is the abstract class "echoer".
type Echoer struct{ kin.Object }

// Echo returns its input.
var Echo = kin.NewMethod[Echoer, string, string]("echo")

func init() {
	kin.Define("echoer", func(c *kin.Def[Echoer]) {
		c.Abstract()
		c.Require(Echo)
	})
}
