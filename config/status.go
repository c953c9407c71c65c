package config

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// maxStatusSteps keeps a Status cheap to poll.
const maxStatusSteps = 1000

// Status is the revision of a tree and the outcomes of its applies.
type Status struct {
	Revision  uint64    `kin:"revision" doc:"starts at 1 and grows with each apply that changes something"`
	Applied   uint64    `kin:"applied" doc:"applies that took effect"`
	Refused   uint64    `kin:"refused" doc:"applies of documents with problems"`
	Failed    uint64    `kin:"failed" doc:"applies that were undone because an object did not realize"`
	Conflicts uint64    `kin:"conflicts" doc:"applies that named an old revision"`
	LastTime  time.Time `kin:"last-time,optional" doc:"when the last apply ended"`
	LastPlan  *Plan     `kin:"last-plan" doc:"of the last apply, if it got as far, with its first 1000 steps"`
	LastSteps int       `kin:"last-steps" doc:"how many steps that plan had"`
	LastError string    `kin:"last-error,optional" doc:"of the last apply"`

	LastDuration  time.Duration `kin:"last-duration,optional" doc:"of the last apply"`
	TotalDuration time.Duration `kin:"total-duration,optional" doc:"of all applies"`

	// These two are pointers so that a Status can be compared.
	LastTotals *map[Action]int `kin:"last-totals" doc:"how many steps of each action that plan had"`
	Rejections *[]Rejection    `kin:"rejections" doc:"the last 10 applies that did not take effect, oldest first"`

	Trial *Trial `kin:"trial" doc:"the apply that is waiting to be confirmed, if any"`
}

// A Rejection is an apply that was refused, failed or was in conflict.
type Rejection struct {
	Time  time.Time `kin:"time"`
	Error string    `kin:"error"`
}

const maxRejections = 10

// Status returns the current status. Its plan and rejections are shared: do not change them.
func (m *Manager) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.status
	status.Revision = m.record.Load().revision
	if m.trial != nil {
		status.Trial = new(m.trial.Trial)
	}
	return status
}

// Refuse records in the [Status] and the history a document that was to be
// applied and could not be read.
func (m *Manager) Refuse(err error) {
	source := "unknown"
	if p, ok := errors.AsType[*Problem](err); ok && p.File != "" {
		source = printable(brief(p.File))
	} else if p, ok := errors.AsType[*fs.PathError](err); ok {
		source = printable(brief(p.Path))
	}
	m.count(m.history.add(source, m.record.Load().revision, nil, err), nil, err)
	m.afterApply(context.Background(), 0, nil, err)
}

// count records the outcome of the apply that has this entry in the history.
func (m *Manager) count(entry *Entry, plan *Plan, err error) (*Plan, error) {
	if err != nil {
		m.history.setError(entry, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &m.status
	switch outcomeOf(plan, err) {
	case Conflicted:
		s.Conflicts++
	case Refused:
		s.Refused++
	case Applied:
		s.Applied++
	default:
		s.Failed++
	}
	if s.LastTime, s.LastPlan, s.LastSteps, s.LastError = time.Now(), nil, 0, ""; plan != nil {
		s.LastSteps = len(plan.Steps)
		s.LastPlan = new(*plan)
		s.LastPlan.Steps = slices.Clone(plan.Steps[:min(s.LastSteps, maxStatusSteps)])
	}
	if err != nil {
		s.LastError = err.Error()
	}
	s.LastTotals = new(plan.totals())
	if plan == nil || !plan.Applied {
		var kept []Rejection
		if s.Rejections != nil {
			kept = (*s.Rejections)[max(0, len(*s.Rejections)+1-maxRejections):]
		}
		s.Rejections = new(append(slices.Clip(kept), Rejection{s.LastTime, s.LastError}))
	}
	return plan, err
}

// Outcomes returns the counts of applies under the names that metrics give them:
// "applied", "refused", "failed" and "conflict".
func (s Status) Outcomes() map[string]uint64 {
	return map[string]uint64{"applied": s.Applied, "refused": s.Refused, "failed": s.Failed, "conflict": s.Conflicts}
}

// AfterApply makes m call f with the results of each apply, rollback and upgrade,
// whether or not it took effect. The call comes before Apply returns but after its
// turn, so f may use the manager, and calls for different applies may overlap.
func (m *Manager) AfterApply(f func(ctx context.Context, plan *Plan, err error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hooks = append(m.hooks, f)
}

// afterApply times an apply whose turn has ended, and tells the program of it.
func (m *Manager) afterApply(ctx context.Context, took time.Duration, plan *Plan, err error) {
	m.mu.Lock()
	m.status.LastDuration = took
	m.status.TotalDuration += took
	hooks := m.hooks
	m.mu.Unlock()
	for _, hook := range hooks {
		failure := errs.Protect(func() error { hook(ctx, plan, err); return nil })
		if p, ok := failure.(*kin.PanicError); ok {
			kin.Logger(m.root).Error("a hook after an apply panicked", "panic", p.Value, "stack", string(p.Stack))
		}
	}
}
