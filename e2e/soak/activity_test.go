package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/examples/gateway/filter"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/wasm"
)

var activities = []struct {
	name  string
	pause time.Duration
	round func(g *gateway, ctx context.Context, n int) error
}{
	{"requests", time.Millisecond, (*gateway).request},
	{"more requests", time.Millisecond, (*gateway).request},
	{"applies", 50 * time.Millisecond, (*gateway).apply},
	{"upgrades", time.Second, (*gateway).upgrade},
	{"sets", 10 * time.Millisecond, (*gateway).set},
	{"adds and deletes", 20 * time.Millisecond, (*gateway).addAndDelete},
	{"watches", 20 * time.Millisecond, (*gateway).watch},
	{"wrappers", 5 * time.Millisecond, (*gateway).wrap},
	{"inspections", 50 * time.Millisecond, (*gateway).inspect},
	{"clients that vanish", 10 * time.Millisecond, (*gateway).vanish},
	{"clients that stall", 0, (*gateway).stall},
}

// document alternates between two that differ in a value, a child and a route.
// The module is the same in both, so an apply also undoes an upgrade.
func document(n int) []byte {
	extra := []string{"", "\n      - {id: extra, prefix: /extra, handler: {type: respond, body: extra}}"}[n%2]
	return fmt.Appendf(nil, `kin: 1
modules:
  shout: {file: %q, timeout: 2m}
objects:
  public: {type: http-listener, addr: "127.0.0.1:0", handler: /objects/router}
  limit: {type: rate-limiter, rate: %d}
  loud: {type: shout, suffix: "!"}
  router:
    type: router
    routes:
      - {id: large, prefix: /large, handler: {type: respond, body: %s}}
      - {id: all, prefix: /, filters: [/objects/limit, /objects/loud], handler: {type: respond, status: %d, body: Hello}}%s
`, filepath.Join(*modules, versions[0]), 1_000_000+n%2, strings.Repeat("x", 16<<10), 200+n%2, extra)
}

func fetch(method, url, body string) (int, string, error) {
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	r.Close = true
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text), err
}

func (g *gateway) request(context.Context, int) error {
	status, body, err := fetch("GET", "http://"+g.http, "")
	if word := strings.TrimRight(body, "!?"); err == nil && (status/100 != 2 || word != "HELLO" && word != "hello" || len(body) != len(word)+1) {
		return fmt.Errorf("got %d %q", status, body)
	}
	return err
}

