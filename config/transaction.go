package config

// An apply takes these steps, of which a plan takes the first four:
//
//	load     stage the document's modules (module_change.go)
//	compile  check it against the classes, into a spec for each object (compile.go, link.go)
//	diff     compare each spec with the record and the running object (diff.go)
//	plan     describe what was decided (plan.go)
//	claim    wait for the restarts that concern the same objects (claim.go)
//	stage    put the decisions into one kin.Change, and switch it (stage.go)
//	commit   make the specs the next record, and note it in the history (record.go)

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// drainWait is how long an apply waits for the old objects, and for its restarts.
const drainWait = time.Second

// A transaction is one plan, apply or upgrade. It holds the manager's turn.
type transaction struct {
	compiler
	modules moduleChange
	order   []*spec
	removed []*spec
	stale   []*kin.Object // of superseded classes, and not the document's to replace
	failed  []*kin.Object // when the plan was made
	plan    *Plan

	objectClaims, moduleClaim *lease
}

func (m *Manager) begin(ctx context.Context, doc *Document) *transaction {
	t := &transaction{modules: moduleChange{loader: m.options.Modules}, objectClaims: m.claims.open(), moduleClaim: m.claims.open()}
	t.compiler = compiler{ctx: ctx, doc: doc, root: m.root, before: m.record.Load(), heldBack: map[string]*setback{}}
	t.reset()
	return t
}

// reset forgets the plan so that it can be made again. The staged modules stay,
// and so do the replacements that are held back.
func (t *transaction) reset() {
	t.compiler = t.fresh()
	t.order, t.removed, t.stale, t.plan = nil, nil, nil, nil
	if t.root != nil {
		t.objects = kin.ChildOf(t.root, objectsPath[1:])
	}
}

// end lets the restarts that wait for t go on.
func (t *transaction) end() {
	t.objectClaims.release()
	t.moduleClaim.release()
}

// claimModules keeps restarts from looking up the classes of modules.
func (t *transaction) claimModules() error {
	_, err := t.moduleClaim.extend(t.ctx, []claim{{moduleClasses, true}})
	return err
}

// loadModules stages the document's modules.
func (t *transaction) loadModules() error {
	if err := t.claimModules(); err != nil {
		return err
	}
	if !t.modules.stageAll(&t.compiler, t.doc.modules.Members) {
		t.checkBlank()
		return t.err() // every use of the missing classes would be reported too
	}
	if t.modules.idle() {
		t.moduleClaim.release()
	}
	return nil
}

