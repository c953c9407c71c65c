package contract

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/contract/base"
)

// A Fixture is a tree with a journal.
type Fixture struct {
	*testing.T
	Root         *kin.Object
	Journal      *base.Journal
	Logged       Log
	MayLogErrors bool
	way          Way
}

// NewFixture returns a fixture that is torn down with the test.
func NewFixture(t *testing.T) *Fixture {
	f := &Fixture{T: t, Root: kin.NewRoot()}
	kin.Provide(f.Root, slog.New(slog.NewTextHandler(&f.Logged, nil)))
	t.Cleanup(func() {
		f.Must(kin.Close(context.Background(), f.Root))
		if !f.MayLogErrors && strings.Contains(f.Logged.String(), "level=ERROR") {
			t.Errorf("errors were logged:\n%s", &f.Logged)
		}
	})
	f.Journal = f.AddJournal(f.Root, "journal")
	return f
}

// Must ends the test on an error.
func (f *Fixture) Must(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

// Equal compares deeply.
func (f *Fixture) Equal(got, want any) {
	if f.Helper(); !reflect.DeepEqual(got, want) {
		f.Errorf("\n got %#v\nwant %#v", got, want)
	}
}

// AddJournal adds a journal whose title is its name.
func (f *Fixture) AddJournal(parent kin.Instance, name string) *base.Journal {
	j := kin.New[base.Journal]()
	j.Title, j.Token = name, "hush"
	f.Must(kin.Add(f.Context(), parent, name, j))
	return j
}

// New makes a tool that writes to the fixture's journal.
func (f *Fixture) New(class string, props map[string]any) *base.Tool {
	f.Helper()
	o, err := kin.NewByName(class)
	f.Must(err)
	if strings.HasSuffix(class, "drill") {
		f.Must(kin.Set(o, "bit", "steel"))
	}
	f.Must(kin.Set(o, "journal", f.Journal))
	for name, value := range props {
		f.Must(kin.Set(o, name, value))
	}
	tool, _ := kin.As[*base.Tool](o)
	return tool
}

// Add is New, with the tool in the tree and the journal empty.
func (f *Fixture) Add(class string, props map[string]any) *base.Tool {
	f.Helper()
	tool := f.New(class, props)
	f.Must(kin.Add(f.Context(), f.Root, "tool[*]", tool))
	f.Journal.Take()
	return tool
}

// Try has a tool run a command with the fixture's journal.
func (f *Fixture) Try(tool *base.Tool, do, text string) (string, error) {
	return base.Run.Send(f.Context(), tool, base.Command{Do: do, Text: text, With: f.Journal})
}

// Do is Try for a command that must succeed.
func (f *Fixture) Do(tool *base.Tool, do string) string {
	f.Helper()
	out, err := f.Try(tool, do, "")
	f.Must(err)
	return out
}

func get[V any](f *Fixture, o kin.Instance, name string) V {
	f.Helper()
	v, err := kin.Get[V](o, name)
	f.Must(err)
	return v
}

// A Log is a buffer that is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Eventually ends the test unless something comes true within a minute.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Hears waits until the journal has had as many lines as are given, and compares them.
func (f *Fixture) Hears(want ...string) {
	f.Helper()
	var got []string
	Eventually(f, "the journal has "+strings.Join(want, "; "), func() bool {
		got = append(got, f.Journal.Take()...)
		return len(got) >= len(want)
	})
	f.Equal(got, want)
}

// Replace puts a successor in the place of an object, and waits until that has gone.
func (f *Fixture) Replace(old, successor kin.Instance) {
	f.Helper()
	var c kin.Change
	f.Must(c.Replace(old, successor))
	f.Must(c.Commit(f.Context()))
	f.Must(c.Drain(f.Context()))
}

// Gives runs a command, which in the ways listed must be refused instead.
func (f *Fixture) Gives(tool *base.Tool, do, text, want string, refusedIn ...Way) {
	f.Helper()
	got, err := f.Try(tool, do, text)
	if !slices.Contains(refusedIn, f.way) {
		f.Equal([]any{got, err}, []any{want, nil})
	} else if !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, fs.ErrPermission) {
		f.Errorf("%s: got %q, %v; want a refusal", do, got, err)
	} else if strings.HasPrefix(err.Error(), "panic: ") { // as a function with no error refuses, which is logged
		f.MayLogErrors = true
	}
}
