// Package sockethttp serves HTTP for an object, on a socket of package [socket].
// Replacing the object closes no connection: each request goes to the object that
// has the socket when it arrives.
package sockethttp

import (
	"context"
	"crypto/tls"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/socket"
)

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = 2 * time.Minute
	lastRequests  = time.Second // for connections that were accepted just before the end
)

// Listen makes handler answer at an address from when o's change commits until o
// is unrealized, and returns the address that is bound. Call it from a realize hook.
//
// With a config it serves HTTPS, and offers HTTP/2 unless the config has NextProtos.
// A connection from before there was a config is answered with 421 and closed.
// A client has ten seconds for a request's header, and two minutes between requests.
//
// A request keeps o from being cleaned up, and no change cuts it short, even one that
// removes o. When the tree is closed, requests get the [socket.Grace] to finish.
func Listen(o kin.Instance, network, address string, handler http.Handler, config *tls.Config) (net.Addr, error) {
	if config != nil && config.NextProtos == nil {
		config = config.Clone()
		config.NextProtos = []string{"h2", "http/1.1"}
	}
	return protocol.Listen(o, network, address, &site{handler, config, kin.Logger(o)})
}

// A site is what one object serves.
type site struct {
	handler http.Handler
	tls     *tls.Config
	log     *slog.Logger
}

var protocol = socket.Protocol[*site]{Serve: serve, Patient: true}

func serve(ctx context.Context, p *socket.Port[*site]) error {
	server := &http.Server{
		Handler:           port{p},
		ErrorLog:          log.New(port{p}, "", 0),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
	}
	err := server.Serve(port{p})
	// Only Shutdown closes idle HTTP/2 connections, but it also drops each request
	// that has not been read yet.
	server.SetKeepAlivesEnabled(false)
	stop := time.AfterFunc(lastRequests, func() { server.Shutdown(ctx) })
	context.AfterFunc(ctx, func() { stop.Stop() })
	return err
}

// A port is the listener, handler and log of a server. Each is the current site's.
type port struct{ *socket.Port[*site] }

func (p port) Accept() (net.Conn, error) {
	conn, err := p.Port.Accept()
	if err != nil {
		return nil, err
	}
	p.Use(func(s *site) error {
		if s.tls != nil {
			conn = tls.Server(conn, s.tls)
		}
		return nil
	})
	return conn, nil
}

func (p port) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := p.Use(func(s *site) error {
		if s.tls != nil && r.TLS == nil {
			refuse(w, http.StatusMisdirectedRequest)
		} else {
			s.handler.ServeHTTP(w, r)
		}
		return nil
	})
	if err != nil {
		refuse(w, http.StatusServiceUnavailable)
	}
}

func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Connection", "close")
	http.Error(w, http.StatusText(status), status)
}

func (p port) Write(message []byte) (int, error) {
	return len(message), p.Use(func(s *site) error {
		s.log.Warn(strings.TrimSuffix(string(message), "\n"))
		return nil
	})
}
