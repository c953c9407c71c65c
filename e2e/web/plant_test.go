package web

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/logs"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/web"
)

// A pump is an object of a document, with metrics and a secret.
type pump struct {
	kin.Object
	Model    string          `kin:"model"`
	Speed    kin.Var[int]    `kin:"speed"`
	Key      kin.Var[string] `kin:"key,secret"`
	Feeds    kin.Link[*pump] `kin:"feeds"`
	Strokes  kin.Counter     `kin:"strokes"`
	Pressure kin.Gauge       `kin:"pressure"`
}

func init() {
	kin.Define("pump", func(c *kin.Def[pump]) {
		c.UserCreatable()
		c.OnRealize(func(p *pump, _ context.Context) error {
			plant, _ := kin.Service[*plant](p)
			plant.starts.Add(1)
			if gate := plant.gate.Load(); gate != nil {
				<-*gate
			}
			return nil
		})
	})
}

const pumps = `kin: 1
objects:
  well: {type: pump, speed: 1, key: hunter2, feeds: /objects/tower, $restart: never}
  tower: {type: pump, speed: 2}
  spare: {type: pump}
`

// A plant is a host with a log and a manager, which has applied pumps as revision 2.
type plant struct {
	t       testing.TB
	root    *kin.Object
	manager *config.Manager
	server  *qmp.Server
	starts  atomic.Int32                  // of pumps
	gate    atomic.Pointer[chan struct{}] // if there is one, a start waits until it is closed
}

func newPlant(t testing.TB) *plant {
	h := &plant{t: t, root: kin.NewRoot()}
	t.Cleanup(func() { must(t, kin.Close(context.Background(), h.root)) })
	kin.Provide(h.root, h)
	logs.New(io.Discard, logs.Options{}).Attach(h.root)
	h.manager, h.server = config.New(h.root, config.Options{}), qmp.NewServer(h.root)
	qmp.ServeConfig(h.server, h.manager)
	must(t, h.apply())
	return h
}

// apply applies pumps with some words replaced.
func (h *plant) apply(oldnew ...string) error {
	doc, err := config.Parse("pumps.yaml", []byte(strings.NewReplacer(oldnew...).Replace(pumps)))
	must(h.t, err)
	_, err = h.manager.Apply(h.t.Context(), doc)
	return err
}

func (h *plant) pump(name string) *pump {
	o, err := kin.Resolve(h.root, "/objects/"+name)
	must(h.t, err)
	p, _ := kin.As[*pump](o)
	return p
}

func (h *plant) inspect(options web.Options, fragment string) *page {
	return open(h.t, mount(h.t, h.server.Connect, options)+fragment)
}

// checkText fails the test if the page shows a secret, has made elements of
// markup, or is wider than its window.
func (p *page) checkText() {
	p.t.Helper()
	if strings.Contains(eval[string](p, "document.body.textContent"), "hunter") {
		p.t.Error("the page shows a secret")
	}
	if n := p.count(":is(main, aside, #notices) :is(img, b)"); n != 0 {
		p.t.Errorf("the page has %d elements made of markup", n)
	}
	p.until(`[document.body, ...document.querySelectorAll('main, nav, .card, .records')].every(e => e.scrollWidth <= e.clientWidth)`)
}