// planDocument checks the document and makes the plan.
func (t *transaction) planDocument() error {
	t.checkBlank()
	if t.modules.idle() && len(t.heldBack) == 0 && t.takeShortcut() {
		t.order = slices.Clone(t.specs)
		slices.Reverse(t.order)
	} else if err := t.compileAll(t.doc.objects.Members); err != nil {
		return err
	}
	steps := append(t.appendSteps(t.modules.steps(), t.removed), t.staleSteps()...)
	steps = append(steps, t.restartSteps(steps)...)
	steps = append(append(steps, t.heldBackSteps()...), t.modules.unloadSteps()...)
	t.plan = &Plan{Revision: t.before.revision, Steps: steps, Hints: t.hints}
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

// A stager puts a plan into a change, and returns what makes the next record.
type stager func(*kin.Change) (func() *record, error)

func (t *transaction) stageDocument(change *kin.Change) (_ func() *record, err error) {
	t.objects, err = kin.EnsureContainer(t.ctx, t.root, objectsPath)
	if err == nil {
		err = t.stage(change, t.order, t.removed)
	}
	if err == nil {
		_, err = t.rebuildStale(change)
	}
	return t.commit, err
}

// claimPlan makes a plan that no restart can outdate.
func (t *transaction) claimPlan(plan func() error) error {
	for {
		undisturbed := t.objectClaims.table.quiet()
		t.reset()
		if err := plan(); err != nil {
			return err
		}
		t.objectClaims.reserve(t.specs)
		grew, err := t.objectClaims.extend(t.ctx, t.claims())
		if err != nil || !grew || undisturbed() {
			return err
		}
	}
}

// execute plans, stages and switches, and starts over without each optional
// replacement that fails. The change is nil unless it was committed.
func (t *transaction) execute(plan func() error, stage stager) (*kin.Change, *record, error) {
	var failure error
	var failedPlan *Plan
	for {
		if err := t.claimPlan(plan); err != nil && failure != nil {
			t.plan = failedPlan
			return nil, nil, failure // the rest of the document needs that replacement
		} else if err != nil {
			return nil, nil, err
		}
		change, next, err := t.attempt(stage)
		if change.Committed() {
			r := next()
			r.modules, r.loaded = t.modules.named, t.modules.loaded
			return change, r, err
		}
		failure, failedPlan = err, t.plan
		if !t.holdBack(err) {
			return nil, nil, err
		}
	}
}

func (t *transaction) attempt(stage stager) (change *kin.Change, next func() *record, err error) {
	change = new(kin.Change)
	defer change.Discard() // a module cannot unload before its new objects are gone
	if next, err = stage(change); err != nil {
		return change, nil, err
	}
	if err = change.Switch(t.ctx); err != nil && !change.Committed() {
		err = t.blame(nil, err)
	}
	return change, next, err
}

// An operation is an apply, a rollback or an upgrade.
type operation struct {
	doc     *Document
	source  string        // for the history
	confirm time.Duration // see ApplyOptions
	back    bool          // it is a rollback
	upgrade bool          // it has no document
	wanted  func() bool   // if not nil, is asked once it has the turn

	// Run loads modules, and returns what execute does.
	run func(*transaction) (*kin.Change, *record, error)
}

// transact carries an operation out, and records its outcome.
func (m *Manager) transact(ctx context.Context, op operation) (plan *Plan, err error) {
	done, err := m.turn.take(ctx, nil)
	if err != nil {
		return nil, err
	}
	if op.wanted != nil && !op.wanted() {
		done()
		return nil, errSuperseded
	}
	defer func(began time.Time) { m.afterApply(ctx, time.Since(began), plan, err) }(time.Now())
	defer done()
	t := m.begin(ctx, op.doc)
	defer t.end()
	change, r, err := op.run(t)
	if change == nil {
		err = errs.Join(err, t.modules.abort(ctx))
		t.end()
		done()
		return m.count(m.history.add(op.source, t.before.revision, t.plan, err), t.plan, err)
	}
	r.revision = t.before.revision
	if t.plan.changes() {
		r.revision++
	}
	stuck, moduleErr := t.modules.commit(ctx)
	r.loaded = slices.Concat(r.loaded, stuck)
	m.record.Store(r)
	t.plan.Revision, t.plan.Applied = r.revision, true
	if t.plan.changes() && (t.doc.remote || op.back || op.upgrade) { // whoever applies a local document reports that
		kin.Logger(m.root).Info("new revision", "revision", r.revision, "source", op.source)
	}
	for _, hint := range t.plan.Hints {
		kin.Logger(m.root).Warn(hint)
	}
	entry, previous := m.history.commit(op, t)
	m.updateTrial(op, t, previous)
	m.supervisor.resetBackOff(retryKey)
	m.showSetbacks(t.before, r)
	t.end()
	restarted := m.supervisor.afterApply(t.plan)
	done() // a slow request must not hold up the next apply
	err = errs.Join(err, m.waitBriefly(ctx, change, restarted, t.plan))
	t.modules.unloadDrained()
	return m.count(entry, t.plan, errs.Join(err, moduleErr))
}

// waitBriefly gives a committed change's old objects a moment to go, and its
// restarts to end. It returns the old objects' errors so far, and lists in the
// plan what is left of this or any earlier change, and what has failed.
func (m *Manager) waitBriefly(ctx context.Context, change *kin.Change, restarted <-chan struct{}, plan *Plan) error {
	ctx, cancel := context.WithTimeout(ctx, drainWait)
	defer cancel()
	_ = change.Drain(ctx)      // being late is no error of an apply
	spent := map[string]bool{} // a restart that has ended has stopped the failed object, which only waits to be freed
	select {
	case <-restarted:
		for _, step := range plan.Steps {
			if step.Action == Restart {
				spent[step.Path] = true
			}
		}
	case <-ctx.Done():
	}
	stragglers := slices.DeleteFunc(kin.Draining(m.root), func(s kin.Straggler) bool { return spent[s.Path] && isFailed(s.Object) })
	for _, s := range stragglers[:min(len(stragglers), maxStatusSteps)] {
		plan.Draining = append(plan.Draining, s.Path+": "+s.Reason)
	}
	for _, o := range m.Unhealthy(m.root) {
		if h := m.HealthOf(o); h.Condition == kin.Failed && len(plan.Failed) < maxStatusSteps {
			heading := kin.Path(o) + ": " // the error of a hook has it already
			plan.Failed = append(plan.Failed, heading+strings.TrimPrefix(printable(h.Cause.Error()), heading))
		}
	}
	return change.Err()
}
