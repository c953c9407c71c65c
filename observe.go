package kin

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/ordered"
)

// A Var is observed through its own feed; see observe_feed.go. Everything else
// that can be observed by name (computed properties, links, children, key paths)
// gets a tracker. A tracker listens to each member that its value depends on, and
// when one may have changed it reads the value anew into a Var of its own.

// An ObserveOption changes how an observation starts or ends.
type ObserveOption struct {
	initial bool
	owner   *Object
}

// Initial makes the first call report the current value, as both old and now.
func Initial() ObserveOption { return ObserveOption{initial: true} }

// Until ends an observation when owner is unrealized or finalized. It does not
// keep the owner alive.
func Until(owner Instance) ObserveOption { return ObserveOption{owner: handle(owner)} }

// endWith arranges for the owners among opts to call cancel.
func endWith(opts []ObserveOption, cancel func()) func() {
	for _, opt := range opts {
		if opt.owner != nil {
			cancel = opt.owner.endWith(cancel)
		}
	}
	return cancel
}

// ownerIn returns the first object that Until names in opts, or nil.
func ownerIn(opts []ObserveOption) *Object {
	for _, opt := range opts {
		if opt.owner != nil {
			return opt.owner
		}
	}
	return nil
}

// observations is the part of a node that observers need, made on first use.
type observations struct {
	endings  lockfree.List[func()] // cancel what was observed Until this object
	listened atomic.Bool           // it has ever had a listener

	mu        sync.Mutex // guards the rest; a leaf among the locks
	listeners map[string]*lockfree.List[func()]
	batches   int      // calls of Batch under way
	batched   []string // the members that changed meanwhile
}

func (o *Object) ensureObservations() *observations { return ensure(&o.ensureNode().observations) }

// listened reports whether a change in one of o's members may concern a tracker.
func (o *Object) listened() bool {
	if n := o.node.Load(); n != nil {
		obs := n.observations.Load()
		return obs != nil && obs.listened.Load()
	}
	return false
}

// endWith arranges for cancel to run when o's service ends. It returns a
// function that cancels sooner.
func (o *Object) endWith(cancel func()) func() {
	forget := o.ensureObservations().endings.Push(cancel)
	both := func() { cancel(); forget() }
	if o.state() > Realized || o.refs.Load() == 0 {
		both()
	}
	return both
}

// markObservers returns the present moment, for endObservers.
func (n *node) markObservers() (now lockfree.Mark) {
	if obs := n.observations.Load(); obs != nil {
		_, now = obs.endings.Span()
	}
	return now
}

// endObservers cancels the observations that Until tied to the object after a
// moment. With 0 it cancels all.
func (n *node) endObservers(after lockfree.Mark) {
	obs := n.observations.Load()
	if obs == nil {
		return
	}
	for e, end := obs.endings.Span(); e != nil; e = e.Next(end) {
		if e.AddedAfter(after) {
			obs.endings.Remove(e)
			e.Value()
		}
	}
}

// latest yields the values that an observer is told, dropping those that the loop is too slow for.
func latest[T any](ctx context.Context, observe func(func(_, now T)) (cancel func())) iter.Seq[T] {
	return func(yield func(T) bool) {
		values := make(chan T, 1)
		cancel := observe(func(_, now T) {
			select {
			case <-values:
			default:
			}
			values <- now
		})
		if cancel == nil {
			return
		}
		defer cancel()
		for ctx.Err() == nil {
			select {
			case v := <-values:
				if !yield(v) {
					return
				}
			case <-ctx.Done():
			}
		}
	}
}

// listen calls kick whenever a property or child may have changed.
func (o *Object) listen(name string, kick func()) (cancel func()) {
	if p := o.declared(name); p != nil && p.kind == VarProperty {
		return p.field.observe(p.at(o), func(_, _ any) { kick() }, nil)
	}
	obs := o.ensureObservations()
	obs.mu.Lock()
	defer obs.mu.Unlock()
	l := obs.listeners[name]
	if l == nil {
		if obs.listeners == nil {
			obs.listeners = map[string]*lockfree.List[func()]{}
		}
		l = new(lockfree.List[func()])
		obs.listeners[name] = l
	}
	obs.listened.Store(true)
	remove := l.Push(kick)
	return func() {
		obs.mu.Lock()
		defer obs.mu.Unlock()
		remove()
		if l.Empty() && obs.listeners[name] == l {
			delete(obs.listeners, name)
		}
	}
}

// Changed tells the observers of a computed property to read it again. A set by
// name and the changes in its DependsOn do so by themselves.
func Changed(o Instance, name string) {
	if p := handle(o).peer(); p != nil {
		must(p.Changed(o.object(), name))
	}
	handle(o).changed(name)
}

// changed tells the listeners to a member, or notes it for the end of a batch.
func (o *Object) changed(name string) {
	if !o.listened() {
		return
	}
	obs := o.ensureObservations()
	obs.mu.Lock()
	l := obs.listeners[name]
	if l != nil && obs.batches > 0 {
		if !slices.Contains(obs.batched, name) {
			obs.batched = append(obs.batched, name)
		}
		l = nil
	}
	obs.mu.Unlock()
	if l != nil {
		l.Each(func(kick func()) { kick() })
	}
}

// Batch runs f, and holds back the notifications of o's properties until it
// returns. Then each changed property is reported once, with all of them in
// place. Readers still see each value as it is set. Batches nest.
func Batch(obj Instance, f func()) {
	o := handle(obj)
	if p := o.peer(); p != nil { // the real object's observers wait too
		must(p.Register(o, bridge.Callback{Kind: bridge.Batch}, func(context.Context) error { o.batch(f); return nil }))
		return
	}
	o.batch(f)
}

func (o *Object) batch(f func()) {
	var held []*ordered.Turnstile
	for _, p := range o.allProperties() {
		if p.kind == VarProperty {
			t := p.field.bind(p.at(o), o)
			t.Hold()
			held = append(held, t)
		}
	}
	obs := o.ensureObservations()
	obs.mu.Lock()
	obs.batches++
	obs.mu.Unlock()
	defer func() {
		var names []string
		obs.mu.Lock()
		obs.batches--
		if obs.batches == 0 {
			names, obs.batched = obs.batched, nil
		}
		obs.mu.Unlock()
		for _, t := range held {
			t.Resume()
		}
		for _, name := range names {
			o.changed(name)
		}
	}()
	f()
}
