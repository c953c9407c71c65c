// Package classes defines the agent's classes. Metrics flow from statsd-input and
// tail-input, through any aggregators, to file-output and http-output. Any object
// that is a [Sink] can stand beside them.
//
// Each shows one way to lose nothing when it is replaced:
//
//	statsd-input             package socket passes on its socket and connections
//	tail-input               kin.Share keeps its place in the file
//	aggregator, http-output  OnDrained gives what is left to kin.Successor, or flushes it
//	file-output              kin.Defer closes the file after the last write
package classes

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/kin/kin/examples/agent/metric"
)

// A Metric is one measurement.
type Metric = metric.Metric

// A Sink takes metrics, from many goroutines at once.
type Sink interface {
	// Push returns an error only if it has not taken m.
	Push(ctx context.Context, m Metric) error
}

// Parse reads a line such as "hits:1|c", or "hits:1|c|@0.1" for a count of which
// only that share was sent.
func Parse(line string, now time.Time) (Metric, error) {
	name, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
	number, rest, _ := strings.Cut(rest, "|")
	kind, share, sampled := strings.Cut(rest, "|@")
	value, err := strconv.ParseFloat(number, 64)
	rate := 1.0
	if sampled {
		rate, _ = strconv.ParseFloat(share, 64)
	}
	if kind == "c" {
		value /= rate
	}
	known := kind == "c" || kind == "g" || kind == "ms" || kind == "h"
	if name == "" || err != nil || !known || !(0 < rate && rate <= 1) || math.IsNaN(value) || math.IsInf(value, 0) {
		return Metric{}, fmt.Errorf("%.80q is not NAME:NUMBER|TYPE[|@RATE], with a type of c, g, ms or h", line)
	}
	return Metric{Name: name, Type: kind, Value: value, Time: now}, nil
}
