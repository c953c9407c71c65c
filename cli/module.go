package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/wasm"
)

// declareLoader adds --module-dir and --exec-dir, and returns the function that makes the loader.
func declareLoader(cmd *cobra.Command) func(*slog.Logger) (_ *wasm.Loader, closeLoader func() error, _ error) {
	dirs := cmd.Flags().StringArray("module-dir", nil, "load missing classes from `dir`, and let remote callers load modules from there (repeatable)")
	execDirs := cmd.Flags().StringArray("exec-dir", nil, "let check, plan and remote callers start the programs in `dir` as modules, unsandboxed (repeatable)")
	return func(log *slog.Logger) (*wasm.Loader, func() error, error) {
		if err := cmp.Or(checkDirectories("--module-dir", *dirs), checkDirectories("--exec-dir", *execDirs)); err != nil {
			return nil, nil, err
		}
		loader := wasm.NewLoader(wasm.Options{Dirs: *dirs, ExecDirs: *execDirs, Logger: log})
		if len(*dirs) == 0 {
			return loader, loader.Close, nil
		}
		kin.SetClassLoader(loader.LoadClass)
		return loader, func() error { kin.SetClassLoader(nil); return loader.Close() }, nil
	}
}

func checkDirectories(flag string, dirs []string) error {
	for _, dir := range dirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return usageErrorf("%s %s is not a directory", flag, dir)
		}
	}
	return nil
}

// offlineModules adds the flags for modules to a command that needs no host.
// Its result calls f with a loader, which it closes afterwards.
func offlineModules(cmd *cobra.Command) func(f func(config.ModuleLoader) error) error {
	open := declareLoader(cmd)
	return func(f func(config.ModuleLoader) error) error {
		loader, closeLoader, err := open(nil)
		if err != nil {
			return err
		}
		defer closeLoader()
		return f(loader)
	}
}

func declareModules(cmd *cobra.Command) step {
	open := declareLoader(cmd)
	return func(_ context.Context, h *host) error {
		loader, closeLoader, err := open(h.logger())
		if err != nil {
			return err
		}
		kin.Provide[config.ModuleLoader](h.root, loader)
		loader.Serve(h.server, h.root)
		h.onClosed("closing the modules", func(context.Context) error { return closeLoader() })
		return nil
	}
}

func newModuleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "module",
		Short:   "List, load, unload and upgrade modules",
		Example: "  kin module load shout.wasm --connect unix:kin.sock\n  kin module list",
	}
	cmd.AddCommand(
		newModuleListCommand(),
		newModuleFileCommand(wasm.LoadModule, "load", "Load a module, so that its classes can be used"),
		newModuleFileCommand(wasm.UpgradeModule, "upgrade", "Load another version of a module, and replace its objects"),
		newModuleUnloadCommand(),
	)
	return cmd
}

func newModuleListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the modules, their classes and what keeps them loaded",
		Example: "  kin module list --connect unix:kin.sock",
		Args:    arguments(),
	}
	asJSON := jsonFlag(cmd)
	all := cmd.Flags().Bool("all", false, "also list the Go packages that are linked in")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, _ []string) error {
		modules, err := ask(ctx, r, wasm.ListModules, qmp.Empty{})
		if err != nil {
			return err
		}
		var shown []wasm.Info
		for _, m := range modules {
			if *all || m.State != "linked" {
				shown = append(shown, m)
			}
		}
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), shown)
		}
		p := newPage(cmd)
		if len(shown) == 0 {
			p.line(span{faint, "no modules are loaded"})
		}
		for _, m := range shown {
			p.module(m)
		}
		return p.Flush()
	})
}

func (p *page) module(m wasm.Info) {
	state := map[string]style{"loaded": green, "draining": yellow, "failed": red, "linked": faint}[m.State]
	p.line(span{plain, m.ID + " " + m.Version + " "}, span{state, m.State})
	var rows [][]span
	row := func(label, text string) {
		if text != "" {
			rows = append(rows, []span{{faint, label}, {plain, text}})
		}
	}
	row("error", m.Error)
	row("file", m.File)
	row("exec", m.Exec)
	if m.PID != 0 {
		row("process", fmt.Sprint(m.PID))
	}
	if m.Memory != 0 {
		row("limits", fmt.Sprintf("%v of memory, %v a call", m.Memory, m.Timeout))
	} else if m.Timeout != 0 {
		row("limits", fmt.Sprintf("%v a call", m.Timeout))
	}
	row("requires", strings.Join(m.Requires, ", "))
	for _, c := range m.Classes {
		row("class", c.Name+", "+count(c.Instances, "instance", "instances"))
	}
	for _, pin := range m.Pins {
		row("held by", kin.Blocker{Kind: kin.BlockerKind(pin.Kind), Name: pin.Name, Path: pin.Path, Count: pin.Count}.String())
	}
	p.table("  ", rows)
}

func newModuleFileCommand(command qmp.Command[wasm.FileArgs, wasm.Info], verb, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   verb + " FILE",
		Short: short,
		Long: short + `. The host reads FILE itself,
and only from its --module-dir: give a path into that directory, or a name in it.
With --exec FILE is a program, which the host starts only from its --exec-dir.`,
		Example: fmt.Sprintf("  kin module %s shout.wasm --connect unix:kin.sock\n  kin module %[1]s modules/shout.wasm --memory 64M --call-timeout 2s", verb),
		Args:    arguments("FILE"),
	}
	asJSON := jsonFlag(cmd)
	exec := cmd.Flags().Bool("exec", false, "run FILE as a process, outside the sandbox")
	sum := cmd.Flags().String("sha256", "", "refuse the file unless it has this `digest`")
	memory := cmd.Flags().String("memory", "0", "the `size` of the module's memory; 0 for the host's choice")
	timeout := cmd.Flags().Duration("call-timeout", 0, "how long the module may take over one call; 0 for the host's choice")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		in := wasm.FileArgs{File: args[0], SHA256: *sum, Timeout: *timeout}
		if err := visit.Value(visit.Text(*memory), &in.Memory); err != nil {
			return usageErrorf("--memory: %v", err)
		}
		// A file that is here means that file, and not another of its name.
		if _, err := os.Stat(in.File); err == nil {
			if in.File, err = filepath.Abs(in.File); err != nil {
				return err
			}
		}
		doing := "compiling and loading "
		if *exec {
			in.File, in.Exec, doing = "", in.File, "starting "
		}
		m, err := askSlow(ctx, r, doing+args[0], command, in)
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(cmd.OutOrStdout(), m)
		}
		p := newPage(cmd)
		p.module(m)
		return p.Flush()
	})
}

func newModuleUnloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "unload ID",
		Short:             "Unload a module that nothing uses",
		Example:           "  kin module unload shout --connect unix:kin.sock",
		Args:              arguments("ID"),
		ValidArgsFunction: completeArguments(completeModule),
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		_, err := askSlow(ctx, r, "unloading "+args[0], wasm.UnloadModule, qmp.IDArgs{ID: args[0]})
		return err
	})
}

func completeModule(ctx context.Context, r *remote, _ []string, _ string) (list []string) {
	modules, _ := ask(ctx, r, wasm.ListModules, qmp.Empty{})
	for _, m := range modules {
		if m.State == "loaded" || m.State == "failed" {
			list = append(list, candidate(m.ID, m.Version))
		}
	}
	return list
}
