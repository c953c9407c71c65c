package host

import (
	"bytes"
	"context"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

// mirror reads the name of a property that the guest has a copy of.
func (r *request) mirror() (*mirror, error) {
	name := r.in.GetString()
	if m := r.shadow.mirrorNamed(name); m != nil {
		return m, nil
	}
	return nil, denied("reach %.128q of an object that is not its own", name)
}

// valueFor reads the rest of the request as a value of m.
func (r *request) valueFor(m *mirror) (any, error) {
	if m.Type != nil {
		return r.in.GetValue(wire.PlanOf(m.Type))
	}
	var targets []*kin.Object
	err := visit.Value(&r.in, &targets)
	return targets, err
}

// store takes an emission, or a change that the guest has made to a plain field
// or wants for a link. In version 1 it also takes those that it has made to Vars.
func (r *request) store() error {
	s := r.shadow
	m, err := r.mirror()
	if err != nil {
		return err
	}
	if m.Type != nil && m.Kind != kin.SignalProperty {
		r.tables.Lock()
		m.agreed = bytes.Clone(r.in.Buf)
		r.tables.Unlock()
	}
	value, err := r.valueFor(m)
	if err != nil {
		return err
	}
	return r.out(func(ctx context.Context) error {
		if m.Kind == kin.SignalProperty {
			m.emit(valueOf(m.Type, value))
			return nil
		}
		// The host's value goes back, in case this one is refused or overtaken.
		defer r.inTurn(context.WithoutCancel(ctx), func(t turn) error { t.deliver(change{mirror: m}); return nil })
		if s.open() {
			return root.Assign(s.object, m.Name, value)
		}
		return kin.Set(s.object, m.Name, value)
	})
}

func valueOf(t *visit.Type, x any) reflect.Value {
	v := reflect.New(t.Go()).Elem()
	if x != nil {
		v.Set(reflect.ValueOf(x))
	}
	return v
}

// propose sets a Var for the guest, perhaps only if it has the value that the
// guest last got. Either way the guest has the Var's value before any observer runs.
func (r *request) propose() error {
	m, err := r.mirror()
	if err != nil {
		return err
	}
	if m.cell == nil {
		return wire.ErrMalformed
	}
	if !r.shadow.open() && !m.Live {
		return denied("set %q of an object that is not its own", m.Name)
	}
	conditional, expected := r.in.GetBool(), bytes.Clone(r.in.GetBytes())
	proposed, err := r.valueFor(m)
	if err != nil {
		return err
	}
	stored := false
	err = r.out(func(ctx context.Context) error {
		value, err := root.Check(r.shadow.object, m.Name, proposed)
		if err != nil {
			return err
		}
		defer m.cell.Notify()
		return r.inTurn(context.WithoutCancel(ctx), func(t turn) error {
			t.edit(func(e *edit) {
				if conditional {
					stored = e.replace(m, expected, value)
				} else {
					m.cell.Put(value)
					stored = true
				}
				e.update(m, true)
			})
			return nil
		})
	})
	r.reply.PutBool(stored)
	return err
}

// replace stores a value in a Var if the one that it has is encoded as expected.
func (e *edit) replace(m *mirror, expected []byte, value reflect.Value) bool {
	if sent := m.sent.Load(); sent != nil && bytes.Equal(m.agreed, expected) && (*sent).Replace(value) {
		return true
	}
	encoded, reading, err := e.encode(m) // it may have been set again, to the same
	return err == nil && bytes.Equal(encoded, expected) && reading.Replace(value)
}

// observe notes that the guest has an observer of a Var.
func (r *request) observe() error {
	m, err := r.mirror()
	if err == nil {
		r.tables.Lock()
		m.observed = true
		r.tables.Unlock()
	}
	return err
}

func (r *request) changed() error {
	name := r.in.GetString()
	return r.out(func(context.Context) error { kin.Changed(r.shadow.object, name); return nil })
}

func (r *request) count() error {
	var n int64
	name, set := r.in.GetString(), r.in.GetBool()
	if err := r.in.Int(&n); err != nil {
		return err
	}
	if !r.shadow.open() {
		return denied("change %.128q of an object that is not its own", name)
	}
	return root.Count(r.shadow.object, name, n, set)
}

func (r *request) get() error {
	var w visit.Writer
	v, name := visit.Visitor(&w), r.in.GetString()
	if r.shadow.open() {
		v = visit.WithSecrets(v)
	}
	if err := r.out(func(context.Context) error { return kin.Visit(r.shadow.object, name, v) }); err != nil {
		return err
	}
	return r.reply.Any(new(w.Node()))
}

func (r *request) set() error {
	var n visit.Node
	o, name := r.shadow.object, r.in.GetString()
	if err := r.in.Any(&n); err != nil {
		return err
	}
	return r.out(func(context.Context) error {
		if p, err := kin.PropertyOf(o, name); err == nil && p.Type == nil && p.Kind != kin.SignalProperty && !r.cfg.Trusted {
			return denied("set the link %q by a path", name)
		}
		return kin.Set(o, name, n)
	})
}
