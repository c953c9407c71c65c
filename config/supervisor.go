package config

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
)

// The pause before a restart doubles from firstPause to longestPause. It starts
// over once the object has stayed up for stayUp. Callers of the object wait out a
// pause that is at most briefPause.
const (
	firstPause   = 100 * time.Millisecond
	briefPause   = 2 * time.Second
	longestPause = 30 * time.Second
	stayUp       = 10 * time.Second
)

// A supervisor decides when to restart what has failed. Each path that has
// failed lately has a goroutine of its own, so none waits for another.
type supervisor struct {
	m   *Manager
	ctx context.Context // ends when the tree closes

	mu      sync.Mutex
	repairs map[string]*repair
	running sync.WaitGroup // added to under mu, until ctx ends
}

// A repair is the care of one path. Its channels have room for one signal.
type repair struct {
	failed, reset chan struct{}

	// Guarded by the supervisor's mu.
	due   time.Time     // of the next attempt, or zero
	pause time.Duration // before that attempt, or with none planned before the next
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (m *Manager) startSupervisor() {
	ctx, stop := context.WithCancel(context.Background())
	s := &supervisor{m: m, ctx: ctx, repairs: map[string]*repair{}}
	m.supervisor = s
	kin.Provide[bridge.Supervisor[*kin.Object]](m.root, s)
	kin.Provide[bridge.Steadier](m.root, &m.claims)
	unwatch := kin.Watch(m.root, kin.HealthChanged, func(e kin.Event) {
		if e.Health.Condition == kin.Failed {
			s.notice(e.Object)
		}
	})
	kin.Go(m.root, func(closing context.Context) error {
		<-closing.Done()
		unwatch()
		s.mu.Lock()
		stop()
		s.mu.Unlock()
		s.running.Wait()
		return nil
	})
}

// spawn runs f in the background, unless the tree has closed. Closing waits for it.
func (s *supervisor) spawn(f func(context.Context)) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Go(func() { f(s.ctx) })
	return true
}

// survey notices the failures at and below o, for when the rules for them have changed.
func (s *supervisor) survey(o *kin.Object) {
	for _, u := range kin.Unhealthy(o) {
		if isFailed(u) {
			s.notice(u)
		}
	}
}

// notice sees to the restart of a failed object.
func (s *supervisor) notice(o *kin.Object) {
	if childAt(o, kin.Path(o)) != o {
		return // the news is old, and must not count against its successor
	}
	s.m.testify(kin.Path(o), o)
	unit, automatic := s.m.record.Load().unitOf(o)
	if automatic {
		path := kin.Path(unit)
		s.tend(path, func(ctx context.Context) error { return s.m.restart(ctx, path, onFailure) })
	}
}

// RepairsSoon makes s a [bridge.Supervisor].
func (s *supervisor) RepairsSoon(o *kin.Object) bool {
	unit, automatic := s.m.record.Load().unitOf(o)
	if !automatic || s.ctx.Err() != nil {
		return false
	}
	path := kin.Path(unit)
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.repairs[path]
	return r == nil || r.pause <= briefPause
}

// tend has attempt called after the pause that is due under this key, and again until it succeeds.
func (s *supervisor) tend(key string, attempt func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	r := s.repairs[key]
	if r == nil {
		r = &repair{failed: make(chan struct{}, 1), reset: make(chan struct{}, 1)}
		s.repairs[key] = r
		s.running.Go(func() { s.run(key, r, attempt) })
	}
	signal(r.failed)
}

func (s *supervisor) run(key string, r *repair, attempt func(context.Context) error) {
	for pause := firstPause; s.awaitFailure(key, r); {
		longer := min(2*pause, longestPause)
		s.schedule(r, time.Now().Add(pause), pause)
		select {
		case <-s.ctx.Done():
			return
		case <-r.reset:
			pause = firstPause
			signal(r.failed)
			continue
		case <-time.After(pause):
		}
		s.schedule(r, time.Time{}, longer)
		select {
		case <-r.failed: // this attempt answers it
		default:
		}
		err := attempt(s.ctx)
		if err != nil {
			signal(r.failed)
		}
		if !errors.Is(err, errYielded) && !errors.Is(err, kin.ErrBusy) {
			pause = longer
		}
	}
}

// errYielded is the cause with which an attempt is cancelled to make way for something that was asked for.
var errYielded = errors.New("it made way for another change")

// awaitFailure reports false, and ends the repair, if none comes for a while.
func (s *supervisor) awaitFailure(key string, r *repair) bool {
	select {
	case <-s.ctx.Done():
		return false
	case <-r.failed:
		return true
	case <-time.After(stayUp):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-r.failed:
		return true
	default:
		delete(s.repairs, key)
		return false
	}
}

func (s *supervisor) schedule(r *repair, due time.Time, pause time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.due, r.pause = due, pause
}

func (s *supervisor) due(key string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.repairs[key]; r != nil {
		return r.due
	}
	return time.Time{}
}

func (s *supervisor) resetBackOff(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.repairs[key]; r != nil {
		signal(r.reset)
	}
}

// afterApply starts the restarts of a plan that has just been committed, and
// forgets the past failures of what it rebuilt. The channel is closed once they have ended.
func (s *supervisor) afterApply(plan *Plan) <-chan struct{} {
	var restarts sync.WaitGroup
	for _, step := range plan.Steps {
		if step.Action == Restart || step.Action == Replace {
			s.resetBackOff(step.Path)
		}
		if step.Action != Restart {
			continue
		}
		restarts.Add(1)
		started := s.spawn(func(ctx context.Context) {
			defer restarts.Done()
			_ = s.m.restart(ctx, step.Path, onApply) // the object's health tells of an error
		})
		if !started {
			restarts.Done()
		}
	}
	s.survey(s.m.root)
	ended := make(chan struct{})
	go func() {
		restarts.Wait()
		close(ended)
	}()
	return ended
}

// restartSteps returns a step for each of the document's objects that has
// failed, and that the other steps leave in place.
func (t *transaction) restartSteps(others []Step) (steps []Step) {
	if t.root == nil {
		return nil
	}
	t.failed = slices.DeleteFunc(kin.Unhealthy(t.root), func(o *kin.Object) bool { return !isFailed(o) })
	if len(t.failed) == 0 {
		return nil
	}
	planned := map[string]bool{}
	for _, step := range others {
		if step.Action == Replace || step.Action == Remove {
			planned[step.Path] = true
		}
	}
	for _, o := range t.failed {
		unit, _ := t.before.unitOf(o)
		if unit == nil {
			continue
		}
		if path := kin.Path(unit); t.before.created(unit, path) != nil && !planned[path] {
			planned[path] = true
			steps = append(steps, Step{Action: Restart, Path: path, Type: unit.Class().Name(), Reason: "it has failed"})
		}
	}
	return steps
}
