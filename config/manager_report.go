package config

import (
	"context"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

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
