package kin

import (
	"reflect"
	"strings"
	"sync"
)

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
