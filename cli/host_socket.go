package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kin/kin/qmp"
)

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
		h.answering = true
		for _, address := range *addresses {
			l, err := qmp.Listen(address, h.renewing(address, configs[address]))
			if err != nil {
				return err
			}
			h.serve("the QMP server at "+address, func(ctx context.Context) error { return h.server.Serve(ctx, l) })
			scheme, _, _ := strings.Cut(address, ":")
			h.logger().Info(fmt.Sprintf("serving QMP at %s:%s", scheme, l.Addr()))
		}
		return nil
	}
}

// renewing returns a config that reads the files of the TLS flags again for
// each client. While they are unusable, as in mid-renewal, it serves the last
// good ones. First is what the files held at the start, or nil without TLS.
func (h *host) renewing(address string, first *tls.Config) *tls.Config {
	if first == nil {
		return nil
	}
	var mu sync.Mutex
	good, warned := first, false
	config := first.Clone()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		mu.Lock()
		defer mu.Unlock()
		now, err := tlsFor(h.cmd, address)
		if err == nil {
			good = now
		} else if !warned {
			h.noticef("%s keeps its old certificate: %v", address, err)
		}
		warned = err != nil
		return good, nil
	}
	return config
}
