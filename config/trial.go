package config

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kin/kin"
)

// ErrNoTrial reports that no apply is waiting to be confirmed.
var ErrNoTrial = errors.New("no apply is waiting to be confirmed")

// A Trial is an apply that is undone unless [Manager.Confirm] is called in time.
type Trial struct {
	Revision uint64    `kin:"revision" doc:"that is on trial"`
	Fallback uint64    `kin:"fallback" doc:"the revision that comes back"`
	Deadline time.Time `kin:"deadline"`
}

// An openTrial is guarded by the manager's mu.
type openTrial struct {
	Trial
	fallback *snapshot
	blamed   map[string]bool      // the paths of what it changed, and whether what lies below counts too
	excused  map[*kin.Object]bool // those that had failed before it
	verdict  string               // why it is being undone, once it is
	lost     chan struct{}        // closed when it gets its verdict
	stop     func()
}

// Confirm makes the apply that is on trial final, and returns its revision.
func (m *Manager) Confirm() (uint64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch t := m.trial; {
	case t == nil && m.lastVerdict != "":
		return 0, fmt.Errorf("%w: %s", ErrNoTrial, m.lastVerdict)
	case t == nil:
		return 0, ErrNoTrial
	case t.verdict != "":
		return 0, fmt.Errorf("%w: revision %d is being rolled back, as %s", ErrNoTrial, t.Revision, t.verdict)
	default:
		t.stop()
		m.trial = nil
		return t.Revision, nil
	}
}

// fallbackModules returns the modules of the revision that a new trial would go back to.
func (m *Manager) fallbackModules() []namedModule {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.trial != nil {
		return m.trial.fallback.modules
	}
	return m.record.Load().modules
}

// checkWayBack refuses a trial whose modules have taken the files of its fallback's.
func checkWayBack(fallback, next []namedModule) error {
	for _, old := range fallback {
		for _, m := range next {
			if filepath.Clean(m.Path()) == filepath.Clean(old.Path()) && m.digest != old.digest {
				return fmt.Errorf("the apply could not be rolled back, as a new version of module %s has overwritten %s; give it a name of its own, and put the old one back",
					printable(brief(old.ID)), printable(brief(old.Path())))
			}
		}
	}
	return nil
}

// updateTrial follows a commit. A new revision ends the trial or, if it is on
// trial itself, takes it over, so that the fallback is always a confirmed one.
func (m *Manager) updateTrial(op operation, t *transaction, previous *snapshot) {
	made := t.plan.Revision != t.before.revision
	m.mu.Lock()
	old := m.trial
	switch {
	case op.upgrade,
		op.confirm == 0 && !made && !op.back,
		!made && old == nil:
		m.mu.Unlock()
		return
	case old != nil:
		old.stop()
	}
	m.trial, m.lastVerdict = nil, ""
	if op.confirm == 0 {
		if old != nil && old.verdict != "" && op.back {
			m.lastVerdict = fmt.Sprintf("revision %d was rolled back, as %s", old.Revision, old.verdict)
		}
		m.mu.Unlock()
		return
	}
	next := &openTrial{
		Trial:    Trial{t.plan.Revision, t.before.revision, time.Now().Add(op.confirm)},
		fallback: previous, blamed: map[string]bool{}, excused: map[*kin.Object]bool{}, lost: make(chan struct{}),
	}
	if old != nil {
		next.Fallback, next.fallback, next.blamed = old.Fallback, old.fallback, old.blamed
	}
	next.cover(t)
	ctx, stop := context.WithCancel(m.supervisor.ctx)
	next.stop, m.trial = stop, next
	t.plan.Trial = new(next.Trial)
	m.mu.Unlock()

	m.supervisor.spawn(func(closing context.Context) { m.runTrial(closing, ctx.Done(), next) })
	for path := range t.heldBack {
		m.testify(path, nil)
	}
}

// cover notes the objects whose failure the apply t may cause.
func (trial *openTrial) cover(t *transaction) {
	for _, step := range t.plan.Steps {
		switch k := t.index[step.Path].key(step.Property); {
		case step.Action == Add, step.Action == Replace:
			trial.blamed[step.Path] = true
		case step.Action == Update && k != nil:
			// An edit of a list says nothing about the items that stay.
			trial.blamed[step.Path] = trial.blamed[step.Path] || !isSlot(k.prop)
		}
	}
	for _, o := range t.failed {
		trial.excused[o] = true
	}
}

// testify ends the trial if that is to blame for the failure of o at path.
// The object is nil if it never came to be there.
func (m *Manager) testify(path string, o *kin.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.trial == nil || m.trial.excused[o] {
		return
	}
	for at := path; at != ""; at = parentPath(at) {
		if below, ok := m.trial.blamed[at]; below || ok && at == path {
			m.trial.condemn(path + " failed")
		}
	}
}

func (t *openTrial) condemn(why string) {
	if t.verdict == "" {
		t.verdict = why
		close(t.lost)
	}
}

// runTrial waits for the verdict, and then rolls back until that succeeds or the trial has ended.
func (m *Manager) runTrial(ctx context.Context, ended <-chan struct{}, t *openTrial) {
	select {
	case <-ended:
		return
	case <-t.lost:
	case <-time.After(time.Until(t.Deadline)):
	}
	m.mu.Lock()
	t.condemn("it was not confirmed in time")
	why := t.verdict
	m.mu.Unlock()
	log := kin.Logger(m.root).With("revision", t.Revision, "to", t.Fallback, "because", why)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		plan, err := m.undo(ctx, t, why)
		switch {
		case errors.Is(err, errSuperseded), ctx.Err() != nil:
			return
		case outcomeOf(plan, err) == Applied:
			log.Warn("rolled back")
			return
		}
		log.Error("could not roll back", "err", err)
		select {
		case <-ended:
			return
		case <-time.After(pause):
		}
	}
}

// errSuperseded ends an operation that has lost its purpose, and leaves no record of it.
var errSuperseded = errors.New("superseded")

func (m *Manager) undo(ctx context.Context, t *openTrial, why string) (*Plan, error) {
	doc, err := m.documentOf(t.fallback)
	if err != nil {
		return nil, err
	}
	doc.endsTrial = true
	op := m.applyOperation(doc, ApplyOptions{})
	op.source, op.back = fmt.Sprintf("rollback to revision %d, as %s", t.Fallback, why), true
	op.wanted = func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.trial == t
	}
	return m.transact(ctx, op)
}
