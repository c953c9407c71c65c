package config_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

var adaptedClasses atomic.Int32

// An adaptedTree is a tree for the objects of one adapted class.
type adaptedTree struct {
	*testing.T
	class   *kin.Class
	root    *kin.Object
	manager *config.Manager
}

func adapt[C, T any](t *testing.T, f config.Foreign[C, T]) *adaptedTree {
	class := f.Adapt(fmt.Sprint("foreign-", adaptedClasses.Add(1)), nil)
	root := kin.NewRoot()
	t.Cleanup(func() { kin.Close(context.Background(), root) })
	return &adaptedTree{t, class, root, config.New(root, config.Options{})}
}

// parse reads a document's objects, in which IT is the class.
func (a *adaptedTree) parse(objects string) *config.Document {
	doc, err := config.Parse("a.yaml", []byte("kin: 1\nobjects: {"+strings.ReplaceAll(objects, "IT", a.class.Name())+"}"))
	if err != nil {
		a.Fatal(err)
	}
	return doc
}

func (a *adaptedTree) apply(objects string) *config.Plan {
	a.Helper()
	plan, err := a.manager.Apply(a.Context(), a.parse(objects))
	if err != nil {
		a.Fatal(err)
	}
	return plan
}

// dump returns the tree as a document, which must change nothing.
func (a *adaptedTree) dump() string {
	a.Helper()
	text, err := a.manager.Dump(config.YAML)
	if err != nil {
		a.Fatal(err)
	}
	doc, err := config.Parse("dump.yaml", text)
	if err != nil {
		a.Fatal(err)
	}
	if plan, err := a.manager.Plan(a.Context(), doc); err != nil || !plan.Empty() {
		a.Fatalf("the plan of\n%s\nis %v, %v", text, plan, err)
	}
	return string(text)
}

func (a *adaptedTree) wantProperties(want string) {
	a.Helper()
	var names []string
	for _, p := range a.class.Properties() {
		names = append(names, p.Name)
	}
	if got := strings.TrimPrefix(strings.Join(names, " "), "type "); got != want {
		a.Errorf("properties are %s, want %s", got, want)
	}
}

func valueAt[T any](a *adaptedTree, name string) T {
	o, err := kin.Resolve(a.root, "/objects/"+name)
	if err != nil {
		a.Fatal(err)
	}
	value, _ := kin.As[T](o)
	return value
}

func wantValue[T any](a *adaptedTree, want *T) {
	a.Helper()
	if got := valueAt[*T](a, "a"); !reflect.DeepEqual(got, want) {
		a.Errorf("got  %+v\nwant %+v", got, want)
	}
}

type login struct {
	User     string `toml:"user_name"`
	Password string `toml:"pass"`
}

type Common struct {
	Tags map[string]string `toml:"tags"`
}

type plugin struct {
	*Common
	Address  string           `toml:"service_address" json:"ignored"`
	Token    string           `toml:"token"`
	Internal string           `toml:"-"`
	Debug    bool             `toml:"debug"`
	Logins   []login          `toml:"logins"`
	ByHost   map[string]login `toml:"by_host"`
	Proxy    login            `toml:",inline"`
	MaxIdle  int
	Log      *log.Logger
	Dial     func()
	Out      io.Writer
}

func TestForeignTagsOmissionsAndSecrets(t *testing.T) {
	a := adapt(t, config.Foreign[*plugin, *plugin]{
		Tag:     "toml",
		Omit:    []string{"Debug"},
		Secrets: []string{"Token", "Logins.Password", "ByHost.Password", "Proxy.Password"},
	})
	a.wantProperties("tags service_address token logins by_host user_name pass max-idle")
	const objects = `a: {type: IT, tags: {k: v}, service_address: x, token: hunter1, pass: hunter2,
  logins: [{user_name: ann, pass: hunter3}], by_host: {h: {pass: hunter4}}}`
	plans := a.apply(objects).String()
	wantValue(a, &plugin{Common: &Common{map[string]string{"k": "v"}}, Address: "x", Token: "hunter1", Proxy: login{Password: "hunter2"},
		Logins: []login{{"ann", "hunter3"}}, ByHost: map[string]login{"h": {Password: "hunter4"}}})
	plans += a.apply(strings.ReplaceAll(objects, "hunter", "hunter0")).String()
	if shown := plans + a.dump(); strings.Contains(shown, "hunter") || !strings.Contains(shown, "ann") {
		t.Errorf("shown:\n%s", shown)
	}
}

