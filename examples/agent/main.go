// Agent collects metrics and sends them on. Its configuration can change while it
// runs, and neither that nor stopping it loses a metric.
//
// Without arguments it runs a copy of agent.yaml in a temporary folder and suggests
// what to try. With arguments it is a kin host:
//
//	agent run agent.yaml --watch --qmp unix:agent.sock
package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
	"github.com/kin/kin/examples/agent/classes"
	"github.com/kin/kin/qmp"
)

//go:embed agent.yaml
var document []byte

func main() {
	cli.Main(cli.Name("agent", "Collect metrics and send them on"), cli.Hide("abi", "encoding"), cli.Default(demo))
}

func demo(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "agent")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Chdir(dir); err != nil {
		return err
	}
	if err := os.WriteFile("agent.yaml", document, 0o600); err != nil {
		return err
	}
	welcome := func(_ context.Context, root *kin.Object, _ *qmp.Server) error {
		for o := range kin.Walk(root) {
			if in, ok := kin.As[*classes.StatsdInput](o); ok {
				fmt.Printf("%s listens at %s %s\n", kin.Path(in), in.Network, in.Bound.Get())
			}
		}
		fmt.Printf(`
Send lines such as "hits:1|c" there, or try these in another terminal:

  cd %s
  echo 'hits:1|c' >> app.log
  tail -f metrics.jsonl

Edits to agent.yaml in that folder apply as you save them. Ctrl-C stops.
`, dir)
		return nil
	}
	return cli.Run(ctx, []string{"run", "agent.yaml", "--watch", "--qmp", "unix:agent.sock"}, cli.Ready(welcome))
}
