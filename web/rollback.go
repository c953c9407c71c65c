package web

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kin/kin/config"
	"github.com/kin/kin/qmp"
)

// A rollbackPlan says what going back to a revision would do.
type rollbackPlan struct {
	config.Plan
	Source string    // of the revision
	Made   time.Time // when the revision was
}

// rollbackArgs has no optional member, so a rollback needs a plan first.
type rollbackArgs struct {
	Revision uint64    `kin:",required" range:"1.."`
	At       uint64    `kin:",required" range:"1.."` // the revision of the plan
	Made     time.Time `kin:",required"`             // as in the plan
}

func (s session) planRollback(ctx context.Context, a qmp.RevisionArgs) (rollbackPlan, error) {
	entry, err := s.findRevision(ctx, a.Revision)
	if err != nil {
		return rollbackPlan{}, err
	}
	plan, err := qmp.PlanRollback.Call(ctx, s.client, a)
	return rollbackPlan{plan, entry.Source, entry.Time}, err
}

func (s session) rollback(ctx context.Context, a rollbackArgs) (qmp.ApplyResult, error) {
	entry, err := s.findRevision(ctx, a.Revision)
	if err != nil {
		return qmp.ApplyResult{}, err
	}
	// A new process gives the same numbers to other documents.
	if !entry.Time.Equal(a.Made) {
		return qmp.ApplyResult{}, errors.New("the program has been started again since the plan; plan again")
	}
	return qmp.Rollback.Call(ctx, s.client, qmp.RollbackArgs{RevisionArgs: qmp.RevisionArgs{Revision: a.Revision}, At: a.At})
}

// findRevision returns the apply that made a revision. So the inspector cannot
// go back to revision 1, which is the empty tree.
func (s session) findRevision(ctx context.Context, revision uint64) (config.Entry, error) {
	history, err := qmp.ListHistory.Call(ctx, s.client, qmp.Empty{})
	if err != nil {
		return config.Entry{}, err
	}
	i := slices.IndexFunc(history, func(e config.Entry) bool { return e.Restorable && e.Revision == revision })
	if i < 0 {
		return config.Entry{}, fmt.Errorf("the history has no document of revision %d", revision)
	}
	return history[i], nil
}
