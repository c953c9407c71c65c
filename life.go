package kin

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/timed"
)

// An object comes up through the hooks of its classes, parent first, which register
// clean-ups and goroutines with its life. life_go.go runs the goroutines, and
// life_down.go takes the object down.

func (d *Def[T]) stage() *stage {
	p := d.open()
	if p.stages == nil {
		p.stages = []*stage{{module: p.module}}
	}
	return p.stages[0]
}

func addHook[T any](hooks *[]hook, f func(*T, context.Context) error) {
	*hooks = append(*hooks, func(o *Object, ctx context.Context) error { return f(instance[T](o), ctx) })
}

// OnRealize adds a hook that brings an object into service. The object has its
// name and properties, and its children and link targets are realized. The hook
// may call [Defer], [Go], [Share] and, with its own context, [Add]. The context
// ends when it returns.
func (d *Def[T]) OnRealize(f func(*T, context.Context) error) { addHook(&d.stage().up, f) }

// OnUnrealize adds a hook that stops new work. It runs once each time that this class's
// realize hooks succeeded. Its error is reported but changes nothing. Callers
// may still be using the object, so flush in [Def.OnDrained] and close with [Defer].
func (d *Def[T]) OnUnrealize(f func(*T, context.Context) error) { addHook(&d.stage().down, f) }

// OnDrained adds the hook for the last flush. It runs once each time that this class's
// realize hooks succeeded: after the object's users and goroutines are done, and
// before its clean-ups. Its children and link targets are still in service, and
// its context has the deadline. [Successor] finds an object to pass the rest to.
func (d *Def[T]) OnDrained(f func(*T, context.Context) error) { addHook(&d.stage().drained, f) }

// OnHandOver adds a hook that runs before the realize hooks of an object that
// replaces another T. The old one must stay whole, since the change may yet
// fail: share or duplicate what it has, and take the rest in a function given to
// [Go]. That function starts once the old object has drained, so it sees all
// that the old one was ever given. The old one's clean-ups wait for it, and so
// does the last flush of the new one, should that be replaced in turn.
func (d *Def[T]) OnHandOver(f func(t *T, ctx context.Context, old *T) error) {
	p := d.open()
	p.handOver = append(p.handOver, func(o *Object, ctx context.Context, old *Object) error {
		if old, ok := As[*T](old); ok {
			return f(instance[T](o), ctx, old)
		}
		return nil
	})
}

// Exclusive declares that an object cannot run beside its successor, as when
// both need one device. A [Change] that replaces it makes new users wait in
// [Link.Use], waits for the present ones, and takes it and its children down
// before the successor is realized. If a user does not let go in time, the change
// fails. If the change fails later, the object is realized again.
func (d *Def[T]) Exclusive() { d.open().exclusive = true }

func vetoHook[T any](f func(*T, string, *Object) error) veto {
	return func(o *Object, name string, child *Object) error { return f(instance[T](o), name, child) }
}

// OnAttach adds a hook that may refuse a new child. The child may still fail
// to realize afterwards.
func (d *Def[T]) OnAttach(f func(parent *T, name string, child *Object) error) {
	p := d.open()
	p.attach = append(p.attach, vetoHook(f))
}

// OnDetach adds a hook that may refuse the removal or replacement of a child.
// It is not asked when the parent itself goes.
func (d *Def[T]) OnDetach(f func(parent *T, name string, child *Object) error) {
	p := d.open()
	p.detach = append(p.detach, vetoHook(f))
}

// askVetoes runs the attach or detach hooks of o, within their deadline.
func (o *Object) askVetoes(ctx context.Context, phase string, vetoes []veto, name string, child *Object) error {
	for _, f := range vetoes {
		if err := o.await(ctx, func(context.Context) error { return f(o, name, child) }); err != nil {
			return o.phaseError(fmt.Sprintf("%s %q", phase, name), err)
		}
	}
	return nil
}

// A life is what an object has registered for its life cycle.
type life struct {
	mu       sync.Mutex // guards all of it; taken after treeMu
	cleanups []cleanup
	shares   []*share
	stages   []*stage // whose realize hooks have succeeded
	created  mark     // what was there before realize, and so outlasts a failed change

	queued    []goroutine // for the commit
	handOvers []goroutine // for the end of the predecessor's drain
	tasks     map[*task]struct{}
	inherits  bool // its hand-over hooks are running
	owed      bool // its predecessor has yet to run its handOvers
	serving   bool

	// These need no lock.
	pausing atomic.Pointer[pausing]
	legacy  atomic.Pointer[legacy] // its state, from when it stops until it is realized again
}

