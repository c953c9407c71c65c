package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

// historyLines is how much of each plan or error the history shows unasked.
const historyLines = 10

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [REVISION]",
		Short: "List the recent applies, with their plans",
		Long: `List the recent applies, oldest first, and the start of each one's plan or error.
With a REVISION, show the plan that made it.`,
		Example: `  kin history --connect unix:kin.sock
  kin history 7`,
		Args: arguments("[REVISION]"),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		revision, err := revisionArgument(args)
		if err != nil {
			return err
		}
		entries, err := ask(ctx, r, qmp.ListHistory, qmp.Empty{})
		if err == nil && revision != 0 {
			entries = slices.DeleteFunc(entries, func(e config.Entry) bool { return !e.Restorable || e.Revision != revision })
			if len(entries) == 0 {
				err = fmt.Errorf("the history has no apply that made revision %d", revision)
			}
		}
		return report(newPage(cmd), entries, err, *asJSON, func(p *page, entries []config.Entry) {
			for _, e := range entries {
				p.entry(e, revision != 0)
			}
		})
	})
}

// revisionArgument returns 0 if there is none.
func revisionArgument(args []string) (uint64, error) {
	if len(args) == 0 {
		return 0, nil
	}
	revision, err := strconv.ParseUint(args[0], 10, 64)
	if err != nil || revision == 0 {
		return 0, usageErrorf("REVISION is a number from 1, as history shows it")
	}
	return revision, nil
}

func (p *page) entry(e config.Entry, whole bool) {
	outcome := span{red, string(e.Outcome)}
	if e.Restorable {
		outcome = span{bold, fmt.Sprint("revision ", e.Revision)}
	} else if e.Outcome == config.Applied {
		outcome = span{faint, "no changes"}
	}
	p.line(span{faint, clockTime(e.Time) + "  "}, outcome, span{plain, "  " + e.Source})
	var lines []span
	for line := range strings.Lines(e.Error) {
		lines = append(lines, span{red, strings.TrimSuffix(line, "\n")})
	}
	total := len(lines)
	for _, step := range e.Steps {
		lines = append(lines, span{plain, step.String()})
	}
	for _, n := range e.Totals {
		total += n
	}
	if !whole {
		lines = lines[:min(len(lines), historyLines)]
	}
	if total > len(lines) {
		lines = append(lines, span{faint, fmt.Sprintf("… %d more", total-len(lines))})
	}
	for _, line := range lines {
		p.line(span{plain, "  "}, line)
	}
}

func newRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback [REVISION]",
		Short: "Bring an earlier revision back",
		Long: `Apply the document of an earlier revision again, by default the one before the
present. It has the variables, files and secrets that it had then, which the host
keeps in its memory. That makes a new revision; the files on disk stay as they are.`,
		Example: `  kin rollback --connect unix:kin.sock
  kin rollback 7 --plan`,
		Args: arguments("[REVISION]"),
	}
	asJSON := jsonFlag(cmd)
	onlyPlan := cmd.Flags().Bool("plan", false, "show what it would do, and change nothing")
	at := addRevisionFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("plan", "revision")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		revision, err := revisionArgument(args)
		if err != nil {
			return err
		}
		target := qmp.RevisionArgs{Revision: revision}
		if *onlyPlan {
			plan, err := askSlow(ctx, r, "planning", qmp.PlanRollback, target)
			return reportPlan(cmd, plan, err, *asJSON)
		}
		result, err := askSlow(ctx, r, "rolling back", qmp.Rollback, qmp.RollbackArgs{RevisionArgs: target, At: *at})
		return reportApply(cmd, result, err, *asJSON)
	})
}

func newConfirmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "confirm",
		Short:   "Keep what apply --confirm-within has applied",
		Example: "  kin apply app.yaml --confirm-within 60s && kin health && kin confirm",
		Args:    arguments(),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		confirmed, err := ask(ctx, r, qmp.Confirm, qmp.Empty{})
		return report(newPage(cmd), confirmed, err, *asJSON, func(p *page, confirmed qmp.RevisionArgs) {
			p.line(span{plain, fmt.Sprint("confirmed revision ", confirmed.Revision)})
		})
	})
}

func newOverridesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "overrides",
		Short: "List the values that were set by hand",
		Long: `List the live values and links that differ from the document. They survive applies
and the restart of an object, but not that of the host. "unset" drops one, and
"dump" prints a document that has them all.`,
		Example: "  kin overrides --connect unix:kin.sock",
		Args:    arguments(),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		all, err := r.overrides(ctx)
		return report(newPage(cmd), all, err, *asJSON, func(p *page, all []config.Override) {
			var rows [][]span
			if len(all) > 0 {
				rows = append(rows, []span{{faint, "PATH"}, {faint, "PROPERTY"}, {faint, "VALUE"}, {faint, "DOCUMENT"}})
			}
			for _, o := range all {
				rows = append(rows, []span{{bold, o.Path}, {plain, o.Property}, {green, o.Value}, {plain, o.Document}})
			}
			p.table("", rows)
		})
	})
}

func (r *remote) overrides(ctx context.Context) (all []config.Override, err error) {
	for {
		page, err := askSlow(ctx, r, "comparing", qmp.ListOverrides, qmp.OverridesArgs{Offset: len(all)})
		all = append(all, page.Entries...)
		if err != nil || len(page.Entries) < qmp.MaxPage {
			return all, err
		}
	}
}
