package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

func printHints[T any](cmd *cobra.Command, hints []T) {
	for _, hint := range hints {
		fmt.Fprintln(cmd.ErrOrStderr(), "hint:", escape(fmt.Sprint(hint)))
	}
}

func reportPlan(cmd *cobra.Command, plan config.Plan, err error, asJSON bool) error {
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(cmd.OutOrStdout(), plan)
	}
	printHints(cmd, plan.Hints)
	return printPlan(cmd.OutOrStdout(), &plan)
}

func reportApply(cmd *cobra.Command, result qmp.ApplyResult, err error, asJSON bool) error {
	if err != nil {
		return err
	}
	if result.Warning != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", escapeLines(result.Warning))
	}
	if asJSON {
		return printJSON(cmd.OutOrStdout(), result)
	}
	printHints(cmd, result.Hints)
	return printPlan(cmd.OutOrStdout(), &result.Plan)
}

func printPlan(w io.Writer, plan *config.Plan) error {
	colours := paletteFor(w)
	var out []byte
	for _, step := range plan.Steps {
		line := step.String()
		switch step.Action {
		case config.Add:
			line = colours.paint(green, line)
		case config.Replace, config.Restart:
			line = colours.paint(yellow, line)
		case config.Remove:
			line = colours.paint(red, line)
		}
		out = append(append(out, line...), '\n')
	}
	_, err := fmt.Fprintf(w, "%s%s\n%s", out, summarize(plan), listLeftovers(plan))
	return err
}

// listLeftovers returns lines for what an apply has left to be seen to.
func listLeftovers(plan *config.Plan) string {
	var b strings.Builder
	list := func(heading string, items []string) {
		for _, item := range items[:min(len(items), maxPlanLines)] {
			fmt.Fprintf(&b, "%s: %s\n", heading, escape(item))
		}
		if len(items) > maxPlanLines {
			fmt.Fprintf(&b, "%s: and more\n", heading)
		}
	}
	list("still draining", plan.Draining)
	list("failed", plan.Failed)
	if t := plan.Trial; t != nil {
		fmt.Fprintf(&b, "revision %d comes back at %s unless this one is confirmed\n", t.Fallback, clockTime(t.Deadline))
	}
	return b.String()
}

func summarize(plan *config.Plan) string {
	changes := 0
	for _, step := range plan.Steps {
		if step.Action != config.Keep {
			changes++
		}
	}
	switch {
	case changes == 0:
		return fmt.Sprintf("no changes; the tree is at revision %d", plan.Revision)
	case plan.Applied:
		return fmt.Sprintf("applied %s; the tree is at revision %d", count(changes, "change", "changes"), plan.Revision)
	}
	return fmt.Sprintf("%s to revision %d", count(changes, "change", "changes"), plan.Revision)
}

// maxPlanLines is the most steps of a reload that are printed.
const maxPlanLines = 50
