package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kin/kin/qmp"
)

func TestMountsAnywhere(t *testing.T) {
	f := newFixture(t, Options{})
	mux := http.NewServeMux()
	mux.Handle("/a/b/", f)
	mux.Handle("/metrics/", f)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", f))
	mux.Handle("/bare/", http.StripPrefix("/bare/", f))
	s := httptest.NewServer(mux)
	defer s.Close()
	for _, prefix := range []string{"/a/b", "/a/b/", "/metrics", "/stripped", "/bare"} {
		url := f.URL(s.URL + prefix)
		for name, want := range map[string]string{"": "<title>", "main.js": "import", "metrics": `class="lamp"`} {
			if status, body := get(t, strings.Replace(url, "?", name+"?", 1)); status != 200 || !strings.Contains(body, want) {
				t.Errorf("%s %s: %d %.80s", prefix, name, status, body)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	f := newFixture(t, Options{Write: true})
	for _, c := range []struct {
		method, name, body string
		status             int
		text               string
	}{
		{"GET", "set", "", 405, "POST"},
		{"POST", "metrics", "", 405, "GET"},
		{"GET", "none.js", "", 404, ""},
		{"POST", "object-del", `{"id": "lamp"}`, 404, ""},
		{"POST", "object", `{`, 400, ""},
		{"POST", "object", `{"pth": "/"}`, 400, "path"},
		{"POST", "rows", `{"limit": 1001}`, 400, "limit"},
		{"POST", "rows", `{"open": [` + strings.Repeat(`"/a",`, maxOpen) + `"/a"]}`, 400, "at most"},
		{"POST", "set", strings.Repeat(" ", maxRequest+1), 413, "4 MiB"},
		{"POST", "object", `{"path": "/lump"}`, 422, "lamp"},
		{"POST", "set", `{"path": "/lamp", "property": "level", "text": "-1"}`, 422, "level"},
		{"POST", "modules", `{}`, 501, "kin-module-list"},
	} {
		if w := f.send(f.request(c.method, c.name, c.body)); w.Code != c.status || !strings.Contains(w.Body.String(), c.text) {
			t.Errorf("%s %s %.40s: %d %s", c.method, c.name, c.body, w.Code, w.Body)
		}
	}
}

func TestSlowMethodHoldsUpNothing(t *testing.T) {
	f := newFixture(t, Options{Write: true})
	status := make(chan int)
	go func() { status <- f.post("call", `{"path": "/lamp", "method": "warm"}`).Code }()
	<-f.lamp.warmed
	if o := ask[qmp.Object](f, "object", qmp.PathArgs{Path: "/lamp"}); o.Type != "lamp" {
		t.Errorf("during the call: %+v", o)
	}
	f.lamp.warmed <- struct{}{}
	if got := <-status; got != 200 {
		t.Errorf("the call ended with %d", got)
	}
}

func TestReconnectsUntilClosed(t *testing.T) {
	f := newFixture(t, Options{})
	var down error
	f.connect = func(ctx context.Context) (*qmp.Client, error) {
		if down != nil {
			return nil, down
		}
		return f.server.Connect(ctx)
	}
	expect := func(status int, text string) {
		t.Helper()
		if w := f.post("classes", "{}"); w.Code != status || !strings.Contains(w.Body.String(), text) {
			t.Fatalf("%d %.80s, want %d", w.Code, w.Body, status)
		}
	}
	expect(200, "lamp")
	f.current.client.Close()
	down = errors.New("no socket")
	expect(502, "no socket")
	down = nil
	expect(200, "lamp")
	f.Close()
	expect(502, "closed")
}

func TestListenAndServe(t *testing.T) {
	f := newFixture(t, Options{})
	for _, address := range []string{"0.0.0.0:0", "[::]:0", "admin.example:0"} {
		if _, _, err := f.Listen(address); !errors.Is(err, ErrNotLoopback) {
			t.Errorf("%s: %v", address, err)
		}
	}
	for _, address := range []string{"0", ":0", "127.0.0.1:0"} {
		f := newFixture(t, Options{})
		l, url, err := f.Listen(address)
		must(t, err)
		if want := fmt.Sprintf("http://%s/?token=", l.Addr()); !strings.HasPrefix(url, want) || !strings.HasPrefix(url, "http://127.0.0.1:") {
			t.Errorf("%s gave %s", address, url)
		}
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- f.Serve(ctx, l) }()
		if status, _ := get(t, url); status != 200 {
			t.Errorf("%s: %d", url, status)
		}
		stop()
		must(t, <-ended)
	}
}

func FuzzOperation(f *testing.F) {
	f.Add("rows", `{"open": ["/lamp", "", "/", "//", "x", "/lamp/"], "find": "/lamp/x", "offset": 1000000000, "limit": 1000}`)
	f.Add("search", `{"text": "a", "links": true}`)
	f.Add("children", `{"path": "/", "from": "lamp"}`)
	f.Add("set", `{"path": "lamp", "property": "label", "text": "\u0000"}`)
	f.Fuzz(func(t *testing.T, name, body string) {
		if _, ok := operations[name]; ok && name != "call" && name != "poll" { // these two wait
			if w := newFixture(t, Options{Write: true}).post(name, body); w.Code == http.StatusBadGateway {
				t.Errorf("the connection was lost: %s", w.Body)
			}
		}
	})
}
