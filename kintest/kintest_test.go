package kintest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
)

type Namer struct{ kin.Object }

var name = kin.NewMethod[Namer, kin.Void, string]("name")

type Greeter struct {
	kin.Object
	Word  string              `kin:"word,required"`
	Out   kin.Link[io.Writer] `kin:"out"`
	Namer kin.Link[*Namer]    `kin:"namer"`
}

// open is a service that counts resources.
type open struct{ atomic.Int32 }

func init() {
	kin.Define("namer", func(c *kin.Def[Namer]) {
		c.Abstract()
		c.Require(name)
	})
	kin.Define("greeter", func(c *kin.Def[Greeter]) {
		c.OnRealize(func(g *Greeter, ctx context.Context) error {
			if n, ok := kin.Service[*open](g); ok {
				n.Add(1)
				kin.Defer(g, func() error { n.Add(-1); return nil })
			}
			if g.Out.Get() == nil {
				return nil
			}
			who, err := name.Send(ctx, g.Namer.Get(), kin.Void{})
			fmt.Fprint(g.Out.Get(), g.Word, " ", who)
			return err
		})
	})
}

func TestFakes(t *testing.T) {
	for _, who := range []string{"a", "b", "c"} {
		t.Run(who, func(t *testing.T) {
			t.Parallel()
			tree := NewTree(t)
			var out bytes.Buffer
			namer := Stub(tree, func(c *kin.Def[Namer]) {
				kin.Implement(c, name, func(*Namer, context.Context, kin.Void) (string, error) { return who, nil })
			})
			Add[Greeter](tree, "greeter", Props{"word": "hello", "out": Fake(tree, &out), "namer": kin.Path(namer)})
			if out.String() != "hello "+who {
				t.Errorf("got %q", &out)
			}
			if _, err := TryAdd[Greeter](tree, "mute", nil); !errors.Is(err, kin.ErrRequired) {
				t.Errorf("without a word: %v", err)
			}
		})
	}
}

// A spy is a test whose failures are collected.
type spy struct {
	testing.TB
	cleanup  func()
	failures []string
}

func (s *spy) Cleanup(f func())          { s.cleanup = f }
func (s *spy) Errorf(f string, a ...any) { s.failures = append(s.failures, fmt.Sprintf(f, a...)) }

func TestLeaks(t *testing.T) {
	defer func(old time.Duration) { patience = old }(patience)
	patience = 10 * time.Millisecond
	s := &spy{TB: t}
	tree := NewTree(s)
	Add[Greeter](tree, "fine", Props{"word": "x"})
	held := Add[Greeter](tree, "held", Props{"word": "x"})
	held.Retain()
	defer held.Release()
	if err := kin.Remove(t.Context(), held); err != nil {
		t.Fatal(err)
	}
	s.cleanup()
	if want := "leak: /held (greeter) is unrealized, with a retain count of 1"; !slices.Contains(s.failures, want) {
		t.Errorf("got %q, want %q", s.failures, want)
	}
}

func TestFailEachStep(t *testing.T) {
	for range 2 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			var faults []string
			FailEachStep(t, func(t *testing.T, tree *Tree) func() error {
				faults = append(faults, t.Name()[strings.LastIndex(t.Name(), "/")+1:])
				resources := new(open)
				kin.Provide(tree.Root, resources)
				tree.AfterClose(func() {
					if n := resources.Load(); n != 0 {
						t.Errorf("%d resources are open", n)
					}
				})
				Add[Greeter](tree, "g", Props{"word": "old"})
				return func() error {
					next := kin.New[Greeter]()
					next.Word = "new"
					var change kin.Change
					defer change.Discard()
					if err := change.Replace(kin.ChildOf(tree.Root, "g"), next); err != nil {
						return err
					}
					return change.Commit(t.Context())
				}
			})
			want := "error_hand-over_g error_before_realize_g error_after_realize_g error_unrealize_g error_unrealize_g#01"
			want = "no_fault no_fault_again " + want + " " + strings.ReplaceAll(want, "error", "panic")
			if got := strings.Join(faults, " "); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}
