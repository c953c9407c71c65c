package classes

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

// A connection is a client that never reconnects or retries, so that it hides no failure.
type connection struct {
	net.Conn
	replies *bufio.Reader
}

func dial(t *testing.T, address string) *connection {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return &connection{conn, bufio.NewReader(conn)}
}

func (c *connection) get(path string) (string, error) {
	c.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.WriteString(c, "GET "+path+" HTTP/1.1\r\nHost: test\r\n\r\n"); err != nil {
		return "", err
	}
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body)), err
}

type resources struct{ instances, goroutines, descriptors int }

func countResources() (r resources) {
	for _, c := range kin.Classes() {
		r.instances += c.Instances()
	}
	open, _ := os.ReadDir("/dev/fd") // none on Windows
	r.goroutines, r.descriptors = runtime.NumGoroutine(), len(open)
	return r
}

func TestAppliesUnderLoad(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "upstream") }))
	defer upstream.Close()
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // so that no finalizer closes what kin forgot
	start := countResources()

	root := kin.NewRoot()
	g := &gateway{t, root, config.New(root, config.Options{})}
	var body, handlers, routes, listeners int
	objects := func() string {
		extra := ""
		for i := range routes % 3 {
			extra += fmt.Sprintf("{id: x%d, prefix: /x%[1]d/, handler: {type: respond, body: hello extra}},", i)
		}
		return fmt.Sprintf(`
			public%d: {type: http-listener, addr: ADDRESS, max-body: %d, handler: router},
			limit: {type: rate-limiter, rate: %d},
			router: {type: router, routes: [%s
				{id: api, prefix: /api/, filters: [limit], handler: {type: reverse-proxy, timeout: %dm, upstreams: [%q]}},
				{id: hello, prefix: /, strip-prefix: %v, handler: {type: respond, body: hello %d}}]},`,
			listeners/2%2, listeners, 1e9+body, extra, handlers+1, upstream.URL, handlers%2 == 0, body)
	}
	address := "127.0.0.1:0"
	try := func(objects string) error { return g.try(strings.Replace(objects, "ADDRESS", `"`+address+`"`, 1)) }
	if err := try(objects()); err != nil {
		t.Fatal(err)
	}
	address = g.address("public0")

	// Each apply lets the clients make a few more requests, which bounds the
	// garbage and makes sure that the two overlap.
	permits := make(chan struct{})
	var clients sync.WaitGroup
	var requests atomic.Int64
	for path, want := range map[string]string{"/": "200 hello", "/x0/": "200 hello", "/api/a": "200 upstream", "/api/b": "200 upstream"} {
		c := dial(t, address)
		clients.Go(func() {
			defer c.Close()
			for range permits {
				for i := 0; i < 5 && !t.Failed(); i++ {
					if got, err := c.get(path); !strings.HasPrefix(got, want) || err != nil {
						t.Errorf("%s: got %q, %v", path, got, err)
					}
					requests.Add(1)
				}
			}
		})
	}
	idle := dial(t, address)
	idle.get("/")
	const applies = 500
	for i := 0; i < applies && !t.Failed(); i++ {
		for range 4 {
			permits <- struct{}{}
		}
		fault := ""
		switch i % 6 {
		case 0:
			body++
		case 1:
			handlers++
		case 2:
			routes++
		case 3:
			listeners++
		case 4:
			fault = "bad: {type: respond, status: 9}"
		case 5:
			listeners, handlers, fault = listeners+1, handlers+1, "bad: {type: static-files, root: /missing}"
		}
		if err := try(objects() + fault); (err != nil) != (fault != "") {
			t.Errorf("apply %d: %v", i, err)
		}
	}
	close(permits)
	clients.Wait()
	if got, err := idle.get("/"); got != fmt.Sprint("200 hello ", body) {
		t.Errorf("the idle connection: got %q, %v", got, err)
	}
	idle.Close()
	status := g.manager.Status()
	t.Logf("%d requests; %d applied, %d refused, %d rolled back", requests.Load(), status.Applied, status.Refused, status.Failed)

	if err := kin.Close(context.Background(), root); err != nil {
		t.Error(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		end := countResources()
		if end.instances == start.instances && end.goroutines <= start.goroutines && end.descriptors <= start.descriptors {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("started with %+v, ended with %+v", start, end)
		}
	}
}
