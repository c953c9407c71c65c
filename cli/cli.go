// Package cli gives a program a command line over the classes linked into it.
//
//	func main() { cli.Main() }
//
// "PROG run" is a host: it builds a tree and serves it. Commands such as tree,
// get, set and watch are QMP clients, which work on any host and on QEMU.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/source"
)

// An Option adapts the command line to a program.
type Option func(*program)

// A Hook is a step of the run command. Its error stops the host.
// The root is borrowed, and ctx ends when the host is asked to stop.
type Hook func(ctx context.Context, root *kin.Object, server *qmp.Server) error

// Name gives the program's name in help and messages, in place of its file's,
// and the line that heads its help. Either may be empty.
func Name(name, summary string) Option {
	return func(p *program) { p.ownName, p.summary = name, summary }
}

// Version gives what the version command and --version print. The default is
// the version that the go command recorded for the main module.
func Version(version string) Option { return func(p *program) { p.ownVersion = version } }

// Default makes the program call f, instead of printing help, when it has no
// arguments. To start a host with arguments of its choice, f calls [Run].
func Default(f func(context.Context) error) Option {
	return func(p *program) { p.noArguments = f }
}

// RunFlags lets declare add flags to the run command. They are parsed before any [Hook].
func RunFlags(declare func(*pflag.FlagSet)) Option {
	return func(p *program) { p.runFlags = append(p.runFlags, declare) }
}

// Command adds the command that create returns, at the head of the help. Create
// is called for each [Run]. The command takes the place of one of kin's that has
// its name. See [Remote] for one that talks to a host.
func Command(create func() *cobra.Command) Option {
	return func(p *program) { p.ownCommands = append(p.ownCommands, create) }
}

// Remote makes cmd a client of a host, and returns it. It gets --connect and the
// other flags of kin's clients, and run is called with a connection that is closed
// afterwards. The flag --timeout bounds the connecting.
func Remote(cmd *cobra.Command, run func(ctx context.Context, client *qmp.Client, args []string) error) *cobra.Command {
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error { return run(ctx, r.Client, args) })
}

// Hide leaves the named commands, such as "abi" and "encoding", out of help and
// completion. They still work. [Run] panics if there is no such command.
func Hide(commands ...string) Option {
	return func(p *program) { p.hidden = append(p.hidden, commands...) }
}

// Prepare makes the run command call h before it loads the document and the
// --object flags. It is the place to add objects, services and QMP commands.
// The host's *[config.Manager] is a [kin.Service] of the root by then.
func Prepare(h Hook) Option { return func(p *program) { p.prepare = append(p.prepare, h) } }

// Ready makes the run command call h once the tree is realized and the sockets
// accept connections. The host goes on serving after h returns.
func Ready(h Hook) Option { return func(p *program) { p.ready = append(p.ready, h) } }

// AfterApply makes the run command call f after each apply, the first included,
// as [config.Manager.AfterApply] describes. The root is borrowed.
func AfterApply(f func(ctx context.Context, root *kin.Object, plan *config.Plan, err error)) Option {
	return func(p *program) { p.afterApply = append(p.afterApply, f) }
}

// Source lets the run and fleet commands take a URL with the given scheme,
// such as "etcd", which open turns into a source of documents.
func Source(scheme string, open source.Opener) Option {
	return func(p *program) {
		if p.sources == nil {
			p.sources = map[string]source.Opener{}
		}
		p.sources[scheme] = open
	}
}

type program struct {
	ownName, summary, ownVersion string

	ownCommands []func() *cobra.Command
	hidden      []string
	runFlags    []func(*pflag.FlagSet)
	sources     map[string]source.Opener // by scheme

	noArguments    func(context.Context) error
	prepare, ready []Hook
	afterApply     []func(context.Context, *kin.Object, *config.Plan, error)
}

func newProgram(options []Option) *program {
	p := new(program)
	for _, option := range options {
		option(p)
	}
	return p
}

func (p *program) name() string {
	if p.ownName != "" {
		return p.ownName
	}
	return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
}

// echoTime is how soon after a signal another counts as the same one. Programs
// such as timeout send theirs both to the process and to its group. Tests change it.
var echoTime = 10 * time.Millisecond

// Main runs the command in [os.Args], reports its error and exits. SIGINT or
// SIGTERM asks the command to stop, and a second one ends the process at once.
func Main(options ...Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(echoTime, stop) })
	self := new(thisProcess)
	err := Run(context.WithValue(ctx, mainKey{}, self), os.Args[1:], options...)
	code := exitCode(ctx, err)
	if code == exitOK || code == exitInterrupted {
		err = nil
	}
	self.finish(newProgram(options).name(), err)
	os.Exit(code)
}

// printError writes a command's error to w, which leads to standard error.
func printError(w io.Writer, program string, err error) {
	fmt.Fprintf(w, "%s %s\n", paletteFor(os.Stderr).paint(red, program+":"), escapeLines(err.Error()))
}

// Run runs one command, such as {"tree", "--values"}, on the process's standard
// streams, until it is done or ctx ends. Calls may overlap.
func Run(ctx context.Context, args []string, options ...Option) error {
	p := newProgram(options)
	if len(args) == 0 && p.noArguments != nil {
		return p.noArguments(ctx)
	}
	return p.execute(ctx, args)
}
