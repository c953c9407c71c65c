package kin

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/ordered"
)

// This file has what all observing shares. A Var tells its observers through a feed.
// Any other member of an object only says that it may have changed, to listeners,
// which read it again (access_observe.go). An observation can be tied to an object,
// and then ends with that one's service.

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
	watchers []*watcher            // of its subtree; guarded by treeMu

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
	var notices []func()
	for _, p := range o.allProperties() {
		notices = p.holdObservers(o, notices)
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
		for _, notice := range notices {
			notice()
		}
		for _, name := range names {
			o.changed(name)
		}
	}()
	f()
}

// holdObservers keeps the observers of o's property p from hearing of changes, if it
// is a Var, and appends the call that tells them.
func (p *property) holdObservers(o *Object, notices []func()) []func() {
	if p == nil || p.kind != VarProperty {
		return notices
	}
	t := p.field.bind(p.at(o), o)
	t.Hold()
	return append(notices, t.Resume)
}

// A feed tells the observers of one value about its changes. Setters only kick
// its turnstile; each round then reads the latest value, and calls the observers
// that last saw another. So an observer may skip values, but it sees an unbroken
// chain that ends on the final one, and nothing queues up.
type feed[T any] struct {
	turn      ordered.Turnstile
	observers lockfree.List[observer[T]]
	source    *Var[T]
	equal     func(a, b T) bool // nil if T fits a word
}

type observer[T any] struct {
	f func(old, now T)

	// These belong to the goroutine that delivers.
	last  T    // what it was told last
	fresh bool // it is owed the current value, changed or not
}

func (f *feed[T]) same(a, b T) bool { return sameBy(a, b, f.equal) }

// sameBy takes equal as a parameter so that it inlines; see call in class_unsafe.go.
func sameBy[T any](a, b T, equal func(a, b T) bool) bool {
	if equal == nil {
		return toBits(a) == toBits(b)
	}
	return equal(a, b)
}

// Deliver runs one round. An observer counts as told before it is called, so the
// round that follows its panic passes it by.
func (f *feed[T]) Deliver() {
	e, end := f.observers.Span() // before the value, so that no observer is newer than it
	now := f.source.Get()
	for ; e != nil; e = e.Next(end) {
		o := &e.Value
		old, fresh := o.last, o.fresh
		o.last, o.fresh = now, false
		if fresh {
			old = now
		}
		if (fresh || !sameBy(old, now, f.equal)) && !e.Removed() {
			o.f(old, now)
		}
	}
}

// A canceller ends an observation. Unlike a closure, it needs no allocation of its own.
type canceller interface{ cancel() }

type cancelFunc func()

func (f cancelFunc) cancel() { f() }

// A subscription is an observer in its feed.
type subscription[T any] struct {
	lockfree.Element[observer[T]]
	feed *feed[T]
}

func (f *feed[T]) observe(fn func(old, now T), opts []ObserveOption) canceller {
	first, fresh := f.source.Get(), false
	for _, opt := range opts {
		fresh = fresh || opt.initial
	}
	s := &subscription[T]{feed: f}
	s.Value = observer[T]{fn, first, fresh}
	f.observers.Add(&s.Element)
	var c canceller = s
	if ownerIn(opts) != nil {
		c = cancelFunc(endWith(opts, s.cancel))
	}
	if fresh || !f.same(first, f.source.Get()) { // a setter may have missed the new observer
		f.turn.Kick()
	}
	return c
}

func (s *subscription[T]) cancel() { s.feed.observers.Remove(&s.Element) }

// Panicked logs the panic of one of the Var's observers.
func (c *varControl[T]) Panicked(p *PanicError) { c.report(p, nil) }

// report logs an observer's panic for the object that has the Var or, if none is
// found, for fallback, which may be nil too.
func (c *varControl[T]) report(p *PanicError, fallback *Object) {
	field := addrOf(c.of)
	o := c.owner.Load()
	if o == nil {
		o = findHolder(field)
		c.owner.CompareAndSwap(nil, o)
	}
	if o == nil {
		logObserverPanic(fallback, "", c.rules != nil && c.rules.secret(), p)
		return
	}
	for _, prop := range o.allProperties() {
		if prop.kind == VarProperty && prop.at(o) == field {
			logObserverPanic(o, prop.Name, prop.secret(), p)
			return
		}
	}
	logObserverPanic(o, "", false, p)
}

// reportingTo returns an observer like f, whose panic goes to owner's logger if
// the Var is part of no object.
func (c *varControl[T]) reportingTo(owner *Object, f func(old, now T)) func(old, now T) {
	return func(old, now T) {
		defer func() {
			if v := recover(); v != nil {
				c.report(errs.Recovered(v), owner)
			}
		}()
		f(old, now)
	}
}

// findHolder searches the trees for the object whose struct holds a field. It
// runs only after a panic, which spares every Var a pointer to its object.
func findHolder(field addr) (holder *Object) {
	for _, root := range liveRoots() {
		for o := range Walk(root) {
			if o.contains(field) {
				holder = o // unless an embedded child, which comes later, holds it too
			}
		}
	}
	return holder
}

// logObserverPanic logs to the tree of o, or to the default logger if o is nil.
func logObserverPanic(o *Object, property string, secret bool, p *PanicError) {
	log := slog.Default()
	if o != nil {
		log = Logger(o)
	}
	if property != "" {
		log = log.With("property", property)
	}
	if secret {
		p = withheldPanic(p)
	}
	log.Error("observer panicked", "panic", p.Value, "stack", string(p.Stack))
}
