package kin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// life is the part of a node that its life cycle needs, under node.mu.
type life struct {
	cleanups  []cleanup
	queued    []func(context.Context) error // by Go, before the commit
	tasks     map[*task]struct{}
	stages    []*stage // whose realize hooks have succeeded
	preceding struct {
		cleanups, queued int
		endings          uint64
	} // how many were there when realize began
	serving bool
}

type cleanup struct {
	f          func() error
	revertOnly bool // it undoes something that finalizing deals with anyway
}

// Defer registers a clean-up. Clean-ups run in reverse order, once: when o is
// finalized or, for those registered by its realize, when that change fails.
// One that fails does not stop the others. If o is already finalized, f runs now.
func Defer(o Instance, f func() error) { handle(o).addCleanup(cleanup{f: f}) }

func (o *Object) addCleanup(c cleanup) {
	if !o.tryRetain() {
		o.report(o.phaseError("clean-up", protect(c.f)))
		return
	}
	defer o.Release()
	n := o.ensureNode()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cleanups = append(n.cleanups, c)
	o.flags.Or(flagCleanups)
}

// An undoing says which of the clean-ups that a realize registered are to run.
type undoing uint8

const (
	undoNothing   undoing = iota
	undoResources         // those of Defer; the children and properties that hooks added stay
	undoAll
)

// runCleanups runs all but the first keep, including any that they register.
func (n *node) runCleanups(keep int, undo undoing) (err error) {
	var passed []cleanup
	for {
		n.mu.Lock()
		last := len(n.cleanups) - 1
		if last < keep {
			slices.Reverse(passed)
			n.cleanups = append(n.cleanups, passed...)
			n.mu.Unlock()
			return err
		}
		c := n.cleanups[last]
		n.cleanups = slices.Delete(n.cleanups, last, last+1)
		n.mu.Unlock()
		if undo == undoAll || !c.revertOnly {
			err = join(err, protect(c.f))
		} else {
			passed = append(passed, c)
		}
	}
}

// A task is a goroutine of an object.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

type taskKey struct{}

// Go registers a goroutine. It starts when the change that realizes o commits,
// or at once if that has happened; it never starts if the change fails or o is
// past its service. Unrealize cancels its context and waits for it, up to a
// deadline, and o is not finalized while it runs. Its error or panic is logged.
func Go(obj Instance, f func(context.Context) error) {
	if handle(obj).peer() != nil {
		must(notInModule("use kin.Go: it runs only while it is being called"))
	}
	o := handle(obj)
	n := o.ensureNode()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.serving {
		o.startTask(n, f)
	} else if o.state() <= Realized {
		n.queued = append(n.queued, f)
	}
}

// serve starts the goroutines of an object whose change has committed.
func (o *Object) serve() {
	n := o.node.Load()
	n.mu.Lock()
	defer n.mu.Unlock()
	if o.state() == Realized {
		for _, f := range n.queued {
			o.startTask(n, f)
		}
		if n.serving = true; !o.shape().exclusive { // which may have to start again
			n.queued = nil
		}
	}
}

func (o *Object) startTask(n *node, f func(context.Context) error) {
	if !o.tryRetain() {
		return
	}
	t := &task{done: make(chan struct{})}
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), taskKey{}, t))
	t.cancel = cancel
	if n.tasks == nil {
		n.tasks = map[*task]struct{}{}
	}
	n.tasks[t] = struct{}{}
	go func() {
		defer func() {
			cancel()
			n.mu.Lock()
			delete(n.tasks, t)
			n.mu.Unlock()
			defer close(t.done)
			o.Release()
		}()
		if err := protect(func() error { return f(ctx) }); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
			o.report(o.phaseError("goroutine", err))
		}
	}()
}

// realize runs the hooks of an object whose dependencies are realized. On
// failure it leaves the object in the state rest, now or when a late hook ends.
func (o *Object) realize(ctx context.Context, predecessor *Object, rest State) error {
	n, s := o.node.Load(), o.shape()
	if !o.advance(rest, Realizing) {
		return o.errorf(ErrBusy, "it is %v", o.state())
	}
	n.mu.Lock()
	n.preceding.cleanups, n.preceding.queued = len(n.cleanups), len(n.queued)
	n.preceding.endings = n.markObservers()
	n.mu.Unlock()
	if len(s.stages) > 0 || predecessor != nil && len(s.handOver) > 0 {
		revert := func() error { return o.unrealize(ctx, Realizing, rest, undoAll) }
		late, err := o.await(ctx, o.deadlines().Hook, func(ctx context.Context) error {
			return o.runRealizeHooks(ctx, s, predecessor)
		}, func() { o.report(revert()) })
		if err = o.phaseError("realize", err); late {
			return err
		} else if err != nil {
			return join(err, revert())
		}
	}
	o.advance(Realizing, Realized)
	return nil
}

func (o *Object) runRealizeHooks(ctx context.Context, s *shape, predecessor *Object) error {
	for i := 0; predecessor != nil && i < len(s.handOver); i++ {
		if err := s.handOver[i](o, ctx, predecessor); err != nil {
			return fmt.Errorf("hand-over: %w", err)
		}
	}
	n := o.node.Load()
	for i, stage := range s.stages {
		for _, f := range stage.up {
			if err := f(o, ctx); err != nil {
				return err
			}
		}
		n.mu.Lock()
		n.stages = s.stages[:i+1]
		n.mu.Unlock()
	}
	return nil
}

// unrealize takes o from one state to another, if it is in the first.
func (o *Object) unrealize(ctx context.Context, from, to State, undo undoing) error {
	if !o.advance(from, Unrealizing) {
		return nil
	}
	n := o.node.Load()
	n.mu.Lock()
	endings := n.preceding.endings
	n.mu.Unlock()
	if undo == undoNothing && !o.has(flagStopped) { // it will not come back
		endings = 0
	}
	n.endObservers(endings)
	n.mu.Lock()
	stages, tasks, keep := n.stages, slices.Collect(maps.Keys(n.tasks)), n.preceding.cleanups
	revert := undo != undoNothing && len(n.cleanups) > keep
	n.stages, n.serving = nil, false
	n.queued = n.queued[:min(len(n.queued), n.preceding.queued)]
	n.mu.Unlock()
	for _, t := range tasks {
		t.cancel()
	}
	var err error
	if revert || len(tasks) > 0 || slices.ContainsFunc(stages, func(s *stage) bool { return s.down != nil }) {
		var late bool
		late, err = o.await(context.WithoutCancel(ctx), o.teardownTime(ctx), func(ctx context.Context) error {
			err := o.runUnrealizeHooks(ctx, stages, tasks)
			if revert {
				err = join(err, n.runCleanups(keep, undo))
			}
			return err
		}, func() { o.advance(Unrealizing, to) })
		if err = o.phaseError("unrealize", err); late {
			return err
		}
	}
	o.advance(Unrealizing, to)
	return err
}

func (o *Object) runUnrealizeHooks(ctx context.Context, stages []*stage, tasks []*task) (err error) {
	for _, stage := range slices.Backward(stages) {
		for _, f := range slices.Backward(stage.down) {
			err = join(err, protect(func() error { return f(o, ctx) }))
		}
	}
	for _, t := range tasks {
		if ctx.Value(taskKey{}) == t { // it is removing its own object
			continue
		}
		select {
		case <-t.done:
		case <-ctx.Done():
			return join(err, fmt.Errorf("a goroutine is still running: %w", ctx.Err()))
		}
	}
	return err
}
