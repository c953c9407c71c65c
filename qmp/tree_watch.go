package qmp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

// maxWatchedItems is the longest list of objects that a watch of a subtree spells
// out. Without a limit, filling a list would send the square of its length.
const maxWatchedItems = bridge.ShortList

// A sender queues the changes of one watch. It never blocks.
type sender struct {
	id     string
	events *backlog[[]byte]
}

// change spares a setter the work of read and of encoding once the backlog is full.
func (send sender) change(c Change, read func() (*visit.Node, error)) {
	if send.events.dropIfFull() {
		return
	}
	if read != nil {
		c.Value, _ = read()
	}
	if line, err := changed.encode(changeData{send.id, c}); err == nil {
		send.events.push(line, len(line))
	}
}

func (t tree) watch(ctx context.Context, a watchArgs) (Empty, error) {
	c := sessionOf(ctx)
	switch {
	case len(a.ID) > 128:
		return Empty{}, errors.New("the id of a watch is at most 128 bytes")
	case c.watches[a.ID] != nil:
		return Empty{}, fmt.Errorf("there is a watch %q already", a.ID)
	case len(c.watches) == MaxWatches:
		return Empty{}, fmt.Errorf("a client may have %d watches", MaxWatches)
	case a.Property != "" && a.Signal != "", a.Subtree && a.Health, (a.Subtree || a.Health) && a.Property+a.Signal != "":
		return Empty{}, errors.New(`give at most one of "property", "signal", "subtree" and "health"`)
	case a.Initial && a.Property == "":
		return Empty{}, errors.New(`"initial" needs "property"`)
	}
	o, err := t.acquire(a.Path, DeviceNotFound)
	if err != nil {
		return Empty{}, err
	}
	defer o.Release()
	send := sender{a.ID, c.events}
	var cancels []func()
	switch {
	case a.Subtree:
		cancels = append(cancels, kin.Watch(o, kin.Added|kin.Removed|kin.StateChanged|kin.ValueChanged|kin.HealthChanged|bridge.BriefLists, send.event))
	case a.Health:
		cancels = append(cancels, watchHealth(o, send))
	case a.Property != "":
		cancels, err = watchProperty(o, a.Property, a.Initial, send)
	case a.Signal != "":
		cancels, err = watchSignal(o, a.Signal, send)
	default:
		for _, p := range kin.Properties(o) {
			if p.Kind != kin.PlainProperty && p.Kind != kin.ChildProperty {
				more, _ := watchProperty(o, p.Name, false, send) // fails only if it has just gone
				cancels = append(cancels, more...)
			}
		}
	}
	if err != nil {
		return Empty{}, err
	}
	if !a.Subtree {
		cancels = append(cancels, watchLife(o, a.Property+a.Signal == "" && !a.Health, send))
	}
	c.watches[a.ID] = cancels
	return Empty{}, nil
}

func unwatch(ctx context.Context, a IDArgs) (Empty, error) {
	c := sessionOf(ctx)
	if c.watches[a.ID] == nil {
		return Empty{}, fmt.Errorf("there is no watch %.128q", a.ID)
	}
	c.unwatch(a.ID)
	return Empty{}, nil
}

func (c *session) unwatch(id string) {
	for _, cancel := range c.watches[id] {
		cancel()
	}
	delete(c.watches, id)
}

// watchLife reports the removal of o and, if all is set, its state, the
// coming and going of its children, and changes of health at and below it.
func watchLife(o *kin.Object, all bool, send sender) (cancel func()) {
	path := kin.Path(o)
	return kin.Watch(o, kin.Added|kin.Removed|kin.StateChanged|kin.HealthChanged, func(e kin.Event) {
		isChild := e.Path == childPath(path, kin.Name(e.Object))
		if e.Object == o && (all || e.Kind == kin.Removed) || all && (isChild && e.Kind != kin.StateChanged || e.Kind == kin.HealthChanged) {
			send.event(e)
		}
	})
}

// watchHealth also reports a path as ok when an object that was not leaves it,
// as that is how a failure ends.
func watchHealth(o *kin.Object, send sender) (cancel func()) {
	return kin.Watch(o, kin.HealthChanged|kin.Removed, func(e kin.Event) {
		if e.Kind == kin.HealthChanged {
			send.event(e)
		} else if h := kin.HealthOf(e.Object); h.Condition != kin.OK {
			send.change(Change{Kind: ChangeHealth, Path: e.Path, Health: &Health{Condition: kin.OK.String(), Restarts: h.Restarts}}, nil)
		}
	})
}

