package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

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
