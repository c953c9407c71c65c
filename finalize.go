package kin

import (
	"context"
	"slices"

	"github.com/kin/kin/internal/track"
)

// finalize ends the life of an object whose count has reached zero.
func (o *Object) finalize(i *isa) {
	if s := i.class.shape.Load(); o.node.Load() == nil && s.finalize == nil && s.props.released == nil {
		o.bury(i)
	} else if !o.outlivesCount() {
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

// outlivesCount deals with a last release that comes too early.
func (o *Object) outlivesCount() bool {
	n := o.node.Load()
	if n == nil {
		return false
	}
	if n.owned.Load() {
		o.refs.Add(1)
		must(o.errorf(ErrState, "Release of the reference that its parent owns"))
	}
	if o.state() != Realized {
		return false
	}
	// A root that nobody closed is unrealized first, like any other object.
	o.refs.Add(1)
	err := Unrealize(context.Background(), o)
	o.report(err)
	if o.state() != Realized {
		o.Release()
	}
	return true
}

func (o *Object) runFinalizers(s *shape) {
	n := o.ensureNode()
	defer func() { // even if a hook ends the goroutine
		held := append(n.dropValues(), o.dropEdges()...)
		o.bury(o.isa.Load())
		o.announce(Finalized)
		for _, h := range held {
			h.Release()
		}
		n.drain.Load().finish()
	}()
	if w := n.weak.Load(); w != nil {
		w.Store(nil)
	}
	o.clearWeakLinks()
	n.endObservers(0)
	o.report(o.phaseError("clean-up", n.runCleanups(0, undoResources)))
	n.mu.Lock()
	n.cleanups = nil
	n.mu.Unlock()
	for _, f := range slices.Backward(s.finalize) {
		o.report(o.phaseError("finalize", protect(func() error { f(o); return nil })))
	}
	o.releaseProperties(s)
}

// report passes on an error that has no caller to return to.
func (o *Object) report(err error) {
	if err == nil {
		return
	}
	if n := o.node.Load(); n != nil {
		n.drain.Load().record(err)
	}
	Logger(o).Error("life cycle", "err", err)
}
