package kin

import (
	"context"
	"slices"
	"time"

	"github.com/kin/kin/internal/timed"
	"github.com/kin/kin/internal/track"
)

// This file runs the steps that life_down.go decides on: their goroutines and
// deadlines, and the hooks and clean-ups of each.

// A step is the user code of one phase of a departure, running on a goroutine of
// its own. Once it has overrun its deadline nobody waits for it any longer; if it
// returns after all, its departure goes on from there.
type step struct {
	departure *departure
	drain     *drain // that counts it as running; guarded by treeMu
	name      string
	ctx       timed.Context
	watchdog  *time.Timer // calls giveUp
	extra     bool        // it began after its tree's budget had ended
	overrun   bool

	f    func(context.Context) error
	next *step // that began in the same walk
}

// start needs treeMu.
func (w *walk) start(d *departure, name string, f func(context.Context) error) {
	s := &step{departure: d, drain: d.drain, name: name, f: f}
	d.step = s
	d.drain.addRunning(1)
	deadline, extra := d.drain.tree.stepDeadline(d.o)
	s.ctx.Init(context.WithoutCancel(d.drain.ctx), deadline)
	s.watchdog, s.extra = time.AfterFunc(max(0, time.Until(deadline))+timed.Grace, s.giveUp), extra
	if w.steps == nil {
		w.steps = s
	} else {
		w.lastStep.next = s
	}
	w.lastStep = s
}

// run first starts the next step. So those of a large tree all run side by side
// if they block, but otherwise never have a goroutine each at once.
func (s *step) run() {
	if s.next != nil {
		go s.next.run()
		s.next = nil
	}
	err := timed.ErrGoexit
	defer func() {
		s.ctx.Finish()
		s.fail(err)
		w := lockWalk()
		defer w.unlock()
		s.watchdog.Stop()
		s.departure.step = nil
		w.wake(s.departure)
		if !s.overrun {
			s.drain.addRunning(-1)
		}
	}()
	err = protect(func() error { return s.f(&s.ctx) })
}

func (s *step) fail(err error) {
	if err == nil {
		return
	}
	treeMu.Lock()
	o, dr := s.departure.o, s.drain
	treeMu.Unlock()
	dr.fail(o, o.phaseError(s.name, err))
}

// giveUp stops waiting for a step, unless it has ended.
func (s *step) giveUp() {
	d := s.departure
	treeMu.Lock()
	late := d.step == s && !s.overrun
	s.overrun = s.overrun || late
	treeMu.Unlock()
	if !late {
		return
	}
	<-s.ctx.Done()
	s.fail(&timed.LateError{Cause: context.Cause(&s.ctx)})
	w := lockWalk()
	defer w.unlock()
	if d.step == s {
		w.yield(d, true)
	}
	s.drain.addRunning(-1)
}

// unrealizesQuietly reports whether unrealize would run no user code, given that
// o has no goroutines.
func (o *Object) unrealizesQuietly() bool {
	for _, s := range o.shape().stages {
		if s.down != nil {
			return false
		}
	}
	return !o.involvesObservers()
}

// unrealize runs the hooks of an object that has stopped serving, and waits for its goroutines.
func (o *Object) unrealize(ctx context.Context, course course, tasks []*task) (err error) {
	l := o.life()
	l.mu.Lock()
	stages, observers := l.stages, l.created.endings
	l.mu.Unlock()
	if course == removal {
		observers = 0
		defer o.announce(Unrealized)
	}
	if o.state() != Unrealizing { // it was down already, or never up
		stages = nil
	}
	defer o.advance(Unrealizing, Unrealized)
	if course == removal || o.state() == Unrealizing {
		o.node.Load().endObservers(observers)
	}
	for _, t := range tasks {
		t.cancel(unrealized{ctx})
	}
	err = o.runBackward(ctx, stages, func(s *stage) []hook { return s.down })
	return join(err, awaitTasks(ctx, tasks))
}

func (o *Object) runBackward(ctx context.Context, stages []*stage, of func(*stage) []hook) (err error) {
	for i := len(stages) - 1; i >= 0; i-- {
		hooks := of(stages[i])
		for k := len(hooks) - 1; k >= 0; k-- {
			err = join(err, protect(func() error { return hooks[k](o, ctx) }))
		}
	}
	return err
}

// takeStages returns the stages that are owed their last flush, once.
func (l *life) takeStages() []*stage {
	l.mu.Lock()
	defer l.mu.Unlock()
	stages := l.stages
	l.stages = nil
	return stages
}

