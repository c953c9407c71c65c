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
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/source"
)

// An Option adapts the command line to a program.
type Option func(*program)

// A Hook is a step of the run command. Its error stops the host.
// The root is borrowed, and ctx ends when the host is asked to stop.
type Hook func(ctx context.Context, root *kin.Object, server *qmp.Server) error

// Default makes the program call f, instead of printing help, when it has no
// arguments. To start a host with arguments of its choice, f calls [Run].
func Default(f func(context.Context) error) Option {
	return func(p *program) { p.noArguments = f }
}

// Prepare makes the run command call h before it loads the document and the
// --object flags. It is the place to add objects, services and QMP commands.
func Prepare(h Hook) Option { return func(p *program) { p.prepare = append(p.prepare, h) } }

// Ready makes the run command call h once the tree is realized and the sockets
// accept connections. The host goes on serving after h returns.
func Ready(h Hook) Option { return func(p *program) { p.ready = append(p.ready, h) } }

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
	sources        map[string]source.Opener // by scheme
	noArguments    func(context.Context) error
	prepare, ready []Hook
}

// Main runs the command in [os.Args], reports its error and exits. SIGINT or
// SIGTERM asks the command to stop, and a second one ends the process at once.
func Main(options ...Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	err := Run(ctx, os.Args[1:], options...)
	code := exitCode(ctx, err)
	if code != exitOK && code != exitInterrupted {
		fmt.Fprintf(os.Stderr, "%s %s\n", paletteFor(os.Stderr).paint(red, programName()+":"), escapeLines(err.Error()))
	}
	os.Exit(code)
}

// Run runs one command, such as {"tree", "--values"}, on the process's standard
// streams, until it is done or ctx ends. Calls may overlap.
func Run(ctx context.Context, args []string, options ...Option) error {
	var p program
	for _, option := range options {
		option(&p)
	}
	if len(args) == 0 && p.noArguments != nil {
		return p.noArguments(ctx)
	}
	return p.execute(ctx, args)
}

func programName() string { return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") }
