package kin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/graph"
)

// A tree lists its pauses by path, so that they also hold for objects that arrive
// later. Whoever changes that list, or adds an object, then brings each object's
// hooks into line with it. Goroutines look at the list themselves.

// A pause is one call of Pause.
type pause struct {
	tree   *tree
	root   *Object
	tops   []string
	ending atomic.Bool   // the resume hooks are running
	over   chan struct{} // closed when they have run
}

// A pausing is what one object has for pauses.
type pausing struct {
	turn   chan struct{} // full while its hooks run
	paused atomic.Bool   // its pause hooks were the last to run

	mu   sync.Mutex
	runs map[*task]struct{} // the calls of functions that a pause waits for
}

// A runKey finds, in a context, the task of a call that a pause waits for.
type runKey struct{}

// OnPause adds a hook that stops what the object does by itself, and returns when
// that has stopped. An object's pause and resume hooks alternate, though it may go
// down while paused. A goroutine of [GoPausable] needs neither.
func (d *Def[T]) OnPause(f func(*T, context.Context) error) { addHook(&d.open().pause, f) }

// OnResume adds the hook that undoes that of [Def.OnPause], even if that one failed.
func (d *Def[T]) OnResume(f func(*T, context.Context) error) { addHook(&d.open().resume, f) }

// GoPausable is [Go] for work that [Pause] and snapshots must stop, such as a CPU's.
// A pause cancels the context and waits for f to return; resuming calls f again. So
// f keeps its position in the object, and must return promptly even when it is idle.
func GoPausable(obj Instance, f func(context.Context) error) {
	o, g := handle(obj), goroutine{f: f, pc: callerPC()}
	if p := o.peer(); p != nil {
		must(p.Register(o, bridge.Callback{Kind: bridge.GoPausable, Site: g.where()}, f))
		return
	}
	o.spawn(g.pausableIn(o))
}

// pausableIn returns the goroutine that calls g's function whenever o is not paused.
func (g goroutine) pausableIn(o *Object) goroutine {
	inner := g
	g.pausable, g.f = true, func(ctx context.Context) error {
		for {
			interrupted, err := o.runUnlessPaused(ctx, inner)
			if !interrupted || ctx.Err() != nil || err != nil && !errors.Is(err, context.Canceled) {
				return err
			}
			for p := o.pausedBy(nil); p != nil; p = o.pausedBy(nil) {
				select {
				case <-p.over:
				case <-ctx.Done():
					return nil
				}
			}
		}
	}
	return g
}

// skippedInPauses returns g's function as a tick, which a pause waits for and does not cancel.
func (g goroutine) skippedInPauses(o *Object) func(context.Context) error {
	return func(ctx context.Context) error {
		tick := g
		tick.f = func(run context.Context) error { return g.f(context.WithValue(ctx, runKey{}, run.Value(runKey{}))) }
		_, err := o.runUnlessPaused(ctx, tick)
		return err
	}
}

// runUnlessPaused calls g's function, and reports whether a pause prevented or cancelled that.
func (o *Object) runUnlessPaused(ctx context.Context, g goroutine) (interrupted bool, err error) {
	p, r := o.pausing(), &task{goroutine: g, owner: o, done: make(chan struct{})}
	ctx, r.cancel = context.WithCancelCause(context.WithValue(ctx, runKey{}, r))
	p.mu.Lock()
	p.runs[r] = struct{}{}
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		delete(p.runs, r)
		p.mu.Unlock()
		r.cancel(nil)
		close(r.done)
	}()
	// Pause lists itself and then looks for runs, so one of the two sees the other.
	if o.pausedBy(nil) != nil {
		return true, nil
	}
	err = g.f(ctx)
	return ctx.Err() != nil, err
}

func (o *Object) pausing() *pausing {
	p := &o.life().pausing
	if p.Load() == nil {
		p.CompareAndSwap(nil, &pausing{turn: make(chan struct{}, 1), runs: map[*task]struct{}{}})
	}
	return p.Load()
}

// pausedBy returns a pause that holds for o and that counts, or nil. If counts is nil, all do.
func (o *Object) pausedBy(counts func(*pause) bool) *pause {
	pauses := o.tree().pauses.Load()
	if pauses == nil || len(*pauses) == 0 {
		return nil
	}
	path := Path(o)
	for _, p := range *pauses {
		if (counts == nil || counts(p)) && slices.ContainsFunc(p.tops, func(top string) bool { return graph.Within(path, top) }) {
			return p
		}
	}
	return nil
}

// Paused reports whether a [Pause], save or load holds for o.
func Paused(obj Instance) bool {
	o := handle(obj)
	if p := o.peer(); p != nil {
		return o.ask(p, bridge.Paused, "") != 0
	}
	return o.pausedBy(func(p *pause) bool { return !p.ending.Load() }) != nil
}

