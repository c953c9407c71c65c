package cli_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
	"github.com/kin/kin/qmp"
)

// A host that answers a QMP command of its own.
func ExamplePrepare() {
	type Census struct{ Objects int }
	census := qmp.NewCommand[qmp.Empty, Census]("query-census")

	cli.Main(cli.Prepare(func(ctx context.Context, root *kin.Object, s *qmp.Server) error {
		census.Handle(s, func(context.Context, qmp.Empty) (c Census, _ error) {
			for range kin.Walk(root) {
				c.Objects++
			}
			return c, nil
		})
		return nil
	}))
}

// A host that stops as soon as it is up.
func ExampleRun() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err := cli.Run(ctx, []string{"run"}, cli.Ready(func(_ context.Context, root *kin.Object, _ *qmp.Server) error {
		for o := range kin.Walk(root) {
			fmt.Println(kin.Path(o))
		}
		stop()
		return nil
	}))
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// /
	// /objects
}
