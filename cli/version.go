package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// versions is what the version command prints.
type versions struct {
	Name, Version, Kin, Go string
}

func (p *program) versions() versions {
	v := versions{Name: p.name(), Version: p.ownVersion, Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(v.Version, info.Main.Version)
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == "github.com/kin/kin" {
				v.Kin = m.Version
			}
		}
	}
	const unknown = "(devel)"
	v.Version, v.Kin = cmp.Or(v.Version, unknown), cmp.Or(v.Kin, unknown)
	return v
}

func (v versions) String() string {
	return fmt.Sprintf("%s %s (kin %s, %s)", v.Name, v.Version, v.Kin, v.Go)
}

func (p *program) newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  kin version",
		Args:    arguments(),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return p.printVersion(cmd, *asJSON) }
	return cmd
}

func (p *program) printVersion(cmd *cobra.Command, asJSON bool) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), p.versions())
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), p.versions())
	return err
}

// addVersionFlag gives the root command --version. Cobra's own would print another line.
func (p *program) addVersionFlag(root *cobra.Command) {
	asked := root.Flags().Bool("version", false, "print this program's version")
	help := root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *asked {
			return p.printVersion(cmd, false)
		}
		return help(cmd, args)
	}
}