type retries struct {
	On     bool
	Wait   time.Duration
	Codes  []int
	jitter float64
}

type tuned struct {
	Name    string
	Key     string
	Hosts   []string
	Retry   retries
	Backup  *retries
	Log     *log.Logger
	private int
}

func TestForeignDefaults(t *testing.T) {
	shared := &retries{On: true, Wait: time.Minute}
	defaults := func() *tuned {
		return &tuned{"n", "hunter2", []string{"h"}, retries{true, time.Second, []int{503}, 0.5}, shared, log.Default(), 7}
	}
	a := adapt(t, config.Foreign[*tuned, *tuned]{Defaults: defaults, Secrets: []string{"Key"}})
	for _, p := range a.class.Properties() {
		if want := map[string]string{"name": "n"}[p.Name]; p.Default != want {
			t.Errorf("%s shows the default %q, want %q", p.Name, p.Default, want)
		}
	}
	a.apply("a: {type: IT}")
	wantValue(a, defaults())
	a.dump()

	a.apply(`a: {type: IT, name: "", key: k, hosts: [], retry: {on: false}, backup: {wait: 0s}}`)
	wantValue(a, &tuned{"", "k", []string{}, retries{false, time.Second, []int{503}, 0.5}, &retries{On: true}, log.Default(), 7})
	a.dump()
	if shared.Wait != time.Minute {
		t.Error("the document changed what the defaults point to")
	}
}

type jsonDuration time.Duration

func (d *jsonDuration) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	value, err := time.ParseDuration(text)
	*d = jsonDuration(value)
	return err
}

type hexadecimal int64

func (h *hexadecimal) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 16, 64)
	*h = hexadecimal(n)
	return err
}

type selfReading struct {
	Timeout jsonDuration
	Idle    jsonDuration
	Steps   []*jsonDuration
	Mask    hexadecimal
	Raw     json.RawMessage
	Hidden  struct{ Key jsonDuration }
}

func TestForeignDefaultFileMode(t *testing.T) {
	type options struct{ Mode fs.FileMode }
	a := adapt(t, config.Foreign[*options, *options]{Defaults: func() *options { return &options{0o620} }})
	a.apply("a: {type: IT}")
	o, _ := kin.Resolve(a.root, "/objects/a")
	if got, _ := kin.As[*options](o); got.Mode != 0o620 {
		t.Errorf("the mode is %v", got.Mode)
	}
}

func TestForeignUnmarshalers(t *testing.T) {
	a := adapt(t, config.Foreign[*selfReading, *selfReading]{
		Unmarshalers: true,
		Secrets:      []string{"Hidden.Key"},
		Defaults:     func() *selfReading { return &selfReading{Idle: 9} },
	})
	a.apply("a: {type: IT, timeout: 5ns, steps: [1ns], mask: 10, raw: {n: 9007199254740993, s: x}}")
	wantValue(a, &selfReading{Timeout: 5, Idle: 9, Steps: []*jsonDuration{new(jsonDuration(1))}, Mask: 16,
		Raw: json.RawMessage(`{"n":9007199254740993,"s":"x"}`)})
	a.dump()

	err := config.Check(t.Context(), a.parse("a: {type: IT, timeout: soon, hidden: {key: hunter2}}"), config.Options{})
	problems, _ := errors.AsType[config.Problems](err)
	if len(problems) != 2 || !strings.Contains(err.Error(), `invalid duration "soon"`) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("check says: %v", err)
	}
}

type routing struct {
	Match  string    `yaml:"match_on"`
	Routes []routing `yaml:"routes"`
}

func TestForeignRecursiveType(t *testing.T) {
	a := adapt(t, config.Foreign[*routing, *routing]{Tag: "yaml"})
	a.apply("a: {type: IT, routes: [{match_on: b, routes: [{match_on: c, routes: [{match_on: 1.10}]}]}]}")
	wantValue(a, &routing{Routes: []routing{{"b", []routing{{"c", []routing{{Match: "1.10"}}}}}}})
	a.dump()
	if err := config.Check(t.Context(), a.parse("a: {type: IT, routes: [{routes: [{match: c}]}]}"), config.Options{}); err == nil {
		t.Error("check passed an unknown key")
	}
}

type page struct{ Text string }

func (p *page) ServeHTTP(http.ResponseWriter, *http.Request) {}

