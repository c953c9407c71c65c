package host

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
)

// When a guest fails its objects fail with it, for good: what they kept in its
// memory is gone. The module starts another guest, for the objects that are
// made from then on, among them those that replace the failed ones.

// The wait before a restart doubles between these. It starts again from the
// least once a guest has run for twice the last wait, and a second at least.
const (
	leastBackOff = 25 * time.Millisecond
	mostBackOff  = 5 * time.Second
)

type restarter struct {
	ctx    context.Context // ends when no more guests are wanted
	cancel context.CancelFunc

	mu      sync.Mutex
	wait    time.Duration
	started time.Time     // the current guest
	due     time.Time     // the next attempt
	attempt chan struct{} // closed when that has ended; nil if none is planned
}

func (r *restarter) init() {
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.started = time.Now()
}

// stop returns once no guest is being started.
func (r *restarter) stop() {
	r.mu.Lock()
	r.cancel()
	attempt := r.attempt
	r.mu.Unlock()
	if attempt != nil {
		<-attempt
	}
}

// Stopped lets go of all that the guest held.
func (g *guest) Stopped(cause error) {
	if !g.ready.Load() {
		return
	}
	crashed := errors.Is(cause, boundary.ErrFailed) && g.current.Load() == g && g.registered.Load()
	if crashed {
		g.cfg.Failed(cause)
		g.planRestart(g)
	}
	g.tables.Lock()
	shadows := g.objects.clear()
	g.tables.Unlock()
	g.lent.forget()
	for _, s := range shadows {
		if s.own() {
			s.fail(cause)
		}
		for range s.held {
			s.object.Release()
		}
	}
}

// planRestart arranges for a guest that has failed to be replaced, unless that is in hand.
func (m *Module) planRestart(failed *guest) {
	r := &m.restarts
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.attempt != nil || r.ctx.Err() != nil || m.cfg.Trial || m.current.Load() != failed {
		return
	}
	if time.Since(r.started) > max(2*r.wait, time.Second) {
		r.wait = 0
	}
	m.planAttempt()
}

// planAttempt needs the restarter's lock.
func (m *Module) planAttempt() {
	r := &m.restarts
	r.wait = min(max(2*r.wait, leastBackOff), mostBackOff)
	r.due, r.attempt = time.Now().Add(r.wait), make(chan struct{})
	go m.restartAfter(r.wait, r.attempt)
}

func (m *Module) restartAfter(wait time.Duration, attempt chan struct{}) {
	r := &m.restarts
	select {
	case <-time.After(wait):
	case <-r.ctx.Done():
	}
	g, err := m.restart(r.ctx)
	r.mu.Lock()
	r.attempt = nil
	if g != nil {
		r.started = time.Now()
		m.current.Store(g)
	}
	wanted := r.ctx.Err() == nil
	if wanted && (g == nil || g.transport.Err() != nil) {
		m.planAttempt()
	}
	r.mu.Unlock()
	defer close(attempt)
	switch {
	case !wanted:
	case err != nil:
		m.cfg.Log.Error("module did not start again", "err", err)
	case g != nil:
		m.cfg.Restarted()
	}
}

// restart returns no guest while another version of the module has its place.
func (m *Module) restart(ctx context.Context) (*guest, error) {
	if ctx.Err() != nil || m.superseded() {
		return nil, nil
	}
	g, described, err := m.startGuest(ctx)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(described, m.described) {
		err = errors.New("it no longer describes the same classes")
	} else {
		err = g.start(ctx)
	}
	if err != nil {
		g.transport.Close()
		return nil, err
	}
	return g, nil
}

func (m *Module) superseded() bool {
	current, _ := kin.LookupModule(m.manifest.ID)
	return current != m.kin
}

// running returns the guest for a new object, or for a call about none. If the
// last has failed and the next is about due, it waits for that.
func (m *Module) running() *guest {
	g := m.current.Load()
	if !errors.Is(g.transport.Err(), boundary.ErrFailed) {
		return g
	}
	m.planRestart(g) // in case this caller has heard of the failure first
	r := &m.restarts
	r.mu.Lock()
	attempt, due := r.attempt, r.due
	r.mu.Unlock()
	if attempt != nil && time.Until(due) < time.Second {
		<-attempt
	}
	return m.current.Load()
}

// fail marks an object whose guest has gone, for whoever can rebuild it.
func (s *shadow) fail(cause error) {
	if kin.HealthOf(s.object).Condition == kin.Failed && s.orphaned.Load() {
		return
	}
	g := s.guest
	if !s.orphaned.Swap(true) {
		g.orphans.Add(1)
		kin.Defer(s.object, func() error { g.orphans.Add(-1); return nil })
	}
	kin.Fail(s.object, g.blame(cause))
}
