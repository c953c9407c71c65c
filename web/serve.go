package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// ErrNotLoopback is wrapped by the refusal of [Inspector.Listen] to face the
// network when [Options.Hosts] is empty.
var ErrNotLoopback = errors.New("not a loopback address")

// Listen listens at HOST:PORT, :PORT or PORT, and returns the URL to open. The
// host is 127.0.0.1 unless given, and port 0 picks a free one.
func (in *Inspector) Listen(address string) (l net.Listener, url string, err error) {
	if strings.Trim(address, "0123456789") == "" {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, "", err
	}
	if host = cmp.Or(host, "127.0.0.1"); !isLoopback(host) && len(in.options.Hosts) == 0 {
		return nil, "", fmt.Errorf("%s is %w", host, ErrNotLoopback)
	}
	if l, err = net.Listen("tcp", net.JoinHostPort(host, port)); err != nil {
		return nil, "", err
	}
	if !isLoopback(host) {
		host = strings.Trim(in.options.Hosts[0], "[]")
	}
	_, port, _ = net.SplitHostPort(l.Addr().String())
	return l, in.URL("http://" + net.JoinHostPort(host, port)), nil
}

// Serve answers on l until ctx ends, when it returns nil, or l fails. Either
// way it closes l, the connections and the inspector.
func (in *Inspector) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{Handler: in, ReadTimeout: patience, WriteTimeout: slowPatience + patience, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	defer in.Close()
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(l); ctx.Err() == nil {
		return fmt.Errorf("web: %w", err)
	}
	return nil
}
