package kin

import (
	"context"
	"slices"

	"github.com/kin/kin/internal/track"
)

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
	o.node.Load().endObservers(0)
	l := o.life()
	err := l.runCleanups(0, undoResources)
	o.report(o.phaseError("clean-up", join(err, l.releaseShares(nil))))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = nil
}
