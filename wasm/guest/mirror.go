package guest

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
)

// A mirror keeps one field of a shadow equal to the host's.
type mirror struct {
	*kin.Property
	shadow *shadow
	cell   bridge.Cell         // for a Var
	emit   func(reflect.Value) // for a signal

	mu       sync.Mutex
	idle     sync.Cond // no attempt is under way
	agreed   []byte    // a Var's value as the host sent it; a plain field's as this side writes it
	version  uint64    // counts the host's values
	attempt  *attempt
	refusal  error // of the host's last value
	observed bool
}

func newMirror(s *shadow, p *kin.Property) *mirror {
	m := &mirror{Property: p, shadow: s}
	m.idle.L = &m.mu
	switch o := s.object; p.Kind {
	case kin.VarProperty:
		m.cell = root.Cell(o, p.Name)
		root.Delegate(o, p.Name, m)
	case kin.SignalProperty:
		// This handler comes first, so that the host hears before the module's own do.
		m.emit, _, _ = root.Tap(o, p.Name, m.passOn) // the class has the signal
	}
	return m
}

// ask sends the host a request about the property.
func (m *mirror) ask(op wire.Op, write func(*wire.Encoder) error) (*wire.Decoder, error) {
	return askAbout(op, m.shadow.object, m.Name, write)
}

func (m *mirror) passOn(emission any) {
	_, err := m.ask(wire.OpStore, func(e *wire.Encoder) error { return e.PutValue(wire.PlanOf(m.Type), emission) })
	if o := m.shadow.object; err != nil && shadowOf(o) != nil {
		kin.Logger(o).Error("the host refused an emission", "signal", m.Name, "err", err)
	}
}

// update takes an emission, or a value. For a value it runs none of the module's
// code but the codec, and leaves any error for notify.
func (m *mirror) update(in *wire.Decoder) error {
	if m.Kind == kin.SignalProperty {
		v, err := m.decode(in)
		if err == nil {
			m.emit(v)
		}
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.version++
	switch {
	case m.Type == nil:
		m.refusal = m.takeTargets(in)
	case m.cell != nil:
		m.refusal = m.takeVar(in)
	default:
		m.refusal = m.takePlain(in)
	}
	return nil
}

func (m *mirror) decode(in *wire.Decoder) (reflect.Value, error) {
	p := reflect.New(m.Type.Go())
	return p.Elem(), wire.PlanOf(m.Type).Get(in, p.Interface())
}

func (m *mirror) takeTargets(in *wire.Decoder) error {
	var targets []*kin.Object
	for range in.GetCount() {
		if s := shadowAt(uint32(in.GetUint())); s != nil {
			targets = append(targets, s.object)
		}
	}
	return root.StoreTargets(m.shadow.object, m.Name, targets)
}

func (m *mirror) takeVar(in *wire.Decoder) error {
	a := m.attempt
	m.agreed, m.attempt = bytes.Clone(in.Buf), nil
	m.idle.Signal()
	if a != nil && a.value.IsValid() && bytes.Equal(a.encoded, m.agreed) {
		m.cell.Put(a.value) // with the parts that do not cross
		return nil
	}
	v, err := m.decode(in)
	if err == nil {
		m.cell.Put(v)
	}
	return err
}

func (m *mirror) takePlain(in *wire.Decoder) error {
	v, err := m.decode(in)
	if err == nil {
		err = root.Store(m.shadow.object, m.Name, v)
	}
	m.agreed, _ = m.encodePlain() // the host may spell a text type otherwise
	return err
}

func (m *mirror) encodePlain() ([]byte, error) {
	v, err := root.Load(m.shadow.object, m.Name)
	if err != nil {
		return nil, err
	}
	return wire.Canonical(m.Type, v.Interface(), handles{})
}

// notify runs the observers, and returns why the field lacks the host's value.
func (m *mirror) notify() error {
	if m.cell != nil {
		m.cell.Notify()
	} else {
		root.Notify(m.shadow.object, m.Name)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusal
}

// pushPlain passes on what the module's code has assigned before realize.
func (s *shadow) pushPlain() (err error) {
	for _, m := range s.mirrors {
		if m != nil && m.Kind == kin.PlainProperty && !s.frozen.Load() {
			err = errors.Join(err, m.push())
		}
	}
	return err
}

func (m *mirror) push() error {
	m.mu.Lock()
	value, err := m.encodePlain()
	same := bytes.Equal(value, m.agreed)
	if err == nil {
		m.agreed = value
	}
	m.mu.Unlock()
	if same {
		return nil
	} else if err != nil {
		return err
	}
	_, err = m.ask(wire.OpStore, func(e *wire.Encoder) error { e.Buf = append(e.Buf, value...); return nil })
	return err
}

// Observed and Attempt make the mirror of a Var its bridge.Remote.

func (m *mirror) Observed() {
	m.mu.Lock()
	known := m.observed
	m.mu.Unlock()
	if known {
		return
	}
	if _, err := m.ask(wire.OpObserve, nil); unlessFinalized(err) != nil {
		panic(err)
	}
	m.mu.Lock()
	m.observed = true
	m.mu.Unlock()
}

// An attempt is a try at setting a Var. Attempts take turns, since of several
// updates from one value only one can succeed. A turn ends as soon as the host
// sends a value, which is before any observer runs that might try too.
type attempt struct {
	*mirror
	version  uint64
	expected []byte

	// Guarded by the mirror's lock.
	value   reflect.Value
	encoded []byte
}

func (m *mirror) Attempt() bridge.Attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	for parallel && m.attempt != nil {
		m.idle.Wait()
	}
	m.attempt = &attempt{mirror: m, version: m.version, expected: m.agreed}
	return m.attempt
}

func (a *attempt) Propose(value reflect.Value, conditional bool) (stored bool, err error) {
	out := wire.Encoder{Refs: handles{}}
	if err := a.Type.Visit(&out, value); err != nil {
		return false, &kin.Error{Path: kin.Path(a.shadow.object), Property: a.Name, Err: err}
	}
	a.mu.Lock()
	a.value, a.encoded = value, out.Buf
	overtaken := a.version != a.mirror.version
	a.mu.Unlock()
	if conditional && overtaken {
		return false, nil
	}
	reply, err := ask(context.Background(), wire.Header{Op: wire.OpPropose}, a.shadow.object, func(e *wire.Encoder) error {
		e.PutString(a.Name)
		e.PutBool(conditional)
		if conditional {
			e.PutBytes(a.expected)
		} else {
			e.PutBytes(nil)
		}
		e.Buf = append(e.Buf, out.Buf...)
		return nil
	})
	a.End()
	a.cell.Notify()
	return err == nil && reply.GetBool(), err
}

func (a *attempt) End() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.attempt == a {
		a.attempt = nil
		a.idle.Signal()
	}
}
