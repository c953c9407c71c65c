// Package metric is all that the agent and its plugins share. It imports nothing
// but kin, since a plugin's program contains it.
package metric

import (
	"context"
	"time"

	"github.com/kin/kin"
)

// A Metric is one measurement. Outputs write it as a line of JSON.
type Metric struct {
	Name  string    `json:"name"`
	Type  string    `json:"type"` // "c" for a counter, "g" for a gauge, "ms" or "h" for a sample
	Value float64   `json:"value"`
	Time  time.Time `json:"time"`
}

// An Output is the abstract class "output", which plugins subclass. A Go interface
// does not cross to a module, so their classes implement the method [Push].
type Output struct{ kin.Object }

// Push returns an error only if the output has not taken the metric. It is sent
// from many goroutines at once.
var Push = kin.NewMethod[Output, Metric, kin.Void]("push")

// Push lets the agent use an output like any other sink.
func (o *Output) Push(ctx context.Context, m Metric) error {
	_, err := Push.Send(ctx, o, m)
	return err
}

func init() {
	kin.Define("output", func(c *kin.Def[Output]) {
		c.Doc("takes metrics, perhaps in a module")
		c.Abstract()
		c.Require(Push)
	})
}
