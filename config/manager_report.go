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

// afterApply times an apply whose turn has ended, and tells the program of it.
func (m *Manager) afterApply(ctx context.Context, took time.Duration, plan *Plan, err error) {
	m.mu.Lock()
	m.status.LastDuration = took
	m.status.TotalDuration += took
	m.mu.Unlock()
	if m.options.AfterApply == nil {
		return
	}
	if p, ok := errs.Protect(func() error { m.options.AfterApply(ctx, plan, err); return nil }).(*kin.PanicError); ok {
		kin.Logger(m.root).Error("the hook after an apply panicked", "panic", p.Value, "stack", string(p.Stack))
	}
}
