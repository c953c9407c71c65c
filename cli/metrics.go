package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin/metrics"
	"github.com/kin/kin/qmp"
)

func newMetricsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "metrics [PATH]",
		Short: "Print a host's metrics",
		Long: `Print the metrics of the object at PATH and of those below it, or of the whole
host, in Prometheus's text format. Standard error says why any are missing.`,
		Example:           "  kin metrics\n  kin metrics /objects/api --json",
		Args:              arguments("[PATH]"),
		ValidArgsFunction: completeArguments(completePath),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		report, err := askSlow(ctx, r, "reading the metrics", qmp.ReadMetrics, qmp.MetricsArgs{Path: append(args, "")[0], Recursive: true})
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), report)
		}
		for _, problem := range report.Problems {
			fmt.Fprintln(cmd.ErrOrStderr(), "missing:", escape(problem))
		}
		var text strings.Builder
		metrics.Write(&text, report.Families...)
		_, err = fmt.Fprint(cmd.OutOrStdout(), escapeLines(text.String()))
		return err
	})
}
