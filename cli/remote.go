package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
)

const defaultTimeout = 5 * time.Second

var errNoServer = usageErrorf("no server: give --connect unix:PATH or set KIN_CONNECT")

// A remote is a command's connection to a server.
type remote struct {
	*qmp.Client
	cmd     *cobra.Command
	address string
	tls     *tls.Config // nil without TLS flags
	timeout time.Duration
}

// remoteCommand makes cmd a client: it gets the connection flags, and run is
// called with a connection that is closed afterwards.
func remoteCommand(cmd *cobra.Command, run func(ctx context.Context, r *remote, args []string) error) *cobra.Command {
	addConnectFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		r, err := connect(cmd)
		if err != nil {
			return err
		}
		defer r.Close()
		return run(cmd.Context(), r, args)
	}
	return cmd
}

func addConnectFlags(cmd *cobra.Command) {
	cmd.Flags().StringP("connect", "c", "", "the server's `address`: unix:PATH, tcp:HOST:PORT or tls:HOST:PORT (default $KIN_CONNECT)")
	cmd.Flags().String("timeout", "", fmt.Sprintf("wait this `duration` for each reply (default $KIN_TIMEOUT or %v)", defaultTimeout))
	addTLSFlags(cmd)
}

func addTLSFlags(cmd *cobra.Command) {
	cmd.Flags().String("tls-cert", "", "PEM `file` of this side's certificate (default $KIN_TLS_CERT)")
	cmd.Flags().String("tls-key", "", "PEM `file` of its key (default $KIN_TLS_KEY)")
	cmd.Flags().String("tls-ca", "", "PEM `file` of the authority that signs the other side's (default $KIN_TLS_CA)")
}

// setting returns a flag's value, or else that of its environment variable.
func setting(cmd *cobra.Command, flag string) string {
	return cmp.Or(cmd.Flag(flag).Value.String(), os.Getenv("KIN_"+strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))))
}

// tlsFor returns the config that the TLS flags give for an address, or nil.
func tlsFor(cmd *cobra.Command, address string) (*tls.Config, error) {
	cert, key, ca := setting(cmd, "tls-cert"), setting(cmd, "tls-key"), setting(cmd, "tls-ca")
	switch {
	case strings.HasPrefix(address, "unix:"), cert+key+ca == "":
		return nil, nil
	case cert == "", key == "", ca == "":
		return nil, usageErrorf("--tls-cert, --tls-key and --tls-ca go together")
	}
	return qmp.LoadTLS(cert, key, ca)
}

func checkAddress(address string) error {
	switch scheme, where, _ := strings.Cut(address, ":"); scheme {
	case "unix", "tcp", "tls":
		if where != "" {
			return nil
		}
	}
	return usageErrorf("address %q is not unix:PATH, tcp:HOST:PORT or tls:HOST:PORT", address)
}

// remoteOf reads the flags of addConnectFlags. The result is not yet connected.
func remoteOf(cmd *cobra.Command) (r *remote, err error) {
	r = &remote{cmd: cmd, address: setting(cmd, "connect"), timeout: defaultTimeout}
	if r.address == "" {
		return nil, errNoServer
	}
	if err := checkAddress(r.address); err != nil {
		return nil, err
	}
	if text := setting(cmd, "timeout"); text != "" {
		if r.timeout, err = time.ParseDuration(text); err != nil || r.timeout <= 0 {
			return nil, usageErrorf("timeout %q is not a positive duration such as 30s", text)
		}
	}
	r.tls, err = tlsFor(cmd, r.address)
	return r, err
}

func connect(cmd *cobra.Command) (*remote, error) {
	r, err := remoteOf(cmd)
	if err != nil {
		return nil, err
	}
	defer progress(cmd.ErrOrStderr(), "waiting for "+r.address)()
	r.Client, err = r.dial(cmd.Context())
	return r, err
}

// dial makes a new connection to the server.
func (r *remote) dial(ctx context.Context) (*qmp.Client, error) {
	ctx, cancel := r.patience(ctx)
	defer cancel()
	c, err := qmp.Dial(ctx, r.address, r.tls)
	if err != nil {
		return nil, &exitError{exitUnreachable, fmt.Errorf("cannot connect: %w", err)}
	}
	return c, nil
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(e)) }

// patience returns a context that ends after --timeout.
func (r *remote) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, r.timeout, timeoutError(r.timeout))
}

// explain puts the failure of a QMP command in the user's terms.
func (r *remote) explain(command string, err error) error {
	if _, late := errors.AsType[timeoutError](err); late {
		return &exitError{exitUnreachable, fmt.Errorf("%w: the server is busy, and may still carry it out (--timeout waits longer)", err)}
	}
	if errors.Is(err, qmp.CommandNotFound) {
		return r.lacks(command)
	}
	return err
}

func (r *remote) lacks(command string) error {
	return &exitError{exitUnsupported, fmt.Errorf("%s does not offer %s, which this needs", r.server(), command)}
}

// isKin reports whether the server has kin's own commands beside QEMU's.
func (r *remote) isKin() bool { return qom.IsKin(r.Version()) }

// conn waits for each reply as ask does.
func (r *remote) conn() qom.Conn {
	return qom.Conn{Client: r.Client, Patience: func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithTimeoutCause(ctx, r.timeout, r.explain("", timeoutError(r.timeout)))
	}}
}

// source returns a new source each time, so that no answer is stale.
func (r *remote) source() qom.Source { return r.conn().Source() }

func (r *remote) server() string {
	if !r.isKin() {
		return qom.ServerName(r.Version())
	}
	return "this host"
}

// ask sends a command that should be quick, and waits for up to --timeout.
func ask[In, Out any](ctx context.Context, r *remote, c qmp.Command[In, Out], in In) (Out, error) {
	return start(r, c, in)(ctx)
}

// start sends a command and returns a function that waits as ask does.
func start[In, Out any](r *remote, c qmp.Command[In, Out], in In) func(context.Context) (Out, error) {
	pending := c.Start(r.Client, in)
	return func(ctx context.Context) (Out, error) {
		ctx, cancel := r.patience(ctx)
		defer cancel()
		out, err := pending.Wait(ctx)
		return out, r.explain(c.Name(), err)
	}
}

// askSlow sends a command that may take long, such as one that runs life-cycle
// hooks, and shows progress. Only the --timeout flag itself bounds it.
func askSlow[In, Out any](ctx context.Context, r *remote, doing string, c qmp.Command[In, Out], in In) (Out, error) {
	defer progress(r.cmd.ErrOrStderr(), doing)()
	if r.cmd.Flags().Changed("timeout") {
		return ask(ctx, r, c, in)
	}
	out, err := c.Call(ctx, r.Client, in)
	return out, r.explain(c.Name(), err)
}
