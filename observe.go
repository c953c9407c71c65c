package kin

import (
	"context"
	"iter"
	"reflect"
	"slices"
	"strings"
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

// involvesObservers reports whether a change of o's state could run an observer, or end one.
func (o *Object) involvesObservers() bool {
	return watchers.Load() > 0 || o.node.Load().observations.Load() != nil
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

// Observe is [Var.Observe] for any property, by name or by a key path such as
// "backend/level", which passes through links and children. The observation
// follows them as they change. Values are what Get[any] returns, and nil where
// the path leads nowhere or the value cannot be read. They must not be changed.
func Observe(obj Instance, path string, f func(old, now any), opts ...ObserveOption) (cancel func(), err error) {
	o := handle(obj)
	if p := o.peer(); p != nil {
		if err := o.canFollow(p, path); err != nil {
			return nil, err
		}
	}
	first, _, isPath := strings.Cut(path, "/")
	p := o.declared(first)
	switch {
	case p == nil && ChildOf(o, first) == nil:
		return nil, o.noProperty(first)
	case p != nil && p.kind == SignalProperty:
		return nil, o.propertyError(first, errorf(ErrType, "it is a signal; use Connect"))
	case p != nil && p.kind == VarProperty && !isPath:
		p.field.bind(p.at(o), o)
		return p.field.observe(p.at(o), f, opts), nil
	}
	if holder, name := o.followKeyPath(path, nil); holder != nil && isPath && holder.declared(name) == nil && ChildOf(holder, name) == nil {
		return nil, holder.noProperty(name)
	}
	t := &tracker{from: o, path: path}
	t.source, t.turn.Source, t.equal = &t.value, t, equalDeeply
	t.turn.Hold() // so that no round overlaps the first reading
	defer t.turn.Resume()
	t.track()
	s := t.observe(f, slices.DeleteFunc(slices.Clone(opts), func(opt ObserveOption) bool { return opt.owner != nil }))
	return endWith(opts, func() { s.cancel(); t.relisten(nil, true) }), nil
}

// Values is [Var.Values] for what [Observe] can follow.
func Values(ctx context.Context, o Instance, path string) (iter.Seq[any], error) {
	cancel, err := Observe(o, path, func(_, _ any) {})
	if err != nil {
		return nil, err
	}
	cancel()
	return latest(ctx, func(f func(_, now any)) func() {
		cancel, _ := Observe(o, path, f, Initial()) // nil if the property has gone since
		return cancel
	}), nil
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

// A tracker observes a value that is not simply a Var. At each round it walks
// its key path anew, listening to every property on the way.
type tracker struct {
	feed[any]
	from   *Object
	path   string
	value  Var[any] // what the last round found
	secret bool     // a member that it has listened to is secret; belongs to the goroutine that delivers

	mu        sync.Mutex        // guards the rest
	listening map[member]func() // with the function that stops listening
	closed    bool
}

// A member is a property or child of one object.
type member struct {
	o    *Object
	name string
}

func (t *tracker) Deliver() {
	t.track()
	t.feed.Deliver()
}

func (t *tracker) Panicked(p *PanicError) { logObserverPanic(t.from, t.path, t.secret, p) }

// track walks the key path and stores what it finds. It listens to each member
// before it reads it, so that it misses no change.
func (t *tracker) track() {
	seen := map[member]bool{}
	var listen func(o *Object, name string)
	follow := func(o *Object, path string) (*Object, string) {
		o, name := o.followKeyPath(path, listen)
		if o != nil {
			listen(o, name)
		}
		return o, name
	}
	listen = func(o *Object, name string) {
		m := member{o, name}
		if seen[m] {
			return
		}
		seen[m] = true
		t.listenTo(m)
		p := o.declared(name)
		if p == nil {
			return
		}
		t.secret = t.secret || p.secret()
		if p.kind == AliasProperty {
			follow(o, p.alias)
		}
		for _, path := range p.depends {
			follow(o, path)
		}
	}
	var found any
	err := protect(func() error { // getters and resolve hooks are user code
		if o, name := follow(t.from, t.path); o != nil {
			if v, err := o.get(name, reflect.TypeFor[any]()); err == nil {
				found = v.Interface()
			}
		}
		return nil
	})
	if err != nil {
		t.Panicked(err.(*PanicError))
	}
	_ = t.value.Set(found) // it has no checks
	t.relisten(seen, false)
}

// listenTo listens to m, unless t does already or has been cancelled.
func (t *tracker) listenTo(m member) {
	t.mu.Lock()
	known := t.closed || t.listening[m] != nil
	t.mu.Unlock()
	if known {
		return
	}
	cancel := m.o.listen(m.name, t.turn.Kick)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		cancel()
		return
	}
	if t.listening == nil {
		t.listening = map[member]func(){}
	}
	t.listening[m] = cancel
}

// relisten stops listening to all but the members to keep; if closing, for good.
func (t *tracker) relisten(keep map[member]bool, closing bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = t.closed || closing
	for m, cancel := range t.listening {
		if !keep[m] {
			cancel()
			delete(t.listening, m)
		}
	}
}

// followKeyPath returns the object that has the last name of path, or nil. It
// tells visit, which may be nil, of each step before taking it.
func (o *Object) followKeyPath(path string, visit func(*Object, string)) (*Object, string) {
	for o != nil {
		name, rest, more := strings.Cut(path, "/")
		if !more {
			return o, name
		}
		if visit != nil {
			visit(o, name)
		}
		o, path = o.step(name, nil, 0), rest
	}
	return nil, ""
}
