package gate

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// through enters g and runs f as a call out.
func through(ctx context.Context, g *Gate, f func(context.Context) error) error {
	p, err := g.Enter(ctx)
	if err != nil {
		return err
	}
	defer p.Leave()
	p.CallOut(ctx, func(ctx context.Context) { err = f(ctx) })
	return err
}

func nothing(context.Context) error { return nil }

func TestCallsNestStrictly(t *testing.T) {
	g := New("m", time.Hour)
	depth := 0 // guarded by the gate alone
	var call func(ctx context.Context, levels int)
	call = func(ctx context.Context, levels int) {
		p, err := g.Enter(ctx)
		if err != nil {
			t.Error(err)
			return
		}
		defer p.Leave()
		if p.Depth() != depth {
			t.Errorf("admitted at depth %d with %d calls inside", p.Depth(), depth)
		}
		depth++
		if levels > 0 {
			p.CallOut(ctx, func(ctx context.Context) {
				var wg sync.WaitGroup
				wg.Go(func() { call(ctx, levels-1) })
				wg.Go(func() { call(ctx, levels-1) })
				call(context.Background(), levels-1)
				wg.Wait()
			})
		}
		depth--
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 10 {
				call(t.Context(), 3)
			}
		})
	}
	wg.Wait()
}

func TestStrangersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, other := New("m", time.Minute), New("other", time.Minute)
		var stale context.Context
		through(t.Context(), g, func(ctx context.Context) error { stale = ctx; return nil })
		release := make(chan struct{})
		defer close(release)
		go through(t.Context(), g, func(context.Context) error { <-release; return nil })
		synctest.Wait()

		if err := through(stale, g, nothing); !errors.Is(err, ErrBusy) {
			t.Errorf("with an expired token: %v", err)
		}
		if err := through(t.Context(), other, func(ctx context.Context) error { return through(ctx, g, nothing) }); !errors.Is(err, ErrBusy) {
			t.Errorf("with another gate's token: %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := through(ctx, g, nothing); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with a deadline: %v", err)
		}
	})
}

func TestCycleFailsOneCaller(t *testing.T) {
	gates := []*Gate{New("a", time.Hour), New("b", time.Hour), New("c", time.Hour)}
	var inside sync.WaitGroup
	inside.Add(len(gates))
	errs := make(chan error)
	for i, g := range gates {
		go func() {
			errs <- through(t.Context(), g, func(ctx context.Context) error {
				inside.Done()
				inside.Wait()
				return through(ctx, gates[(i+1)%len(gates)], nothing)
			})
		}()
	}
	var failed []error
	for range gates {
		if err := <-errs; err != nil {
			failed = append(failed, err)
		}
	}
	if len(failed) != 1 || !errors.Is(failed[0], ErrCycle) || !strings.Contains(failed[0].Error(), "a -> b") {
		t.Errorf("errors: %v", failed)
	}
}

func TestDepthIsLimited(t *testing.T) {
	a, b := New("a", time.Hour), New("b", time.Hour)
	rounds := 0
	var bounce func(context.Context) error
	bounce = func(ctx context.Context) error {
		return through(ctx, a, func(ctx context.Context) error { rounds++; return through(ctx, b, bounce) })
	}
	if err := bounce(t.Context()); !errors.Is(err, ErrDepth) || rounds != MaxDepth {
		t.Errorf("after %d rounds: %v", rounds, err)
	}
}
