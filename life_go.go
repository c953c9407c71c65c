package kin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/track"
)

// An object's goroutines hold no reference to it. Whatever takes it down waits
// for them instead, and so can tell them from its users.

// A goroutine is a function given to Go, and the place that gave it.
type goroutine struct {
	f    func(context.Context) error
	pc   uintptr
	site string // instead of pc, for a function in a module

	pausable bool // a pause waits for its work
}

// A task is a goroutine that has started, or one call within it that a pause can end.
type task struct {
	goroutine
	owner  *Object
	cancel context.CancelCauseFunc
	done   chan struct{}
}

type taskKey struct{}

// Go registers a goroutine. It starts when the change that realizes o commits,
// or at once if that has happened; it never starts if the change fails or o is
// past its service. If it panics, or returns an error before it is cancelled,
// the object has failed; see [Fail].
//
// Unrealize cancels its context and waits for it. If it overstays the deadline
// for hooks, it is reported with the line that called Go, and the object's
// clean-ups run, as closing a socket may be what ends it. The object is not
// finalized while it runs.
func Go(o Instance, f func(context.Context) error) { handle(o).spawn(goroutine{f: f, pc: callerPC()}) }

// Every calls f at each interval, for as long as a function given to [Go] would
// run. Calls do not overlap, and one that takes too long skips ticks. An error or
// panic ends the timer, as it ends a goroutine. Unlike Go it also works in a
// sandboxed module. It panics unless the interval is positive.
func Every(o Instance, interval time.Duration, f func(context.Context) error) {
	if interval <= 0 {
		panic("kin: Every needs a positive interval")
	}
	g := goroutine{f: f, pc: callerPC()}
	if p := handle(o).peer(); p != nil {
		must(p.Register(o.object(), bridge.Callback{Kind: bridge.Every, Interval: interval, Site: g.where()}, f))
		return
	}
	o.object().spawn(g.every(o.object(), interval))
}

// every returns the goroutine that calls g's function at each interval.
func (g goroutine) every(o *Object, interval time.Duration) goroutine {
	f := g.f
	if g.pausable = o.hasState(); g.pausable {
		f = g.skippedInPauses(o)
	}
	g.f = func(ctx context.Context) error {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				return nil
			}
			if err := f(ctx); err != nil {
				return err
			}
		}
	}
	return g
}

// callerPC returns where its caller was called from.
func callerPC() uintptr {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	return pc[0]
}

func (g goroutine) String() string { return "the goroutine started at " + g.where() }

func (g goroutine) where() string {
	if g.pc == 0 {
		return g.site
	}
	frame, _ := runtime.CallersFrames([]uintptr{g.pc}).Next()
	return fmt.Sprintf("%s:%d", frame.File, frame.Line)
}

func (o *Object) spawn(g goroutine) {
	if p := o.peer(); p != nil {
		must(p.Register(o, bridge.Callback{Kind: bridge.Go, Site: g.where()}, g.f))
		return
	}
	l := o.life()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.serving:
		o.startTask(context.Background(), g)
	case l.inherits:
		l.handOvers = append(l.handOvers, g)
	case o.state() <= Realized:
		l.queued = append(l.queued, g)
	}
}

// serve starts the goroutines of an object whose change has committed.
func (o *Object) serve() {
	if o.heedsPauses() {
		o.report(o.settlePause(context.Background()))
	}
	l := o.life()
	l.mu.Lock()
	defer l.mu.Unlock()
	if o.state() != Realized || l.serving {
		return
	}
	for _, g := range l.queued {
		o.startTask(context.Background(), g)
	}
	// Those from before realize stay, in case the object is stopped and comes back.
	l.queued, l.serving = slices.Delete(l.queued, l.created.queued, len(l.queued)), true
}

// startTask needs the lock of o's life.
func (o *Object) startTask(ctx context.Context, g goroutine) *task {
	l, t := o.life(), &task{goroutine: g, owner: o, done: make(chan struct{})}
	ctx, t.cancel = context.WithCancelCause(context.WithValue(ctx, taskKey{}, t))
	if l.tasks == nil {
		l.tasks = map[*task]struct{}{}
	}
	l.tasks[t] = struct{}{}
	go t.run(ctx)
	return t
}

