package qmp

import (
	"context"
	"time"

	"github.com/kin/kin/config"
)

// The commands for documents, which [ServeConfig] answers.
var (
	// PlanDocument says what applying a document would do.
	PlanDocument = NewCommand[DocumentArgs, config.Plan]("kin-plan")
	// ApplyDocument applies a document. It fails only if nothing changed.
	ApplyDocument = NewCommand[ApplyArgs, ApplyResult]("kin-apply")
	// DumpDocument returns the tree as a document.
	DumpDocument = NewCommand[DumpArgs, string]("kin-dump")
	// ConfigStatus returns the revision and the outcomes of applies.
	ConfigStatus = NewCommand[Empty, config.Status]("kin-config-status")
)

// DocumentArgs is the arguments of [PlanDocument]. The client resolves $env
// and $file; see [config.Document.Source].
type DocumentArgs struct {
	config.Source
}

// ApplyArgs is the arguments of [ApplyDocument].
type ApplyArgs struct {
	config.Source
	Revision uint64 `kin:",optional"` // if not 0, the tree must still be at it

	// ConfirmWithin, if not 0, has the apply rolled back unless [Confirm] follows in that time.
	ConfirmWithin time.Duration `kin:",optional" range:"0s.."`
}

// ApplyResult is the result of [ApplyDocument].
type ApplyResult struct {
	config.Plan
	Warning string `kin:",optional"` // what went wrong as old objects were retired
}

// DumpArgs is the arguments of [DumpDocument].
type DumpArgs struct {
	Format config.Format `kin:",optional"` // YAML if empty
}

// ServeConfig makes s answer the commands for documents, restarts and going back with m.
func ServeConfig(s *Server, m *config.Manager) {
	PlanDocument.Handle(s, func(ctx context.Context, a DocumentArgs) (config.Plan, error) {
		doc, err := m.ParseRemote(a.Source)
		if err != nil {
			return config.Plan{}, err
		}
		plan, err := m.Plan(ctx, doc)
		if err != nil {
			return config.Plan{}, err
		}
		return *plan, nil
	})
	ApplyDocument.Handle(s, func(ctx context.Context, a ApplyArgs) (ApplyResult, error) {
		doc, err := m.ParseRemote(a.Source)
		if err != nil {
			m.Refuse(err)
			return ApplyResult{}, err
		}
		return applyResult(m.ApplyWith(ctx, doc, config.ApplyOptions{Revision: a.Revision, ConfirmWithin: a.ConfirmWithin}))
	})
	DumpDocument.Handle(s, func(_ context.Context, a DumpArgs) (string, error) {
		text, err := m.Dump(a.Format)
		return string(text), err
	})
	ConfigStatus.Handle(s, func(context.Context, Empty) (config.Status, error) { return m.Status(), nil })
	serveHistory(s, m)
	if s.root != nil {
		RestartObject.Handle(s, restartWith(m, tree{s.root}))
	}
}

func applyResult(plan *config.Plan, err error) (ApplyResult, error) {
	if plan == nil || !plan.Applied {
		return ApplyResult{}, err
	}
	result := ApplyResult{Plan: *plan}
	if err != nil {
		result.Warning = printable(err.Error())
	}
	return result, nil
}
