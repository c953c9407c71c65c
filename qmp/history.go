package qmp

import (
	"context"

	"github.com/kin/kin/config"
)

// The commands for going back, which [ServeConfig] answers.
var (
	// ListHistory returns the recent applies, oldest first.
	ListHistory = NewCommand[Empty, []config.Entry]("kin-history")
	// PlanRollback says what a rollback would do.
	PlanRollback = NewCommand[RevisionArgs, config.Plan]("kin-plan-rollback")
	// Rollback brings an earlier revision back. It fails only if nothing changed.
	Rollback = NewCommand[RollbackArgs, ApplyResult]("kin-rollback")
	// Confirm makes the apply that is on trial final, and returns its revision.
	Confirm = NewCommand[Empty, RevisionArgs]("kin-confirm")
	// ListOverrides returns a page of the values that were set by hand.
	ListOverrides = NewCommand[OverridesArgs, Overrides]("kin-list-overrides")
)

// RevisionArgs names a revision.
type RevisionArgs struct {
	Revision uint64 `kin:",optional"` // if 0, the one before the present
}

// RollbackArgs is the arguments of [Rollback].
type RollbackArgs struct {
	RevisionArgs
	At uint64 `kin:",optional"` // if not 0, the revision that PlanRollback gave; the tree must still be at it
}

// OverridesArgs is the arguments of [ListOverrides].
type OverridesArgs struct {
	Offset int `kin:",optional" range:"0.."`
	Limit  int `kin:",optional" range:"0..10000"` // 0 means MaxPage
}

// Overrides is the result of [ListOverrides].
type Overrides struct {
	Entries []config.Override
	Total   int // in the whole list
}

func serveHistory(s *Server, m *config.Manager) {
	ListHistory.Handle(s, func(context.Context, Empty) ([]config.Entry, error) {
		entries := m.History()
		for i := range entries {
			entries[i].Error = printable(entries[i].Error)
		}
		return entries, nil
	})
	PlanRollback.Handle(s, func(ctx context.Context, a RevisionArgs) (config.Plan, error) {
		plan, err := m.PlanRollback(ctx, a.Revision)
		if err != nil {
			return config.Plan{}, err
		}
		return *plan, nil
	})
	Rollback.Handle(s, func(ctx context.Context, a RollbackArgs) (ApplyResult, error) {
		return applyResult(m.Rollback(ctx, a.Revision, a.At))
	})
	Confirm.Handle(s, func(context.Context, Empty) (RevisionArgs, error) {
		revision, err := m.Confirm()
		return RevisionArgs{revision}, err
	})
	ListOverrides.Handle(s, func(_ context.Context, a OverridesArgs) (Overrides, error) {
		all := m.Overrides()
		return Overrides{window(all, a.Offset, a.Limit), len(all)}, nil
	})
}
