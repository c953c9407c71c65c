package config

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/internal/trial"
)

var (
	// ErrConflict reports that another apply, or a set, came between a plan and its apply.
	ErrConflict = errors.New("conflict")
	// ErrUnmanaged reports an object or property that no document has a say in.
	ErrUnmanaged = errors.New("no document manages it")
)

// Options are the optional parts of a [Manager].
type Options struct {
	// Modules loads the modules that documents name. If it is nil, a document
	// that names one is refused.
	Modules ModuleLoader
}

// A Manager applies documents to one tree, and remembers what they created.
// Make one for each tree. Its methods are safe for concurrent use: plans and
// applies take turns, waiting until their context ends, so a hook that runs
// within one must not start another.
type Manager struct {
	root    *kin.Object
	options Options
	record  atomic.Pointer[record]

	turn      turn
	plansSeen map[planKey]overwrites // guarded by the turn

	claims     claimTable
	supervisor *supervisor // nil without a tree
	history    history

	mu          sync.Mutex
	status      Status
	hooks       []func(context.Context, *Plan, error) // see AfterApply
	trial       *openTrial
	lastVerdict string // on the last trial, if it was rolled back
}

// New returns a manager for the tree of root, which it borrows. The objects of
// documents live in the container /objects, which New adds if it is missing.
// The manager becomes a [kin.Service] of root, and until the tree is closed it
// rebuilds those objects when they fail. If root is nil the manager can only
// plan, which is a [Check] that also gives hints.
func New(root *kin.Object, options Options) *Manager {
	m := &Manager{root: root, options: options, plansSeen: map[planKey]overwrites{}}
	m.turn.held = make(chan struct{}, 1)
	m.history.current, m.history.snapshots = firstSnapshot, map[uint64]*snapshot{}
	m.record.Store(&record{revision: 1})
	if root != nil {
		m.startSupervisor()
		kin.Provide(root, m)
		kin.EnsureContainer(context.Background(), root, objectsPath) // Apply tries again, and reports
	}
	return m
}

// Check reports everything that is wrong with doc, as [Problems], without a
// tree. It creates no object; it has the document's modules describe themselves,
// without their Start. Links to objects that the document does not have count as dangling.
func Check(ctx context.Context, doc *Document, options Options) error {
	_, err := New(nil, options).Plan(ctx, doc)
	return err
}

// Plan checks doc against the tree and says what [Manager.Apply] would do now.
// Like [Check] it creates no object, and a refusal is [Problems].
func (m *Manager) Plan(ctx context.Context, doc *Document) (*Plan, error) {
	done, err := m.turn.take(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer done()
	ctx, loaded := trial.Begin(ctx)
	defer loaded.End()
	t := m.begin(ctx, doc)
	defer t.end()
	if err = t.loadModules(); err == nil {
		err = t.planDocument()
	}
	if err := errs.Join(err, t.modules.abort(ctx)); err != nil {
		return nil, err
	}
	m.notePlan(t)
	return t.plan, nil
}

// Apply makes the tree match doc: it realizes the new objects, switches links
// and values, and gives the old objects a second to drain. Those that need longer
// go on in the background, delay no later apply, and are listed in the plan.
// It also restarts the document's failed objects, but succeeds even if they do not.
//
// The plan is nil if the document was refused. If it is not Applied, the tree
// is as it was, or the error says what is down. If it is, the error comes from
// an observer, or from what was retired.
func (m *Manager) Apply(ctx context.Context, doc *Document) (*Plan, error) {
	return m.ApplyAt(ctx, doc, 0)
}

// ApplyAt is [Manager.ApplyWith] with only a revision.
func (m *Manager) ApplyAt(ctx context.Context, doc *Document, revision uint64) (*Plan, error) {
	return m.ApplyWith(ctx, doc, ApplyOptions{Revision: revision})
}

// ApplyOptions are the conditions of an apply.
type ApplyOptions struct {
	// Revision, if not 0, is the one that a [Plan] gave. The apply fails with
	// [ErrConflict] if the tree is at another, or if it would overwrite a value
	// that was set by hand since the last plan of this document.
	Revision uint64

	// ConfirmWithin, if not 0, puts the apply on [Trial]. It is rolled back
	// after that time, or as soon as an object that it added or changed fails.
	// It is refused if a module's file was overwritten, which leaves no way back.
	ConfirmWithin time.Duration
}

// ApplyWith is Apply under conditions.
func (m *Manager) ApplyWith(ctx context.Context, doc *Document, options ApplyOptions) (*Plan, error) {
	if options.ConfirmWithin < 0 {
		return nil, errors.New("the time to confirm an apply must be positive")
	}
	op := m.applyOperation(doc, options)
	op.source = doc.origin()
	return m.transact(ctx, op)
}

func (m *Manager) applyOperation(doc *Document, options ApplyOptions) operation {
	revision := options.Revision
	return operation{doc: doc, confirm: options.ConfirmWithin, run: func(t *transaction) (*kin.Change, *record, error) {
		err := t.checkRevision(revision)
		if err == nil {
			err = t.loadModules()
		}
		if err == nil && options.ConfirmWithin > 0 {
			err = checkWayBack(m.fallbackModules(), t.modules.named)
		}
		if err != nil {
			return nil, nil, err
		}
		return t.execute(func() error {
			if err := t.planDocument(); err != nil || revision == 0 {
				return err
			}
			err := m.checkOverwrites(t)
			if err != nil {
				t.plan = nil
			}
			return err
		}, t.stageDocument)
	}}
}
