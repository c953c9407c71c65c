package kin

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A journal is a service in which parts note their life cycle.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) note(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

// take returns what was noted since the last time.
func (j *journal) take() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := strings.Join(j.lines, ", ")
	j.lines = nil
	return s
}

// inOrders checks that the journal has just the lines of the given sequences,
// and those of each sequence in order. Unrelated objects go down in any order.
func (j *journal) inOrders(t testing.TB, sequences ...string) {
	t.Helper()
	got := j.take()
	lines, wanted := strings.Split(got, ", "), map[string]bool{}
	for _, sequence := range sequences {
		rest := lines
		for line := range strings.SplitSeq(sequence, ", ") {
			i := slices.Index(rest, line)
			if i < 0 {
				t.Fatalf("got %s\nwant in it %s", got, sequence)
			}
			rest, wanted[line] = rest[i+1:], true
		}
	}
	if len(lines) != len(wanted) {
		t.Errorf("got %s\nwant only %q", got, sequences)
	}
}

// Write lets a journal stand in for the log.
func (j *journal) Write(p []byte) (int, error) {
	j.note("%s", p)
	return len(p), nil
}

// A part has one of everything, and hooks that each test fills in.
type part struct {
	Object
	Tag   string          `kin:"tag"`
	Level Var[int]        `kin:"level" range:"0..1000000"`
	Peer  Link[*part]     `kin:"peer"`
	Loose Link[*part]     `kin:"loose,weak"`
	Peers Links[*part]    `kin:"peers"`
	Kids  Children[*part] `kin:"kids"`
	Pulse Signal[int]     `kin:"pulse"`

	up, down                        func(context.Context) error
	ups, downs, finals, handedOvers atomic.Int32
}

func (p *part) note(step string) {
	if j, ok := Service[*journal](p); ok {
		j.note("%s %s%s", step, Path(p), p.Tag)
	}
}

type solePart struct{ part }

var (
	partClass = Define("t-part", func(c *Def[part]) {
		c.OnRealize(func(p *part, ctx context.Context) error {
			if p.up != nil {
				if err := p.up(ctx); err != nil {
					return err
				}
			}
			p.ups.Add(1)
			p.note("up")
			return nil
		})
		c.OnUnrealize(func(p *part, ctx context.Context) error {
			p.downs.Add(1)
			if p.note("down"); p.down != nil {
				return p.down(ctx)
			}
			return nil
		})
		c.OnFinalize(func(p *part) { p.finals.Add(1); p.note("final") })
		c.OnHandOver(func(_ *part, _ context.Context, old *part) error { old.handedOvers.Add(1); return nil })
	})
	_ = Define("t-sole", func(c *Def[solePart]) { c.Exclusive() })

	errBoom = errors.New("boom")
	bg      = context.Background()
	quiet   = slog.New(slog.DiscardHandler)
)

// newTree returns a root that is closed, and must drain, when the test ends.
func newTree(t testing.TB) (*Object, *journal) {
	root, j := NewRoot(), new(journal)
	Provide(root, j)
	Provide(root, quiet)
	t.Cleanup(func() {
		if err := Close(bg, root); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return root, j
}

func tagged(tag string) *part {
	p := New[part]()
	p.Tag = tag
	return p
}

func addPart(t testing.TB, parent Instance, name string) *part {
	t.Helper()
	p := New[part]()
	ok(t, Add(bg, parent, name, p))
	return p
}

var classSerial atomic.Int64

// freshName keeps run-time classes apart under -count.
func freshName(prefix string) string { return fmt.Sprint("t-", prefix, "-", classSerial.Add(1)) }

func freshClass[T any](t testing.TB, parent *Class, configure func(*Def[T])) *Class {
	t.Helper()
	c, err := Subclass(parent, freshName("sub"), configure)
	ok(t, err)
	return c
}

func newOf[T any](t testing.TB, c *Class) *T {
	t.Helper()
	o, err := c.New()
	ok(t, err)
	t.Cleanup(o.Release)
	v, _ := As[*T](o)
	return v
}

func ok(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is[V comparable](t testing.TB, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// refused checks the kind of an error, and that its text has all the parts.
func refused(t testing.TB, err, kind error, parts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Errorf("got error %v, want %v", err, kind)
		return
	}
	for _, p := range parts {
		if !strings.Contains(err.Error(), p) {
			t.Errorf("error %q lacks %q", err, p)
		}
	}
}

func panics(t testing.TB, part string, f func()) {
	t.Helper()
	refused(t, protect(func() error { f(); return nil }), nil, "panic: ", part)
}

func errOf[V any](_ V, err error) error { return err }

func value[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// seeded is rapid.Check with a fixed seed, unless -rapid.seed gives another.
func seeded(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		ok(t, seed.Value.Set("1"))
	}
	ok(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, property)
}

// awaitFinalized waits for a removed object, whose last release does not.
func awaitFinalized(t testing.TB, o Instance) {
	t.Helper()
	if !handle(o).tree().awaitFor(bg, time.Minute, func() bool { return StateOf(o) == Finalized }) {
		t.Fatalf("%s is %v", Path(o), StateOf(o))
	}
}
