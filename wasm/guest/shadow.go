//go:build wasip1

package guest

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
)

// A shadow stands for an object of the host: one of this module's classes, or
// one that the module was handed.
type shadow struct {
	handle   uint32
	object   *kin.Object
	frozen   bool      // its plain fields no longer change
	mirrors  []*mirror // by the index of the property; nil where the host sends no values
	cleanUps []func() error
}

// A mirror keeps one field of a shadow equal to the host's.
type mirror struct {
	*kin.Property
	shadow *shadow
	agreed []byte              // the value that both sides are known to have had
	emit   func(reflect.Value) // for a signal
}

var (
	shadows  = []*shadow{nil} // by handle
	shadowOf = map[*kin.Object]*shadow{}
)

func bind(handle uint32, c *class, in *wire.Decoder) {
	own := in.GetBool()
	s := &shadow{handle: handle, object: root.NewShadow(c.Class), frozen: !own, mirrors: make([]*mirror, len(c.properties))}
	for uint32(len(shadows)) <= handle {
		shadows = append(shadows, nil)
	}
	shadows[handle], shadowOf[s.object] = s, s
	kin.Provide(s.object, slog.New(logHandler{of: s.object}))
	for range in.GetCount() {
		i := in.GetUint()
		s.mirrors[i] = &mirror{Property: &c.properties[i], shadow: s}
		s.mirrors[i].watch()
	}
}

func (s *shadow) drop() error {
	err := root.Bury(s.object)
	shadows[s.handle] = nil
	delete(shadowOf, s.object)
	return err
}

// watch passes the guest's changes on. It comes before any observer of the
// class's own, so that they find the host up to date.
func (m *mirror) watch() {
	o := m.shadow.object
	report := func(err error) {
		if err != nil && shadowOf[o] != nil {
			kin.Logger(o).Error("the host refused a change", "property", m.Name, "err", err)
		}
	}
	// The class has the property, so neither call can fail.
	switch m.Kind {
	case kin.VarProperty:
		_, _ = kin.Observe(o, m.Name, func(_, _ any) { report(m.push()) })
		fallthrough
	case kin.PlainProperty:
		m.agreed, _ = m.encode()
	case kin.SignalProperty:
		m.emit, _, _ = root.Tap(o, m.Name, func(v any) {
			report(m.store(func(e *wire.Encoder) error { return e.PutValue(m.Type, v) }))
		})
	}
}

func (m *mirror) encode() ([]byte, error) {
	v, err := root.Load(m.shadow.object, m.Name)
	if err != nil {
		return nil, err
	}
	e := wire.Encoder{Refs: handles{}}
	if err := m.Type.Visit(&e, v); err != nil {
		return nil, err
	}
	return e.Buf, nil
}

// push sends the field's value to the host, if it has changed.
func (m *mirror) push() error {
	value, err := m.encode()
	if bytes.Equal(value, m.agreed) {
		return nil
	} else if err != nil {
		return err
	}
	m.agreed = value
	return m.store(func(e *wire.Encoder) error { e.Buf = append(e.Buf, value...); return nil })
}

// pushPlain passes on what hooks and methods have assigned before realize.
func (s *shadow) pushPlain() (err error) {
	for _, m := range s.mirrors {
		if m != nil && m.Kind == kin.PlainProperty {
			err = errors.Join(err, m.push())
		}
	}
	return err
}

func (m *mirror) store(value func(*wire.Encoder) error) error {
	_, err := ask(wire.Header{Op: wire.OpStore}, m.shadow.object, func(e *wire.Encoder) error {
		e.PutString(m.Name)
		return value(e)
	})
	return err
}

// update takes a value or an emission from the host.
func (m *mirror) update(in *wire.Decoder) error {
	if m.Type == nil {
		targets := make([]*kin.Object, in.GetCount())
		for i := range targets {
			targets[i] = shadows[in.GetUint()].object
		}
		return root.StoreTargets(m.shadow.object, m.Name, targets)
	}
	v := reflect.New(m.Type.Go()).Elem()
	if err := m.Type.Visit(in, v); err != nil {
		return err
	}
	if m.Kind == kin.SignalProperty {
		m.emit(v)
		return nil
	}
	e := wire.Encoder{Refs: handles{}} // the host may spell a text type otherwise
	err := m.Type.Visit(&e, v)
	m.agreed = e.Buf
	return errors.Join(err, root.Store(m.shadow.object, m.Name, v))
}

// handles is the wire.Refs of a guest.
type handles struct{}

func handleOf(o *kin.Object) (uint64, error) {
	switch s := shadowOf[o]; {
	case o == nil:
		return 0, nil
	case s != nil:
		return uint64(s.handle), nil
	case kin.StateOf(o) == kin.Finalized:
		return 0, kin.ErrFinalized
	}
	return 0, fmt.Errorf("%w: the host did not hand this %s to the module", kin.ErrNoObject, o.Class().Name())
}

func (handles) Handle(p reflect.Value) (uint64, error) { return handleOf(kin.ObjectOf(p.Interface())) }

func (handles) Resolve(handle uint64, p reflect.Value) error {
	if handle == 0 {
		p.SetZero()
		return nil
	}
	if handle >= uint64(len(shadows)) || shadows[handle] == nil {
		return kin.ErrNoObject
	}
	return root.Cast(shadows[handle].object, p)
}
