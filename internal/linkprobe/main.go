// Linkprobe is a host that uses every package of kin. Its test checks that the
// linker is still free to remove methods that nothing calls.
package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
	"github.com/kin/kin/config"
	"github.com/kin/kin/inspect"
	"github.com/kin/kin/kintest"
	"github.com/kin/kin/leak"
	"github.com/kin/kin/socket"
	"github.com/kin/kin/socket/sockethttp"
)

// A Probe is a class, so its type is reachable by reflection.
type Probe struct {
	kin.Object
	Level kin.Var[int] `kin:"level"`
}

//go:noinline
func (p *Probe) Used(context.Context) error { return p.Level.Set(1) }

//go:noinline
func (p *Probe) Unused() { fmt.Println("unused") }

func main() {
	kin.Define("probe", func(c *kin.Def[Probe]) {
		c.UserCreatable()
		c.OnRealize((*Probe).Used)
	})
	// What package cli does not reach is kept alive by being printed.
	fmt.Println([]any{config.Adapt[struct{}, *bytes.Buffer], inspect.DescribeFields, inspect.DescribeMethods,
		kintest.NewTree, kintest.FailEachStep, leak.Track, leak.Profile,
		socket.Listen, socket.ListenPacket, sockethttp.Listen})
	cli.Main()
}
