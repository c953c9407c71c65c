//go:build wasip1

// Knqyf is an echo plugin for knqyf263/go-plugin. It reuses the stubs that the
// project generated for its first example.
package main

import (
	"context"

	"github.com/knqyf263/go-plugin/examples/helloworld/greeting"
)

type echo struct{}

func (echo) Greet(_ context.Context, r *greeting.GreetRequest) (*greeting.GreetReply, error) {
	return &greeting.GreetReply{Message: r.GetName()}, nil
}

func init() { greeting.RegisterGreeter(echo{}) }

func main() {}
