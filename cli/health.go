package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
)

func newHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health [PATH]",
		Short: "Show what is degraded or has failed, and why",
		Long: `Show the objects at and below a path that are not ok, with the causes and what
depends on them. The exit code is 1 if any has failed.`,
		Example: `  kin health --connect unix:kin.sock
  kin health /objects/router --json`,
		Args:              arguments("[PATH]"),
		ValidArgsFunction: completeArguments(completePath),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		health, err := r.health(ctx, append(args, "/")[0])
		if err := report(newPage(cmd), health, err, *asJSON, printHealth); err != nil || health.Failed == 0 {
			return err
		}
		return errors.New(count(health.Failed, "object has", "objects have") + " failed")
	})
}

// health reads all the pages of a report.
func (r *remote) health(ctx context.Context, path string) (qmp.HealthReport, error) {
	var entries []qmp.ObjectHealth
	for {
		page, err := ask(ctx, r, qmp.ListUnhealthy, qmp.HealthArgs{Path: path, Offset: len(entries)})
		entries = append(entries, page.Entries...)
		if err != nil || len(page.Entries) < qmp.MaxPage {
			page.Entries = entries
			return page, err
		}
	}
}

func printHealth(p *page, report qmp.HealthReport) {
	if len(report.Entries) == 0 {
		p.line(span{green, report.Condition})
	}
	for _, e := range report.Entries {
		p.line(span{bold, e.Path}, span{cyan, " (" + e.Type + ") "}, span{conditionStyle(e.Condition), describeCondition(e.Health)})
		for line := range strings.Lines(e.Cause) {
			p.line(span{plain, "  " + strings.TrimSuffix(line, "\n")})
		}
		if len(e.Dependents) > 0 {
			p.line(span{faint, "  needed by "}, span{magenta, strings.Join(e.Dependents, ", ")}, span{faint, when(e.MoreDependents, " and more")})
		}
	}
}

func conditionStyle(condition string) style {
	switch condition {
	case kin.Failed.String():
		return red
	case kin.Degraded.String():
		return yellow
	}
	return green
}

// describeCondition spells all of h but its cause. It gives the host's times, as
// this machine's clock may differ.
func describeCondition(h qmp.Health) string {
	eventful := h.Condition != kin.OK.String() || h.Restarts > 0
	return words(", ",
		h.Condition+when(eventful && !h.Since.IsZero(), " since "+clockTime(h.Since)),
		when(h.Optional, "optional"),
		when(h.Restarts > 0, count(h.Restarts, "restart", "restarts")),
		when(!h.NextAttempt.IsZero(), "next attempt at "+h.NextAttempt.Local().Format(time.TimeOnly)))
}

func clockTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// healthMarks tells of an object's own condition, and of the worst below it.
func healthMarks(own, below string) []span {
	return []span{{conditionStyle(own), when(own != "", " "+own)}, {conditionStyle(below), when(below != "", " ["+below+" below]")}}
}

// markHealth gives the top of a tree its conditions, which its descendants got
// as they were listed. QEMU and older hosts have none to give.
func (r *remote) markHealth(ctx context.Context, top *object) error {
	if !r.isKin() {
		return nil
	}
	report, err := r.health(ctx, top.path)
	if exitCode(ctx, err) == exitUnsupported {
		return nil
	}
	for _, e := range report.Entries { // the worst first
		if e.Path == top.path {
			top.condition = e.Condition
		} else if top.below == "" {
			top.below = e.Condition
		}
	}
	return err
}

func newRestartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restart PATH",
		Short: "Stop an object and build it again",
		Long: `Stop an object and its children, and build them again with the values that they
have now. It reads no file and makes no revision.`,
		Example:           "  kin restart /objects/log",
		Args:              arguments("PATH"),
		ValidArgsFunction: completeArguments(completePath),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		next, err := askSlow(ctx, r, "restarting", qmp.RestartObject, qmp.PathArgs{Path: args[0]})
		return report(newPage(cmd), next, err, *asJSON, func(p *page, next qmp.ObjectHealth) {
			p.line(span{plain, "restarted " + next.Path})
		})
	})
}
