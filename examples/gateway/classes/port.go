package classes

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
)

// A tenant answers the requests that arrive at a port.
type tenant interface {
	// serve reports false, having written nothing, if the tenant has left.
	serve(http.ResponseWriter, *http.Request) bool
	// tlsConfig returns nil for plain HTTP.
	tlsConfig() *tls.Config
}

// A port is a listening socket together with its open connections. It passes
// from a listener to that listener's successor, so that a replacement closes
// no connection. The first tenant answers, and the second waits its turn.
type port struct {
	net.Listener
	server http.Server
	start  sync.Once

	mu      sync.Mutex // held to change tenants
	tenants atomic.Pointer[[]tenant]
}

func newPort(socket net.Listener, log *slog.Logger, first tenant) *port {
	p := &port{Listener: socket}
	p.tenants.Store(&[]tenant{first})
	p.server = http.Server{
		Handler:           p,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return p
}

func (p *port) address() *net.TCPAddr { return p.Addr().(*net.TCPAddr) }

// open starts accepting connections, if no earlier tenant has.
func (p *port) open() {
	p.start.Do(func() {
		go func() {
			if err := p.server.Serve(p); !errors.Is(err, http.ErrServerClosed) {
				p.server.ErrorLog.Print(err)
			}
		}()
	})
}

// join queues t. It reports false if the port is closed or already promised.
func (p *port) join(t tenant) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	tenants := *p.tenants.Load()
	if len(tenants) != 1 {
		return false
	}
	tenants = append(slices.Clone(tenants), t)
	p.tenants.Store(&tenants)
	return true
}

// leave removes t, if it is still a tenant. The last tenant first closes the
// socket and answers the requests under way, until ctx ends.
func (p *port) leave(ctx context.Context, t tenant) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	tenants := *p.tenants.Load()
	others := slices.DeleteFunc(slices.Clone(tenants), func(u tenant) bool { return u == t })
	defer p.tenants.Store(&others)
	if len(others) > 0 || len(tenants) == 0 {
		return nil
	}
	err := p.server.Shutdown(ctx)
	p.server.Close()
	p.Listener.Close() // the server knows of it only once opened
	return err
}

// Accept wraps a new connection as the current tenant asks.
func (p *port) Accept() (net.Conn, error) {
	conn, err := p.Listener.Accept()
	if tenants := *p.tenants.Load(); err == nil && len(tenants) > 0 {
		if config := tenants[0].tlsConfig(); config != nil {
			return tls.Server(conn, config), nil
		}
	}
	return conn, err
}

func (p *port) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for {
		tenants := p.tenants.Load()
		if len(*tenants) > 0 && (*tenants)[0].serve(w, r) {
			return
		}
		if tenants == p.tenants.Load() {
			fail(w, http.StatusServiceUnavailable)
			return
		}
	}
}

// fail answers with a status and its standard text.
func fail(w http.ResponseWriter, status int) { http.Error(w, http.StatusText(status), status) }
