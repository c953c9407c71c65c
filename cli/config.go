package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

// loadFiles reads the FILE arguments: files, folders, and "-" for standard input.
func loadFiles(cmd *cobra.Command, paths []string) ([]config.File, error) {
	i := slices.Index(paths, "-")
	if i < 0 {
		return config.LoadFiles(paths...)
	}
	if slices.Contains(paths[i+1:], "-") {
		return nil, usageErrorf("standard input can be read only once")
	}
	before, errBefore := config.LoadFiles(paths[:i]...)
	stdin, err := config.Load("stdin", cmd.InOrStdin())
	after, errAfter := config.LoadFiles(paths[i+1:]...)
	return slices.Concat(before, []config.File{stdin}, after), cmp.Or(errBefore, err, errAfter)
}

// readDocument reads the FILE arguments as one document.
func readDocument(cmd *cobra.Command, paths ...string) (*config.Document, error) {
	files, err := loadFiles(cmd, paths)
	if err != nil {
		return nil, err
	}
	return new(config.Parser).Parse(files...)
}

// readSource is readDocument for a document that a host is to parse.
func readSource(cmd *cobra.Command, paths []string) (config.Source, error) {
	files, err := loadFiles(cmd, paths)
	if err != nil {
		return config.Source{}, err
	}
	return config.NewSource(files...)
}

// fileArguments requires at least one FILE.
func fileArguments(cmd *cobra.Command, args []string) error {
	return arguments("FILE")(cmd, args[:min(len(args), 1)])
}

const filesHelp = `

Several FILEs are one document. A folder stands for its .yaml, .yml and .json files,
in order of name, and "-" for standard input.`

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Report everything that is wrong with a document",
		Long: `Check a document against this program's classes, without creating any object.
Each problem is a line that starts with FILE:LINE:COLUMN.` + filesHelp,
		Example: "  kin check app.yaml",
		Args:    fileArguments,
	}
	asJSON := jsonFlag(cmd)
	withModules := offlineModules(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := kin.Check(); err != nil {
			return err
		}
		defer limitMemory(checkMemory)()
		name := strings.Join(args, " ")
		doc, err := readDocument(cmd, args...)
		if err == nil {
			printHints(cmd, doc.Hints())
			err = withModules(cmd.Context(), func(loader config.ModuleLoader) error {
				plan, err := config.New(nil, config.Options{Modules: loader}).Plan(cmd.Context(), doc)
				if err == nil {
					printHints(cmd, plan.Hints)
				}
				return err
			})
		}
		problems, refused := errors.AsType[config.Problems](err)
		switch {
		case err != nil && !refused:
			return err
		case *asJSON:
			err = printJSON(cmd.OutOrStdout(), describeProblems(problems))
		case refused:
			_, err = fmt.Fprintln(cmd.ErrOrStderr(), problems)
		default:
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: ok\n", escape(name))
		}
		if err == nil && refused {
			err = fmt.Errorf("%s has %s", name, countOf(len(problems), "problem"))
		}
		return err
	}
	return cmd
}

func printHints[T any](cmd *cobra.Command, hints []T) {
	for _, hint := range hints {
		fmt.Fprintln(cmd.ErrOrStderr(), "hint:", escape(fmt.Sprint(hint)))
	}
}

// checkMemory is where check starts to collect garbage eagerly. Left alone, the
// collector would let the largest documents take twice the memory that they need.
const checkMemory = 1400 << 20

// limitMemory sets the runtime's soft limit, unless GOMEMLIMIT or the program has.
func limitMemory(limit int64) (restore func()) {
	old := debug.SetMemoryLimit(-1)
	if old == math.MaxInt64 {
		debug.SetMemoryLimit(limit)
	}
	return func() { debug.SetMemoryLimit(old) }
}

type problemJSON struct {
	File         string
	Line, Column int    `kin:",optional"`
	Path, Key    string `kin:",optional"`
	Message      string
}

func describeProblems(problems config.Problems) (list []problemJSON) {
	for _, p := range problems {
		list = append(list, problemJSON{p.File, p.Line, p.Column, p.Path, p.Key, p.Err.Error()})
	}
	return list
}

func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print a JSON Schema of this program's documents, for editors",
		Example: "  kin schema > kin.schema.json",
		Args:    arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.Schema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan FILE...",
		Short: "Show what applying a document would change, and why",
		Long: `Show what "apply FILE" would do now, and the revision to give it. The document's
$env and $file references are read here, not by the host.` + filesHelp,
		Example: "  kin plan app.yaml --connect unix:kin.sock",
		Args:    fileArguments,
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		source, err := readSource(cmd, args)
		if err != nil {
			return err
		}
		plan, err := askSlow(ctx, r, "planning", qmp.PlanDocument, qmp.DocumentArgs{Source: source})
		return reportPlan(cmd, plan, err, *asJSON)
	})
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

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Make the running tree match a document",
		Long: `Apply a document, whole or not at all, and list the old objects that still drain. Its
$env and $file references are read here, not by the host.` + filesHelp,
		Example: `  kin apply app.yaml --connect unix:kin.sock
  kin apply app.yaml --revision 7    # only if that plan still holds
  kin apply app.yaml --confirm-within 60s`,
		Args: fileArguments,
	}
	asJSON := jsonFlag(cmd)
	revision := addRevisionFlag(cmd)
	within := cmd.Flags().Duration("confirm-within", 0, "roll back unless confirm follows within this `duration`, or if an object that it changes fails")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if *within <= 0 && cmd.Flags().Changed("confirm-within") {
			return usageErrorf("--confirm-within must be a positive duration such as 60s")
		}
		source, err := readSource(cmd, args)
		if err != nil {
			return err
		}
		result, err := askSlow(ctx, r, "applying", qmp.ApplyDocument, qmp.ApplyArgs{Source: source, Revision: *revision, ConfirmWithin: *within})
		if err == nil && *within > 0 && result.Trial == nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "it made no revision, so there is nothing to confirm or to roll back")
		}
		return reportApply(cmd, result, err, *asJSON)
	})
}

func addRevisionFlag(cmd *cobra.Command) *uint64 {
	revision := cmd.Flags().Uint64("revision", 0, "refuse unless the plan that showed this `revision` still holds")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *revision == 0 && cmd.Flags().Changed("revision") {
			return usageErrorf("revisions start at 1")
		}
		return nil
	}
	return revision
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
		return fmt.Sprintf("applied %s; the tree is at revision %d", countOf(changes, "change"), plan.Revision)
	}
	return fmt.Sprintf("%s to revision %d", countOf(changes, "change"), plan.Revision)
}

func newDumpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Print the running tree as a document",
		Long: `Print a document whose plan is empty, with the values that were set by hand.
References stay references, and any other secret becomes {$keep: true}.`,
		Example: "  kin dump --connect unix:kin.sock > app.yaml",
		Args:    arguments(),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		format := config.YAML
		if *asJSON {
			format = config.JSON
		}
		text, err := askSlow(ctx, r, "dumping", qmp.DumpDocument, qmp.DumpArgs{Format: format})
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), text)
		}
		return err
	})
}
