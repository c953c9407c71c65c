//go:build wasip1

package guest

import (
	"context"
	"errors"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

// host is the peer of every class in a guest.
type host struct{}

// ask sends the host a request about o, and returns the body of the reply.
func ask(h wire.Header, o *kin.Object, write func(*wire.Encoder) error) (*wire.Decoder, error) {
	handle, err := handleOf(o)
	if err != nil {
		return nil, err
	}
	m := new(struct { // one allocation for most requests
		out   wire.Encoder
		in    wire.Decoder
		small [160]byte
	})
	h.Handle = uint32(handle)
	if m.out = (wire.Encoder{Buf: h.Append(m.small[:0]), Refs: handles{}}); write != nil {
		if err := write(&m.out); err != nil {
			return nil, err
		}
	}
	if len(m.out.Buf) > wire.MaxMessage {
		return nil, wire.ErrTooLong
	}
	if m.in = (wire.Decoder{Buf: exchange(m.out.Buf), Refs: handles{}}); m.in.GetBool() {
		return nil, m.in.GetError()
	}
	return &m.in, nil
}

var (
	methods = map[kin.Selector]*method{}
	untyped = &method{in: wire.AnyType, out: wire.AnyType}
)

func (host) Send(ctx context.Context, o *kin.Object, ancestor *kin.Class, s kin.Selector, in any) (out any, err error) {
	m := methods[s]
	if m == nil {
		if m, err = methodOf(s); err != nil {
			return nil, err
		}
		methods[s] = m
	}
	if out, err = m.send(ctx, o, ancestor, s.Name(), in); errors.Is(err, wire.ErrUntyped) {
		return untyped.send(ctx, o, ancestor, s.Name(), in)
	}
	return out, err
}

// forward takes a call by a name that the guest's classes lack.
func forward(o *kin.Object, ctx context.Context, inv *kin.Invocation) (err error) {
	inv.Out, err = untyped.send(ctx, o, nil, inv.Name, inv.In)
	return err
}

func (m *method) send(ctx context.Context, o *kin.Object, ancestor *kin.Class, name string, in any) (any, error) {
	reply, err := ask(wire.Header{Op: wire.OpSend, Lifetime: wire.LifetimeOf(ctx)}, o, func(e *wire.Encoder) error {
		e.PutBool(ancestor != nil)
		e.PutString(name)
		e.PutString(m.signature)
		return e.PutValue(m.in, in)
	})
	if err != nil {
		return nil, err
	}
	return reply.GetValue(m.out)
}

func (host) Retain(o *kin.Object) bool {
	_, err := ask(wire.Header{Op: wire.OpRetain}, o, nil)
	return err == nil
}

func (host) Release(o *kin.Object) {
	if _, err := ask(wire.Header{Op: wire.OpRelease}, o, nil); err != nil {
		panic(err)
	}
}

func mirrorOf(o *kin.Object, name string) *mirror {
	if s := shadowOf[o]; s != nil {
		if i := slices.IndexFunc(s.mirrors, func(m *mirror) bool { return m != nil && m.Name == name }); i >= 0 {
			return s.mirrors[i]
		}
	}
	return nil
}

// Mirrors claims links and children only, since the host must have the last
// word on a value that is set by name.
func (host) Mirrors(o *kin.Object, name string) bool {
	m := mirrorOf(o, name)
	return m != nil && m.Type == nil
}

func (host) Get(o *kin.Object, name string) (any, error) {
	if m := mirrorOf(o, name); m != nil && m.Kind != kin.SignalProperty {
		v, err := root.Load(o, name)
		if err != nil {
			return nil, err
		}
		return v.Interface(), nil
	}
	reply, err := ask(wire.Header{Op: wire.OpGet}, o, func(e *wire.Encoder) error { e.PutString(name); return nil })
	if err != nil {
		return nil, err
	}
	return reply.GetValue(wire.AnyType)
}

func (host) Set(o *kin.Object, name string, value any) error {
	if v, ok := value.(visit.Visitor); ok {
		var n visit.Node
		if err := v.Any(&n); err != nil {
			return err
		}
		value = n
	}
	_, err := ask(wire.Header{Op: wire.OpSet}, o, func(e *wire.Encoder) error {
		e.PutString(name)
		return e.PutValue(wire.AnyType, value)
	})
	return err
}

func (host) SetLink(o *kin.Object, name string, targets []*kin.Object) error {
	_, err := ask(wire.Header{Op: wire.OpStore}, o, func(e *wire.Encoder) error {
		e.PutString(name)
		return visit.Value(e, &targets)
	})
	return err
}