func TestForeignLinks(t *testing.T) {
	pages := adapt(t, config.Foreign[*page, *page]{}).class.Name()
	a := adapt(t, config.Foreign[*http.Server, *http.Server]{
		Links: []config.FieldLink{config.Link[http.Handler]("Handler", "handler")},
	})
	for _, text := range []string{"first", "second"} {
		a.apply("a: {type: IT, handler: p}, p: {type: " + pages + ", text: " + text + "}")
		if got := valueAt[*http.Server](a, "a").Handler.(*page).Text; got != text {
			t.Errorf("the handler is the %s, want the %s", got, text)
		}
	}
	a.apply("a: {type: IT}")
	if h := valueAt[*http.Server](a, "a").Handler; h != nil {
		t.Errorf("without a link the handler is %v", h)
	}
}

// A worker reports each step of its life.
type worker struct {
	opened  context.Context
	events  chan string
	stopped chan struct{}
}

func workers(events chan string) config.Foreign[struct{ Fail bool }, *worker] {
	return config.Foreign[struct{ Fail bool }, *worker]{
		Open: func(ctx context.Context, c struct{ Fail bool }) (*worker, error) {
			if c.Fail {
				return nil, errors.New("out of order")
			}
			return &worker{ctx, events, make(chan struct{})}, nil
		},
	}
}

func (w *worker) Close() error {
	w.events <- fmt.Sprint("close ", w.opened.Err())
	return nil
}

func wantEvents(t *testing.T, events chan string, want ...string) {
	t.Helper()
	for _, want := range want {
		select {
		case got := <-events:
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("gave up waiting for %q", want)
		}
	}
	if len(events) > 0 {
		t.Fatalf("got %q too", <-events)
	}
}

func TestForeignRunsAndStops(t *testing.T) {
	events := make(chan string, 10)
	f := workers(events)
	f.Start = func(*worker, context.Context) error { events <- "start"; return nil }
	f.Run = func(w *worker, ctx context.Context) error {
		events <- "run"
		<-w.stopped
		<-ctx.Done()
		events <- "ran"
		return http.ErrServerClosed
	}
	f.Stop = func(w *worker, ctx context.Context) error {
		_, bounded := ctx.Deadline()
		events <- fmt.Sprint("stop ", ctx.Err(), w.opened.Err(), bounded)
		close(w.stopped)
		return nil
	}
	const stop = "stop <nil> <nil> true"
	a := adapt(t, f)

	if _, err := a.manager.Apply(t.Context(), a.parse("a: {type: IT}, b: {type: IT, fail: true}, c: {type: IT}")); err == nil {
		t.Fatal("the apply succeeded")
	}
	wantEvents(t, events, stop) // of a or c, which never started

	a.apply("a: {type: IT}")
	wantEvents(t, events, "start", "run")
	if err := kin.Close(t.Context(), a.root); err != nil {
		t.Fatal(err)
	}
	wantEvents(t, events, stop, "ran")
}

func TestAdaptedCloseHasALiveContext(t *testing.T) {
	events := make(chan string, 10)
	a := adapt(t, workers(events))
	a.apply("a: {type: IT}")
	w := valueAt[*worker](a, "a")
	a.apply("")
	wantEvents(t, events, "close <nil>")
	select {
	case <-w.opened.Done():
	case <-time.After(time.Minute):
		t.Error("the constructor's context outlives the value")
	}
}

func TestForeignMistakes(t *testing.T) {
	type linked struct {
		To kin.Link[http.Handler] `kin:"to"`
	}
	type adapter interface {
		Adapt(string, func(*kin.Def[config.Adapter])) *kin.Class
	}
	type servers = config.Foreign[*http.Server, *http.Server]
	for want, f := range map[string]adapter{
		`has no field Adr (did you mean`: servers{Omit: []string{"Adr"}},
		"has no field Logins.Pass":       config.Foreign[plugin, plugin]{Secrets: []string{"Logins.Pass"}},
		"name those that are secret":     config.Foreign[plugin, plugin]{Secrets: []string{"Common"}},
		"has no field Handle":            servers{Links: []config.FieldLink{config.Link[http.Handler]("Handle", "h")}},
		"cannot hold a io.Writer":        servers{Links: []config.FieldLink{config.Link[io.Writer]("Handler", "h")}},
		"field To":                       config.Foreign[linked, linked]{},
		"needs Open":                     config.Foreign[page, *page]{},
		"no struct":                      config.Foreign[int, int]{},
		"make the whole field secret":    config.Foreign[routing, routing]{Secrets: []string{"Routes.Match"}},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("the panic is %q, want %q", got, want)
				}
			}()
			f.Adapt("foreign-mistake", nil)
		}()
	}
}
