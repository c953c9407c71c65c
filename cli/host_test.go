package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
)

// A hostGate waits, at the steps of its life that it is told to, for a file to exist.
type hostGate struct {
	kin.Object
	Start string `kin:"start" doc:"realize waits for this file, or for its context"`
	Flush string `kin:"flush" doc:"the last flush waits for this file, or for its context"`
	Clean string `kin:"clean" doc:"the clean-up waits for this file"`
}

var hostGateHold = kin.NewMethod[hostGate, string, kin.Void]("hold")

// passGate prints what it waits for, and reports whether the file came before ctx ended.
func passGate(ctx context.Context, file string) bool {
	if file == "" {
		return true
	}
	fmt.Println("waiting for", file)
	for ctx.Err() == nil {
		if _, err := os.Stat(file); err == nil {
			return true
		}
		time.Sleep(5 * time.Millisecond)
	}
	return false
}

func init() {
	kin.Define("host-gate", func(c *kin.Def[hostGate]) {
		c.UserCreatable()
		kin.Implement(c, hostGateHold, func(_ *hostGate, _ context.Context, file string) (kin.Void, error) {
			passGate(context.Background(), file)
			return kin.Void{}, nil
		})
		c.Remote(hostGateHold, "wait for a file, whatever happens")
		c.OnDrained(func(g *hostGate, ctx context.Context) error {
			if !passGate(ctx, g.Flush) {
				return ctx.Err()
			}
			return nil
		})
		c.OnRealize(func(g *hostGate, ctx context.Context) error {
			path := kin.Path(g)
			kin.Defer(g, func() error {
				passGate(context.Background(), g.Clean)
				fmt.Println("cleaned", path)
				return nil
			})
			if !passGate(ctx, g.Start) {
				return ctx.Err()
			}
			return nil
		})
	})
	// The hooks of "gated" wait for the files "prepare" and "ready", and heed no context.
	gate := func(file string) Hook {
		return func(context.Context, *kin.Object, *qmp.Server) error {
			passGate(context.Background(), file)
			return nil
		}
	}
	scriptPrograms["gated"] = func() { Main(Prepare(gate("prepare")), Ready(gate("ready"))) }
	scriptPrograms["unready"] = func() {
		Main(Ready(func(ctx context.Context, _ *kin.Object, _ *qmp.Server) error {
			passGate(ctx, "never")
			return ctx.Err()
		}))
	}
}
