// Package foreign proves config.Foreign on code that knows nothing of kin.
package foreign

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
	"github.com/robfig/cron/v3"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

func init() {
	config.Foreign[*http.Server, *http.Server]{
		Defaults: func() *http.Server { return &http.Server{ReadHeaderTimeout: 10 * time.Second} },
		Links:    []config.FieldLink{config.Link[http.Handler]("Handler", "handler,required")},
		Run:      func(s *http.Server, _ context.Context) error { return s.ListenAndServe() },
		Stop:     (*http.Server).Shutdown,
	}.Adapt("http-server", (*kin.Def[config.Adapter]).Exclusive)

	config.Foreign[*redis.Options, *redis.Client]{
		Secrets: []string{"Password"},
		Open: func(_ context.Context, o *redis.Options) (*redis.Client, error) {
			return redis.NewClient(o), nil
		},
	}.Adapt("redis", nil)

	config.Foreign[schedule, *cron.Cron]{
		Links: []config.FieldLink{config.Link[cron.Job]("Job", "job,required")},
		Open: func(_ context.Context, s schedule) (*cron.Cron, error) {
			c := cron.New()
			_, err := c.AddJob(s.Spec, s.Job)
			return c, err
		},
		Start: func(c *cron.Cron, _ context.Context) error { c.Start(); return nil },
		Stop:  func(c *cron.Cron, _ context.Context) error { <-c.Stop().Done(); return nil },
	}.Adapt("cron", nil)

	kin.Define("page", func(c *kin.Def[page]) { c.UserCreatable() })
	kin.Define("job", func(c *kin.Def[job]) { c.UserCreatable() })
}

type schedule struct {
	Spec string
	Job  cron.Job
}

type job struct {
	kin.Object
	runs atomic.Int32
}

func (j *job) Run() { j.runs.Add(1) }

// A page sends its text, and at /slow ends its reply only once released.
type page struct {
	kin.Object
	Text     string `kin:"text"`
	released atomic.Bool
}

func (p *page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.(http.Flusher).Flush()
	for r.URL.Path == "/slow" && !p.released.Load() && r.Context().Err() == nil {
		time.Sleep(time.Millisecond)
	}
	io.WriteString(w, p.Text)
}

type tree struct {
	*testing.T
	root    *kin.Object
	manager *config.Manager
}

func newTree(t *testing.T) tree {
	root := kin.NewRoot()
	t.Cleanup(func() { kin.Close(context.Background(), root) })
	return tree{t, root, config.New(root, config.Options{})}
}

func (t tree) apply(format string, args ...any) {
	t.Helper()
	doc, err := config.Parse("app.yaml", fmt.Appendf(nil, "kin: 1\nobjects: {"+format+"}", args...))
	if err == nil {
		_, err = t.manager.Apply(t.Context(), doc)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (t tree) await(what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func find[T any](t tree, path string) T {
	o, err := kin.Resolve(t.root, "/objects/"+path)
	if err != nil {
		t.Fatal(err)
	}
	value, _ := kin.As[T](o)
	return value
}

func TestHTTPServer(test *testing.T) {
	t := newTree(test)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	url := "http://" + l.Addr().String()
	body := func(r *http.Response, err error) string {
		if err != nil {
			return "nothing"
		}
		defer r.Body.Close()
		text, _ := io.ReadAll(r.Body)
		return string(text)
	}
	for _, text := range []string{"one", "two"} {
		t.apply("s: {type: http-server, addr: %q, idle-timeout: 1m, handler: p}, p: {type: page, text: %s}", l.Addr(), text)
		t.await(text, func() bool { return body(client.Get(url)) == text })
	}
	if s := find[*http.Server](t, "s"); s.IdleTimeout != time.Minute || s.ReadHeaderTimeout != 10*time.Second {
		t.Errorf("the timeouts are %v and %v", s.IdleTimeout, s.ReadHeaderTimeout)
	}

	// Shutdown has the time to finish a request.
	p := find[*page](t, "p")
	slow, err := client.Get(url + "/slow")
	closed := make(chan error, 1)
	go func() { closed <- kin.Close(t.Context(), t.root) }()
	t.await("the port to close", func() bool { return body(client.Get(url)) == "nothing" })
	p.released.Store(true)
	if got := body(slow, err); got != "two" {
		t.Errorf("the slow request got %q", got)
	}
	if err := <-closed; err != nil {
		t.Error(err)
	}
}

func TestCron(test *testing.T) {
	t := newTree(test)
	t.apply("c: {type: cron, spec: '@every 1s', job: j}, j: {type: job}")
	removed := find[*job](t, "j")
	t.await("a run", func() bool { return removed.runs.Load() > 0 })

	// Another schedule is the clock by which the first is seen to have stopped.
	t.apply("d: {type: cron, spec: '@every 1s', job: k}, k: {type: job}")
	clock := find[*job](t, "k")
	t.await("a run", func() bool { return clock.runs.Load() > 0 })
	runs, now := removed.runs.Load(), clock.runs.Load()
	t.await("two more runs", func() bool { return clock.runs.Load() >= now+2 })
	if removed.runs.Load() != runs {
		t.Error("the schedule runs after its removal")
	}
}

func TestRedis(test *testing.T) {
	t := newTree(test)
	server := miniredis.RunT(test)
	server.RequireAuth("hunter2")
	t.apply("r: {type: redis, addr: %q, password: hunter2, db: 3, read-timeout: 1m}", server.Addr())
	client := find[*redis.Client](t, "r")
	if err := client.Set(t.Context(), "k", "v", 0).Err(); err != nil {
		t.Fatal(err)
	}
	if got, err := server.DB(3).Get("k"); got != "v" {
		t.Errorf("the server has %q, %v", got, err)
	}
	if dump, err := t.manager.Dump(config.YAML); err != nil || strings.Contains(string(dump), "hunter2") {
		t.Errorf("the dump is\n%s%v", dump, err)
	}
	t.apply("")
	t.await("the client to close", func() bool { return client.Ping(t.Context()).Err() == redis.ErrClosed })
}
