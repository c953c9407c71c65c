package kin

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// An object that is being swapped, saved or loaded has its gate closed: it has
// flagStopped, and its claim has a channel that tells when the gate opens. This file
// has the ways in which a user that could not acquire an object waits, or gives up.

// A passKey finds, in a context, the channel of the gates that it may pass.
type passKey struct{}

// acquireFor is acquire, except that the hooks of a save or load pass its gates.
func (o *Object) acquireFor(ctx context.Context) bool {
	if o.acquire() {
		return true
	}
	pass, _ := ctx.Value(passKey{}).(chan struct{})
	if pass == nil {
		return false
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	return o.ensureNode().swapped == pass && o.tryRetain()
}

// acquireThrough is acquireFor for a call that follows s.
func (o *Object) acquireThrough(ctx context.Context, s *slot) bool {
	if o.acquireFor(ctx) {
		return true
	}
	if !o.has(flagStopped) {
		return false
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	return s.admits(o) && o.tryRetain()
}

// TryAcquire is [TryRetain] for a call that no link leads to, as through a table of
// addresses. It also reports false whenever [Link.Use] would wait: while o is being
// swapped, saved or loaded, unless ctx is that of a hook of the save or load.
func TryAcquire(ctx context.Context, obj Instance) bool {
	o := handle(obj)
	o.mustBeReal("acquire an object without a link")
	return o.acquireFor(ctx)
}

// HoldForState is for a call that comes into o from outside the tree, as a request on
// its socket does. If o has state, which may be copied only between calls, it holds o,
// or else returns what tells when to try again. It does neither if o has gone for good.
func (seam) HoldForState(o *Object) (held bool, opened <-chan struct{}) {
	for o.hasState() && o.peer() == nil {
		if o.acquire() {
			return true, nil
		}
		treeMu.Lock()
		opened, gone := o.node.Load().swapped, o.has(flagStopped) || o.retired()
		treeMu.Unlock()
		if opened != nil || gone {
			return false, opened
		}
	}
	return false, nil
}

// AcquirePath is [Resolve] for a caller that is to use the object, and must release
// it. As [Link.Use] does, it waits while the object is being swapped, saved or loaded.
// It also yields an object that is down.
func AcquirePath(ctx context.Context, from Instance, path string) (*Object, error) {
	handle(from).mustBeReal("use AcquirePath")
	for {
		o, err := Resolve(from, path)
		if err != nil {
			return nil, err
		}
		if o.acquireFor(ctx) {
			return o, nil
		}
		treeMu.Lock()
		swapped, down := o.ensureNode().swapped, o.has(flagStopped) && !o.retired()
		held := swapped == nil && down && o.tryRetain()
		treeMu.Unlock()
		if held {
			return o, nil
		}
		if swapped == nil && o.retired() {
			if now, _ := Resolve(from, path); now == o {
				return nil, errorf(ErrNoObject, "the object at %.256q has just gone", path)
			}
		}
		if swapped != nil {
			select {
			case <-swapped:
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
}

func (s *slot) awaitOne(ctx context.Context) (*Object, error) {
	if p := s.peer(); p != nil {
		return s.awaitOneInPeer(ctx, p)
	}
	for {
		o := s.one.Load()
		if o == nil {
			return nil, s.noTarget()
		}
		if s.outlastRepair(ctx, o) {
			continue
		}
		if o.acquireThrough(ctx, s) {
			return o, nil
		}
		if err := s.awaitTarget(ctx, o); err != nil {
			return nil, err
		}
	}
}

// whyMissed says why t could not be acquired through s: a change is swapping it,
// or it is down. With neither, it is worth trying again.
func (s *slot) whyMissed(t *Object) (swapped <-chan struct{}, down bool) {
	e := lockTree()
	defer e.unlock()
	word := t.refs.Load()
	switch n := t.ensureNode(); {
	case !slices.Contains(s.current(), t):
	case (word > 0 || isWatched(word)) && !isSealed(word) && !t.has(flagStopped):
	case s.admits(t):
	case n.slot == s && t.usesParent() && s.owner.node.Load().departure != nil:
		return nil, true // the successor of this driver comes only once the caller has stopped
	case n.swapped != nil:
		return n.swapped, false
	case s.prop.weak && t.retired():
		e.dropLink(s, t)
	default:
		return nil, true
	}
	return nil, false
}

// awaitTarget returns nil when it is worth trying again to acquire from s, which failed for t.
func (s *slot) awaitTarget(ctx context.Context, t *Object) error {
	swapped, down := s.whyMissed(t)
	if down {
		return s.error(errorf(ErrNoTarget, "its target %s is down", t.label()))
	}
	if swapped == nil {
		return nil
	}
	if err := awaitGate(ctx, swapped); err != nil {
		return s.error(fmt.Errorf("waiting for %s to be replaced: %w", t.label(), err))
	}
	return nil
}

// awaitGate waits for a gate to open. A goroutine that has been cancelled goes on
// waiting for as long as kin waits for it.
func awaitGate(ctx context.Context, opened <-chan struct{}) error {
	for {
		select {
		case <-opened:
			return nil
		case <-ctx.Done():
		}
		cause, ok := context.Cause(ctx).(unrealized)
		if !ok {
			return ctx.Err()
		}
		ctx = cause.patience
	}
}

// An unrealized is the cause with which a goroutine's context is cancelled.
type unrealized struct {
	patience context.Context // ends when kin stops waiting for the goroutine
}

func (unrealized) Error() string { return context.Canceled.Error() }

func (unrealized) Unwrap() error { return context.Canceled }

// outlastQuiet reports whether it is worth trying again to acquire from s, which
// failed for t. It waits while t is stopped for the sake of state.
func (s *slot) outlastQuiet(t *Object) bool {
	early := s.owner.awaitsStop() // and has its target until then
	swapped, down := s.whyMissed(t)
	switch flags := t.flags.Load(); {
	case swapped == nil || flags&flagStopped == 0:
		return !down
	case flags&flagQuiet == 0 && !early:
		return false
	}
	<-swapped
	return true
}

// The mirror of a link may lag, and only the real object knows of swaps. So a
// shadow is never acquired directly, and these ask the peer to follow the link.

func (s *slot) peer() peer {
	if s.owner == nil {
		return nil
	}
	return s.owner.peer()
}

func (s *slot) acquireInPeer(ctx context.Context, p peer, item *Object, wait bool) ([]*Object, error) {
	held, err := p.Acquire(ctx, s.owner, s.prop.Name, item, wait)
	if refusal := s.checkShadows(held); refusal != nil {
		releaseAll(held)
		return nil, refusal
	}
	return held, err
}

// checkShadows refuses targets that are of the link's type only in the host.
func (s *slot) checkShadows(targets []*Object) error {
	for _, t := range targets {
		if !t.Class().AssignableTo(s.prop.target) {
			return s.error(errorf(ErrType, "inside the module %s is a %s, which is no %v", t.label(), t.Class().name, s.prop.target))
		}
	}
	return nil
}

func (s *slot) awaitOneInPeer(ctx context.Context, p peer) (*Object, error) {
	held, err := s.acquireInPeer(ctx, p, nil, true)
	if err != nil {
		return nil, err
	}
	return held[0], nil
}

func (s *slot) awaitAllInPeer(ctx context.Context, p peer) (items *itemList, down, err error) {
	held, err := s.acquireInPeer(ctx, p, nil, true)
	if err != nil && !errors.Is(err, ErrNoTarget) {
		return nil, nil, err
	}
	return heldList(held), err, nil
}

// tryInPeer holds all the targets without waiting, or reports false.
func (s *slot) tryInPeer(p peer) (held []*Object, ok bool) {
	held, err := s.acquireInPeer(context.Background(), p, nil, false)
	if errors.Is(err, ErrNoTarget) || errors.Is(err, context.Canceled) {
		releaseAll(held)
		return nil, false
	}
	must(err)
	return held, true
}
