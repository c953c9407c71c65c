package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
)

func newABICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abi",
		Short: "Find changes to this program's classes that break modules and documents",
		Example: `  kin abi snapshot > abi.json
  kin abi check abi.json`,
	}
	snapshot := &cobra.Command{
		Use:               "snapshot",
		Short:             "Print the classes linked into this program, as JSON to keep with a release",
		Example:           "  kin abi snapshot > abi.json",
		Args:              arguments(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			abi, err := linkedABI()
			if err != nil {
				return err
			}
			return abi.Write(cmd.OutOrStdout())
		},
	}
	jsonFlag(snapshot) // it prints nothing else
	check := &cobra.Command{
		Use:     "check FILE",
		Short:   "List what this program breaks of an earlier snapshot, and fail if anything",
		Example: "  kin abi check abi.json",
		Args:    arguments("FILE"),
	}
	asJSON := jsonFlag(check)
	check.RunE = func(cmd *cobra.Command, args []string) error { return checkABI(cmd.OutOrStdout(), args[0], *asJSON) }
	cmd.AddCommand(snapshot, check)
	return cmd
}

func linkedABI() (*inspect.ABI, error) {
	if err := kin.Check(); err != nil {
		return nil, err
	}
	return inspect.SnapshotABI(kin.Classes()), nil
}

func checkABI(w io.Writer, file string, asJSON bool) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	old, err := inspect.ReadABI(f)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	now, err := linkedABI()
	if err != nil {
		return err
	}
	breaks := old.Check(now)
	if asJSON {
		err = printJSON(w, breaks)
	} else {
		for _, b := range breaks {
			if _, err = fmt.Fprintln(w, escape(b.String())); err != nil {
				break
			}
		}
	}
	if err == nil && len(breaks) > 0 {
		return fmt.Errorf("breaking changes since %s: %d", file, len(breaks))
	}
	return err
}
