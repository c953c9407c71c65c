// Package echo is the host's side of an echo module for kin.
package echo

import (
	"github.com/kin/kin"
	"github.com/kin/kin/bench/plugins/payload"
)

// An Echoer is the abstract class "echoer".
type Echoer struct{ kin.Object }

// Each of these returns its input.
var (
	Text    = kin.NewMethod[Echoer, string, string]("text")
	Data    = kin.NewMethod[Echoer, []byte, []byte]("data")
	Measure = kin.NewMethod[Echoer, payload.Metric, payload.Metric]("measure")
)

func init() {
	kin.Define("echoer", func(c *kin.Def[Echoer]) {
		c.Abstract()
		c.Require(Text, Data, Measure)
	})
}
