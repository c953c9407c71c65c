package host

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
)

// A mirror keeps a field of the guest's shadow equal to the host's property.
type mirror struct {
	kin.Property
	shadow  *shadow
	index   int                            // among the properties of the guest's class
	hasText bool                           // that only the guest can parse
	cell    bridge.Cell                    // for a Var
	sent    atomic.Pointer[bridge.Reading] // the last of the cell that the guest was brought up to
	emit    func(reflect.Value)            // for a signal
	cancel  func()
	queued  bool // guarded by the outbox's lock

	// Guarded by guest.tables.
	agreed     []byte // the value that the guest has
	zero       bool   // the host's value is
	err        error  // why the guest refused it
	observed   bool   // in the guest
	unnotified bool   // the guest has a value that its observers have not been told of
	gone       bool
}

// mayBeRefused reports whether the value is one that the guest's field may not take.
func (m *mirror) mayBeRefused() bool { return !m.zero && (m.Type == nil || m.hasText) }

// stale reports whether a Var has been set since its value was sent. Its observers
// may not have heard yet: a batch holds them back, and so does a slow one.
func (m *mirror) stale() bool {
	sent := m.sent.Load()
	return sent != nil && !(*sent).Current()
}

// watch starts to follow the properties that the guest's class shares with the
// object's. Of an object that is not open to it a guest gets no secrets, and
// nothing that would lead it to more objects.
func (g *guest) watch(s *shadow) (mirrors []*mirror) {
	for i, theirs := range g.manifest.Classes[s.class].Properties {
		p, err := s.object.Class().Property(theirs.Name)
		if err != nil || p.Kind == kin.ComputedProperty || p.Embedded || g.spell(p) != spellProperty(theirs) ||
			!s.open() && (p.Type == nil || p.Secret || p.Type.HasSecret() || theirs.Shape.HasRefs()) {
			continue
		}
		m := &mirror{Property: p, shadow: s, index: i, hasText: theirs.Shape.HasText()}
		switch p.Kind {
		case kin.PlainProperty:
		case kin.SignalProperty:
			m.emit, m.cancel, err = root.Tap(s.object, p.Name, func(v any) { g.tell(change{m, v}) })
		default:
			m.cell = root.Cell(s.object, p.Name)
			m.cancel, err = kin.Observe(s.object, p.Name, func(_, _ any) { g.tell(change{mirror: m}) })
		}
		if err == nil { // else the property has just been removed
			mirrors = append(mirrors, m)
		}
	}
	return mirrors
}

func (s *shadow) unwatch() {
	for _, m := range s.mirrors {
		m.gone = true
		if m.cancel != nil {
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

func targetsOf(m *mirror) (targets []*kin.Object) {
	if m.List {
		targets, _ = kin.Get[[]*kin.Object](m.shadow.object, m.Name)
	} else if target, _ := kin.Get[*kin.Object](m.shadow.object, m.Name); target != nil {
		targets = []*kin.Object{target}
	}
	return targets
}

// tell brings a change to the guest. One that takes a call at a time gets it now
// if it is idle, and else soon.
func (g *guest) tell(c change) {
	background := context.Background() // and on failure there is no guest to tell
	if g.transport.Parallel() {
		_ = g.inTurn(background, func(t turn) error { t.deliver(c); return nil })
		return
	}
	backlog := g.outbox.push(c.mirror, c.emission)
	if backlog > maxBacklog && c.mirror.Kind == kin.SignalProperty {
		_ = g.call(background, func(turn) error { return nil })
	} else {
		g.nudge()
	}
}

func (t turn) deliver(c change) {
	m, gone := c.mirror, false
	t.edit(func(e *edit) {
		gone = m.gone
		if m.Kind != kin.SignalProperty {
			e.update(m, false)
			e.notice(m)
		}
	})
	if m.Kind == kin.SignalProperty && !gone {
		emission := func(e *wire.Encoder) error { return e.PutValue(wire.PlanOf(m.Type), c.emission) }
		t.report(m.shadow, t.ask(m.shadow.header(wire.OpUpdate, m.index), boundary.Limited, emission, nil))
	}
}

// An outbox holds changes for a guest that takes one call at a time, so that a
// setter need not wait for it. They arrive before any call that is made after them.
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

// nudge delivers the outbox, unless a call is under way, which then will.
func (g *guest) nudge() {
	c := g.transport.TryBegin()
	if c == nil {
		return
	}
	turn{g, c}.flush()
	c.End()
	if g.outbox.pending.Load() {
		go g.nudge() // the caller has done its share
	}
}

// flush delivers as many changes as there are now. It takes one at a time, since
// the guest's observers may cause a nested flush.
func (t turn) flush() {
	for c, left := t.outbox.pop(); c.mirror != nil; c, _ = t.outbox.pop() {
		t.deliver(c)
		if left == 0 {
			return
		}
		left--
	}
}
