package kintest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kin/kin"
)

func TestUnexpectedFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, errBroken := &spy{TB: t}, errors.New("broken")
		tree := NewTree(s)
		run := func(name string, f func(context.Context) error) *Greeter {
			g := Add[Greeter](tree, name, Props{"word": "x"})
			kin.Go(g, f)
			synctest.Wait()
			return g
		}
		run("returns", func(context.Context) error { return errBroken })
		run("panics", func(context.Context) error { panic("oops") })
		run("cancelled", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		if err := tree.AwaitFailure(run("awaited", func(context.Context) error { return errBroken })); err != errBroken {
			t.Errorf("the cause is %v", err)
		}
		// Its removal reports the panic, to a test that does not look.
		_ = kin.Remove(t.Context(), run("late", func(ctx context.Context) error { <-ctx.Done(); panic("oops") }))
		s.cleanup()
		var firstLines []string
		for _, f := range s.failures {
			line, _, _ := strings.Cut(f, "\n")
			firstLines = append(firstLines, line)
		}
		if got, want := fmt.Sprint(firstLines), "[/returns failed: broken /panics failed: panic: oops /late failed: panic: oops]"; got != want {
			t.Fatalf("\n got %s\nwant %s", got, want)
		}
		if !strings.Contains(s.failures[1], "health_test.go") {
			t.Errorf("no stack in %s", s.failures[1])
		}
	})
}
