package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

func newStateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "state",
		Short:   "Save the state of a host's objects to a file, and load it",
		Example: "  kin state save machine.state /machine\n  kin state load machine.state",
	}
	save := &cobra.Command{
		Use:   "save FILE [PATH]",
		Short: "Save the state of the object at PATH and of those below it, or of the whole host",
		Long: `Save the state and live values of the object at PATH and of those below it, or of
the whole host, with the devices that were plugged in. The objects are paused
meanwhile. The file holds no secret, and replaces FILE only once it is whole.
A FILE of - is standard output.`,
		Example: "  kin state save machine.state /machine\n  kin state save - | gzip > host.state.gz",
		Args:    arguments("FILE", "[PATH]"),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return completeArguments(completePath)(cmd, args[1:], prefix)
		},
	}
	load := &cobra.Command{
		Use:   "load FILE",
		Short: "Restore what state save wrote, all of it or nothing",
		Long: `Restore what state save wrote, at the paths that it was saved from. Devices are
plugged in and out to match. If the file is damaged, or is from a different tree,
nothing changes. A FILE of - is standard input.`,
		Example: "  kin state load machine.state\n  gunzip < host.state.gz | kin state load -",
		Args:    arguments("FILE"),
	}
	cmd.AddCommand(remoteCommand(save, saveState), remoteCommand(load, loadState))
	return cmd
}

func saveState(ctx context.Context, r *remote, args []string) error {
	save := func(w io.Writer) error {
		return r.transfer(ctx, "saving", "kin-state-save", func(ctx context.Context) error {
			return qmp.SaveState(ctx, r.Client, append(args, "")[1], w)
		})
	}
	name := args[0]
	if name == "-" {
		return save(r.cmd.OutOrStdout())
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	if info, err := os.Stat(name); err != nil || info.Mode().IsRegular() {
		return replaceFileBy(name, save)
	}
	f, err := os.OpenFile(name, os.O_WRONLY, 0) // a pipe or device, which must stay one
	if err != nil {
		return err
	}
	return errors.Join(save(f), f.Close())
}

func loadState(ctx context.Context, r *remote, args []string) error {
	in := r.cmd.InOrStdin()
	if args[0] != "-" {
		f, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer f.Close()
		in = f
	}
	before, _ := r.overrides(ctx) // a host without a document has none
	err := r.transfer(ctx, "loading", "kin-state-load", func(ctx context.Context) error { return qmp.LoadState(ctx, r.Client, in) })
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	after, _ := r.overrides(ctx)
	printHints(r.cmd, newOverrides(before, after))
	return nil
}

// newOverrides describes the values that a load has taken away from the document's.
func newOverrides(before, after []config.Override) (hints []string) {
	known := map[config.Override]bool{}
	for _, o := range before {
		known[o] = true
	}
	for _, o := range after {
		if !known[o] {
			hints = append(hints, fmt.Sprintf("%s %s is now %s, where the document has %s; it stays so until you unset it", o.Path, o.Property, o.Value, o.Document))
		}
	}
	return hints
}

// transfer is askSlow for an exchange of many commands.
func (r *remote) transfer(ctx context.Context, doing, command string, run func(context.Context) error) error {
	defer progress(r.cmd.ErrOrStderr(), doing)()
	if r.cmd.Flags().Changed("timeout") {
		var cancel context.CancelFunc
		ctx, cancel = r.patience(ctx)
		defer cancel()
	}
	return r.explain(command, run(ctx))
}
