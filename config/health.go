package config

import (
	"slices"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/graph"
)

// Health is the health of an object, as its manager sees it.
type Health struct {
	kin.Health
	NextAttempt time.Time // when it is to be rebuilt; zero if that is under way or not planned
}

// HealthOf is [kin.HealthOf], except that an object which stays because its
// optional replacement did not realize counts as failed. To package kin, which
// would stop a failed object, that one is at most degraded.
func (m *Manager) HealthOf(o kin.Instance) Health {
	h, r := Health{Health: kin.HealthOf(o)}, m.record.Load()
	if h.Condition == kin.Failed {
		if unit, automatic := r.unitOf(kin.ObjectOf(o)); automatic {
			h.NextAttempt = m.supervisor.due(kin.Path(unit))
		}
	} else if len(r.heldBack) > 0 {
		if held := r.heldBack[kin.Path(o)]; held != nil {
			h.Condition, h.Cause, h.Since, h.NextAttempt = kin.Failed, held, held.since, m.supervisor.due(retryKey)
		}
	}
	return h
}

// Unhealthy is [kin.Unhealthy] by the measure of [Manager.HealthOf].
func (m *Manager) Unhealthy(top kin.Instance) []*kin.Object {
	found, held := kin.Unhealthy(top), m.record.Load().heldBack
	if len(held) == 0 {
		return found
	}
	found = slices.DeleteFunc(found, func(o *kin.Object) bool { return held[kin.Path(o)] != nil })
	for path := range held {
		if o := childAt(m.root, path); o != nil && graph.Within(path, kin.Path(top)) {
			found = append(found, o)
		}
	}
	rank := map[*kin.Object]kin.Condition{}
	for _, o := range found {
		rank[o] = m.HealthOf(o).Condition
	}
	slices.SortFunc(found, func(a, b *kin.Object) int {
		if rank[a] != rank[b] {
			return int(rank[b]) - int(rank[a])
		}
		return strings.Compare(kin.Path(a), kin.Path(b))
	})
	return found
}