func childPath(parent, name string) string {
	if parent == "/" {
		return parent + name
	}
	return parent + "/" + name
}

func watchProperty(o *kin.Object, name string, initial bool, send sender) ([]func(), error) {
	if _, err := kin.PropertyOf(o, name); err != nil {
		return nil, err
	}
	opts := []kin.ObserveOption{kin.Until(o)}
	if initial {
		opts = append(opts, kin.Initial())
	}
	cancel, err := kin.Observe(o, name, func(_, now any) { send.value(o, name, nil, now) }, opts...)
	if err != nil {
		return nil, err
	}
	return []func(){cancel}, nil
}

func watchSignal(o *kin.Object, name string, send sender) ([]func(), error) {
	p, err := kin.PropertyOf(o, name)
	if err != nil {
		return nil, err
	}
	cancel, err := kin.Connect(o, name, func(data any) {
		send.change(Change{Kind: ChangeSignal, Path: kin.Path(o), Name: name}, func() (*visit.Node, error) {
			if p.Secret || p.Kind != kin.SignalProperty {
				return nil, nil
			}
			return sendable(nodeOf(data))
		})
	}, kin.Until(o))
	return []func(){cancel}, err
}

func (send sender) event(e kin.Event) {
	switch e.Kind {
	case kin.Added:
		send.change(Change{Kind: ChangeAdded, Path: e.Path, Type: e.Object.Class().Name()}, nil)
	case kin.Removed:
		send.change(Change{Kind: ChangeRemoved, Path: e.Path, Type: e.Object.Class().Name()}, nil)
	case kin.StateChanged:
		send.change(Change{Kind: ChangeState, Path: e.Path, State: e.State.String()}, nil)
	case kin.HealthChanged:
		send.change(Change{Kind: ChangeHealth, Path: e.Path, Health: healthInEvent(e)}, nil)
	case kin.ValueChanged:
		if list, ok := e.Now.(bridge.LongList); ok {
			send.change(Change{Kind: ChangeValue, Path: e.Path, Name: e.Property, Length: list.Len}, nil)
		} else if items, _ := e.Now.([]*kin.Object); len(items) > maxWatchedItems {
			send.change(Change{Kind: ChangeValue, Path: e.Path, Name: e.Property, Length: len(items), Splice: spliceOf(e.Old, items)}, nil)
		} else if !send.events.dropIfFull() { // before the old value is encoded
			send.value(e.Object, e.Property, oldValue(e), e.Now)
		}
	}
}

// spliceOf returns the edit that turns the list old into now. It returns nil if
// old is not known, or if the edit would be too long to spell out too.
func spliceOf(old any, now []*kin.Object) *Splice {
	was, known := old.([]*kin.Object)
	at := 0
	for at < min(len(was), len(now)) && was[at] == now[at] {
		at++
	}
	was, now = was[at:], now[at:]
	for len(was) > 0 && len(now) > 0 && was[len(was)-1] == now[len(now)-1] {
		was, now = was[:len(was)-1], now[:len(now)-1]
	}
	if !known || len(now) > maxWatchedItems {
		return nil
	}
	s := &Splice{At: at, Removed: len(was)}
	for _, o := range now {
		s.Added = append(s.Added, kin.Path(o))
	}
	return s
}

// value reports now, so that no step of a quick sequence is lost. Links and
// aliases are read again instead, which yields paths and guards secrets.
func (send sender) value(o *kin.Object, name string, old *visit.Node, now any) {
	send.change(Change{Kind: ChangeValue, Path: kin.Path(o), Name: name, Old: old}, func() (*visit.Node, error) {
		if p, err := kin.PropertyOf(o, name); err == nil && now != nil && p.Type != nil && p.Kind != kin.AliasProperty && !p.Secret {
			return sendable(nodeOf(now))
		}
		return peekProperty(o, name)
	})
}

// oldValue returns what a property held before e, or nil if that is secret or
// not known. A target that has left the tree has no path to give.
func oldValue(e kin.Event) *visit.Node {
	p, err := kin.PropertyOf(e.Object, e.Property)
	if err != nil || e.Old == nil || p.Secret || p.Kind == kin.AliasProperty {
		return nil
	}
	gone := func(o *kin.Object) bool { return kin.Root(o) != kin.Root(e.Object) }
	switch old := e.Old.(type) {
	case bridge.LongList:
		return nil
	case kin.Instance:
		if gone(kin.ObjectOf(old)) {
			return nil
		}
	case []*kin.Object:
		if slices.ContainsFunc(old, gone) {
			return nil
		}
	}
	node, _ := sendable(nodeOf(e.Old))
	return node
}