// flush runs the drained hooks, and then what the successor has left with o.
func (o *Object) flush(ctx context.Context, h *handOver) (err error) {
	if h != nil {
		defer func() { err = join(err, h.run(ctx)) }()
	}
	stages := o.life().takeStages()
	defer leaveStages(stages)
	return o.runBackward(ctx, stages, func(s *stage) []hook { return s.drained })
}

// undo is the last step of a stop or a rollback.
func (d *departure) undo(ctx context.Context, course course, realized bool) error {
	l := d.o.life()
	leaveStages(l.takeStages())
	if course == stop { // its shared values stay, for its successor or for itself
		d.o.bequeath(ctx)
		err := l.undoRealize(undoResources)
		return join(err, l.releaseShares((*share).isBroken))
	}
	defer d.restore()
	if !realized {
		return nil
	}
	err := l.undoRealize(undoAll)
	return join(err, l.releaseShares(nil))
}

// restore leaves an object that is rolled back as it was before its realize.
func (d *departure) restore() {
	o, n := d.o, d.o.node.Load()
	e := lockTree()
	defer e.unlock()
	if d.course != rollback { // its tree was closed meanwhile
		return
	}
	n.departure = nil
	n.health.Store(nil)
	o.flags.And(^uint32(flagRetired | flagAbsent))
	o.advance(Unrealized, Created)
	o.reopen()
	if n.maker != nil {
		e.withdraw(o)
	}
	e.release(o)
}

// cleanUpUnder runs the clean-ups of an object that only its own goroutines
// still use, and gives those a moment to end.
func (o *Object) cleanUpUnder(tasks []*task) error {
	o.cleanUp()
	ctx, cancel := context.WithTimeout(context.Background(), timed.Grace/2)
	defer cancel()
	_ = awaitTasks(ctx, tasks) // unrealize has named them
	return nil
}

// Finalizing is the end of every object, whether it was ever in service or not.

// finalize ends the life of an object whose last reference was released.
func (o *Object) finalize(i *isa) {
	n, s := o.node.Load(), i.class.shape.Load()
	switch {
	case n == nil && s.finalize == nil && s.props.released == nil:
		o.bury(i)
		o.releaseValues()
	case n != nil && n.owned.Load():
		o.refs.Add(1)
		must(o.errorf(ErrState, "Release of the reference that its parent owns"))
	case o.state() == Realized: // a root that nobody closed
		o.refs.Add(1)
		o.report(o.closeAbandoned(context.Background()))
	default:
		o.runFinalizers(s)
	}
}

// bury makes every later message to o fail, and stops counting it.
func (o *Object) bury(i *isa) {
	p := i.class.count.Load()
	o.isa.Store(&p.dead)
	if i != &i.class.own {
		i.discard()
	}
	if t := track.Current.Load(); t != nil {
		t.Finalized(o)
	}
	p.add(o, -1)
}

// hasFinalizers reports whether o has clean-ups or finalize hooks.
func (o *Object) hasFinalizers() bool {
	l := o.life()
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.cleanups)+len(l.shares) > 0 || o.shape().finalize != nil
}

// finalizesQuietly reports whether finalizing o would run no user code. It needs treeMu.
func (o *Object) finalizesQuietly() bool {
	n := o.node.Load()
	return !o.hasFinalizers() && !o.involvesObservers() && len(n.holders) == 0 &&
		o.values() == nil && o.shape().props.released == nil && o.owedProperties() == nil
}

func (o *Object) finalizeNow() { o.runFinalizers(o.shape()) }

func (o *Object) runFinalizers(s *shape) {
	o.ensureNode()
	defer func() { // even if a hook ends the goroutine
		held := append(o.dropValues(), o.dropEdges()...)
		o.bury(o.isa.Load())
		o.announce(Finalized)
		releaseAll(held)
	}()
	o.cleanUp()
	for _, f := range slices.Backward(s.finalize) {
		o.report(o.phaseError("finalize", protect(func() error { f(o); return nil })))
	}
	o.releaseProperties(s)
}

// cleanUp cuts what could still lead to o, and closes all that it has.
func (o *Object) cleanUp() {
	if w := o.node.Load().weak.Load(); w != nil {
		w.Store(nil)
	}
	o.clearWeakLinks()
	leaveStages(o.life().takeStages())
	o.node.Load().endObservers(0)
	if !o.hasFinalizers() {
		return
	}
	l := o.life()
	err := l.runCleanups(0, undoResources)
	o.report(o.phaseError("clean-up", join(err, l.releaseShares(nil))))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = nil
}
