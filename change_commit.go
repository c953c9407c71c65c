package kin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/kin/kin/internal/timed"
)

// A commit goes through five stages: validate, stop what must make way
// (change_stop.go), build the new objects unseen, switch, and retire the old
// objects (life_down.go). A failure before the switch rolls back.

// Commit makes the change. It validates it, realizes the new objects unseen,
// switches links and values, starts the new goroutines, and takes the old
// objects down. If it fails before the switch, the tree is as it was, or the error
// says what is down. It returns [ErrBusy] rather than wait for a change that
// touches the same objects.
//
// Commit waits for the hooks of the old objects, but not for their users, and for
// at most a second after ctx ends. The end of ctx cancels nothing after the switch.
func (c *Change) Commit(ctx context.Context) error {
	err := c.run(ctx, true)
	if c.drain == nil {
		return err
	}
	return join(err, c.drain.settle(ctx))
}

// Switch is Commit without the wait for the old objects. Their errors are
// logged, and [Change.Drain] returns them.
func (c *Change) Switch(ctx context.Context) error { return c.run(ctx, false) }

func (c *Change) run(ctx context.Context, attended bool) error {
	c.checkOpen()
	defer c.Discard()
	top := cmp.Or(c.top, c.anyObject())
	if top == nil {
		c.committed = true
		return nil
	}
	c.tree, c.top, c.ctx = top.tree(), top, new(timed.Context)
	c.ctx.Init(ctx, time.Time{})
	ctx = c.ctx
	defer c.ctx.Finish()
	order, err := c.prepare()
	if err == nil {
		err = c.validate(ctx, order)
	}
	if err == nil {
		err = c.awaitOccupants(ctx)
	}
	if err != nil {
		return err
	}
	var setters setterLog
	err = c.makeWay(ctx, order)
	if !errors.Is(err, ErrBusy) { // to give way to another change is no attempt
		c.countRestarts()
	}
	if err == nil {
		err = c.build(ctx, order, true)
	}
	if err == nil {
		err = setters.run(ctx, c.values)
	}
	if err == nil && c.lastStep != nil {
		err = c.lastStep(ctx)
	}
	if err == nil {
		err = c.commit(ctx, attended)
	}
	if c.committed {
		return err
	}
	return join(err, c.abort(ctx, setters))
}

// anyObject returns one of the objects that c changes, or nil.
func (c *Change) anyObject() *Object {
	switch {
	case len(c.adds) > 0:
		return c.adds[0]
	case len(c.removes) > 0:
		return c.removes[0]
	case len(c.links) > 0:
		return c.links[0].slot.owner
	case len(c.values) > 0:
		return c.values[0].o
	}
	return nil
}

// prepare claims the objects, and returns the new ones in the order to realize them.
func (c *Change) prepare() ([]*Object, error) {
	e := lockTree()
	defer e.unlock()
	if c.tree.closing {
		return nil, c.top.errorf(ErrState, "its tree has been closed")
	}
	c.tree.changes = append(c.tree.changes, c)
	if err := c.claim(); err != nil {
		return nil, err
	}
	var r relinking
	err := c.relink(&r, false)
	if err = join(err, c.checkSetting()); err != nil {
		return nil, err
	}
	for _, s := range r.slots {
		if c.isArriving(s.owner) { // its hooks must see the new targets
			e.replace(s, r.items[s])
		}
	}
	c.findOccupants()
	c.joinable = true
	if !slices.ContainsFunc(c.arriving, (*Object).hasDependencies) {
		return slices.Clip(c.arriving), nil
	}
	return inOrder(c.arriving, c.isArriving), nil
}

