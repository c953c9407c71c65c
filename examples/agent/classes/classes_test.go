package classes

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/kintest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestParse(t *testing.T) {
	for line, want := range map[string]float64{"a:1|c": 1, " a:-2.5|g\r": -2.5, "a:3|c|@0.25": 12, "a:3|ms|@0.5": 3} {
		if m, err := Parse(line, time.Now()); err != nil || m.Name != "a" || m.Value != want {
			t.Errorf("%q: got %v, %v", line, m, err)
		}
	}
	for _, line := range []string{"a", ":1|c", "a:1", "a:x|c", "a:1|x", "a:NaN|g", "a:1e999|c", "a:1|c|@0", "a:1|g|@x", "a:1|c|@2"} {
		if m, err := Parse(line, time.Now()); err == nil {
			t.Errorf("%q: got %v", line, m)
		}
	}
}

func appendTo(t *testing.T, path, text string) {
	f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(t, err)
	defer f.Close()
	f.WriteString(text)
}

func TestCursor(t *testing.T) {
	c := &cursor{path: filepath.Join(t.TempDir(), "log")}
	defer c.Close()
	expect := func(want ...string) {
		t.Helper()
		var got []string
		must(t, c.advance(func(line string) error { got = append(got, line); return nil }))
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect()
	appendTo(t, c.path, "\ufeffone\r\n\ntw")
	expect("one")
	appendTo(t, c.path, "o\n")
	if err := c.advance(func(string) error { return io.ErrShortWrite }); err != io.ErrShortWrite {
		t.Errorf("a refusal gave %v", err)
	}
	expect("two")
	must(t, os.Truncate(c.path, 0))
	appendTo(t, c.path, "three\n")
	expect("three")
	must(t, os.Rename(c.path, c.path+".1"))
	appendTo(t, c.path, "")
	expect()
	appendTo(t, c.path+".1", "four")
	appendTo(t, c.path, "five\n")
	expect("four", "five")
}

// Each run has a tree of its own, as a new process has.
func TestTailAcrossRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	expect := func(bookmark, before, during, want string) {
		t.Helper()
		tree, got := kintest.NewTree(t), ""
		out := kintest.Fake[Sink](tree, sinkFunc(func(m Metric) { got += m.Name }))
		appendTo(t, "log", before)
		in := kintest.Add[TailInput](tree, "in", kintest.Props{"path": "log", "bookmark": bookmark, "out": out})
		appendTo(t, "log", during)
		must(t, kin.Remove(t.Context(), in))
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("", "a:1|c\nb", ":1|c\n", "b")
	expect("", "c:1|c\n", "d:1|c\n", "d")
	expect("place", "e:1|c\n", "f:1|c\n", "f")
	expect("place", "g:1|c\n", "h:1|c\n", "gh")
	must(t, os.Rename("log", "gone"))
	expect("place", strings.Repeat("i:1|c\n", 10), "", "iiiiiiiiii")
	appendTo(t, "log", "j:1|c\n")
	must(t, os.Rename("log", "log.1"))
	expect("place", "k:1|c\n", "", "jk")
	expect("place", "", "", "")
}

// In a script a letter writes a line, "." lets the cursor catch up, "!" does so in a new run
// with a bookmark, and a digit rotates the log: 1 by renaming, 2 by copying and truncating.
func TestRotationLosesNoLine(t *testing.T) {
	for _, script := range []string{
		"a.b1c.", "a.b1c1d.", "a.b11c.", "a.1.b1.c.", "a1b.",
		"a.b2c.", "a.b2cde.", "a.b2.c.", "a.b2c2d.", "a.b2c1d.", "a.2.b.",
		"a.b1c!", "a.b1c1d!", "a.b2cde!", "a.b1!c!", "a.1b.c!", "!a1b!", "a!1!b1!c!",
	} {
		t.Run(script, func(t *testing.T) {
			t.Chdir(t.TempDir())
			clock, want, got := time.Now().Add(time.Hour), "", ""
			write := func(path, text string) { // a file's own time is too coarse to put these in order
				appendTo(t, path, text)
				clock = clock.Add(time.Second)
				must(t, os.Chtimes(path, clock, clock))
			}
			write("log.1", "old\n")
			write("log", "")
			c := &cursor{path: "log"}
			defer func() { c.Close() }()
			must(t, errors.Join(c.resume("place"), c.save("place")))
			for _, step := range script {
				switch step {
				case '!':
					c.Close()
					c = &cursor{path: "log"}
					must(t, c.resume("place"))
					fallthrough
				case '.':
					must(t, errors.Join(c.advance(func(line string) error { got += line; return nil }), c.save("place")))
				case '1', '2':
					os.Rename("log.2", "log.3") // if there is one
					must(t, os.Rename("log.1", "log.2"))
					if step == '1' {
						must(t, os.Rename("log", "log.1"))
					} else {
						text, err := os.ReadFile("log")
						must(t, errors.Join(err, os.Truncate("log", 0)))
						write("log.1", string(text))
					}
					write("log", "")
				default:
					write("log", string(step)+"\n")
					want += string(step)
				}
			}
			if got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestTailKeepsItsPlaceInOneRun(t *testing.T) {
	t.Chdir(t.TempDir())
	tree, ctx, got := kintest.NewTree(t), t.Context(), ""
	out := kintest.Fake[Sink](tree, sinkFunc(func(m Metric) { got += m.Name }))
	newTail := func() *TailInput {
		in := kin.New[TailInput]()
		in.Path, in.Every = "log", time.Hour
		must(t, in.Out.Set(out))
		return in
	}
	appendTo(t, "log", "old:1|c\n")
	in := kintest.Add[TailInput](tree, "in", kintest.Props{"path": "log", "every": time.Hour, "out": out})
	root := kin.Parent(in)
	if err := kin.Add(ctx, root, "second", newTail()); err == nil || !strings.Contains(err.Error(), "/in reads") {
		t.Errorf("a second tail of the file gave %v", err)
	}
	rename := func(c *kin.Change, old, next kin.Instance) error {
		return errors.Join(c.Remove(old), c.Add(root, "renamed", next))
	}
	for _, stage := range []func(*kin.Change, kin.Instance, kin.Instance) error{(*kin.Change).Replace, (*kin.Change).Restart, rename} {
		var c kin.Change
		next := newTail()
		appendTo(t, "log", "a:1|c\nb")
		must(t, errors.Join(stage(&c, in, next), c.Commit(ctx), c.Drain(ctx)))
		appendTo(t, "log", ":1|c\n")
		in = next
	}
	must(t, kin.Remove(ctx, in))
	if got != "ababab" {
		t.Errorf("got %q", got)
	}
}

type sinkFunc func(Metric)

func (f sinkFunc) Push(_ context.Context, m Metric) error { f(m); return nil }

func TestAggregatorHandsOver(t *testing.T) {
	tree, ctx := kintest.NewTree(t), t.Context()
	got := map[string][]float64{}
	out := kintest.Fake[Sink](tree, sinkFunc(func(m Metric) { got[m.Type] = append(got[m.Type], m.Value) }))
	push := func(a *Aggregator, value float64) {
		for _, kind := range []string{"c", "g", "ms"} {
			must(t, a.Push(ctx, Metric{Name: "a", Type: kind, Value: value, Time: time.Unix(int64(value), 0)}))
		}
	}
	old := kintest.Add[Aggregator](tree, "a", kintest.Props{"every": time.Hour, "out": []*kin.Object{out}})
	old.Retain() // as a user does, which delays the hand-over until after the successor's first metrics
	next := kin.New[Aggregator]()
	next.Every = time.Hour
	var c kin.Change
	must(t, errors.Join(next.Out.Set(out), c.Replace(old, next), c.Commit(ctx)))
	push(old, 1)
	push(next, 2)
	old.Release()
	must(t, c.Drain(ctx))
	must(t, kin.Remove(ctx, next))
	for kind, want := range map[string][]float64{"c": {3}, "g": {2}, "ms": {1, 2}} {
		if !slices.Equal(got[kind], want) {
			t.Errorf("%s: got %v, want %v", kind, got[kind], want)
		}
	}
}

func TestHTTPOutputKeepsWhatWasNotAccepted(t *testing.T) {
	var keys, bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		keys, bodies = append(keys, r.Header.Get("Idempotency-Key")), append(bodies, string(body))
		if len(keys) == 1 {
			http.Redirect(w, r, "/login", http.StatusFound)
		}
	}))
	defer server.Close()
	ctx := t.Context()
	o := kintest.Add[HTTPOutput](kintest.NewTree(t), "o", kintest.Props{"url": server.URL, "every": time.Hour, "limit": 2})
	must(t, o.Push(ctx, Metric{Name: "first"}))
	if err := o.flush(ctx); err == nil {
		t.Error("a redirect counted as success")
	}
	must(t, o.Push(ctx, Metric{Name: "second"}))
	if err := o.Push(ctx, Metric{Name: "third"}); err == nil {
		t.Error("the queue passed its limit")
	}
	must(t, kin.Remove(ctx, o))
	if len(keys) != 3 || keys[0] != keys[1] || keys[1] == keys[2] || bodies[0] != bodies[1] || !strings.Contains(bodies[2], "second") {
		t.Errorf("got keys %q and bodies %q", keys, bodies)
	}
}

type unreachable struct{}

func (unreachable) RoundTrip(*http.Request) (*http.Response, error) { return nil, io.ErrClosedPipe }

func TestHTTPOutputKeepsItsQueueInARestart(t *testing.T) {
	client.Transport = unreachable{}
	defer func() { client.Transport = nil }()
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		old := kintest.Add[HTTPOutput](kintest.NewTree(t), "o", kintest.Props{"url": "http://127.0.0.1"})
		must(t, old.Push(ctx, Metric{Name: "a"}))
		next := kin.New[HTTPOutput]()
		next.URL = old.URL
		var c kin.Change
		must(t, c.Restart(old, next))
		if err := errors.Join(c.Commit(ctx), c.Drain(ctx)); !c.Committed() || next.queue.len() != 1 {
			t.Errorf("the successor has %d metrics: %v", next.queue.len(), err)
		}
		next.queue.drain(func(*batch) error { return nil })
	})
}

func TestHTTPOutputIsDegradedWhileTheServerRefuses(t *testing.T) {
	var up atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	o := kintest.Add[HTTPOutput](kintest.NewTree(t), "o", kintest.Props{"url": server.URL, "every": time.Millisecond})
	await := func(want kin.Condition) {
		t.Helper()
		for end := time.Now().Add(time.Minute); kin.HealthOf(o).Condition != want; time.Sleep(time.Millisecond) {
			if time.Now().After(end) {
				t.Fatalf("it is not %v: %+v", want, kin.HealthOf(o))
			}
		}
	}
	must(t, o.Push(t.Context(), Metric{Name: "a"}))
	await(kin.Degraded)
	up.Store(true)
	await(kin.OK)
	if o.Sent.Get() != 1 {
		t.Errorf("sent %d", o.Sent.Get())
	}
}
