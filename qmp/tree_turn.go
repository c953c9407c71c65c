package qmp

// Package kin compares and stores a Var or a link in one step. It cannot do that
// for a computed property, whose getter and setter are the program's. So there
// a conditional set has the property to itself among clients. Other sets of it
// may overlap each other.
//
// The program's own sets take no turn. It can change what the getter reads without
// kin, so no turn would cover them all. And they have no context to end a wait, while
// a setter or its observer may well set the property again.

import (
	"context"
	"sync"

	"github.com/kin/kin"
)

// computedSets is shared by all servers, since several may serve one tree.
var computedSets = setTable{active: map[setTarget]*setGroup{}}

type setTable struct {
	mu     sync.Mutex
	active map[setTarget]*setGroup
}

type setTarget struct {
	object   *kin.Object
	property string
}

// A setGroup is the sets of one property that are under way.
type setGroup struct {
	count int
	alone bool
	ended chan struct{}
}

// begin waits until a set may start, and returns the function that ends it.
func (t *setTable) begin(ctx context.Context, target setTarget, alone bool) (end func(), err error) {
	for {
		g, joined := t.join(target, alone)
		if joined {
			return func() { t.leave(target, g) }, nil
		}
		select {
		case <-g.ended:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (t *setTable) join(target setTarget, alone bool) (g *setGroup, joined bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch g = t.active[target]; {
	case g == nil:
		g = &setGroup{alone: alone, ended: make(chan struct{})}
		t.active[target] = g
	case alone, g.alone:
		return g, false
	}
	g.count++
	return g, true
}

func (t *setTable) leave(target setTarget, g *setGroup) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if g.count--; g.count == 0 {
		delete(t.active, target)
		close(g.ended)
	}
}