// A mark is the lengths of an object's lists at one moment.
type mark struct {
	cleanups, queued int
	endings          lockfree.Mark
}

func (o *Object) life() *life { return &o.ensureNode().life }

type cleanup struct {
	f          func() error
	revertOnly bool // it undoes something that finalizing deals with anyway
}

// Defer registers a clean-up. Clean-ups run in reverse order, once: when o is
// finalized or, for those registered by its realize, when that change fails.
// One that fails does not stop the others. If o is already finalized, f runs now.
func Defer(o Instance, f func() error) {
	if p := handle(o).peer(); p != nil {
		must(p.Register(o.object(), bridge.Callback{Kind: bridge.Defer}, func(context.Context) error { return f() }))
		return
	}
	handle(o).addCleanup(cleanup{f: f})
}

func (o *Object) addCleanup(c cleanup) {
	if !o.tryRetain() {
		o.report(o.phaseError("clean-up", protect(c.f)))
		return
	}
	defer o.Release()
	l := o.life()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, c)
}

// An undoing says which clean-ups are to run.
type undoing uint8

const (
	undoResources undoing = iota // those of Defer; the properties that hooks added stay
	undoAll
)

// runCleanups runs all but the first keep, including any that they register.
func (l *life) runCleanups(keep int, undo undoing) (err error) {
	var passed []cleanup
	for {
		l.mu.Lock()
		last := len(l.cleanups) - 1
		if last < keep {
			slices.Reverse(passed)
			l.cleanups = append(l.cleanups, passed...)
			l.mu.Unlock()
			return err
		}
		c := l.cleanups[last]
		l.cleanups = slices.Delete(l.cleanups, last, last+1)
		l.mu.Unlock()
		if undo == undoAll || !c.revertOnly {
			err = join(err, protect(c.f))
		} else {
			passed = append(passed, c)
		}
	}
}

// undoRealize runs the clean-ups that were registered since realize began.
func (l *life) undoRealize(undo undoing) error {
	l.mu.Lock()
	keep := l.created.cleanups
	l.mu.Unlock()
	return l.runCleanups(keep, undo)
}

// await runs user code of o, and waits for it until ctx or the deadline for
// hooks ends. Code that overruns is left running; see [timed.Call].
func (o *Object) await(ctx context.Context, f func(context.Context) error) error {
	return timed.Call(ctx, o.deadlines().Hook, f)
}

// runHooks runs hooks in order, until one fails.
func (o *Object) runHooks(ctx context.Context, hooks []hook) error {
	for _, f := range hooks {
		if err := f(o, ctx); err != nil {
			return err
		}
	}
	return nil
}

// A realizing is one run of an object's realize hooks. It is also their context,
// which is how Add tells their calls from anyone else's.
type realizing struct {
	context.Context
	o      *Object
	change *Change
	ended  bool           // guarded by treeMu
	adds   sync.WaitGroup // calls of Add that have joined the change
}

type realizingKey struct{}

func (r *realizing) Value(key any) any {
	if key == (realizingKey{}) {
		return r
	}
	return r.Context.Value(key)
}

// beginRealize moves o from the state rest to Realizing. It needs treeMu.
func (o *Object) beginRealize(rest State) error {
	n := o.node.Load()
	if n.departure != nil || !o.advance(rest, Realizing) {
		return o.errorf(ErrBusy, "it is %v", o.state())
	}
	n.inHooks, n.creatorRefs, n.made = true, o.users(), nil
	return nil
}

// realize runs the hooks of an object after beginRealize. If they fail, the
// object stays Realizing, for the change to roll back.
func (o *Object) realize(ctx context.Context, c *Change, predecessor *Object, left *legacy, again bool) error {
	s, r := o.shape(), &realizing{o: o, change: c}
	upgrades := o.upgrades(predecessor)
	if len(s.handOver) == 0 && !upgrades {
		predecessor = nil
	}
	run := func(ctx context.Context) error {
		r.Context, ctx = ctx, r
		defer r.end()
		if again { // the properties that its hooks added are added anew
			o.report(o.phaseError("clean-up", o.life().undoRealize(undoAll)))
		}
		o.markCreated()
		if upgrades {
			o.carryReadOnly(ctx, predecessor)
		}
		return o.start(ctx, s, predecessor, left)
	}
	if len(s.stages) == 0 && predecessor == nil && left == nil && !again {
		o.markCreated()
		r.end()
	} else if err := o.await(ctx, run); err != nil {
		treeMu.Lock()
		r.ended = true
		treeMu.Unlock()
		return o.phaseError("realize", err)
	}
	o.life().legacy.Store(nil)
	o.advance(Realizing, Realized)
	return nil
}

