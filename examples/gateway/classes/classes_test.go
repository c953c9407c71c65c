package classes

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/examples/gateway/filter"
	"github.com/kin/kin/kintest"
)

type gateway struct {
	*testing.T
	root    *kin.Object
	manager *config.Manager
}

func newGateway(t *testing.T) *gateway {
	root := kintest.NewTree(t).Root
	return &gateway{t, root, config.New(root, config.Options{})}
}

func (g *gateway) try(objects string) error {
	doc, err := config.Parse("g.yaml", []byte("{kin: 1, objects: {"+objects+"}}"))
	if err == nil {
		_, err = g.manager.Apply(context.Background(), doc)
	}
	return err
}

func (g *gateway) apply(format string, args ...any) {
	g.Helper()
	if err := g.try(fmt.Sprintf(format, args...)); err != nil {
		g.Fatal(err)
	}
}

func (g *gateway) object(path string) *kin.Object {
	g.Helper()
	o, err := kin.Resolve(g.root, path)
	if err != nil {
		g.Fatal(err)
	}
	return o
}

func (g *gateway) address(listener string) string {
	l, _ := kin.As[*Listener](g.object(listener))
	return l.Bound.Get()
}

// expect checks the start of "STATUS BODY" for each path.
func (g *gateway) expect(handler string, pathsAndAnswers ...string) {
	g.Helper()
	h, _ := kin.As[http.Handler](g.object(handler))
	for i := 0; i < len(pathsAndAnswers); i += 2 {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest("GET", pathsAndAnswers[i], nil))
		if got := fmt.Sprint(w.Code, " ", w.Header().Get("Location"), w.Body); !strings.HasPrefix(got, pathsAndAnswers[i+1]) {
			g.Errorf("%s: got %.80q, want %q", pathsAndAnswers[i], got, pathsAndAnswers[i+1])
		}
	}
}

func TestRouting(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL, " for ", r.Header.Get("X-Forwarded-For"))
	}))
	defer upstream.Close()
	g := newGateway(t)
	g.apply(`router: {type: router, routes: [
		{id: a, prefix: /a, handler: {type: respond, body: short}},
		{id: ab, prefix: /a/b/, handler: {type: respond, status: 201, body: long}},
		{id: again, prefix: /a, handler: {type: respond, body: shadowed}},
		{id: closed, prefix: /closed/, filters: [{type: rate-limiter, rate: 0}], handler: {type: respond}},
		{id: cafe, prefix: /café/, strip-prefix: true, handler: {type: reverse-proxy, upstreams: [%q]}},
		{id: api, prefix: /api/, strip-prefix: true, handler: {type: reverse-proxy, upstreams: ["%[1]s/v1"]}}]}`, upstream.URL)
	g.expect("router", "/a/b", "200 short", "/a/b/c", "201 long", "/", "404", "/closed/x", "429",
		"/a/../closed/x?q", "307 /closed/x?q", "//evil.example/", "307 /evil.example/", "/api/x?y=1", "200 /v1/x?y=1 for 192.0.2.1")
	g.expect("router",
		"/api/https%3A%2F%2Fexample.org", "200 /v1/https%3A%2F%2Fexample.org ",
		"/api/a%2f%2fb%2f..%2fc", "200 /v1/a%2f%2fb%2f..%2fc ",
		"/api/a|b%2F%2Fc", "200 /v1/a%7Cb%2F%2Fc ",
		"/%61pi/x", "200 /v1/x ", "/caf%c3%a9/%c3%a9", "200 /%c3%a9 ", "/caf%C3%A9/x", "200 /x ",
		"/a/../api/x%2Fy?q", "307 /api/x%2Fy?q", "/a/%2e%2E/closed/x", "307 /closed/x",
		"/a/..%2Fclosed/x", "400", "/a/%2Fb/c", "400", "/api/..%2Fapi/x", "400", "/closed%2Fx", "429")
	upstream.Close()
	g.expect("router", "/api/x", "502")
}

func TestBucket(t *testing.T) {
	var b bucket
	now := time.Now()
	for i, step := range []struct {
		after       time.Duration
		rate, burst float64
		wait        time.Duration
	}{{0, 2, 2, 0}, {0, 2, 2, 0}, {0, 2, 2, time.Second / 2}, {time.Second / 2, 2, 2, 0}, {0, 1, 1, time.Second}, {0, 9, 9, 0}, {time.Hour, 1, 1, 0}, {0, 1, 1, time.Second}} {
		now = now.Add(step.after)
		if wait, ok := b.take(now, step.rate, step.burst); wait != step.wait || ok != (wait == 0) {
			t.Errorf("step %d: wait %v, %v; want %v", i, wait, ok, step.wait)
		}
	}
}

