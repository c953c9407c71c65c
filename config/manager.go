package config

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/internal/trial"
	"github.com/kin/kin/visit"
)

var (
	// ErrConflict reports that another apply came between a plan and its apply.
	ErrConflict = errors.New("conflict")
	// ErrUnmanaged reports a property that no document has a value for.
	ErrUnmanaged = errors.New("no document manages it")
)

// drainWait is how long an apply waits for the old objects.
const drainWait = time.Second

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
	turn    chan struct{}
	record  atomic.Pointer[record]

	mu     sync.Mutex
	status Status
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

	LastTotals map[Action]int `kin:"last-totals,optional" doc:"how many steps of each action that plan had"`
	Rejections []Rejection    `kin:"rejections,optional" doc:"the last 10 applies that did not take effect, oldest first"`
}

// A Rejection is an apply that was refused, rolled back or in conflict.
type Rejection struct {
	Time  time.Time `kin:"time"`
	Error string    `kin:"error"`
}

const maxRejections = 10

// New returns a manager for the tree of root, which it borrows. The objects of
// documents live in the container /objects, which New adds if it is missing.
// The manager becomes a [kin.Service] of root.
func New(root *kin.Object, options Options) *Manager {
	m := &Manager{root: root, options: options, turn: make(chan struct{}, 1)}
	if m.record.Store(&record{revision: 1}); root != nil {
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

// Status returns the current status. Its plan is shared: do not change it.
func (m *Manager) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := m.status
	status.Revision = m.record.Load().revision
	return status
}

// wait returns the function that ends the turn, which may be called twice.
func (m *Manager) wait(ctx context.Context) (done func(), err error) {
	select {
	case m.turn <- struct{}{}:
		return sync.OnceFunc(func() { <-m.turn }), nil
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", kin.ErrBusy, ctx.Err())
	}
}

// A transaction is one plan, apply or upgrade.
type transaction struct {
	compiler
	modules moduleChange
	order   []*spec
	removed []*spec
	stale   []*kin.Object // of superseded classes, and not the document's to replace
	plan    *Plan
}

func (m *Manager) begin(ctx context.Context, doc *Document) *transaction {
	t := &transaction{modules: moduleChange{loader: m.options.Modules}}
	t.compiler = compiler{
		report: doc.report(),
		ctx:    ctx, doc: doc, root: m.root, before: m.record.Load(),
		classes: classes{}, named: map[string]*kin.Class{},
	}
	if m.root != nil {
		t.objects = kin.ChildOf(m.root, objectsPath[1:])
	}
	return t
}

// prepare checks the document and makes the plan.
func (t *transaction) prepare() error {
	t.checkBlank()
	modules, objects := t.doc.modules.Members, t.doc.objects.Members
	if !t.modules.stageAll(&t.compiler, modules) {
		return t.err() // every use of the missing classes would be reported too
	}
	if len(t.modules.steps())+len(t.dropped) == 0 && t.takeShortcut() {
		t.order = slices.Clone(t.specs)
		slices.Reverse(t.order)
	} else if err := t.compileAll(objects); err != nil {
		return err
	}
	t.plan = &Plan{Revision: t.before.revision}
	t.plan.Steps = append(t.appendSteps(t.modules.steps(), t.removed), append(t.staleSteps(), t.modules.unloadSteps()...)...)
	return nil
}

func (t *transaction) compileAll(objects []visit.Member) error {
	t.compile(objects)
	t.resolveLinks()
	if t.order = t.orderSpecs(); t.problems == nil {
		t.removed = t.diff()
		t.checkRemovals(t.removed)
		t.findStale()
	}
	return t.err()
}

// Plan checks doc against the tree and says what [Manager.Apply] would do now.
// Like [Check] it creates no object, and a refusal is [Problems].
func (m *Manager) Plan(ctx context.Context, doc *Document) (*Plan, error) {
	done, err := m.wait(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	ctx, loaded := trial.Begin(ctx)
	defer loaded.End()
	t := m.begin(ctx, doc)
	if err := errs.Join(t.prepare(), t.modules.abort(ctx)); err != nil {
		return nil, err
	}
	return t.plan, nil
}

// Apply makes the tree match doc: it realizes the new objects, switches links
// and values, and gives the old objects a second to drain. Those that need longer
// go on in the background, delay no later apply, and are listed in the plan.
//
// The plan is nil if the document was refused. If it is not Applied, the tree
// is as it was, or the error says what is down. If it is, the error comes from
// an observer, or from what was retired.
func (m *Manager) Apply(ctx context.Context, doc *Document) (*Plan, error) {
	return m.ApplyAt(ctx, doc, 0)
}

// ApplyAt is Apply, but fails with [ErrConflict] unless the tree is still at
// the revision that a [Plan] gave. Revision 0 matches any.
func (m *Manager) ApplyAt(ctx context.Context, doc *Document, revision uint64) (*Plan, error) {
	return m.transact(ctx, doc, func(t *transaction, change *kin.Change) (func() *record, error) {
		if now := t.before.revision; revision != 0 && revision != now {
			return nil, fmt.Errorf("%w: planned against revision %d, but the tree is at revision %d; plan again", ErrConflict, revision, now)
		}
		err := t.prepare()
		if err == nil {
			t.objects, err = kin.EnsureContainer(ctx, m.root, objectsPath)
		}
		if err == nil {
			err = t.stage(change, t.order, t.removed)
		}
		if err == nil {
			_, err = t.rebuildStale(change)
		}
		return t.commit, err
	})
}

// transact commits what stage puts in a change. Stage sets the plan, and
// returns what makes the next record.
func (m *Manager) transact(ctx context.Context, doc *Document, stage func(*transaction, *kin.Change) (func() *record, error)) (*Plan, error) {
	done, err := m.wait(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	t := m.begin(ctx, doc)
	var change kin.Change
	defer change.Discard()
	next, err := stage(t, &change)
	if err == nil {
		if err = change.Switch(ctx); err != nil && !change.Committed() {
			err = t.blame(nil, err)
		}
	}
	if !change.Committed() {
		change.Discard() // a module cannot unload before its new objects are gone
		return m.count(t.plan, errs.Join(err, t.modules.abort(ctx)))
	}
	r := next()
	r.modules, r.loaded = t.modules.named, t.modules.loaded
	if r.revision = t.before.revision; !t.plan.Empty() {
		r.revision++
	}
	stuck, moduleErr := t.modules.commit(ctx)
	r.loaded = slices.Concat(r.loaded, stuck)
	m.record.Store(r)
	t.plan.Revision, t.plan.Applied = r.revision, true
	done() // a slow request must not hold up the next apply
	err = errs.Join(err, m.drainBriefly(ctx, &change, t.plan))
	t.modules.unloadDrained()
	return m.count(t.plan, errs.Join(err, moduleErr))
}

// drainBriefly gives a committed change's old objects a moment to go. It returns
// their errors so far, and lists in the plan what is left of this or any earlier change.
func (m *Manager) drainBriefly(ctx context.Context, change *kin.Change, plan *Plan) error {
	ctx, cancel := context.WithTimeout(ctx, drainWait)
	defer cancel()
	_ = change.Drain(ctx) // being late is no error of an apply
	stragglers := kin.Draining(m.root)
	for _, s := range stragglers[:min(len(stragglers), maxStatusSteps)] {
		plan.Draining = append(plan.Draining, s.Path+": "+s.Reason)
	}
	return change.Err()
}

// Refuse records in the [Status] a document that was to be applied and could
// not be read.
func (m *Manager) Refuse(err error) { m.count(nil, err) }

func (m *Manager) count(plan *Plan, err error) (*Plan, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &m.status
	switch {
	case errors.Is(err, ErrConflict):
		s.Conflicts++
	case plan == nil:
		s.Refused++
	case plan.Applied:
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
	s.LastTotals = plan.totals()
	if plan == nil || !plan.Applied {
		kept := s.Rejections[max(0, len(s.Rejections)+1-maxRejections):]
		s.Rejections = append(slices.Clip(kept), Rejection{s.LastTime, s.LastError})
	}
	return plan, err
}

// Unset undoes a set by hand: it gives a live property the value that the last
// document gave it or, failing that, the one that the object started with.
// If no document created the object, the error is [ErrUnmanaged].
func (m *Manager) Unset(o *kin.Object, name string) error {
	r := m.record.Load()
	k := r.created(o, kin.Path(o)).key(name)
	if k == nil {
		if _, err := kin.PropertyOf(o, name); err != nil {
			return err
		}
		return &kin.Error{Path: kin.Path(o), Property: name, Err: ErrUnmanaged}
	}
	value := k.base
	if paths, ok := value.([]string); ok && isSlot(k.prop) {
		c := compiler{root: m.root, before: r}
		var err error
		if value, err = c.targets(&spec{obj: o, fate: Keep}, &key{prop: k.prop}, paths); err != nil {
			return &kin.Error{Path: kin.Path(o), Property: name, Err: err}
		}
	}
	return kin.Set(o, name, value)
}
