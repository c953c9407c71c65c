package config

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kin/kin"
)

// Restarts run beside each other and beside an apply. Each claims the paths that
// it changes and those that it uses, so that only related ones wait. A restart
// takes all its claims or none. An apply, of which there is one at a time, may add
// to its own while it waits. So there is no deadlock. A change by hand claims its
// object as a restart does what it uses.

// yieldAfter is how long an automatic restart may keep waiting one who wants to change
// the same object, perhaps to mend it. To cancel a restart can cost the old object's
// queue and refuse its callers, so nobody else does that, and nobody at once.
const yieldAfter = 2 * time.Second

// A claim is on the object at a path: to change it, or else to rely on it.
type claim struct {
	path   string
	change bool
}

// moduleClasses is claimed like a path. While a module is staged, names may lead
// to classes that are about to be withdrawn.
const moduleClasses = "classes of modules"

type claimTable struct {
	mu     sync.Mutex
	leases map[*lease]bool
	taken  uint64 // how many leases restarts have taken so far

	// The claims of restarts, which are many and small. Those of the one
	// transaction are only in its leases.
	holders map[claim]map[*lease]bool
	applies []*lease
}

// A lease is the claims of one restart or transaction.
type lease struct {
	table  *claimTable
	claims map[claim]bool
	added  []string      // claimed too; they are many, so they enter claims only once a restart asks
	yield  func()        // if not nil, asks its holder to give up
	ended  chan struct{} // closed at its release
}

// rivals returns the leases of restarts that conflict with the claims. It needs mu.
func (t *claimTable) rivals(wanted []claim) []*lease {
	found := map[*lease]bool{}
	for _, c := range wanted {
		maps.Copy(found, t.holders[claim{c.path, true}])
		if c.change {
			maps.Copy(found, t.holders[claim{c.path, false}])
		}
	}
	return slices.Collect(maps.Keys(found))
}

func (l *lease) conflicts(c claim) bool {
	return l.claims[claim{c.path, true}] || c.change && l.claims[claim{c.path, false}]
}

// try returns a lease of the claims for a restart, or else the leases in its way.
func (t *claimTable) try(wanted []claim, yield func()) (*lease, []*lease) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rivals := t.rivals(wanted)
	for _, l := range t.applies {
		for _, path := range l.added {
			l.claims[claim{path, true}] = true
		}
		l.added = nil
		if slices.ContainsFunc(wanted, l.conflicts) {
			rivals = append(rivals, l)
		}
	}
	if len(rivals) > 0 {
		return nil, rivals
	}
	if t.holders == nil {
		t.holders, t.leases = map[claim]map[*lease]bool{}, map[*lease]bool{}
	}
	l := &lease{table: t, claims: map[claim]bool{}, yield: yield, ended: make(chan struct{})}
	for _, c := range wanted {
		if t.holders[c] == nil {
			t.holders[c] = map[*lease]bool{}
		}
		t.holders[c][l], l.claims[c] = true, true
	}
	t.leases[l] = true
	t.taken++
	return l, nil
}

// SteadyObject and SteadyClasses make t a [bridge.Steadier].
func (t *claimTable) SteadyObject(ctx context.Context, path string) (release func(), err error) {
	for {
		l, rivals := t.try([]claim{{path, false}}, nil)
		if l != nil {
			limit := time.AfterFunc(yieldAfter, l.release) // a setter that hangs must not hold up every apply
			return func() { limit.Stop(); l.release() }, nil
		}
		if err := t.await(ctx, rivals, nil); err != nil {
			return nil, err
		}
	}
}

func (t *claimTable) SteadyClasses(ctx context.Context) (release func(), err error) {
	return t.SteadyObject(ctx, moduleClasses)
}

// open returns an empty lease for a transaction.
func (t *claimTable) open() *lease {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := &lease{table: t, claims: map[claim]bool{}, ended: make(chan struct{})}
	t.applies = append(t.applies, l)
	return l
}

// extend adds claims to a transaction's lease, and waits for the restarts in
// their way to end. It reports whether any of the claims is new.
func (l *lease) extend(ctx context.Context, wanted []claim) (grew bool, err error) {
	l.table.mu.Lock()
	before := len(l.claims)
	for _, c := range wanted {
		l.claims[c] = true
	}
	grew, rivals := len(l.claims) > before, l.table.rivals(wanted)
	l.table.mu.Unlock()
	return grew, l.table.await(ctx, rivals, wanted)
}

// askToYield cancels the automatic restarts that change what is wanted for a change.
func (t *claimTable) askToYield(wanted []claim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range wanted {
		for l := range t.holders[c] {
			if c.change && l.yield != nil {
				l.yield()
			}
		}
	}
}

// reserve claims the paths that a plan adds. Their objects are in the tree a
// moment before they are in the record, and a restart would take them for foreign.
func (l *lease) reserve(specs []*spec) {
	var added []string
	for _, s := range specs {
		if s.fate == Add {
			added = append(added, s.path)
		}
	}
	l.table.mu.Lock()
	defer l.table.mu.Unlock()
	l.added = added
}

// await waits for the release of others' leases. Those in the way of the urgent
// claims are asked to yield, unless they end soon.
func (t *claimTable) await(ctx context.Context, others []*lease, urgent []claim) error {
	if len(others) > 0 && urgent != nil {
		defer time.AfterFunc(yieldAfter, func() { t.askToYield(urgent) }).Stop()
	}
	for _, l := range others {
		select {
		case <-l.ended:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", kin.ErrBusy, ctx.Err())
		}
	}
	return nil
}

// release may be called twice, and on nil.
func (l *lease) release() {
	if l == nil {
		return
	}
	t := l.table
	t.mu.Lock()
	defer t.mu.Unlock()
	if l.claims == nil {
		return
	}
	if t.leases[l] {
		for c := range l.claims {
			delete(t.holders[c], l)
			if len(t.holders[c]) == 0 {
				delete(t.holders, c)
			}
		}
	}
	delete(t.leases, l)
	t.applies = slices.DeleteFunc(t.applies, func(other *lease) bool { return other == l })
	l.claims = nil
	close(l.ended)
}

// quiet returns a function that reports whether no restart has run since the call of quiet.
func (t *claimTable) quiet() func() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle, taken := len(t.leases) == 0, t.taken
	return func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return idle && t.taken == taken
	}
}
