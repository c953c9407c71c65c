package cli

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin/logs"
	"github.com/kin/kin/qmp"
)

const followInterval = 100 * time.Millisecond

func newLogsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs [PATH]",
		Short: "Print a host's recent log records",
		Long: `Print the recent records of the object at PATH and of those below it, or of the
whole host. They include those of objects that had the path before. A host keeps
the last 4 MiB of what it logged.`,
		Example: `  kin logs
  kin logs /objects/api --follow
  kin logs --level warn --tail 20 --json`,
		Args:              arguments("[PATH]"),
		ValidArgsFunction: completeArguments(completePath),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing records as they come")
	tail := cmd.Flags().Uint16P("tail", "n", 0, "begin with only the last `N` records")
	level := cmd.Flags().String("level", "", "print only records of this `level` or higher")
	cmd.RegisterFlagCompletionFunc("level", cobra.FixedCompletions(logLevels, cobra.ShellCompDirectiveNoFileComp))
	asJSON := cmd.Flags().Bool("json", false, "print a line of JSON for each record")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		q := logs.Query{Path: append(args, "")[0], Limit: int(*tail)}
		if *level != "" {
			lowest, err := parseLevel("--level", *level)
			if err != nil {
				return err
			}
			q.Level = &lowest
		}
		found, err := ask(ctx, r, qmp.ReadLogs, q)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("tail") && *tail == 0 {
			found.Records = nil
		}
		p := newPage(cmd)
		for {
			if err := p.records(found.Records, *asJSON); err != nil || !*follow {
				return err
			}
			q.Path, q.After, q.Limit = found.Path, found.Last, 0
			if err := r.pause(ctx, followInterval); err != nil {
				return unlessInterrupted(ctx, err)
			}
			found, err = ask(ctx, r, qmp.ReadLogs, q)
			if err != nil {
				return unlessInterrupted(ctx, err)
			}
			if found.Missed > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "fell behind: the host has forgotten %d records\n", found.Missed)
			}
		}
	})
}

func (p *page) records(records []logs.Record, asJSON bool) error {
	for _, r := range records {
		if asJSON {
			if err := printJSONLine(p, r); err != nil {
				return err
			}
			continue
		}
		r.Time = r.Time.Local()
		first, rest, more := strings.Cut(r.String(), "\n")
		p.line(span{levelStyle(r.Level), first})
		if more {
			fmt.Fprintln(p, rest) // String has escaped it
		}
	}
	return p.Flush()
}

func levelStyle(level slog.Level) style {
	switch {
	case level >= slog.LevelError:
		return red
	case level >= slog.LevelWarn:
		return yellow
	case level < slog.LevelInfo:
		return faint
	}
	return plain
}
