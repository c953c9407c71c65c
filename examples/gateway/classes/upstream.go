package classes

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/kin/kin"
)

// An upstreamHealth is a transport that tells a proxy's health from the requests
// that pass. It remembers each upstream, so that one that answers does not hide
// one that is down.
type upstreamHealth struct {
	proxy     *Proxy
	transport http.RoundTripper
	hosts     []string
	outages   map[string]*atomic.Pointer[error] // by host; nil while it answers
	mu        sync.Mutex                        // orders the changes
}

func newUpstreamHealth(p *Proxy, urls []*url.URL, transport http.RoundTripper) *upstreamHealth {
	h := &upstreamHealth{proxy: p, transport: transport, outages: map[string]*atomic.Pointer[error]{}}
	for _, u := range urls {
		if h.outages[u.Host] == nil {
			h.hosts, h.outages[u.Host] = append(h.hosts, u.Host), new(atomic.Pointer[error])
		}
	}
	return h
}

func (h *upstreamHealth) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := h.transport.RoundTrip(r)
	if err != nil && clientsFault(r, err) {
		return nil, err
	}
	if err != nil {
		h.proxy.Failures.Add(1)
	}
	if wasDown := h.outages[r.URL.Host].Load() != nil; wasDown != (err != nil) {
		h.change(r.URL.Host, err)
	}
	return response, err
}

// clientsFault reports whether the client left, or may have sent a bad body.
func clientsFault(r *http.Request, err error) bool {
	_, ofNetwork := errors.AsType[net.Error](err)
	return r.Context().Err() != nil || r.Body != nil && !ofNetwork
}

func (h *upstreamHealth) change(host string, err error) {
	var outage *error
	if err != nil {
		outage = new(fmt.Errorf("upstream %s is down: %w", host, err))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.outages[host].Store(outage)
	var causes []error
	for _, host := range h.hosts {
		if outage := h.outages[host].Load(); outage != nil {
			causes = append(causes, *outage)
		}
	}
	kin.Degrade(h.proxy, errors.Join(causes...))
}
