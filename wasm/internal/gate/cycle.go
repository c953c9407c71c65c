package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A waiter wants a pass on behalf of calls out, whose passes stay held meanwhile.
type waiter struct {
	tokens []*token
	wants  *Pass
}

// A waitGraph finds deadlocks. Only a caller that is inside one module and
// must wait for another touches it.
type waitGraph struct {
	mu      sync.Mutex
	waiters []*waiter
}

var waits waitGraph

// add records a wait until done is called, unless it could never end.
func (g *waitGraph) add(ctx context.Context, wants *Pass) (done func(), err error) {
	w := &waiter{wants: wants}
	for t := innermost(ctx); t != nil; t = innermost(t.Context) {
		w.tokens = append(w.tokens, t)
	}
	if w.tokens == nil {
		return func() {}, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if names := g.path(wants, w, map[*Pass]bool{}); names != nil {
		return nil, fmt.Errorf("%w: %s -> %s", ErrCycle, names[len(names)-1], strings.Join(names, " -> "))
	}
	g.waiters = append(g.waiters, w)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.waiters = slices.DeleteFunc(g.waiters, func(other *waiter) bool { return other == w })
	}, nil
}

// path names the modules along a chain of waits from a pass to one that w holds.
func (g *waitGraph) path(from *Pass, w *waiter, seen map[*Pass]bool) []string {
	if w.holds(from) {
		return []string{from.gate.name}
	}
	seen[from] = true
	for _, other := range g.waiters {
		if other.holds(from) && !seen[other.wants] {
			if rest := g.path(other.wants, w, seen); rest != nil {
				return append([]string{from.gate.name}, rest...)
			}
		}
	}
	return nil
}

func (w *waiter) holds(p *Pass) bool {
	return slices.ContainsFunc(w.tokens, func(t *token) bool { return t.opener == p && !t.expired.Load() })
}