func (o *Object) markCreated() {
	l, endings := o.life(), o.node.Load().markObservers()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.created = mark{len(l.cleanups), len(l.queued), endings}
}

// end runs when the hooks have returned, which may be after their change has
// given up on them. The object can go down only then.
func (r *realizing) end() {
	n := r.o.node.Load()
	treeMu.Lock()
	r.ended = true
	if len(n.made) > 0 {
		treeMu.Unlock()
		r.adds.Wait()
		treeMu.Lock()
	}
	n.inHooks = false
	awaited := n.departure != nil
	treeMu.Unlock()
	if awaited {
		r.o.reconsider()
	}
}

// start runs the hooks that bring o up. It may have a predecessor, and a legacy.
func (o *Object) start(ctx context.Context, s *shape, predecessor *Object, left *legacy) error {
	if left != nil {
		return o.startWith(ctx, s, predecessor, left)
	}
	if err := o.runHandOverHooks(ctx, s, predecessor); err != nil {
		return err
	}
	return o.runRealizeHooks(ctx, s)
}

func (o *Object) runRealizeHooks(ctx context.Context, s *shape) error {
	l := o.life()
	for i, stage := range s.stages {
		if err := stage.enter(ctx, o); err != nil {
			return err
		}
		l.mu.Lock()
		l.stages = s.stages[:i+1]
		l.mu.Unlock()
	}
	return nil
}

// enter runs the realize hooks of a stage. If they succeed, the module that added
// them stays loaded until the stage is left.
func (s *stage) enter(ctx context.Context, o *Object) error {
	entered := false
	if m := s.module; m != nil {
		if !m.Enter() {
			return errorf(ErrUnloaded, "module %s, which extends its class, has just been unloaded", m.id)
		}
		defer func() {
			if !entered {
				m.Exit()
			}
		}()
	}
	err := o.runHooks(ctx, s.up)
	entered = err == nil
	return err
}

func leaveStages(stages []*stage) {
	for _, s := range stages {
		if s.module != nil {
			s.module.Exit()
		}
	}
}

func (o *Object) runHandOverHooks(ctx context.Context, s *shape, predecessor *Object) error {
	if predecessor == nil {
		return nil
	}
	l := o.life()
	setInherits := func(on bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.inherits = on
	}
	setInherits(true)
	defer setInherits(false)
	for _, f := range s.handOver {
		if err := f(o, ctx, predecessor); err != nil {
			return fmt.Errorf("hand-over: %w", err)
		}
	}
	return nil
}

// checkProperties makes sure that an object is fit to be realized.
func (o *Object) checkProperties() error {
	n := o.ensureNode()
	for _, p := range append(slices.Clip(o.shape().props.checked), n.ownProperties()...) {
		if err := p.checkIn(o); err != nil {
			return o.propertyError(p.Name, err)
		}
	}
	return nil
}

// checkIn makes sure that o has a value for p if it must, and that a plain field,
// which its creator may have assigned, passes the checks.
func (p *property) checkIn(o *Object) error {
	if !p.holdsValue() {
		if p.Required && p.slotted() && len(fieldAt[slot](p.at(o)).snapshot()) == 0 {
			return ErrRequired
		}
		return nil
	}
	if p.kind == VarProperty && p.constrained() {
		p.field.bind(p.at(o), o) // so that its refusals name the path
	}
	if !p.Required && p.kind != PlainProperty {
		return nil
	}
	v, err := p.load(o)
	if err != nil {
		return err
	}
	switch {
	case !v.IsZero() && p.kind == PlainProperty:
		return p.checkValue(v)
	case v.IsZero() && p.Required && !o.wasGiven(p) && !p.HasDefault:
		return ErrRequired
	case v.IsZero() && p.HasDefault:
		return p.checkValue(v)
	}
	return nil
}

// notify makes calls that run observers, in order. One that overruns the
// deadline for o's hooks is left behind, and the rest go on without it.
func (o *Object) notify(ctx context.Context, notices []func()) error {
	if len(notices) == 0 {
		return nil
	}
	var next atomic.Int64
	work := func(context.Context) error {
		for i := next.Add(1); int(i) <= len(notices); i = next.Add(1) {
			notices[i-1]()
		}
		return nil
	}
	pending := func() bool { return int(next.Load()) < len(notices) }
	err := o.await(ctx, work)
	if pending() {
		go func() {
			for pending() {
				o.report(o.phaseError("observer", o.await(context.Background(), work)))
			}
		}()
	}
	return o.phaseError("observer of the change", err)
}
