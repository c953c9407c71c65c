// Package payload holds what every plugin of the comparison echoes.
package payload

import (
	"context"
	"time"
)

// A Metric is a typical argument: a name, a time and two small maps.
type Metric struct {
	Name   string
	Time   time.Time
	Tags   map[string]string
	Fields map[string]float64
}

// A Plugin has a function for each payload, which returns its input.
type Plugin struct {
	Text    func(context.Context, string) (string, error)
	Data    func(context.Context, []byte) ([]byte, error)
	Measure func(context.Context, Metric) (Metric, error)
}
