// Package gate admits one caller at a time to a module, and lets that caller
// back in while the module is calling out.
//
// Calls into one instance must nest strictly, or callers would resume each
// other's frames. So the gate stays held during a call out, and each call out
// opens a token: a lock of its own, which calls made on its behalf take in
// turn, from any number of goroutines, until the call out returns.
package gate

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kin/kin/internal/boundary"
)

// MaxDepth is how deeply calls into one module may nest.
const MaxDepth = 1 << depthBits

const depthBits = 7

// Reasons for which Enter fails, beside those of its context.
var (
	ErrCycle = errors.New("modules are waiting for each other")
	ErrBusy  = boundary.ErrBusy
	ErrDepth = fmt.Errorf("calls into the module nest more than %d deep", MaxDepth)
)

// A Gate guards one instance. It is safe for concurrent use.
type Gate struct {
	name       string
	id         uint64
	patience   time.Duration
	outer      Pass
	open       [MaxDepth]atomic.Pointer[token] // by the depth of the call that opened it
	invitation atomic.Pointer[invitation]
}

// An invitation lets the steps of the life cycle in by one token, whoever makes them.
type invitation struct {
	tokens  []*token      // the deepest last, which is the one
	changed chan struct{} // closed when another invitation takes its place
}

// invite adds a token or takes it away. Those of a guest's nested calls are
// taken away in any order, since a step may outlast the wait that let it in.
func (g *Gate) invite(t *token, add bool) {
	for {
		old := g.invitation.Load()
		tokens := slices.DeleteFunc(slices.Clone(old.tokens), func(other *token) bool { return other == t })
		if add {
			tokens = append(tokens, t)
		}
		if g.invitation.CompareAndSwap(old, &invitation{tokens, make(chan struct{})}) {
			close(old.changed)
			return
		}
	}
}

// A Pass is the right to run the module at one depth.
type Pass struct {
	gate  *Gate
	depth int
	held  chan struct{} // full while someone has the pass
}

// A token is the context of a call out.
type token struct {
	context.Context
	Pass          // for calls back in
	opener  *Pass // held until the call out returns
	expired atomic.Bool
}

type tokenKey struct{}

func (t *token) Value(key any) any {
	if key == (tokenKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// innermost returns the last token in ctx, or nil.
func innermost(ctx context.Context) *token {
	t, _ := ctx.Value(tokenKey{}).(*token)
	return t
}

var lastID atomic.Uint64

// New returns a gate at which callers wait for patience at most.
func New(name string, patience time.Duration) *Gate {
	g := &Gate{name: name, id: lastID.Add(1), patience: patience}
	g.outer = Pass{gate: g, held: make(chan struct{}, 1)}
	g.invitation.Store(&invitation{changed: make(chan struct{})})
	return g
}

// Enter waits for the caller's turn. The caller must Leave.
func (g *Gate) Enter(ctx context.Context) (*Pass, error) {
	if g.outer.take() {
		return &g.outer, nil
	}
	for {
		t := g.tokenOf(ctx)
		var changed <-chan struct{}
		if boundary.IsStep(ctx) {
			i := g.invitation.Load()
			changed = i.changed
			if last := len(i.tokens) - 1; last >= 0 && (t == nil || t.depth < i.tokens[last].depth) {
				t = i.tokens[last]
			}
		}
		pass := &g.outer
		if t != nil {
			pass = &t.Pass
		}
		if pass.depth >= MaxDepth {
			return nil, ErrDepth
		}
		switch err := pass.wait(ctx, changed); {
		case err == errChanged:
			continue
		case err != nil:
			return nil, err
		}
		if t == nil || !t.expired.Load() {
			return pass, nil
		}
		pass.Leave()
	}
}

// TryEnter returns the outermost pass, or nil if any call is under way.
func (g *Gate) TryEnter() *Pass {
	if g.outer.take() {
		return &g.outer
	}
	return nil
}

// tokenOf returns the deepest live token of g on whose behalf the caller
// runs, or nil if it is a stranger.
func (g *Gate) tokenOf(ctx context.Context) *token {
	t := innermost(ctx)
	for t != nil && (t.gate != g || t.expired.Load()) {
		t = innermost(t.Context)
	}
	depth := 0
	if t != nil {
		depth = t.depth
	}
	// Release, setters and observers have no context, but their stack tells.
	if depth < MaxDepth && g.open[depth].Load() != nil {
		for tag := range stackTags {
			if opened := int(tag % MaxDepth); tag>>depthBits == g.id && opened >= depth {
				return g.open[opened].Load()
			}
		}
	}
	return t
}

// Depth is the number of calls into the module that enclose this one.
func (p *Pass) Depth() int { return p.depth }

// Leave gives the pass up.
func (p *Pass) Leave() { <-p.held }

// CallOut runs f, which may re-enter the gate: with the context it is given,
// or with any context on the same goroutine. CallOut returns when f has and
// no call made on its behalf is left inside.
func (p *Pass) CallOut(ctx context.Context, f func(context.Context)) {
	g := p.gate
	t := &token{Context: ctx, opener: p, Pass: Pass{gate: g, depth: p.depth + 1, held: make(chan struct{}, 1)}}
	g.open[p.depth].Store(t)
	defer func() {
		t.expired.Store(true)
		t.held <- struct{}{}
		g.open[p.depth].Store(nil)
		t.Leave()
	}()
	withTag(g.id<<depthBits|uint64(p.depth), func() { f(t) })
}

// Invite is CallOut for an f that waits for steps of the life cycle. They may
// enter meanwhile, from any goroutine and with any [boundary.Step] context.
func (p *Pass) Invite(ctx context.Context, f func(context.Context)) {
	p.CallOut(ctx, func(ctx context.Context) {
		p.gate.invite(innermost(ctx), true)
		defer p.gate.invite(innermost(ctx), false)
		f(ctx)
	})
}

var errChanged = errors.New("the invitation has changed")

func (p *Pass) take() bool {
	select {
	case p.held <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p *Pass) wait(ctx context.Context, changed <-chan struct{}) error {
	// Most calls take less time than it does to park and wake a goroutine.
	for range 16 {
		if p.take() {
			return nil
		}
		runtime.Gosched()
	}
	done, err := waits.add(ctx, p)
	if err != nil {
		return err
	}
	defer done()
	timer := time.NewTimer(p.gate.patience)
	defer timer.Stop()
	select {
	case p.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-changed:
		return errChanged
	case <-timer.C:
		return fmt.Errorf("%w: no turn came in %v", ErrBusy, p.gate.patience)
	}
}
