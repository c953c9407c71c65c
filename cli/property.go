package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

func newGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get PATH [PROP]",
		Short: "Print a property, or all of an object's",
		Long: `Print a property: a string as it is, and anything else as JSON.
Without PROP, list all the properties of the object.`,
		Example: `  kin get /objects/log level
  kin get log --json`,
		Args:              arguments("PATH", "[PROP]"),
		ValidArgsFunction: completeArguments(completePath, completeProperty),
	}
	asJSON := jsonFlag(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if len(args) == 2 {
			value, err := r.get(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			return printValue(cmd.OutOrStdout(), value, *asJSON)
		}
		o, err := r.readPath(ctx, args[0], 0, allValues)
		if err != nil {
			return err
		}
		if *asJSON {
			readable, _ := o.valueMaps()
			return printJSON(cmd.OutOrStdout(), readable)
		}
		p := newPage(cmd)
		p.values("", o.properties)
		return p.Flush()
	})
}

func (r *remote) get(ctx context.Context, path, name string) (visit.Node, error) {
	value, err := r.value(ctx, path, name)
	if qom.IsRefusal(err) && !r.isKin() {
		if _, better := r.conn().Label(ctx, path, name); better != nil {
			err = better
		}
	}
	return value, err
}

// value is qom-get, but refuses the secrets that QEMU would hand out.
func (r *remote) value(ctx context.Context, path, name string) (visit.Node, error) {
	if !r.isKin() {
		class, err := ask(ctx, r, qmp.QOMGet, qmp.PropertyArgs{Path: path, Property: "type"})
		if err == nil && qom.IsSecret(class.Text, name) {
			err = &qmp.Error{Class: qmp.GenericError, Desc: fmt.Sprintf("%s: %s: %v", path, name, visit.ErrSecret)}
		}
		if err != nil {
			return visit.Node{}, err
		}
	}
	return ask(ctx, r, qmp.QOMGet, qmp.PropertyArgs{Path: path, Property: name})
}

func printValue(w io.Writer, value visit.Node, asJSON bool) error {
	if asJSON || value.Kind != visit.NodeString {
		return printJSON(w, value)
	}
	_, err := fmt.Fprintln(w, escape(value.Text))
	return err
}

// valueMaps returns the values of o, and the reasons for those it lacks.
func (o *object) valueMaps() (readable, unreadable visit.Node) {
	readable.Kind, unreadable.Kind = visit.NodeMap, visit.NodeMap
	readable.Members = make([]visit.Member, 0, len(o.properties))
	for _, p := range o.properties {
		if p.value != nil {
			readable.Members = append(readable.Members, visit.Member{Name: p.name, Value: *p.value})
		} else {
			unreadable.Members = append(unreadable.Members, visit.Member{Name: p.name, Value: visit.Node{Kind: visit.NodeString, Text: p.unreadable}})
		}
	}
	return readable, unreadable
}

func newSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set PATH PROP {VALUE | --stdin}",
		Short: "Set a property",
		Long: `Set a property. VALUE is read by the property's type:

  bool       on, off, true, false, yes, no
  integer    42, -7, 0x2a, 1_000
  size       4096, 64K, 1.5G, 64MiB, 64MB
  duration   1.5s, 2h45m
  link       a path, or '' for none
  list       a,b,c or JSON
  struct     a=1,b.c=2 or JSON

A string is taken as it is.`,
		Example: `  kin set /objects/log level debug
  kin set cache size 2M
  kin set api token --stdin < token.txt`,
		ValidArgsFunction: completeArguments(completePath, completeSettable, completeValue),
	}
	stdin := cmd.Flags().Bool("stdin", false, "read VALUE from standard input, which keeps a secret out of the process list")
	asJSON := cmd.Flags().Bool("json", false, "print the value that results, in JSON")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *stdin {
			return arguments("PATH", "PROP")(cmd, args)
		}
		if len(args) > 3 { // the surplus may be part of a secret
			return usageErrorf("too many arguments: quote a VALUE that has spaces")
		}
		return arguments("PATH", "PROP", "VALUE")(cmd, args)
	}
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if *stdin {
			text, err := readValue(ctx, cmd.InOrStdin())
			if err != nil {
				return err
			}
			args = append(args, text)
		}
		if err := r.set(ctx, args[0], args[1], args[2]); err != nil || !*asJSON {
			return err
		}
		return r.printOutcome(ctx, args[0], args[1])
	})
}

const maxStdinValue = 8 << 20

// readValue reads all of in, without a byte order mark or the last line's ending.
func readValue(ctx context.Context, in io.Reader) (string, error) {
	var data []byte
	done := make(chan error, 1)
	go func() { // a read cannot be cancelled
		var err error
		data, err = io.ReadAll(io.LimitReader(in, maxStdinValue+1))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if len(data) > maxStdinValue {
			return "", fmt.Errorf("the value is longer than %v", visit.Size(maxStdinValue))
		}
		text, ended := strings.CutSuffix(strings.TrimPrefix(string(data), "\uFEFF"), "\n")
		if ended {
			text = strings.TrimSuffix(text, "\r")
		}
		return text, err
	}
}

func (r *remote) set(ctx context.Context, path, name, text string) error {
	_, err := r.source().Set(ctx, qmp.SetTextArgs{Path: path, Property: name, Text: text})
	return err
}

// printOutcome prints a property that was just set, without a value if it is unreadable.
func (r *remote) printOutcome(ctx context.Context, path, name string) error {
	outcome := struct {
		Path, Property string
		Value          *visit.Node
	}{Path: path, Property: name}
	if value, err := r.get(ctx, path, name); err == nil {
		outcome.Value = &value
	} else if !qom.IsRefusal(err) {
		return err
	}
	return printJSON(r.cmd.OutOrStdout(), outcome)
}

func newUnsetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "unset PATH PROP",
		Short:             "Return a property to the document's value, or else to its default",
		Example:           `  kin unset /objects/log level`,
		Args:              arguments("PATH", "PROP"),
		ValidArgsFunction: completeArguments(completePath, completeSettable),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the value that results, in JSON")
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if _, err := ask(ctx, r, qmp.Unset, qmp.PropertyArgs{Path: args[0], Property: args[1]}); err != nil || !*asJSON {
			return err
		}
		return r.printOutcome(ctx, args[0], args[1])
	})
}
