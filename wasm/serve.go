package wasm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/wasm/internal/sandbox"
)

// A request is one from the guest, which is not trusted. It must be read to its
// end before out, and the module's tables may not be used inside out.
type request struct {
	turn
	in     wire.Decoder
	reply  wire.Encoder
	shadow *shadow // that it is about
}

// maxHeld keeps a guest from overflowing an object's count.
const maxHeld = 1 << 20

func (m *module) serve(st *sandbox.Turn, data []byte) []byte {
	r := &request{turn: turn{m, st}, in: wire.Decoder{Buf: data, Refs: &m.objects}}
	r.reply = wire.Encoder{Buf: make([]byte, 1, 128), Refs: &m.objects}
	err := r.dispatch()
	if err == nil && len(r.reply.Buf) > wire.MaxMessage {
		err = wire.ErrTooLong
	}
	if err != nil {
		r.reply.Buf = append(r.reply.Buf[:0], 1)
		r.reply.PutError(err, m.lent.lend(err))
	}
	// The guest must see what its request has changed, and the objects in the reply.
	if m.outbox.pending.Load() || len(m.objects.strangers) > 0 {
		st.Out(func(ctx context.Context) {
			if t, err := m.enter(context.WithoutCancel(ctx)); err == nil {
				t.introduce()
				t.leave()
			}
		})
	}
	return r.reply.Buf
}

func (r *request) dispatch() (err error) {
	if len(r.in.Buf) < wire.HeaderSize {
		return wire.ErrMalformed
	}
	var h wire.Header
	h.Read((*[wire.HeaderSize]byte)(r.in.Buf))
	if r.in.Buf = r.in.Buf[wire.HeaderSize:]; h.Op != wire.OpLog || h.Handle != 0 {
		if r.shadow, err = r.objects.lookup(uint64(h.Handle)); err != nil {
			return err
		}
	}
	switch h.Op {
	case wire.OpSend:
		return r.send(h.Lifetime)
	case wire.OpStore:
		return r.store()
	case wire.OpGet:
		return r.get()
	case wire.OpSet:
		return r.set()
	case wire.OpRetain:
		if r.shadow.held >= maxHeld {
			return fmt.Errorf("%w: a module may hold %d references to one object", kin.ErrState, maxHeld)
		}
		if !kin.TryRetain(r.shadow.object) {
			return kin.ErrFinalized
		}
		r.shadow.held++
		return nil
	case wire.OpRelease:
		if r.shadow.held == 0 {
			return fmt.Errorf("%w: a module can release only the references that it took", kin.ErrState)
		}
		r.shadow.held--
		return r.out(func(context.Context) error { r.shadow.object.Release(); return nil })
	case wire.OpLog:
		return r.writeLog()
	}
	return fmt.Errorf("request %d: %w", h.Op, errors.ErrUnsupported)
}

// out runs the host's code for the guest. A panic becomes an error, since it
// would otherwise skip the guest's deferred calls.
func (r *request) out(f func(context.Context) error) (err error) {
	if err := r.in.End(); err != nil {
		return err
	}
	r.Out(func(ctx context.Context) {
		defer func() {
			if v := recover(); v != nil {
				err = errs.Recovered(v)
			}
		}()
		err = f(ctx)
	})
	return err
}

var untyped = &signature{in: wire.AnyType, out: wire.AnyType}

func (r *request) send(lifetime wire.Lifetime) error {
	o, inherited, name := r.shadow.object, r.in.GetBool(), r.in.GetString()
	sig, err := r.signatureOf(name, r.in.GetBytes())
	if err != nil {
		return err
	}
	if inherited && !r.shadow.own() {
		return fmt.Errorf("%w: a module can call Super only on its own objects", kin.ErrType)
	}
	in, err := r.in.GetValue(sig.in)
	if err != nil {
		return err
	}
	var out any
	err = r.out(func(ctx context.Context) (err error) {
		ctx, cancel := limit(ctx, lifetime)
		defer cancel()
		if inherited {
			out, err = root.CallInherited(ctx, r.shadow.base, o, name, in)
		} else {
			out, err = kin.Call(ctx, o, name, in)
		}
		return err
	})
	if err != nil {
		return err
	}
	if t := reflect.TypeOf(out); t != nil && !t.AssignableTo(sig.out.Go()) { // a class with types of its own for this signature
		info, _ := o.Class().Method(name)
		if info.Selector == nil {
			return fmt.Errorf("%w: method %q returned a %v", kin.ErrType, name, t)
		}
		if sig, err = matchSignature(info.Selector, sig.spelling); err != nil {
			return err
		}
	}
	return r.reply.PutValue(sig.out, out)
}