// Pause stops what top, its descendants and the objects plugged into them do by
// themselves, users before their targets: it ends the calls of [GoPausable] and runs
// the hooks of [Def.OnPause]. The timers of objects with state skip their ticks.
// Calls from outside still get through. If Pause fails, it has resumed them all.
//
// Pauses nest, and an object that arrives under a paused path starts paused. Only the
// first call of resume has any effect.
func Pause(ctx context.Context, top Instance) (resume func(context.Context) error, err error) {
	o := handle(top)
	if o.peer() != nil {
		return nil, notInModule("pause objects")
	}
	return o.pause(ctx, nil)
}

// pause is Pause for some more paths as well.
func (o *Object) pause(ctx context.Context, more []string) (resume func(context.Context) error, err error) {
	ctx = outlastRun(ctx)
	p := &pause{tree: o.tree(), root: o.root(), tops: more, over: make(chan struct{})}
	treeMu.Lock()
	for _, top := range o.withPlugged() {
		p.tops = append(p.tops, Path(top))
	}
	p.tree.editPauses(func(list []*pause) []*pause { return append(list, p) })
	treeMu.Unlock()

	objects := p.objects()
	defer releaseAll(objects)
	for _, member := range slices.Backward(objects) {
		if err := member.settlePause(ctx); err != nil {
			return nil, join(err, p.end(ctx))
		}
	}
	return p.end, nil
}

// withPlugged returns top and the plugged objects elsewhere that depend on what is
// below it, near or far. It needs treeMu.
func (top *Object) withPlugged() []*Object {
	top.ensureNode()
	tops, seen := []*Object{top}, map[*Object]bool{}
	for i := 0; i < len(tops) && top.where().parent != nil; i++ {
		members := tops[i].subtree()
		for _, o := range members {
			seen[o] = true
		}
		var found []*Object
		for _, o := range members {
			for s := range o.node.Load().holders {
				if user := s.owner; s.orders() && !seen[user] && user.has(flagPlugged) && user.inPlace() && user.isListed() {
					seen[user], found = true, append(found, user)
				}
			}
		}
		slices.SortFunc(found, comparePaths)
		tops = append(tops, found...)
	}
	return tops
}

// outlastRun keeps a pause from cancelling the context of the function that asks for it.
func outlastRun(ctx context.Context) context.Context {
	if ctx.Value(runKey{}) != nil {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

// editPauses needs treeMu.
func (t *tree) editPauses(edit func([]*pause) []*pause) {
	t.pauses.Store(new(edit(slices.Clone(*ensure(&t.pauses)))))
}

// objects retains those that p has work for, targets before their users.
func (p *pause) objects() []*Object {
	treeMu.Lock()
	defer treeMu.Unlock()
	var members []*Object
	for _, path := range p.tops {
		if top := p.root.descend(path); top != nil {
			members = slices.AppendSeq(members, top.descent())
		}
	}
	in := map[*Object]bool{}
	for _, o := range members {
		in[o] = true
	}
	return slices.DeleteFunc(inOrder(members, func(*Object) bool { return true }), func(o *Object) bool {
		return !in[o] || !o.heedsPauses() || !o.tryRetain()
	})
}

func (o *Object) heedsPauses() bool {
	s := o.shape()
	return len(s.pause)+len(s.resume) > 0 || o.life().pausing.Load() != nil
}

// end resumes the objects, however little time ctx has left.
func (p *pause) end(ctx context.Context) (err error) {
	if p.ending.Swap(true) {
		return nil
	}
	defer func() {
		treeMu.Lock()
		defer treeMu.Unlock()
		p.tree.editPauses(func(list []*pause) []*pause { return without(list, p) })
		close(p.over)
	}()
	objects := p.objects()
	defer releaseAll(objects)
	for _, o := range objects {
		err = join(err, o.settlePause(context.WithoutCancel(ctx)))
	}
	return err
}

// settlePause pauses or resumes o, if it is not as the tree's pauses would have it.
func (o *Object) settlePause(ctx context.Context) error {
	p, s := o.pausing(), o.shape()
	if !Paused(o) && !p.paused.Load() {
		return nil
	}
	return o.phaseError("pause or resume", o.await(ctx, func(ctx context.Context) error {
		select {
		case p.turn <- struct{}{}:
			defer func() { <-p.turn }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for o.state() == Realized { // a hook that overran finds that things have moved on
			want := Paused(o)
			if want {
				if err := p.endRuns(ctx); err != nil {
					return err
				}
			}
			if p.paused.Swap(want) == want {
				break
			}
			hooks := s.resume
			if want {
				hooks = slices.Clone(s.pause)
				slices.Reverse(hooks)
			}
			if err := o.runHooks(ctx, hooks); err != nil {
				return err
			}
		}
		return nil
	}))
}

// endRuns cancels the runs, and waits for all but the caller's own.
func (p *pausing) endRuns(ctx context.Context) error {
	p.mu.Lock()
	runs := slices.Collect(maps.Keys(p.runs))
	p.mu.Unlock()
	for _, r := range runs {
		r.cancel(unrealized{ctx})
	}
	own, _ := ctx.Value(runKey{}).(*task)
	return awaitTasks(ctx, without(runs, own))
}