func (t *task) run(ctx context.Context) {
	o := t.owner
	defer func() {
		t.cancel(nil)
		l := o.life()
		l.mu.Lock()
		delete(l.tasks, t)
		l.mu.Unlock()
		close(t.done)
		if isWatched(o.refs.Load()) {
			o.reconsider()
		}
	}()
	if track.Label != nil {
		ctx = track.Label(ctx, Path(o))
	}
	err := protect(func() error { return t.f(ctx) })
	stopping := ctx.Err() != nil || o.state() != Realized
	if err == nil || stopping && errors.Is(err, context.Canceled) {
		return
	}
	if stopping || !o.fail(err) {
		o.report(o.phaseError("goroutine", err))
	}
}

// stopServing starts no more goroutines, and returns those that run.
func (l *life) stopServing() []*task {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serving, l.inherits, l.handOvers = false, false, nil
	l.queued = slices.Delete(l.queued, min(l.created.queued, len(l.queued)), len(l.queued))
	return slices.Collect(maps.Keys(l.tasks))
}

func (l *life) running() []*task {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.tasks))
}

// awaitTasks waits for goroutines until ctx ends, and names those that are left.
func awaitTasks(ctx context.Context, tasks []*task) (err error) {
	for _, t := range tasks {
		select {
		case <-t.done:
		case <-ctx.Done():
		}
		select {
		case <-t.done:
		default:
			err = join(err, fmt.Errorf("%v is still running: %w", t.goroutine, context.Cause(ctx)))
		}
	}
	return err
}

// A handOver is the goroutines that a successor has left with its predecessor,
// to start once that has drained. It holds the successor until then.
type handOver struct {
	to         *Object
	goroutines []goroutine
}

// takeHandOver returns what o's hand-over hooks gave to Go, or nil.
func (o *Object) takeHandOver() *handOver {
	l := o.life()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handOvers == nil {
		return nil
	}
	h := &handOver{o, l.handOvers}
	l.handOvers, l.owed = nil, true
	o.Retain()
	return h
}

// run starts the goroutines and waits for them, until ctx ends.
func (h *handOver) run(ctx context.Context) error {
	defer h.to.Release()
	l := h.to.life()
	var tasks []*task
	l.mu.Lock()
	for _, g := range h.goroutines {
		if h.to.state() == Realized {
			tasks = append(tasks, h.to.startTask(context.Background(), g))
		} else { // no unrealize is to come, so only the deadline can end it
			tasks = append(tasks, h.to.startTask(ctx, g))
		}
	}
	l.owed = false
	l.mu.Unlock()
	return awaitTasks(ctx, tasks)
}

// Successor calls f with the object that has o's path now, and holds that for
// the call. It is for [Def.OnDrained]: next is nil if o was removed and not
// replaced, or if what has the path is of another class or has begun its own last
// flush. In a restart it waits for the successor to come up. But an object that is
// exclusive or has state goes down wholly before that, so it has none.
func Successor[T any](ctx context.Context, o *T, f func(next *T) error) error {
	layoutFor[T]()
	old := handle(objectAt(o))
	old.report(old.phaseError("clean-up", old.life().releaseShares((*share).isBroken))) // the successor opens them anew
	if p := old.peer(); p != nil {
		return successorInPeer(ctx, p, old, f)
	}
	old.awaitSuccessor(ctx)
	for {
		heir, _ := old.atSamePath()
		if heir == nil || heir == old || heir.Class().name != old.Class().name {
			return f(nil)
		}
		if heir.acquire() {
			defer heir.Release()
			next, _ := As[*T](heir)
			return f(next)
		}
		now, swapped := old.atSamePath()
		if now == heir && (swapped == nil || !awaitSwap(ctx, swapped)) {
			return f(nil)
		}
	}
}

func successorInPeer[T any](ctx context.Context, p peer, old *Object, f func(next *T) error) error {
	heir, err := p.Successor(ctx, old)
	if err != nil {
		return err
	}
	if heir != nil {
		defer heir.Release()
	}
	next, _ := As[*T](heir)
	return f(next)
}

// atSamePath returns the object that has o's path now, or nil. If a change is
// swapping that, and need not wait for o, it also returns what tells of its end.
func (o *Object) atSamePath() (heir *Object, swapped <-chan struct{}) {
	treeMu.Lock()
	defer treeMu.Unlock()
	heir = o.heir()
	if d := o.ensureNode().departure; heir != nil && d != nil && d.course == removal {
		swapped = heir.ensureNode().swapped
	}
	return heir, swapped
}

func awaitSwap(ctx context.Context, swapped <-chan struct{}) bool {
	ctx, cancel := halfOf(ctx)
	defer cancel()
	select {
	case <-swapped:
		return true
	case <-ctx.Done():
		return false
	}
}
