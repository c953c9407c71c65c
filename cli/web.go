package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin/qmp"
	"github.com/kin/kin/web"
)

// minToken keeps a chosen token out of reach of guessing.
const minToken = 16

// webFlags are the inspector's flags, which run and web name differently.
type webFlags struct {
	address string
	prefix  string
	options web.Options
}

func addWebFlags(cmd *cobra.Command, prefix string) *webFlags {
	f := &webFlags{prefix: prefix}
	cmd.Flags().BoolVar(&f.options.Write, prefix+"write", false, "let the inspector set properties, call methods and restart objects")
	cmd.Flags().BoolVar(&f.options.Rollback, prefix+"rollback", false, "let the inspector roll back to an earlier document")
	cmd.Flags().StringArrayVar(&f.options.Hosts, prefix+"host", nil, "let other machines reach the inspector by this host `name` (repeatable)")
	return f
}

func (f *webFlags) listen(connect func(context.Context) (*qmp.Client, error)) (in *web.Inspector, l net.Listener, url string, err error) {
	if f.options.Token = os.Getenv("KIN_WEB_TOKEN"); f.options.Token != "" && len(f.options.Token) < minToken {
		return nil, nil, "", usageErrorf("KIN_WEB_TOKEN must have at least %d characters", minToken)
	}
	in = web.New(connect, f.options)
	l, url, err = in.Listen(f.address)
	if errors.Is(err, web.ErrNotLoopback) {
		err = usageErrorf("%v: to admit other machines, give --%shost with the name that they use", err, f.prefix)
	}
	return in, l, url, err
}

func (f *webFlags) access() string {
	switch {
	case f.options.Write && f.options.Rollback:
		return "writable, can roll back"
	case f.options.Write:
		return "writable"
	case f.options.Rollback:
		return "can roll back"
	}
	return "read-only"
}

func declareWeb(cmd *cobra.Command) step {
	f := addWebFlags(cmd, "web-")
	cmd.Flags().StringVar(&f.address, "web", "", "serve the inspector at `address`: HOST:PORT, or a port on loopback (0 picks one)")
	return func(_ context.Context, h *host) error {
		if f.address == "" {
			if f.options.Write || f.options.Rollback || f.options.Hosts != nil {
				return usageErrorf("--web-write, --web-rollback and --web-host need --web")
			}
			return nil
		}
		in, l, url, err := f.listen(h.server.Connect)
		if err != nil {
			return fmt.Errorf("--web: %w", err)
		}
		h.serve("the inspector", func(ctx context.Context) error { return in.Serve(ctx, l) })
		if f.options.Token != "" { // a lasting secret, unlike a random one, so not for the log
			url, _, _ = strings.Cut(url, "?")
			url += "?token=$KIN_WEB_TOKEN"
		}
		h.announce(fmt.Sprintf("serving the inspector (%s) at %s", f.access(), url))
		return nil
	}
}

func newWebCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "web [ADDR]",
		Short: "Serve the web inspector for a host or QEMU",
		Long: `Serve the web inspector until interrupted, and print its URL, which holds a
random token unless $KIN_WEB_TOKEN gives one. ADDR is HOST:PORT, or a port on
loopback; by default a free one. The inspector reconnects if the server restarts.`,
		Example: `  kin web --connect unix:kin.sock
  kin web 8090 --connect unix:qemu.sock --write`,
		Args: arguments("[ADDR]"),
	}
	addConnectFlags(cmd)
	f := addWebFlags(cmd, "")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.address = "0"; len(args) > 0 {
			f.address = args[0]
		}
		r, err := connect(cmd) // a wrong address is better told here than in the browser
		if err != nil {
			return err
		}
		r.Close()
		in, l, url, err := f.listen(r.dial)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "serving the inspector (%s) for %s\n", f.access(), escape(r.address))
		fmt.Fprintln(cmd.OutOrStdout(), url)
		return in.Serve(cmd.Context(), l)
	}
	return cmd
}
