package config_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/visit"
)

// A journal is a service that records hooks, and can make one of them fail.
type journal struct {
	mu      sync.Mutex
	entries []string
	fault   func(entry string) error
}

func note(o kin.Instance, step string) error {
	j, ok := kin.Service[*journal](o)
	if !ok {
		return nil
	}
	entry := step + " " + strings.TrimPrefix(kin.Path(o), "/objects/")
	j.mu.Lock()
	j.entries = append(j.entries, entry)
	fault := j.fault
	j.mu.Unlock()
	if fault != nil {
		return fault(entry)
	}
	return nil
}

func (j *journal) take() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	entries := j.entries
	j.entries = nil
	return strings.Join(entries, ", ")
}

func (j *journal) inject(fault func(entry string) error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.fault = fault
}

type Account struct {
	User     string `kin:"user,required"`
	Password string `kin:"password,secret"`
}

type Part struct {
	kin.Object
	Label    string                     `kin:"label"`
	Size     visit.Size                 `kin:"size" default:"1M"`
	Level    kin.Var[int8]              `kin:"level" default:"1" range:"0..9"`
	Token    kin.Var[string]            `kin:"token,secret"`
	Accounts []Account                  `kin:"accounts"`
	Notes    kin.Var[map[string]string] `kin:"notes"`
	Extra    any                        `kin:"extra"`
	Count    kin.Var[int]               `kin:"count,readonly"`
	Peer     kin.Link[*Part]            `kin:"peer"`
	Friend   kin.Link[*Part]            `kin:"friend,weak"`
	Base     kin.Link[*Part]            `kin:"base,fixed"`
	Uses     kin.Links[*Part]           `kin:"uses"`
	Parts    kin.Children[*Part]        `kin:"parts"`
	Any      kin.Link[*kin.Object]      `kin:"any"`
	mode     kin.Var[string]
}

type Box struct {
	kin.Object
	Width int  `kin:"width,required"`
	Lid   Part `kin:"lid"`
}

type Hidden struct{ kin.Object }

func init() {
	kin.Define("part", func(c *kin.Def[Part]) {
		c.UserCreatable()
		c.Property(kin.Computed("mode", func(p *Part) (string, error) { return p.mode.Get(), nil },
			func(p *Part, mode string) error {
				if mode != "" {
					if err := note(p, "set"); err != nil {
						return err
					}
				}
				return p.mode.Set(mode)
			}))
		c.OnHandOver(func(p *Part, _ context.Context, _ *Part) error { return note(p, "hand") })
		c.OnRealize(func(p *Part, _ context.Context) error {
			kin.Defer(p, func() error { note(p, "close"); return nil })
			return note(p, "up")
		})
		c.OnUnrealize(func(p *Part, _ context.Context) error { note(p, "down"); return nil })
		c.Variant("flushing-part", func(c *kin.Def[Part]) {
			c.OnDrained(func(p *Part, _ context.Context) error { return note(p, "flush") })
		})
		c.Variant("lone-part", func(c *kin.Def[Part]) { c.Exclusive() })
	})
	kin.Define("box", func(c *kin.Def[Box]) {
		c.UserCreatable()
		c.Property(kin.Alias[int8]("lid-level", "lid/level"))
	})
	kin.Define[Hidden]("hidden", nil)
}

type world struct {
	*testing.T
	*config.Manager
	root    *kin.Object
	journal *journal
}

func newWorld(t *testing.T, options config.Options) *world {
	w := &world{T: t, root: kin.NewRoot(), journal: new(journal)}
	kin.Provide(w.root, w.journal)
	kin.Provide(w.root, slog.New(slog.DiscardHandler))
	w.Manager = config.New(w.root, options)
	t.Cleanup(func() {
		w.journal.inject(nil)
		if err := kin.Close(context.Background(), w.root); err != nil {
			t.Error(err)
		}
	})
	return w
}

// document parses the entries of objects, one to a line from line 3.
func document(t testing.TB, objects ...string) *config.Document {
	t.Helper()
	doc, err := config.Parse("t.yaml", []byte("kin: 1\nobjects:\n  "+cmp.Or(strings.Join(objects, "\n  "), "{}")))
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// apply checks that the apply does what its plan said, and that afterwards
// neither the document nor a dump has anything left to do.
func (w *world) apply(objects ...string) string {
	w.Helper()
	return w.applyDocument(document(w, objects...))
}

func (w *world) applyDocument(doc *config.Document) string {
	w.Helper()
	w.journal.take()
	plan, err := w.Plan(w.Context(), doc)
	if hooks := w.journal.take(); err != nil || hooks != "" {
		w.Fatalf("plan: %v; hooks: %s", err, hooks)
	}
	done, err := w.ApplyAt(w.Context(), doc, plan.Revision)
	if err != nil || !done.Applied || !slices.Equal(done.Steps, plan.Steps) {
		w.Fatalf("planned:\n%vapplied:\n%v%v", plan, done, err)
	}
	if again, err := w.Plan(w.Context(), doc); err != nil || !again.Empty() {
		w.Fatalf("planned again:\n%v%v", again, err)
	}
	w.checkDump()
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(plan.String()), "/objects/", ""), "\n", "; ")), " ")
}

func (w *world) dump(format config.Format) string {
	w.Helper()
	text, err := w.Dump(format)
	if err != nil {
		w.Fatal(err)
	}
	return string(text)
}

func (w *world) checkDump() {
	w.Helper()
	for _, format := range []config.Format{config.YAML, config.JSON} {
		text := w.dump(format)
		doc, err := config.Parse("dump."+string(format), []byte(text))
		var plan *config.Plan
		if err == nil {
			plan, err = w.Plan(w.Context(), doc)
		}
		if err != nil || len(plan.Steps) > 0 {
			w.Fatalf("the dump\n%shas the plan\n%v%v", text, plan, err)
		}
	}
}

func (w *world) refuse(want error, objects ...string) error {
	w.Helper()
	plan, err := w.Apply(w.Context(), document(w, objects...))
	if !errors.Is(err, want) || plan != nil && plan.Applied {
		w.Fatalf("got %v, want a refusal with %v", err, want)
	}
	return err
}

func (w *world) part(path string) *Part {
	w.Helper()
	o, err := kin.Resolve(w.root, "/objects/"+path)
	w.must(err)
	p, _ := kin.As[*Part](o)
	return p
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) expect(got, want any) {
	w.Helper()
	if got != want {
		w.Errorf("\n got %v\nwant %v", got, want)
	}
}

// snapshot describes the identity, state and values of every object.
func (w *world) snapshot() string {
	var b strings.Builder
	for o := range kin.Walk(w.root) {
		fmt.Fprintf(&b, "%s %p %v", kin.Path(o), o, kin.StateOf(o))
		for _, p := range o.Class().Properties() {
			value, _ := kin.Get[any](o, p.Name)
			if p.Target != nil && !p.List {
				value = fmt.Sprintf("%p", value)
			}
			fmt.Fprintf(&b, " %s=%v", p.Name, value)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for ", what)
		}
	}
}

func encodeWithSecrets[T any](x T) (visit.Node, error) {
	var w visit.Writer
	err := visit.Value(visit.WithSecrets(&w), &x)
	return w.Node(), err
}