// signatureOf returns the types of a method that the guest sends.
func (r *request) signatureOf(name string, spelling []byte) (*signature, error) {
	if len(spelling) == 0 {
		return untyped, r.in.Err
	}
	if sig := r.signatures[name]; sig != nil && sig.spelling == string(spelling) {
		return sig, nil
	}
	info, _ := r.shadow.object.Class().Method(name)
	if info.Selector == nil {
		return nil, wire.ErrUntyped
	}
	sig, err := matchSignature(info.Selector, string(spelling))
	if err == nil {
		r.signatures[name] = sig
	}
	return sig, err
}

// limit gives ctx the lifetime of the context that the guest passed.
func limit(ctx context.Context, l wire.Lifetime) (context.Context, context.CancelFunc) {
	if deadline, ok := l.Deadline(); ok {
		return context.WithDeadline(ctx, deadline)
	}
	switch l {
	case wire.Endless:
		if ctx.Done() != nil {
			ctx = context.WithoutCancel(ctx)
		}
	case wire.Over:
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return ctx, cancel
	}
	return ctx, func() {}
}

// store takes a change that the guest has made to a field.
func (r *request) store() (err error) {
	s, name := r.shadow, r.in.GetString()
	m := s.mirrorNamed(name)
	if m == nil {
		return fmt.Errorf("%w: a module cannot change %.128q of an object that is not its own", fs.ErrPermission, name)
	}
	var value any
	if m.Type == nil {
		var targets []*kin.Object
		err = visit.Value(&r.in, &targets)
		value = targets
	} else {
		m.agreed = bytes.Clone(r.in.Buf)
		value, err = r.in.GetValue(m.Type)
	}
	if err == nil {
		err = r.out(func(context.Context) error {
			switch {
			case m.Kind == kin.SignalProperty:
				v := reflect.New(m.Type.Go()).Elem()
				if value != nil {
					v.Set(reflect.ValueOf(value))
				}
				m.emit(v)
				return nil
			case s.own():
				return root.Assign(s.object, name, value)
			}
			return kin.Set(s.object, name, value)
		})
	}
	if m.Kind != kin.SignalProperty {
		r.outbox.push(m, nil) // in case it was refused, or overtaken
	}
	return err
}

func (r *request) get() error {
	var w visit.Writer
	v, name := visit.Visitor(&w), r.in.GetString()
	if r.shadow.own() {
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
		if p, err := kin.PropertyOf(o, name); err == nil && p.Type == nil && p.Kind != kin.SignalProperty {
			return fmt.Errorf("%w: a module cannot set the link %q of an object that is not its own", fs.ErrPermission, name)
		}
		return kin.Set(o, name, n)
	})
}

func (r *request) writeLog() error {
	var level int64
	var attrs []wire.Attr
	_ = r.in.Int(&level) // the next read reports it
	text := r.in.GetString()
	if err := visit.Value(&r.in, &attrs); err != nil {
		return err
	}
	return r.out(func(ctx context.Context) error {
		log := r.log
		if r.shadow != nil {
			own, _ := kin.Service[*slog.Logger](r.shadow.object)
			log = cmp.Or(own, slog.Default())
		}
		converted := make([]slog.Attr, len(attrs))
		for i, a := range attrs {
			converted[i] = slog.Any(a.Key, a.Value)
		}
		log.LogAttrs(ctx, slog.Level(level), text, converted...)
		return nil
	})
}
