package kin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// User code that a change calls runs on a goroutine of its own, so that a hook
// that hangs, or ends its goroutine, costs only that call.

const (
	// grace is how long a hook has to notice that its context has ended.
	grace = 100 * time.Millisecond
	// leastTeardown is how long a caller that has no time left still waits for
	// objects to go down, since that cannot be refused.
	leastTeardown = time.Second
)

var errGoexit = errors.New("the hook ended its goroutine")

// A lateError reports user code that was left running.
type lateError struct{ cause error }

func (e *lateError) Error() string { return "it has not returned: " + e.cause.Error() }
func (e *lateError) Unwrap() error { return e.cause }

func isLate(err error) bool {
	_, late := err.(*lateError)
	return late
}

// await runs user code of o, and waits for it until ctx or the deadline for
// hooks ends. Code that overruns is left running, and the error is a *lateError.
func (o *Object) await(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, o.deadlines().Hook)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		err := errGoexit
		defer func() { result <- err }()
		err = protect(func() error { return f(ctx) })
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-time.After(grace):
		return &lateError{context.Cause(ctx)}
	}
}

// A realizing is one run of an object's realize hooks. Their context carries
// it, which is how Add tells their calls from anyone else's.
type realizing struct {
	o      *Object
	change *Change
	ended  bool           // guarded by treeMu
	adds   sync.WaitGroup // calls of Add that have joined the change
}

type realizingKey struct{}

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
func (o *Object) realize(ctx context.Context, c *Change, predecessor *Object, again bool) error {
	s, r := o.shape(), &realizing{o: o, change: c}
	if len(s.handOver) == 0 {
		predecessor = nil
	}
	run := func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(context.WithValue(ctx, realizingKey{}, r))
		defer r.end()
		defer cancel()
		if again { // the properties that its hooks added are added anew
			o.report(o.phaseError("clean-up", o.life().undoRealize(undoAll)))
		}
		o.markCreated()
		return o.runRealizeHooks(ctx, s, predecessor)
	}
	if len(s.stages) == 0 && predecessor == nil && !again {
		o.markCreated()
		r.end()
	} else if err := o.await(ctx, run); err != nil {
		treeMu.Lock()
		r.ended = true
		treeMu.Unlock()
		return o.phaseError("realize", err)
	}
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
	treeMu.Lock()
	r.ended = true
	treeMu.Unlock()
	r.adds.Wait()
	w := lockWalk()
	defer w.unlock()
	n := r.o.node.Load()
	n.inHooks = false
	w.wake(n.departure)
}

func (o *Object) runRealizeHooks(ctx context.Context, s *shape, predecessor *Object) error {
	if predecessor != nil {
		if err := o.runHandOverHooks(ctx, s, predecessor); err != nil {
			return fmt.Errorf("hand-over: %w", err)
		}
	}
	l := o.life()
	for i, stage := range s.stages {
		for _, f := range stage.up {
			if err := f(o, ctx); err != nil {
				return err
			}
		}
		l.mu.Lock()
		l.stages = s.stages[:i+1]
		l.mu.Unlock()
	}
	return nil
}

func (o *Object) runHandOverHooks(ctx context.Context, s *shape, predecessor *Object) error {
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
			return err
		}
	}
	return nil
}
