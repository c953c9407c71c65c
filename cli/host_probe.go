package cli

// The probes are for Kubernetes, load balancers and Prometheus. They need no token,
// so they tell no cause of a failure, and no value but those marked as metrics.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kin/kin"
	"github.com/kin/kin/metrics"
)

const (
	maxScrapes   = 4 // at once; each takes memory for the whole tree
	probeTimeout = 30 * time.Second
)

func declareProbes(cmd *cobra.Command) step {
	address := cmd.Flags().String("health", "", "serve /livez, /readyz and /metrics, without a token, at `address`: [HOST]:PORT, or a port on loopback")
	return func(_ context.Context, h *host) error {
		if *address == "" {
			return nil
		}
		where := *address
		if _, err := strconv.ParseUint(where, 10, 16); err == nil {
			where = "127.0.0.1:" + where
		} else if _, _, err := net.SplitHostPort(where); err != nil {
			return usageErrorf("--health %q is not HOST:PORT, :PORT or PORT", where)
		}
		l, err := net.Listen("tcp", where)
		if err != nil {
			return fmt.Errorf("--health: %w", err)
		}
		server := &http.Server{
			Handler:     h.probes(),
			ReadTimeout: probeTimeout, WriteTimeout: probeTimeout, IdleTimeout: 4 * probeTimeout, MaxHeaderBytes: 16 << 10,
			ErrorLog: slog.NewLogLogger(h.logger().Handler(), slog.LevelWarn),
		}
		// It outlives the other servers: a host that is draining is alive, and not ready.
		serving := startTask("", func() error {
			defer h.end()
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				return fmt.Errorf("--health: %w", err)
			}
			return nil
		})
		h.onClosed("closing the probes", func(context.Context) error {
			server.Close()
			<-serving.done
			return serving.err
		})
		h.logger().Info("serving probes and metrics at http://" + l.Addr().String())
		return nil
	}
}

func (h *host) probes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) {
		h.touchTree()
		fmt.Fprintln(w, "ok")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := h.notReady(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	scrapes := make(chan struct{}, maxScrapes)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout/2)
		defer cancel()
		select {
		case scrapes <- struct{}{}:
			defer func() { <-scrapes }()
			h.scrape(ctx, w)
		case <-ctx.Done():
			http.Error(w, "busy", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (h *host) scrape(ctx context.Context, w http.ResponseWriter) {
	report, err := metrics.Read(ctx, h.root, true)
	if err != nil {
		http.Error(w, "busy", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", metrics.ContentType)
	metrics.Write(w, report.Families...) // fails only if the client has gone
}

// touchTree returns unless the tree's lock is stuck, which is what alive means.
func (h *host) touchTree() { kin.NumChildren(h.root) }

// notReady says in a word why the host should get no work, or returns "".
func (h *host) notReady() string {
	switch {
	case h.running.Err() != nil:
		return "stopping"
	case !h.started.Load():
		return "starting"
	}
	for _, o := range kin.Unhealthy(h.root) {
		if kin.HealthOf(o).Condition == kin.Failed && !dispensable(o) {
			return "failed"
		}
	}
	return ""
}

// dispensable reports whether o or an object above it is optional.
func dispensable(o *kin.Object) bool {
	for o != nil && !kin.Optional(o) {
		o = kin.Parent(o)
	}
	return o != nil
}
