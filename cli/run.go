package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
)

// A step starts one part of a host.
type step func(context.Context, *host) error

// declareSteps adds the flags of the run command, and returns the steps that
// start a host, in order.
func (p *program) declareSteps(cmd *cobra.Command) []step {
	return []step{
		declareModules(cmd),
		hookStep(p.prepare),
		declareDocument(cmd),
		declareObjects(cmd),
		declareSockets(cmd),
		declareWeb(cmd),
		hookStep(p.ready),
	}
}

// A host is what the run command builds. Its methods are for steps to call as
// they start. Steps hand values to later ones by kin.Provide on the root.
type host struct {
	cmd    *cobra.Command
	file   string // the FILE argument, or ""
	root   *kin.Object
	server *qmp.Server

	end                   context.CancelFunc
	beforeTree, afterTree []func(context.Context) error
}

// onStop registers f to run before the tree is torn down, latest first.
func (h *host) onStop(f func(context.Context) error) { h.beforeTree = append(h.beforeTree, f) }

// onClosed registers f to run after the tree is torn down, latest first.
func (h *host) onClosed(f func(context.Context) error) { h.afterTree = append(h.afterTree, f) }

// serve runs f until its turn to stop, as for onStop, when its context ends and
// it is waited for. If f fails earlier the host stops.
func (h *host) serve(f func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(h.cmd.Context()))
	result := make(chan error, 1)
	go func() {
		err := f(ctx)
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			err = nil
		} else if err != nil {
			h.end()
		}
		result <- err
	}()
	h.onStop(func(context.Context) error {
		cancel()
		return <-result
	})
}

// noticef prints a diagnostic. It is safe for concurrent use.
func (h *host) noticef(format string, args ...any) {
	fmt.Fprintln(h.cmd.ErrOrStderr(), escapeLines(fmt.Sprintf(format, args...)))
}

func (h *host) stop(ctx context.Context) (err error) {
	defer progress(h.cmd.ErrOrStderr(), "stopping (interrupt again to quit at once)")()
	closeTree := func(ctx context.Context) error { return kin.Close(ctx, h.root) }
	for _, f := range slices.Backward(slices.Concat(append(h.afterTree, closeTree), h.beforeTree)) {
		err = errors.Join(err, f(ctx))
	}
	return err
}

func (p *program) newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [FILE]",
		Short: "Build a tree and serve it",
		Long: `Build a tree from the document FILE and the --object flags, and serve it until
SIGINT or SIGTERM. Sockets accept connections once every object is realized.`,
		Example: `  kin run --qmp unix:kin.sock
  kin run app.yaml --object logfile,id=log,path=app.log --qmp unix:kin.sock
  kin run --qmp tls:127.0.0.1:4444 --tls-cert host.pem --tls-key host.key --tls-ca ca.pem`,
		Args: arguments("[FILE]"),
	}
	steps := p.declareSteps(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := kin.Check(); err != nil {
			return err
		}
		ctx, end := context.WithCancel(cmd.Context())
		defer end()
		h := &host{cmd: cmd, root: kin.NewRoot(), end: end}
		h.server = qmp.NewServer(h.root)
		if len(args) > 0 {
			h.file = args[0]
		}
		defer func() { err = errors.Join(err, h.stop(context.WithoutCancel(ctx))) }()
		for _, start := range steps {
			if err := start(ctx, h); err != nil {
				return err
			}
		}
		<-ctx.Done()
		return nil
	}
	return cmd
}

func hookStep(hooks []Hook) step {
	return func(ctx context.Context, h *host) error {
		for _, hook := range hooks {
			if err := hook(ctx, h.root, h.server); err != nil {
				return err
			}
		}
		return nil
	}
}

// Where QMP puts what its clients create.
const (
	objectsPath = "/objects"
	devicesPath = "/machine/peripheral"
)

func declareObjects(cmd *cobra.Command) step {
	specs := cmd.Flags().StringArray("object", nil, "create an object from `spec`: CLASS,id=ID,PROP=VALUE,... or JSON (repeatable)")
	return func(ctx context.Context, h *host) error {
		if _, err := kin.EnsureContainer(ctx, h.root, objectsPath); err != nil {
			return err
		}
		for i, spec := range *specs {
			// The spec may hold a secret, so only its position is reported.
			which := "--object"
			if len(*specs) > 1 {
				which = fmt.Sprintf("--object %d of %d", i+1, len(*specs))
			}
			done := progress(cmd.ErrOrStderr(), "realizing "+which)
			_, err := qmp.AddObject(ctx, h.root, spec)
			if done(); err != nil {
				return fmt.Errorf("%s: %w", which, err)
			}
		}
		return nil
	}
}

func declareSockets(cmd *cobra.Command) step {
	addresses := cmd.Flags().StringArray("qmp", nil, "serve QMP at `address`: unix:PATH, or tls:HOST:PORT with mutual TLS (repeatable)")
	addTLSFlags(cmd)
	configs := map[string]*tls.Config{}
	cmd.PreRunE = func(*cobra.Command, []string) (err error) { // so that a mistake realizes nothing
		for _, address := range *addresses {
			if err := checkAddress(address); err != nil {
				return err
			}
			if configs[address], err = tlsFor(cmd, address); err != nil {
				return err
			}
			if !strings.HasPrefix(address, "unix:") && configs[address] == nil {
				return usageErrorf("%s needs --tls-cert, --tls-key and --tls-ca: QMP has no authentication, so TCP is served only with mutual TLS", address)
			}
		}
		return nil
	}
	return func(_ context.Context, h *host) error {
		for _, address := range *addresses {
			l, err := qmp.Listen(address, configs[address])
			if err != nil {
				return err
			}
			h.serve(func(ctx context.Context) error { return h.server.Serve(ctx, l) })
			scheme, _, _ := strings.Cut(address, ":")
			h.noticef("serving QMP at %s:%s", scheme, l.Addr())
		}
		return nil
	}
}
