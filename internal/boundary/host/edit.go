package host

import (
	"bytes"
	"context"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

// What the guest knows of objects changes only by posts: bind, place and update.
// They are made under one lock, and the guest takes them in that order and runs
// none of the module's code for them. So no message names a handle before its
// bind, and no old value overtakes a new one. The guest's observers are run by a
// request of their own, once the lock has been let go.

// An edit is a turn that holds the guest's tables, with the work that must wait
// until it lets go.
type edit struct {
	turn
	notices  []*mirror // whose observers are to run in the guest
	refusals []refusal
}

// A refusal is an error of the guest's about an object.
type refusal struct {
	shadow *shadow
	err    error
}

// edit runs f, which may be nil, and introduces the objects that are new to the guest.
func (t turn) edit(f func(*edit)) {
	e := &edit{turn: t}
	dead := e.run(f)
	for _, m := range e.notices {
		t.notify(m)
	}
	for _, r := range e.refusals {
		t.report(r.shadow, r.err)
	}
	for _, s := range dead {
		t.report(s, t.drop(s))
	}
}

func (e *edit) run(f func(*edit)) (dead []*shadow) {
	e.tables.Lock()
	defer e.tables.Unlock()
	if f != nil {
		f(e)
	}
	e.introduce()
	e.objects.unintroduced.Store(false)
	return e.objects.finalized()
}

// post returns the guest's error if the transport gives one.
func (e *edit) post(h wire.Header, write func(*wire.Encoder)) error {
	msg := newMessage(h, nil)
	defer msg.recycle()
	write(&msg.out)
	e.unheard += len(msg.out.Buf) + postOverhead
	reply, err := e.Post(msg.out.Buf)
	switch {
	case err != nil:
		return e.blame(err)
	case e.transport.Parallel():
		return nil
	}
	return e.readReply(&msg.in, reply, nil)
}

// A setter waits for the guest once it has fallen about maxUnheard bytes behind.
// That is less than a socket holds, so the wait is one that has a time limit.
const (
	maxUnheard   = 64 << 10
	postOverhead = 1 << 10
)

func (e *edit) refused(s *shadow, err error) {
	if err != nil {
		e.refusals = append(e.refusals, refusal{s, err})
	}
}

// introduce tells the guest of the objects that have just been given handles.
func (e *edit) introduce() {
	strangers := e.objects.strangers
	e.objects.strangers = nil
	for _, s := range strangers { // first, as their mirrors may refer to each other
		if !s.bound {
			e.bind(s)
		}
	}
	for _, s := range strangers {
		e.refresh(s, true)
	}
}

func (e *edit) bind(s *shadow) {
	s.bound, s.path, s.mirrors = true, "/", e.watch(s)
	e.refused(s, e.post(s.header(wire.OpBind, 0), func(out *wire.Encoder) {
		out.PutBool(s.own())
		out.PutUint(uint64(len(s.mirrors)))
		for _, m := range s.mirrors {
			out.PutUint(uint64(m.index))
		}
	}))
}

// refresh sends what no observer reports: the object's place, state and plain
// fields. With all, it sends the other values too.
func (e *edit) refresh(s *shadow, all bool) {
	if e.objects.byObject[s.object] != s {
		return
	}
	path, state := kin.Path(s.object), kin.StateOf(s.object)
	wasFrozen := s.state >= kin.Realized
	if path != s.path || state != s.state {
		s.path, s.state = path, state
		e.refused(s, e.post(s.header(wire.OpPlace, 0), func(out *wire.Encoder) {
			out.PutString(path)
			out.PutUint(uint64(state))
			if e.transport.Version() > 1 {
				out.PutBool(!s.own() || s.gone.Load())
			}
		}))
	}
	for _, m := range s.mirrors {
		plain := m.Kind == kin.PlainProperty
		if plain && !wasFrozen || all && !plain && m.Kind != kin.SignalProperty {
			first := m.agreed == nil
			e.update(m, false)
			if first && !m.mayBeRefused() { // and nothing observes it yet
				m.unnotified = false
			}
			if plain || first {
				e.notice(m)
			}
		}
	}
	s.settled.Store(state == kin.Realized)
}

// update posts the property's current value, if the guest lacks it or force is set.
func (e *edit) update(m *mirror, force bool) {
	if m.gone {
		return
	}
	encoded, reading, err := e.encode(m)
	if err == nil && (force || !bytes.Equal(encoded, m.agreed)) {
		m.agreed = encoded
		e.introduce()
		if bytes.Equal(encoded, m.agreed) { // else introducing has sent a later one
			err = e.post(m.shadow.header(wire.OpUpdate, m.index), func(out *wire.Encoder) { out.Buf = append(out.Buf, encoded...) })
			m.err, m.unnotified = nil, m.unnotified || !force
		}
	}
	if m.cell != nil {
		m.sent.Store(&reading)
	}
	e.judge(m, err)
}

func (e *edit) encode(m *mirror) (encoded []byte, reading bridge.Reading, err error) {
	var value any
	switch {
	case m.Type == nil:
		targets := targetsOf(m)
		m.zero = len(targets) == 0
		out := wire.Encoder{Refs: &e.objects}
		err = visit.Value(&out, &targets)
		return out.Buf, nil, err
	case m.cell != nil:
		reading = m.cell.Read()
		value = reading.Value()
	default:
		if value, err = kin.Get[any](m.shadow.object, m.Name); err != nil {
			return nil, nil, err
		}
	}
	m.zero = value == nil || reflect.ValueOf(value).IsZero()
	encoded, err = wire.Canonical(m.Type, value, &e.objects)
	return encoded, reading, err
}

// judge records that a value did not reach the guest's field.
func (e *edit) judge(m *mirror, err error) {
	if err == nil || m.zero { // not yet set; the guest's type may have no such value
		return
	}
	m.err = err
	if m.shadow.state != kin.Realizing { // else realize returns it
		e.refused(m.shadow, err)
	}
}

// notice has the guest's observers of m run after the edit, if they have news.
// A guest of version 1 runs them as it takes the value.
func (e *edit) notice(m *mirror) {
	wanted := m.cell == nil || m.observed || m.mayBeRefused() || e.transport.Parallel() && e.unheard > maxUnheard
	if m.unnotified && wanted && e.transport.Version() > 1 {
		e.notices = append(e.notices, m)
	}
	m.unnotified = false
}

func (t turn) notify(m *mirror) {
	err := t.ask(m.shadow.header(wire.OpNotify, m.index), boundary.Limited, nil, nil)
	t.edit(func(e *edit) {
		e.unheard = 0
		e.judge(m, err)
	})
}

// drop ends the shadow of a finalized object.
func (t turn) drop(s *shadow) error {
	t.tables.Lock()
	found := t.objects.remove(s)
	t.tables.Unlock()
	if !found {
		return nil
	}
	err := t.ask(s.header(wire.OpDrop, 0), boundary.Limited, nil, nil)
	t.tables.Lock()
	defer t.tables.Unlock()
	t.objects.free = append(t.objects.free, s.handle)
	return err
}

// report logs an error that has no caller to return to.
func (t turn) report(s *shadow, err error) {
	if err != nil && t.transport.Err() == nil {
		t.Out(func(context.Context) {
			kin.Logger(s.object).Error("updating a module", "module", t.manifest.ID, "err", err)
		})
	}
}
