package classes

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/kin/kin"
)

func TestProxyIsDegradedWhileAnUpstreamIsDown(t *testing.T) {
	var down atomic.Bool
	steady := httptest.NewServer(http.NotFoundHandler())
	defer steady.Close()
	flaky := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
	}))
	defer flaky.Close()
	g := newGateway(t)
	g.apply(`p: {type: reverse-proxy, upstreams: [%q, %q]}`, steady.URL, flaky.URL)
	p, _ := kin.As[*Proxy](g.object("p"))

	down.Store(true)
	g.expect("p", "/", "502", "/", "404", "/", "502", "/", "404")
	h := kin.HealthOf(p)
	if h.Condition != kin.Degraded || !strings.Contains(h.Cause.Error(), flaky.Listener.Addr().String()+" is down") || p.Failures.Get() != 2 {
		t.Errorf("%+v after %d failures", h, p.Failures.Get())
	}
	down.Store(false)
	g.expect("p", "/", "200", "/", "404")
	p.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest("POST", "/", iotest.ErrReader(iotest.ErrTimeout)))
	if h := kin.HealthOf(p); h.Condition != kin.OK {
		t.Errorf("%+v once both answer, and a client has sent a bad body", h)
	}
}
