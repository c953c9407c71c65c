package config

import (
	"context"
	"errors"
	"io/fs"
	"slices"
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

// maxStatusSteps keeps a Status cheap to poll.
const maxStatusSteps = 1000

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

// Status is the revision of a tree and the outcomes of its applies.
type Status struct {
	Revision  uint64    `kin:"revision" doc:"starts at 1 and grows with each apply that changes something"`
	Applied   uint64    `kin:"applied" doc:"applies that took effect"`
	Refused   uint64    `kin:"refused" doc:"applies of documents with problems"`
	Failed    uint64    `kin:"failed" doc:"applies that were rolled back"`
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

// A Rejection is an apply that was refused, rolled back or in conflict.
type Rejection struct {
	Time  time.Time `kin:"time"`
	Error string    `kin:"error"`
}

const maxRejections = 10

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
