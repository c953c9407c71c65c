package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kin/kin/internal/spell"
)

// A group is the commands that help lists under one heading.
type group struct {
	title    string // empty for those that help lists last
	commands []*cobra.Command
}

// ownTitle heads the commands that the program has added.
const ownTitle = "Commands:"

// commands makes every top-level command, anew for each Run, as they hold
// flags. Examples name the program "kin", which help replaces with its real name.
func (p *program) commands() []group {
	return []group{
		{"Be a host:", []*cobra.Command{
			p.newRunCommand(),
		}},
		{"Look at a running host or QEMU:", []*cobra.Command{
			newClassesCommand(),
			newDescribeCommand(),
			newDumpCommand(),
			p.newFleetCommand(),
			newGetCommand(),
			newHealthCommand(),
			newHistoryCommand(),
			newLogsCommand(),
			newMetricsCommand(),
			newOverridesCommand(),
			newTreeCommand(),
			newWatchCommand(),
			newWebCommand(),
		}},
		{"Change it:", []*cobra.Command{
			newAddCommand(),
			newApplyCommand(),
			newCallCommand(),
			newConfirmCommand(),
			newDelCommand(),
			newModuleCommand(),
			newPlanCommand(),
			newRestartCommand(),
			newRollbackCommand(),
			newSetCommand(),
			newStateCommand(),
			newUnsetCommand(),
		}},
		{"Work offline:", []*cobra.Command{
			newCheckCommand(),
			newSchemaCommand(),
		}},
		{"", []*cobra.Command{
			newABICommand(),
			newEncodingCommand(),
			p.newVersionCommand(),
		}},
	}
}

func (p *program) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   p.name(),
		Short: cmp.Or(p.summary, "Run, inspect and steer a tree of objects"),
		Example: `  kin run --qmp unix:kin.sock &
  export KIN_CONNECT=unix:kin.sock
  kin tree --values`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	own := group{title: ownTitle}
	for _, create := range p.ownCommands {
		own.commands = append(own.commands, create())
	}
	named := map[string]*cobra.Command{}
	for _, g := range append([]group{own}, p.commands()...) {
		if g.title != "" && g.commands != nil {
			root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		}
		for _, cmd := range g.commands {
			if named[cmd.Name()] == nil {
				named[cmd.Name()], cmd.GroupID = cmd, g.title
				root.AddCommand(cmd)
			}
		}
	}
	for _, name := range p.hidden {
		if named[name] == nil {
			panic(fmt.Sprintf("cli: Hide: no command %q%s", name, spell.Hint(name, maps.Keys(named))))
		}
		named[name].Hidden = true
	}
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Example = "  source <(kin completion bash)"
		case "help":
			cmd.Example = "  kin help tree"
			cmd.Args = func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args)
				return noSubcommand(topic, rest)
			}
		}
	}
	root.SetFlagErrorFunc(hintAtFlag)
	return root
}

func (p *program) execute(ctx context.Context, args []string) error {
	root := p.rootCommand()
	started := false
	finish(root, &started)
	p.addVersionFlag(root)
	root.SetArgs(shieldNegatives(root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = &exitError{exitUsage, err}
	}
	if exitCode(ctx, err) == exitUsage {
		return fmt.Errorf("%w\nfor usage, run '%s --help'", err, cmd.CommandPath())
	}
	return err
}

var nameInExample = regexp.MustCompile(`(?m)(^ +|\| |\()kin `)

// finish gives cmd and those below it what all commands share. It sets started
// once the command line has been accepted.
func finish(cmd *cobra.Command, started *bool) {
	cmd.Example = nameInExample.ReplaceAllStringFunc(cmd.Example, func(s string) string {
		return strings.TrimSuffix(s, "kin ") + cmd.Root().Name() + " "
	})
	if cmd.HasSubCommands() && !cmd.Runnable() {
		// Left alone, cobra answers a mistyped subcommand with help and success.
		cmd.Args = noSubcommand
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		// Declared, --json before a subcommand does not take it for its value.
		cmd.Flags().Bool("json", false, "")
		cmd.Flags().Lookup("json").Hidden = true
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			for i := range args {
				args[i] = strings.TrimPrefix(args[i], shield)
			}
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		finish(sub, started)
	}
}

func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	return fmt.Errorf("unknown command %q%s", args[0], spell.Hint(args[0], slices.Values(names)))
}

func hintAtFlag(cmd *cobra.Command, err error) error {
	// A mistyped command makes its flags unknown too, and is the likelier mistake.
	if cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
		return noSubcommand(cmd, cmd.Flags().Args())
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if unknown.GetSpecifiedShortnames() != "" { // which may be a value, even a secret
		return fmt.Errorf("unknown flag -%s: put -- before a value that starts with a dash", unknown.GetSpecifiedName())
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	hint := spell.Hint("--"+unknown.GetSpecifiedName(), slices.Values(names))
	if hint == "" && (cmd.Name() == "set" || cmd.Name() == "call") { // likewise
		return errors.New("unknown flag: put -- before a value that starts with a dash")
	}
	return fmt.Errorf("%w%s", err, hint)
}

// shield hides an argument's minus from the flag parser. No real argument holds it.
const shield = "\x00"

var negativeNumber = regexp.MustCompile(`^-\.?[0-9]`)

// shieldNegatives lets a value such as -5 be typed without "--" before it.
func shieldNegatives(root *cobra.Command, args []string) []string {
	args = append([]string{}, args...) // cobra reads os.Args in place of nil
	cmd, _, _ := root.Find(args)
	for above := cmd; above != nil; above = above.Parent() {
		if above.GroupID == ownTitle { // whose hooks would see the shield
			return args
		}
	}
	for i := 1; i < len(args); i++ {
		name, long := strings.CutPrefix(args[i-1], "--")
		flag := cmd.Flags().Lookup(name)
		if !long && len(name) == 2 && name[0] == '-' {
			flag = cmd.Flags().ShorthandLookup(name[1:])
		} else if !long {
			flag = nil
		}
		if negativeNumber.MatchString(args[i]) && (flag == nil || flag.NoOptDefVal != "") {
			args[i] = shield + args[i]
		}
	}
	return args
}

// arguments accepts the named arguments, of which those in brackets are optional.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %q", strings.TrimPrefix(args[len(names)], shield))
		}
		if len(args) < len(names) && names[len(args)][0] != '[' {
			return fmt.Errorf("%s is missing", names[len(args)])
		}
		return nil
	}
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }
