package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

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
		startNotifying,
		declareProbes(cmd),
		declareModules(cmd),
		p.startManager,
		hookStep(p.prepare),
		p.declareDocument(cmd),
		declareObjects(cmd),
		declareSockets(cmd),
		declareWeb(cmd),
		markStarted,
		hookStep(p.ready),
	}
}

func (p *program) newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [FILE...]",
		Short: "Build a tree and serve it",
		Long: `Build a tree from the document FILE and the --object flags, and serve it until
SIGINT or SIGTERM. Sockets accept connections once every object is realized.` + filesHelp,
		Example: `  kin run --qmp unix:kin.sock
  kin run app.yaml --object logfile,id=log,path=app.log --qmp unix:kin.sock
  kin run --qmp tls:127.0.0.1:4444 --tls-cert host.pem --tls-key host.key --tls-ca ca.pem`,
	}
	if len(p.sources) > 0 {
		cmd.Use = "run [FILE... | URL]"
		cmd.Long += "\nA URL, such as etcd://HOST:PORT/PREFIX, is followed as it changes."
	}
	steps, openLog := p.declareSteps(cmd), declareLog(cmd)
	stopTimeout := cmd.Flags().Duration("stop-timeout", 30*time.Second, "how long the host may take to stop, in all")
	for _, declare := range p.runFlags {
		declare(cmd.Flags())
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		hangUp := make(chan os.Signal, 1)
		signal.Notify(hangUp, syscall.SIGHUP)
		defer signal.Stop(hangUp)
		if *stopTimeout <= 0 {
			return usageErrorf("--stop-timeout must be a positive duration such as 30s")
		}
		if err := kin.Check(); err != nil {
			return err
		}
		h := &host{cmd: cmd, args: args, root: kin.NewRoot(), hangUp: hangUp}
		h.log, err = openLog(h.root)
		if err != nil {
			return errors.Join(err, kin.Close(cmd.Context(), h.root))
		}
		defer h.log.flush()
		h.server = qmp.NewServer(h.root)
		h.running, h.end = context.WithCancel(cmd.Context())
		defer h.end()
		h.serve("the start-up", func(ctx context.Context) error { return h.start(ctx, steps) })
		<-h.running.Done()
		return h.stop(*stopTimeout)
	}
	return cmd
}

// start takes the steps in order. A request to stop interrupts the command only
// while nothing answers. After that, to those outside, the host is running.
func (h *host) start(ctx context.Context, steps []step) error {
	for _, step := range steps {
		err := ctx.Err()
		if err == nil {
			err = step(ctx, h)
		}
		switch {
		case h.answering && interrupted(ctx, err):
			return nil
		case err != nil:
			return err
		}
	}
	return nil
}

func hookStep(hooks []Hook) step {
	return func(ctx context.Context, h *host) error {
		for _, hook := range hooks {
			if err := hook(ctx, h.root, h.server); err != nil {
				return err
			}
			h.log.follow(h.root)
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
			done := h.progress("realizing " + which)
			_, err := qmp.AddObject(ctx, h.root, spec)
			if done(); err != nil {
				return fmt.Errorf("%s: %w", which, err)
			}
			h.answering = true
		}
		return nil
	}
}
