package wasm

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

// A mirror keeps a field of the guest's shadow equal to the host's property.
type mirror struct {
	kin.Property
	shadow *shadow
	index  int                 // among the properties of the guest's class
	agreed []byte              // the value that both sides are known to have had
	err    error               // why the guest refused the last value
	emit   func(reflect.Value) // for a signal
	cancel func()
	gone   bool
	queued bool // guarded by the outbox's lock
}

// watch starts to follow the properties that the guest's class shares with the
// object's. Of an object that is not its own a guest gets no secrets, and nothing
// that would lead it to more objects.
func (m *module) watch(s *shadow) (mirrors []*mirror) {
	for i, theirs := range m.manifest.Classes[s.class].Properties {
		p, err := s.object.Class().Property(theirs.Name)
		if err != nil || p.Kind == kin.ComputedProperty || p.Embedded || m.spell(p) != spellProperty(theirs) ||
			!s.own() && (p.Type == nil || p.Secret || p.Type.HasSecret() || theirs.Shape.HasRefs()) {
			continue
		}
		r := &mirror{Property: p, shadow: s, index: i}
		switch p.Kind {
		case kin.PlainProperty:
		case kin.SignalProperty:
			r.emit, r.cancel, err = root.Tap(s.object, p.Name, func(v any) { m.post(r, v) })
		default:
			r.cancel, err = kin.Observe(s.object, p.Name, func(_, _ any) { m.post(r, nil) })
		}
		if err == nil { // else the property has just been removed
			mirrors = append(mirrors, r)
		}
	}
	return mirrors
}

func (s *shadow) unwatch() {
	for _, m := range s.mirrors {
		if m.gone = true; m.cancel != nil {
			m.cancel()
		}
	}
}

func (s *shadow) mirrorNamed(name string) *mirror {
	if i := slices.IndexFunc(s.mirrors, func(m *mirror) bool { return m.Name == name }); i >= 0 {
		return s.mirrors[i]
	}
	return nil
}

// update sends the property's current value, unless the guest has it.
func (t turn) update(m *mirror) {
	e, zero := wire.Encoder{Refs: &t.objects}, false
	var err error
	if m.Type == nil {
		err = visit.Value(&e, new(targetsOf(m)))
	} else {
		var value any
		if value, err = kin.Get[any](m.shadow.object, m.Name); err == nil {
			err, zero = e.PutValue(m.Type, value), value == nil || reflect.ValueOf(value).IsZero()
		}
	}
	if err == nil {
		if bytes.Equal(e.Buf, m.agreed) {
			return
		}
		m.agreed = e.Buf
		err = t.send(m, func(out *wire.Encoder) error { out.Buf = append(out.Buf, e.Buf...); return nil })
	}
	if zero { // not yet set; the guest's type may have no such value
		err = nil
	}
	if m.err = err; m.shadow.state != kin.Realizing { // else realize returns it
		t.report(m.shadow, err)
	}
}

func targetsOf(m *mirror) (targets []*kin.Object) {
	if m.List {
		targets, _ = kin.Get[[]*kin.Object](m.shadow.object, m.Name)
	} else if target, _ := kin.Get[*kin.Object](m.shadow.object, m.Name); target != nil {
		targets = []*kin.Object{target}
	}
	return targets
}

func (t turn) send(m *mirror, value func(*wire.Encoder) error) error {
	return t.ask(m.shadow.header(wire.OpUpdate, m.index), value, nil)
}

// An outbox holds changes for the guest, so that a setter need not wait for a
// module that is busy. They arrive before any call that is made after them.
type outbox struct {
	pending atomic.Bool
	mu      sync.Mutex
	queue   []change
}

type change struct {
	mirror   *mirror
	emission any // for a signal; other values are read on delivery
}

// maxBacklog is how many changes may wait before an emitter waits too.
const maxBacklog = 1024

func (b *outbox) push(m *mirror, emission any) (backlog int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !m.queued {
		b.queue, m.queued = append(b.queue, change{m, emission}), m.Kind != kin.SignalProperty
		b.pending.Store(true)
	}
	return len(b.queue)
}

func (b *outbox) pop() (c change, left int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) > 0 {
		c, b.queue[0], b.queue = b.queue[0], change{}, b.queue[1:]
		c.mirror.queued = false
	}
	b.pending.Store(len(b.queue) > 0)
	return c, len(b.queue)
}

// post tells the guest of a change: now if the module is idle, else soon.
func (m *module) post(r *mirror, emission any) {
	if m.outbox.push(r, emission) > maxBacklog && r.Kind == kin.SignalProperty {
		_ = m.call(context.Background(), func(turn) error { return nil }) // if it fails, the change stays queued
	} else {
		m.nudge()
	}
}

// nudge delivers the outbox, unless a call is under way, which then will.
func (m *module) nudge() {
	if st := m.instance.TryEnter(); st != nil {
		turn{m, st}.flush()
		if st.Leave(); m.outbox.pending.Load() {
			go m.nudge() // the caller has done its share
		}
	}
}

// flush delivers as many changes as there are now. It takes one at a time, since
// the guest's observers may cause a nested flush.
func (t turn) flush() {
	for c, left := t.outbox.pop(); c.mirror != nil; c, _ = t.outbox.pop() {
		switch m := c.mirror; {
		case m.gone:
		case m.Kind == kin.SignalProperty:
			t.report(m.shadow, t.send(m, func(e *wire.Encoder) error { return e.PutValue(m.Type, c.emission) }))
		default:
			t.update(m)
		}
		if left--; left < 0 {
			return
		}
	}
}
