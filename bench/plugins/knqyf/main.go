//go:build wasip1

// Knqyf is an echo plugin for knqyf263/go-plugin.
package main

import (
	"context"

	"github.com/kin/kin/bench/plugins/knqyf/echopb"
)

type echo struct{}

func (echo) Text(_ context.Context, in *echopb.String) (*echopb.String, error)    { return in, nil }
func (echo) Data(_ context.Context, in *echopb.Bytes) (*echopb.Bytes, error)      { return in, nil }
func (echo) Measure(_ context.Context, in *echopb.Metric) (*echopb.Metric, error) { return in, nil }

func init() { echopb.RegisterEcho(echo{}) }

func main() {}
