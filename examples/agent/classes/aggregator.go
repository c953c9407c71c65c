package classes

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/kin/kin"
)

// An Aggregator passes on each counter's sum and each gauge's latest value, at
// an interval. Samples go through as they are.
type Aggregator struct {
	kin.Object
	Every   time.Duration   `kin:"every" default:"10s" range:"1ms.." doc:"how often to pass on the totals"`
	Out     kin.Links[Sink] `kin:"out,required" doc:"where the metrics go; each gets them all"`
	Refused kin.Counter     `kin:"refused" doc:"how many metrics an output has refused"`

	mu     sync.Mutex
	totals map[series]*Metric
}

type series struct{ name, kind string }

func init() {
	kin.Define("aggregator", func(c *kin.Def[Aggregator]) {
		c.Doc("sums counters and keeps the latest value of gauges")
		c.UserCreatable()
		c.OnRealize((*Aggregator).start)
		c.OnDrained((*Aggregator).finish)
	})
}

func (a *Aggregator) start(context.Context) error {
	a.totals = map[series]*Metric{}
	kin.Every(a, a.Every, func(ctx context.Context) error {
		a.warn(a.flush(ctx, a.send))
		return nil
	})
	return nil
}

// finish runs after the last Push, while the outputs still work.
func (a *Aggregator) finish(ctx context.Context) error {
	return kin.Successor(ctx, a, func(next *Aggregator) error {
		if next != nil {
			return a.flush(ctx, next.Push)
		}
		return a.flush(ctx, a.send)
	})
}

func (a *Aggregator) Push(ctx context.Context, m Metric) error {
	if m.Type != "c" && m.Type != "g" {
		a.warn(a.send(ctx, m)) // some outputs may have taken it, so the caller must not try again
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	key := series{m.Name, m.Type}
	switch total := a.totals[key]; {
	case total == nil:
		a.totals[key] = new(m)
	case m.Type == "c":
		total.Value, total.Time = total.Value+m.Value, m.Time
	case !m.Time.Before(total.Time): // an earlier one is from a predecessor
		total.Value, total.Time = m.Value, m.Time
	}
	return nil
}

// flush gives each total to push, and starts again from nothing.
func (a *Aggregator) flush(ctx context.Context, push func(context.Context, Metric) error) (err error) {
	a.mu.Lock()
	totals := a.totals
	a.totals = map[series]*Metric{}
	a.mu.Unlock()
	for _, m := range totals {
		err = cmp.Or(err, push(ctx, *m))
	}
	return err
}

func (a *Aggregator) send(ctx context.Context, m Metric) error {
	err := a.Out.UseEach(ctx, func(out Sink) error { return out.Push(ctx, m) })
	if err != nil {
		a.Refused.Add(1)
	}
	return err
}

func (a *Aggregator) warn(err error) {
	if err != nil {
		kin.Logger(a).Warn("an output refused metrics", "err", err)
	}
}
