package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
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
	Model    string                 `kin:"model" default:"mk2" doc:"fixed once it runs"`
	Label    kin.Var[string]        `kin:"label" doc:"any text"`
	Serial   kin.Var[uint64]        `kin:"serial"`
	Offsets  kin.Var[[]int64]       `kin:"offsets"`
	Level    kin.Var[int]           `kin:"level" default:"3" range:"1..10" doc:"how hard it works"`
	Enabled  kin.Var[bool]          `kin:"enabled"`
	Mode     kin.Var[string]        `kin:"mode" enum:"slow,fast" default:"slow"`
	Buffer   kin.Var[visit.Size]    `kin:"buffer" default:"64K"`
	Timeout  kin.Var[time.Duration] `kin:"timeout" default:"5s"`
	Password kin.Var[string]        `kin:"password,secret"`
	Peer     kin.Link[*gadget]      `kin:"peer,weak" doc:"whom it talks to"`
}

type division struct {
	Dividend uint64 `kin:",required"`
	Divisor  uint64 `default:"1"`
}

var divide = kin.NewMethod[gadget, division, uint64]("divide")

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