// command runs one on a connection of its own.
func command[In, Out any](ctx context.Context, g *gateway, c qmp.Command[In, Out], in In) error {
	client, err := qmp.Dial(ctx, "unix:"+g.socket, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = c.Call(ctx, client, in)
	return err
}

// unlessOvertaken drops the refusal of a step that met another on the same object.
func unlessOvertaken(err error) error {
	for _, expected := range []error{kin.ErrBusy, kin.ErrFinalized} {
		if err != nil && strings.Contains(err.Error(), expected.Error()) {
			return nil
		}
	}
	return err
}

func (g *gateway) apply(ctx context.Context, n int) error {
	return errors.Join(
		command(ctx, g, qmp.ApplyDocument, qmp.ApplyArgs{Source: config.Source{Text: document(n + 1)}}),
		command(ctx, g, qmp.DumpDocument, qmp.DumpArgs{}))
}

func (g *gateway) upgrade(ctx context.Context, n int) error {
	return command(ctx, g, wasm.UpgradeModule, wasm.FileArgs{File: versions[(n+1)%2]})
}

func (g *gateway) set(ctx context.Context, n int) error {
	return errors.Join(
		command(ctx, g, qmp.SetText, qmp.SetTextArgs{Path: "/objects/limit", Property: "burst", Text: fmt.Sprint(1_000_000 + n)}),
		unlessOvertaken(command(ctx, g, qmp.SetText, qmp.SetTextArgs{Path: "/objects/loud", Property: "suffix", Text: "?!"[n%2:][:1]})))
}

func (g *gateway) addAndDelete(ctx context.Context, n int) error {
	id := fmt.Sprint("guest", n)
	return errors.Join(
		command(ctx, g, qmp.AddText, qmp.AddTextArgs{Spec: "http-listener,addr=127.0.0.1:0,handler=/objects/router,id=" + id}),
		command(ctx, g, qmp.ObjectDel, qmp.IDArgs{ID: id}))
}

// watch hangs up after a few changes, with its watches still open.
func (g *gateway) watch(ctx context.Context, n int) error {
	client, err := qmp.Dial(ctx, "unix:"+g.socket, nil)
	if err != nil {
		return err
	}
	defer client.Close()
	w, err := client.Watch(ctx, []qmp.WatchArgs{{Path: "/", Subtree: true}, {Path: "/objects/limit"}}[n%2])
	for i := 0; i < 3 && err == nil; i++ {
		if _, err = qmp.SetText.Call(ctx, client, qmp.SetTextArgs{Path: "/objects/limit", Property: "burst", Text: fmt.Sprint(900_000 + n*3 + i)}); err == nil {
			_, err = w.Next(ctx)
		}
	}
	return err
}

// wrap intercepts a linked class and an object of the module during a request.
func (g *gateway) wrap(ctx context.Context, n int) error {
	limiter, err := kin.Lookup("rate-limiter")
	if err != nil {
		return err
	}
	unwrap, err := filter.OnRequest.Wrap(limiter, passOn)
	if err != nil {
		return err
	}
	defer unwrap()
	loud, err := kin.Resolve(g.root, "/objects/loud")
	if err != nil {
		return err
	}
	if unwrap, err = filter.OnResponse.Wrap(loud, passOn); err != nil {
		return unlessOvertaken(err)
	}
	defer unwrap()
	return g.request(ctx, n)
}

func passOn[In, Out any](f *filter.Filter, ctx context.Context, in In, next kin.Func[filter.Filter, In, Out]) (Out, error) {
	return next(f, ctx, in)
}

func (g *gateway) inspect(context.Context, int) error {
	for operation, request := range map[string]string{
		"poll": `{}`, "classes": `{}`, "modules": `{}`, "history": `{}`,
		"search": `{"links": true}`, "object": `{"path": "/objects/router"}`,
	} {
		if status, body, err := fetch("POST", "http://"+g.inspector+"/"+operation+"?token="+token, request); status != http.StatusOK {
			return fmt.Errorf("%s: %d %s %v", operation, status, body, err)
		}
	}
	return nil
}

// A script is what a client sends without ever reading.
type script struct{ network, address, text string }

func (g *gateway) scripts() []script {
	const greeting = `{"execute":"qmp_capabilities"}{"execute":"kin-watch","arguments":{"id":"w","path":"/","subtree":true}}`
	const post = "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"
	return []script{
		{"unix", g.socket, greeting + strings.Repeat(`{"execute":"query-qmp-schema"}`, 20)},
		{"unix", g.socket, greeting + `{"execute":"kin-dump"}{"execute":"qom-list","argu`},
		{"tcp", g.http, strings.Repeat("GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n", 200)},
		{"tcp", g.http, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\nGET / HT"},
		{"tcp", g.http, fmt.Sprintf(post, "/")},
		{"tcp", g.inspector, fmt.Sprintf(post, "/search?token="+token)},
	}
}

func (s script) send() (net.Conn, error) {
	conn, err := net.Dial(s.network, s.address)
	if err == nil {
		_, err = io.WriteString(conn, s.text)
	}
	return conn, err
}

func (g *gateway) vanish(_ context.Context, n int) error {
	scripts := g.scripts()
	s := scripts[n%len(scripts)]
	s.text = s.text[:len(s.text)-n*7%len(s.text)]
	conn, err := s.send()
	if err != nil {
		return err
	}
	return conn.Close()
}

func (g *gateway) stall(context.Context, int) error {
	for _, s := range g.scripts() {
		conn, err := s.send()
		if err != nil {
			return err
		}
		defer conn.Close()
	}
	time.Sleep(time.Second)
	return nil
}