// countRestarts counts an attempt for each object that c restarts, or replaces after its failure.
func (c *Change) countRestarts() {
	if len(c.leaving) == 0 || len(c.adds) == 0 {
		return
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	for _, o := range c.leaving {
		if (c.restarts[o] || o.failed()) && c.successor(o) != nil {
			h := HealthOf(o)
			h.Restarts++
			o.node.Load().health.Store(&h)
		}
	}
}

// validate runs the checks that are user code.
func (c *Change) validate(ctx context.Context, order []*Object) error {
	err := join(checkAllProperties(ctx, order), c.checkState())
	for _, o := range c.removes {
		if at := o.where(); err == nil {
			err = at.parent.askVetoes(ctx, "detach", at.parent.shape().detach, at.name, o)
		}
	}
	for _, o := range c.adds {
		if at := o.where(); err == nil && at.parent != nil {
			err = at.parent.askVetoes(ctx, "attach", at.parent.shape().attach, at.name, o)
		}
	}
	return err
}

func checkAllProperties(ctx context.Context, objects []*Object) (err error) {
	for _, o := range objects {
		if !slices.ContainsFunc(o.allProperties(), (*property).checkRunsUserCode) {
			err = join(err, protect(o.checkProperties))
			continue
		}
		failure := o.await(ctx, func(context.Context) error { return o.checkProperties() })
		if timed.IsLate(failure) {
			return join(err, o.phaseError("validate", failure))
		}
		err = join(err, failure)
	}
	return err
}

func (p *property) checkRunsUserCode() bool {
	return p.validators != nil || p.computed != nil && p.Required
}

// commit makes the switch, unless the tree has changed so as to forbid it.
// After the switch, its error is that of an observer that has not returned.
func (c *Change) commit(ctx context.Context, attended bool) error {
	e := lockTree()
	var r relinking
	err := c.relink(&r, true)
	if c.tree.closing {
		err = c.top.phaseError("commit", errClosing)
	}
	if err = join(err, c.checkSetting()); err != nil {
		e.unlock()
		return err
	}
	c.committed = true
	realized := slices.DeleteFunc(c.realized, func(o *Object) bool { return !c.isArriving(o) })
	c.moveLeavingUsers(e)
	c.startHealth(realized)
	c.passOn(realized)
	c.retire(ctx, realized, attended)
	c.switchChildren(e, &r)
	c.announceOverlaps(e)
	for _, s := range r.slots {
		e.replace(s, r.items[s])
	}
	if c.drain != nil {
		c.drain.connect()
	}
	home := c.top.root()
	for _, o := range realized {
		o.node.Load().home.Store(home)
		e.post(o, Event{Kind: StateChanged, State: o.state()})
		if h := HealthOf(o); h.Condition != OK {
			e.post(o, Event{Kind: HealthChanged, Health: h})
		}
	}
	c.adds = nil
	c.unclaim()
	treeMu.Unlock()

	notices := append(c.setVars(), e.takeNotices()...)
	for _, o := range realized {
		o.serve()
	}
	err = c.top.notify(ctx, notices)
	e.finish()
	c.Discard()
	if c.drain != nil {
		c.drain.start()
	}
	return err
}

// startHealth gives the new objects their time, and their predecessors' counts of restarts.
func (c *Change) startHealth(realized []*Object) {
	if len(realized) > 0 {
		fresh := &Health{Since: time.Now()}
		for _, o := range realized {
			o.node.Load().health.CompareAndSwap(nil, fresh)
		}
	}
	for _, old := range c.leaving {
		was := HealthOf(old)
		if was.Restarts == 0 {
			continue
		}
		if next := c.successor(old); next != nil {
			h := HealthOf(next)
			h.Restarts = was.Restarts
			if h.Condition == Failed && was.Condition == Failed { // it is still the same outage
				h.Since = was.Since
			}
			next.node.Load().health.Store(&h)
		}
	}
}

// retire gives the leaving objects their departures, which wait for c.drain to
// begin. It needs treeMu.
func (c *Change) retire(ctx context.Context, realized []*Object, attended bool) {
	if len(c.leaving) == 0 {
		return
	}
	c.drain = newDrain(ctx, c.tree, c.leaving[0])
	c.drain.attended = attended
	if c.stopping != nil {
		c.drain.adoptErrors(c.stopping)
	}
	for _, o := range c.leaving {
		c.drain.depart(o, removal)
	}
	for _, o := range realized {
		if h := o.takeHandOver(); h != nil {
			d := c.predecessor(o).node.Load().departure
			d.handOver, d.flushes = h, true
		}
	}
}

func (c *Change) switchChildren(e *edit, r *relinking) {
	swapInList := func(s *slot, old, child *Object) {
		if _, relinked := r.items[s]; s != nil && !relinked {
			e.swapOwned(s, old, child)
		}
	}
	for _, old := range c.removes {
		e.postSubtree(old, Removed)
		old.refs.Add(-1) // the parent's; its departure has another, and has yet to begin
		if c.staged(old.where()) == nil {
			swapInList(old.node.Load().slot, old, nil)
			e.detach(old)
		}
	}
	for _, o := range c.adds {
		if at := o.where(); c.unstage(o) {
			old := at.parent.node.Load().children.Get(at.name)
			swapInList(o.node.Load().slot, old, o)
			e.attach(o, old)
		} else {
			roots[weak.Make(o)] = struct{}{}
		}
		e.postSubtree(o, Added)
	}
}

// setVars stores the staged values of Vars, and returns the calls that tell
// their observers. So all values are in place before any observer hears of one.
func (c *Change) setVars() (notices []func()) {
	for _, v := range c.values {
		if v.prop.kind == VarProperty {
			notices = v.prop.holdObservers(v.o, notices)
			v.prop.field.store(v.prop.at(v.o), v.value)
		}
	}
	return notices
}

// A setterLog is the computed properties that a change has set, with their old
// values. Setters are the only staged sets that can fail, so they run before
// the switch and are undone if it does not come.
type setterLog []valueEdit

func (log *setterLog) run(ctx context.Context, values []valueEdit) error {
	for _, v := range values {
		if v.prop.kind == VarProperty {
			continue
		}
		old, err := v.swapIn(ctx)
		if err != nil {
			return v.o.propertyError(v.prop.Name, err)
		}
		*log = append(*log, old)
	}
	return nil
}

// swapIn runs a setter, and returns the edit that undoes it. A setter that
// succeeds after its change has given up on it is undone at once.
func (v valueEdit) swapIn(ctx context.Context) (undo valueEdit, err error) {
	var mu sync.Mutex
	var stored, abandoned bool
	err = v.o.await(ctx, func(context.Context) error {
		old, err := v.prop.load(v.o)
		if err == nil {
			err = v.prop.store(v.o, v.value)
		}
		if err != nil {
			return err
		}
		mu.Lock()
		late := abandoned
		if stored = !late; stored {
			undo = valueEdit{v.o, v.prop, old}
		}
		mu.Unlock()
		if late {
			v.o.report(v.o.propertyError(v.prop.Name, v.prop.store(v.o, old)))
		}
		return nil
	})
	mu.Lock()
	defer mu.Unlock()
	abandoned = true
	if stored {
		return undo, nil
	}
	return valueEdit{}, err
}

func (log setterLog) undo(ctx context.Context) (err error) {
	for _, v := range slices.Backward(log) {
		if failure := v.o.await(ctx, func(context.Context) error { return v.prop.store(v.o, v.value) }); failure != nil {
			err = join(err, v.o.propertyError(v.prop.Name, fmt.Errorf("keeps its new value: %w", failure)))
		}
	}
	return err
}

// abort rolls a failed change back and ends it. That must finish even if the
// caller cannot wait, so it runs on a goroutine of its own.
func (c *Change) abort(ctx context.Context, setters setterLog) error {
	c.ended = true
	cancelled := ctx.Err() != nil
	var result error
	var done, abandoned bool // guarded by treeMu
	go func() {
		ctx := context.WithoutCancel(ctx)
		err := join(setters.undo(ctx), c.rollBack(ctx, cancelled))
		c.end()
		treeMu.Lock()
		result, done = err, true
		c.tree.signal()
		unheard := abandoned
		treeMu.Unlock()
		if unheard {
			c.top.report(err)
		}
	}()
	c.tree.awaitTeardown(ctx, func() bool { return done })
	treeMu.Lock()
	defer treeMu.Unlock()
	if abandoned = !done; abandoned {
		return stillRollingBack(ctx)
	}
	return result
}

func stillRollingBack(ctx context.Context) error {
	return fmt.Errorf("the change is still being rolled back: %w", context.Cause(ctx))
}

// rollBack takes the new objects down, and brings back what was stopped.
func (c *Change) rollBack(ctx context.Context, cancelled bool) error {
	w := lockWalk()
	c.joinable = false
	c.tree.signal() // a last flush may be waiting for its successor
	dr := c.unbuild(ctx, w, c.takeRealized(), nil)
	w.unlock()
	err := join(c.restartStopped(ctx, dr, cancelled), dr.settle(ctx))
	if c.stopping != nil {
		err = join(err, c.stopping.takeFailures())
	}
	return err
}

// Drain waits until the objects that the change removed are finalized, and
// returns the errors of their clean-ups. When ctx ends or the drain deadline
// passes, it names those that are still held; they go on draining.
// After a commit that failed, it waits for the rollback.
func (c *Change) Drain(ctx context.Context) error {
	dr := c.drain
	if dr == nil {
		if c.tree != nil && !c.tree.await(ctx, func() bool { return !slices.Contains(c.tree.changes, c) }) {
			return stillRollingBack(ctx)
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, dr.limit)
	defer cancel()
	if dr.tree.await(ctx, dr.finished) {
		return dr.errors()
	}
	return join(dr.errors(), unfinished(ctx.Err(), dr))
}

// Err returns the errors that [Change.Drain] would return of the old objects so
// far, without waiting for the rest.
func (c *Change) Err() error {
	if c.drain == nil {
		return nil
	}
	return c.drain.errors()
}
