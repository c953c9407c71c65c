package kin

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kin/kin/internal/bridge"
)

// Observing by name reaches any property, and follows key paths through links and
// children. A Var is observed directly. For the rest a tracker listens to every
// step of the path, and reads the value again when one of them changes.

// Observe is [Var.Observe] for any property, by name or by a key path such as
// "backend/level", which passes through links and children. The observation
// follows them as they change. Values are what Get[any] returns, and nil where
// the path leads nowhere or the value cannot be read. They must not be changed.
func Observe(obj Instance, path string, f func(old, now any), opts ...ObserveOption) (cancel func(), err error) {
	return handle(obj).observe(path, shortcuts{}, f, opts)
}

// A shortcuts says what a remote client's watch of a whole subtree can do without.
type shortcuts struct {
	brief   bool // a list may be given as a [bridge.LongList]
	hurried bool // the first value is only glanced at
}

func (o *Object) observe(path string, e shortcuts, f func(old, now any), opts []ObserveOption) (cancel func(), err error) {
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
	t := &tracker{from: o, path: path, brief: e.brief, hurried: e.hurried}
	t.source, t.turn.Source, t.equal = &t.value, t, equalDeeply
	t.turn.Hold() // so that no round overlaps the first reading
	defer t.resume()
	t.track()
	t.hurried = false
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

// A tracker observes a value that is not simply a Var. At each round it walks
// its key path anew, listening to every property on the way.
type tracker struct {
	feed[any]
	from  *Object
	path  string
	brief bool
	value Var[any] // what the last round found

	// These belong to the goroutine that delivers.
	secret   bool // a member that it has listened to is secret
	hurried  bool // for the first reading
	missed   bool // that gave up on a slow getter
	readings int

	mu        sync.Mutex        // guards the rest
	listening map[member]func() // with the function that stops listening
	closed    bool
}

// resume runs the first round, which reads again, and so does not wait for a getter that is slow.
func (t *tracker) resume() {
	if t.missed {
		go t.turn.Resume()
	} else {
		t.turn.Resume()
	}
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
			found = t.read(o, name)
		}
		return nil
	})
	if err != nil {
		t.Panicked(err.(*PanicError))
	}
	_ = t.value.Set(found) // it has no checks
	t.relisten(seen, false)
}

// read returns what Get[any] does, or nil. But a list's items are not copied, or
// else each append to it would cost its observers the whole list.
func (t *tracker) read(o *Object, name string) any {
	t.readings++
	if o.peerFor(name) == nil {
		if holder, p, last, err := o.property(name); err == nil && p.list {
			if t.brief {
				if n := fieldAt[slot](p.at(holder)).lenIfEdited(); n > bridge.ShortList {
					return bridge.LongList{Len: n, Reading: t.readings}
				}
			}
			if items := holder.targets(p, last); len(items) > 0 {
				return items
			}
		}
	}
	if t.hurried {
		value, err := seam{}.GlanceAt(o, name)
		t.missed = errors.Is(err, bridge.ErrSlowGetter)
		return value
	}
	v, err := o.get(name, reflect.TypeFor[any]())
	if err != nil {
		return nil
	}
	return v.Interface()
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

// canFollow refuses a key path of which a shadow would miss changes.
func (o *Object) canFollow(p peer, path string) (err error) {
	check := func(holder *Object, name string) {
		if err == nil && !p.Follows(holder, name) {
			err = holder.propertyError(name, notInModule("observe it"))
		}
	}
	if holder, name := o.followKeyPath(path, check); holder != nil {
		check(holder, name)
	}
	return err
}

// Connect is [Signal.Connect] by name.
func Connect(obj Instance, name string, f func(any), opts ...ObserveOption) (cancel func(), err error) {
	o, p, err := handle(obj).signal(name)
	if err != nil {
		return nil, err
	}
	return p.field.observe(p.at(o), func(_, v any) { f(v) }, opts), nil
}

// Emit is [Signal.Emit] by name. The value is converted and checked as in [Set].
func Emit(obj Instance, name string, value any) error {
	o, p, err := handle(obj).signal(name)
	if err != nil {
		return err
	}
	v, err := convert(value, p.Type.Go())
	err = p.discreet(err)
	if err == nil {
		err = p.checkValue(v)
	}
	if err == nil {
		p.field.store(p.at(o), v)
	}
	return o.propertyError(name, err)
}

func (o *Object) signal(name string) (*Object, *property, error) {
	o, p, name, err := o.property(name)
	if err == nil && p.kind != SignalProperty {
		err = o.propertyError(name, errorf(ErrType, "it is not a signal"))
	}
	return o, p, err
}
