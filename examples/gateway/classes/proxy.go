package classes

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin"
)

// A Proxy passes requests on to its upstreams, each in turn. It is degraded while
// the last request to any of them has failed.
type Proxy struct {
	kin.Object
	Upstreams []string      `kin:"upstreams,required" doc:"URLs of the servers to use, each in turn"`
	Timeout   time.Duration `kin:"timeout" default:"1m" range:"1ms.." doc:"how long to wait for a connection, and again for the response to start"`
	Failures  kin.Counter   `kin:"failures" doc:"how many requests an upstream has not answered"`

	proxy httputil.ReverseProxy
	turn  atomic.Uint32
}

func init() {
	kin.Define("reverse-proxy", func(c *kin.Def[Proxy]) {
		c.Doc("passes requests on to other HTTP servers")
		c.UserCreatable()
		kin.Validate(c, "upstreams", func(upstreams []string) error {
			_, err := parseUpstreams(upstreams)
			return err
		})
		c.OnRealize((*Proxy).connect)
	})
}

func parseUpstreams(upstreams []string) (urls []*url.URL, err error) {
	for _, upstream := range upstreams {
		u, err := url.Parse(upstream)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
			return nil, errors.New("expected URLs such as http://127.0.0.1:9001, without a user name")
		}
		urls = append(urls, u)
	}
	if urls == nil {
		return nil, errors.New("expected at least one URL")
	}
	return urls, nil
}

func (p *Proxy) connect(context.Context) error {
	urls, err := parseUpstreams(p.Upstreams)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: p.Timeout}).DialContext,
		TLSHandshakeTimeout:   p.Timeout,
		ResponseHeaderTimeout: p.Timeout,
		IdleConnTimeout:       90 * time.Second,
		MaxIdleConnsPerHost:   256,
		ForceAttemptHTTP2:     true,
		DisableCompression:    true,
	}
	kin.Defer(p, func() error { transport.CloseIdleConnections(); return nil })
	log := kin.Logger(p)
	p.proxy = httputil.ReverseProxy{
		Transport:  newUpstreamHealth(p, urls, transport),
		BufferPool: &buffers,
		ErrorLog:   slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawPath = escapedPath(r.In.URL)
			r.SetURL(urls[p.turn.Add(1)%uint32(len(urls))])
			r.SetXForwarded()
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				log.Debug("a request failed", "err", err)
			}
			fail(w, statusFor(err))
		},
	}
	return nil
}

func statusFor(err error) int {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() {
		return http.StatusGatewayTimeout
	}
	return http.StatusBadGateway
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.proxy.ServeHTTP(w, r) }

const bufferSize = 32 << 10

// A bufferPool spares each proxied response a buffer of its own.
type bufferPool struct{ pool sync.Pool }

var buffers = bufferPool{sync.Pool{New: func() any { return new([bufferSize]byte) }}}

func (p *bufferPool) Get() []byte  { return p.pool.Get().(*[bufferSize]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.pool.Put((*[bufferSize]byte)(b)) }
