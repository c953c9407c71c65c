package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/web"
)

// A gadget has a property for each sort of editor.
type gadget struct {
	kin.Object
	Model    string                  `kin:"model" default:"mk2" doc:"fixed once it runs"`
	Label    kin.Var[string]         `kin:"label" doc:"any text"`
	Serial   kin.Var[uint64]         `kin:"serial"`
	Offsets  kin.Var[[]int64]        `kin:"offsets"`
	Level    kin.Var[int]            `kin:"level" default:"3" range:"1..10" doc:"how hard it works"`
	Enabled  kin.Var[bool]           `kin:"enabled"`
	Mode     kin.Var[string]         `kin:"mode" enum:"slow,fast" default:"slow"`
	Buffer   kin.Var[visit.Size]     `kin:"buffer" default:"64K"`
	Timeout  kin.Var[time.Duration]  `kin:"timeout" default:"5s"`
	Password kin.Var[string]         `kin:"password,secret"`
	Peer     kin.Link[*gadget]       `kin:"peer,weak" doc:"whom it talks to"`
	Next     kin.Link[*gadget]       `kin:"next"`
	Weights  kin.Var[map[string]int] `kin:"weights"`
	Login    kin.Var[login]          `kin:"login"`
	Gate     kin.Var[uint32]         `kin:"gate"`

	pokes   atomic.Int32
	stalled chan struct{} // a set of latch waits until it is closed
	hanging atomic.Bool
}

type login struct {
	User     string
	Password string `kin:",secret"`
}

type division struct {
	Dividend uint64 `kin:",required"`
	Divisor  uint64 `default:"1"`
}

var (
	divide = kin.NewMethod[gadget, division, uint64]("divide")
	poke   = kin.NewMethod[gadget, kin.Void, int32]("poke")
	hang   = kin.NewMethod[gadget, kin.Void, kin.Void]("hang")
	census = kin.NewMethod[kin.Class, kin.Void, string]("census")
)

type leaf struct{ kin.Object }

func init() {
	kin.Define("gadget", func(c *kin.Def[gadget]) {
		c.Doc("something to inspect")
		kin.Implement(c, divide, func(_ *gadget, _ context.Context, d division) (uint64, error) {
			if d.Divisor == 0 {
				return 0, errors.New("division by zero")
			}
			return d.Dividend / d.Divisor, nil
		})
		c.Remote(divide, "divides whole numbers")
		kin.Implement(c, poke, func(g *gadget, _ context.Context, _ kin.Void) (int32, error) { return g.pokes.Add(1), nil })
		c.Remote(poke, "counts its calls")
		kin.Implement(c, hang, func(g *gadget, ctx context.Context, _ kin.Void) (kin.Void, error) {
			g.hanging.Store(true)
			defer g.hanging.Store(false)
			<-ctx.Done()
			return kin.Void{}, ctx.Err()
		})
		c.Remote(hang, "returns only when it is cancelled")
		kin.Implement(c.Meta(), census, func(c *kin.Class, _ context.Context, _ kin.Void) (string, error) { return "all of " + c.Name(), nil })
		c.Meta().Remote(census, "")
		c.OnInit(func(g *gadget) { g.stalled = make(chan struct{}) })
		c.Property(kin.Computed("latch", func(g *gadget) (uint32, error) { return g.Gate.Get(), nil }, func(g *gadget, n uint32) error {
			g.hanging.Store(true)
			<-g.stalled
			return g.Gate.Set(n)
		}))
	})
	kin.Define("leaf", func(*kin.Def[leaf]) {})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A host is a running tree with the gadgets /rack/a and /rack/b.
type host struct {
	root, rack *kin.Object
	a, b       *gadget
	server     *qmp.Server
}

func newHost(t testing.TB) *host {
	h := &host{root: kin.NewRoot(), a: kin.New[gadget](), b: kin.New[gadget]()}
	t.Cleanup(func() { must(t, kin.Close(context.Background(), h.root)) })
	h.rack, h.server = h.container(t, "/rack"), qmp.NewServer(h.root)
	must(t, kin.Add(t.Context(), h.rack, "a", h.a))
	must(t, kin.Add(t.Context(), h.rack, "b", h.b))
	return h
}

func (h *host) container(t testing.TB, path string) *kin.Object {
	c, err := kin.EnsureContainer(t.Context(), h.root, path)
	must(t, err)
	return c
}

// grow adds n leaves, named leaf0 and so on, to a container.
func (h *host) grow(t testing.TB, path string, n int) {
	c := h.container(t, path)
	for i := range n {
		must(t, kin.Add(t.Context(), c, fmt.Sprint("leaf", i), kin.New[leaf]()))
	}
}

// A line is the way to a host, which a test can cut.
type line struct {
	server  *qmp.Server
	mu      sync.Mutex
	clients []*qmp.Client
	down    bool
}

func (l *line) connect(ctx context.Context) (*qmp.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil, errors.New("the host is down")
	}
	client, err := l.server.Connect(ctx)
	if err == nil {
		l.clients = append(l.clients, client)
	}
	return client, err
}

// setDown also ends the connections that there are.
func (l *line) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down = down
	for _, client := range l.clients {
		client.Close()
	}
}

// mount serves an inspector under a prefix, and returns its URL.
func mount(t testing.TB, connect func(context.Context) (*qmp.Client, error), options web.Options) string {
	inspector := web.New(connect, options)
	mux := http.NewServeMux()
	mux.Handle("/debug/kin/", inspector)
	s := httptest.NewServer(mux)
	t.Cleanup(func() { inspector.Close(); s.Close() })
	return inspector.URL(s.URL + "/debug/kin/")
}

func (h *host) inspect(t testing.TB, fragment string) *page {
	return open(t, mount(t, h.server.Connect, web.Options{Write: true})+fragment)
}