func TestResponseFilters(t *testing.T) {
	tree := kintest.NewTree(t)
	suffix := func(s string) *kin.Object {
		return &kintest.Stub(tree, func(c *kin.Def[filter.Filter]) {
			kin.Implement(c, filter.OnResponse, func(_ *filter.Filter, _ context.Context, r filter.Response) (filter.Response, error) {
				r.Body = append(r.Body, s...)
				return r, nil
			})
		}).Object
	}
	kintest.Add[Route](tree, "route", kintest.Props{
		"prefix": "/", "filters": []*kin.Object{suffix("1"), suffix("2")},
		"handler": kintest.Fake(tree, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/huge" {
				w.Write(make([]byte, maxFiltered+1))
			}
			io.WriteString(w, "body")
		})),
	})
	(&gateway{T: t, root: tree.Root}).expect("/route", "/", "200 body21", "/huge", "502")
}

func TestStaticFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"private", "www/index.html", "www/.env", "www/sub/a.txt"} {
		path := filepath.Join(dir, name)
		os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	os.Symlink("../private", filepath.Join(dir, "www/link"))
	g := newGateway(t)
	g.apply("files: {type: static-files, root: %q}", filepath.Join(dir, "www"))
	g.expect("files", "/", "200 www/index.html", "/sub/a.txt", "200 www/sub/a.txt", "/sub/", "404", "/.env", "404", "/link", "404", "/../private", "404")
	files, _ := kin.As[http.Handler](g.object("files"))
	for method, want := range map[string]int{"HEAD": 200, "DELETE": 405, "PUT": 405, "POST": 405} {
		w := httptest.NewRecorder()
		files.ServeHTTP(w, httptest.NewRequest(method, "/sub/a.txt", nil))
		if w.Code != want || want == 405 && w.Header().Get("Allow") != "GET, HEAD" {
			t.Errorf("%s: got %d %v, want %d", method, w.Code, w.Header(), want)
		}
	}
}

func TestListenerKeepsItsPort(t *testing.T) {
	g := newGateway(t)
	const listener = "%s: {type: http-listener, addr: %q, handler: {type: respond, body: %s}}"
	g.apply(listener, "a", "127.0.0.1:0", "first")
	address := g.address("a")
	_, port, _ := net.SplitHostPort(address)
	c := dial(t, address)
	expect := func(c *connection, want string) {
		t.Helper()
		if got, err := c.get("/"); got != "200 "+want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
	expect(c, "first")
	g.apply(listener, "a", address, "respelt")
	expect(c, "respelt")
	g.apply(listener, "b", address, "renamed")
	expect(c, "renamed")
	if err := g.try(fmt.Sprintf(listener+","+listener, "b", address, "renamed", "c", address, "twin")); err == nil {
		t.Error("two listeners share an address")
	}
	if err := g.try(fmt.Sprintf(listener+", z: {type: static-files, root: /missing}", "c", address, "undone")); err == nil {
		t.Error("a missing directory was accepted")
	}
	expect(c, "renamed")
	if runtime.GOOS == "linux" { // where all of 127/8 is loopback
		g.apply(listener, "b", "127.0.0.2:"+port, "moved")
		expect(dial(t, "127.0.0.2:"+port), "moved")
	}
}

func TestTLS(t *testing.T) {
	g := newGateway(t)
	for _, name := range []string{"first", "renewed"} {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		if err != nil {
			t.Fatal(err)
		}
		key, _ := x509.MarshalPKCS8PrivateKey(private)
		cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		g.apply(`l: {type: http-listener, addr: "127.0.0.1:0", max-body: 1K, cert: %q, key: %q, handler: {type: respond}}`,
			cert, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(cert)
		client := http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: name}}}
		for size, want := range map[int]int{1024: http.StatusOK, 1025: http.StatusRequestEntityTooLarge} {
			response, err := client.Post("https://"+g.address("l"), "", bytes.NewReader(make([]byte, size)))
			if err != nil || response.StatusCode != want || response.ProtoMajor != 2 {
				t.Fatalf("%d bytes: %v, %v", size, response, err)
			}
			response.Body.Close()
		}
		client.CloseIdleConnections()
	}
}

func TestFaults(t *testing.T) {
	const objects = `l: {type: http-listener, addr: "127.0.0.1:0", max-body: %d, handler: r},
		r: {type: router, routes: [{id: a, prefix: /, handler: {type: respond, status: %d}}]}`
	kintest.FailEachStep(t, func(t *testing.T, tree *kintest.Tree) func() error {
		g := &gateway{t, tree.Root, config.New(tree.Root, config.Options{})}
		g.apply(objects, 1, 200)
		c := dial(t, g.address("l"))
		return func() error {
			err := g.try(fmt.Sprintf(objects, 2, 201))
			want := map[uint64]string{2: "200 ", 3: "201 "}[g.manager.Status().Revision]
			if got, err := c.get("/"); got != want {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
			return err
		}
	})
}
