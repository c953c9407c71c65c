package kin

import (
	"context"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
)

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

func (o *Object) endWith(cancel func()) func() {
	forget := o.ensureNode().endings.push(cancel)
	both := func() { cancel(); forget() }
	if o.state() > Realized || o.refs.Load() == 0 {
		both()
	}
	return both
}

// endObservers cancels the observations that the object came to own after a point in its list.
func (n *node) endObservers(after uint64) {
	for e, end := n.endings.span(); e != nil; e = e.after(end) {
		if e.seq > after {
			n.endings.remove(e)
			e.value()
		}
	}
}

// Observe is [Var.Observe] for any property, by name or by a key path such as
// "backend/level", which passes through links and children. The observation
// follows them as they change. Values are what Get[any] returns, and nil where
// the path leads nowhere or the value cannot be read. They must not be changed.
func Observe(obj Instance, path string, f func(old, now any), opts ...ObserveOption) (cancel func(), err error) {
	o := handle(obj)
	first, _, isPath := strings.Cut(path, "/")
	p := o.declared(first)
	switch {
	case p == nil && ChildOf(o, first) == nil:
		return nil, o.noProperty(first)
	case p != nil && p.kind == SignalProperty:
		return nil, o.propertyError(first, errorf(ErrType, "it is a signal; use Connect"))
	case p != nil && p.kind == VarProperty && !isPath:
		return p.field.observe(p.at(o), f, opts), nil
	}
	if holder, name := o.followKeyPath(path, nil); holder != nil && isPath && holder.declared(name) == nil && ChildOf(holder, name) == nil {
		return nil, holder.noProperty(name)
	}
	t := &tracker{from: o, path: path}
	t.source, t.round, t.equal = &t.value, t, equalDeeply
	// The tracker's first round must not be overtaken by a second.
	t.pending.Add(1)
	t.track()
	stop := t.observe(f, slices.DeleteFunc(slices.Clone(opts), func(opt ObserveOption) bool { return opt.owner != nil }))
	cancel = endWith(opts, func() { stop(); t.relisten(nil, true) })
	t.run(1)
	return cancel, nil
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
	n := o.ensureNode()
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[name]
	if l == nil {
		if n.listeners == nil {
			n.listeners = map[string]*list[func()]{}
		}
		l = new(list[func()])
		n.listeners[name] = l
	}
	n.listened.Store(true)
	remove := l.push(kick)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if remove(); l.empty() && n.listeners[name] == l {
			delete(n.listeners, name)
		}
	}
}

// Changed tells the observers of a computed property to read it again. A set by
// name and the changes in its DependsOn do so by themselves.
func Changed(o Instance, name string) { handle(o).changed(name) }

func (o *Object) changed(name string) {
	n := o.node.Load()
	if n == nil || !n.listened.Load() {
		return
	}
	n.mu.Lock()
	l := n.listeners[name]
	if l != nil && n.batches > 0 {
		if !slices.Contains(n.batched, name) {
			n.batched = append(n.batched, name)
		}
		l = nil
	}
	n.mu.Unlock()
	if l != nil {
		l.each(func(kick func()) { kick() })
	}
}

// Batch runs f, and holds back the notifications of o's properties until it
// returns. Then each changed property is reported once, with all of them in
// place. Readers still see each value as it is set. Batches nest.
func Batch(obj Instance, f func()) {
	o := handle(obj)
	var held []*turnstile
	for _, p := range o.allProperties() {
		if p.kind == VarProperty {
			t := p.field.bind(p.at(o), o)
			t.hold()
			held = append(held, t)
		}
	}
	n := o.ensureNode()
	n.mu.Lock()
	n.batches++
	n.mu.Unlock()
	defer func() {
		var names []string
		n.mu.Lock()
		if n.batches--; n.batches == 0 {
			names, n.batched = n.batched, nil
		}
		n.mu.Unlock()
		for _, t := range held {
			t.resume()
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
	from  *Object
	path  string
	value Var[any] // what the last round found

	mu        sync.Mutex
	listening map[member]func()
	closed    bool
}

// A member is a property or child of one object.
type member struct {
	o    *Object
	name string
}

func (t *tracker) deliver() {
	t.track()
	t.feed.deliver()
}

// track listens before it reads, so that it misses no change.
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
		if m := (member{o, name}); !seen[m] {
			seen[m] = true
			t.listenTo(m)
			if p := o.declared(name); p != nil && p.kind == AliasProperty {
				follow(o, p.alias)
			} else if p != nil {
				for _, path := range p.depends {
					follow(o, path)
				}
			}
		}
	}
	var found any
	if err := protect(func() error { // getters and resolve hooks are user code
		if o, name := follow(t.from, t.path); o != nil {
			if v, err := o.get(name, reflect.TypeFor[any]()); err == nil {
				found = v.Interface()
			}
		}
		return nil
	}); err != nil {
		reportPanic(err)
	}
	_ = t.value.Set(found) // it has no checks
	t.relisten(seen, false)
}

func (t *tracker) listenTo(m member) {
	t.mu.Lock()
	known := t.closed || t.listening[m] != nil
	t.mu.Unlock()
	if known {
		return
	}
	cancel := m.o.listen(m.name, t.kick)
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

// relisten stops listening to all but the members to keep.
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
