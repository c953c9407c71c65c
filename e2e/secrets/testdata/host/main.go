// Host has package vault linked in, and logs all that kin has to say.
package main

import (
	"context"
	"log/slog"

	"github.com/kin/kin"
	"github.com/kin/kin/cli"
	"github.com/kin/kin/inspect"
	"github.com/kin/kin/qmp"

	_ "github.com/kin/kin/e2e/secrets/testdata/vault"
)

func main() {
	slog.SetLogLoggerLevel(slog.LevelDebug)
	cli.Main(cli.Prepare(func(_ context.Context, root *kin.Object, _ *qmp.Server) error {
		kin.Watch(root, kin.Added|kin.ValueChanged, func(e kin.Event) {
			slog.Info("event", "path", e.Path, "old", e.Old, "now", e.Now, "fields", inspect.DescribeFields(e.Object))
		})
		return nil
	}))
}
