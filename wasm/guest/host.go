package guest

import (
	"context"
	"errors"
	"sync"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

// host is the peer of every class in a guest: it passes on to the host what the
// module's code does with shadows. This file has messages and properties, and
// host_tree.go the rest.
type host struct{}

// ask sends the host a request about o, and returns the result in the reply. That
// is nil with an error, unless the host gave both.
func ask(ctx context.Context, h wire.Header, o *kin.Object, write func(*wire.Encoder) error) (*wire.Decoder, error) {
	handle, err := handleOf(o)
	if err != nil {
		return nil, err
	}
	m := new(struct { // one allocation for most requests
		out   wire.Encoder
		in    wire.Decoder
		small [160]byte
	})
	h.Handle, h.Lifetime = uint32(handle), wire.LifetimeOf(ctx)
	m.out.Buf, m.out.Refs = h.Append(m.small[:0]), handles{}
	if write != nil {
		if err := write(&m.out); err != nil {
			return nil, err
		}
	}
	if len(m.out.Buf) > wire.MaxMessage {
		return nil, wire.ErrTooLong
	}
	reply, err := exchange(ctx, m.out.Buf)
	if err != nil {
		return nil, err
	}
	m.in = wire.Decoder{Buf: reply, Refs: handles{}, Owned: true}
	switch m.in.GetUint() {
	case wire.ReplyError:
		return nil, m.in.GetError()
	case wire.ReplyBoth:
		return &m.in, m.in.GetError()
	}
	return &m.in, nil
}

// askAbout is ask for a request that has no context, and begins with a name.
func askAbout(op wire.Op, o *kin.Object, name string, write func(*wire.Encoder) error) (*wire.Decoder, error) {
	return ask(context.Background(), wire.Header{Op: op}, o, func(e *wire.Encoder) error {
		e.PutString(name)
		if write == nil {
			return nil
		}
		return write(e)
	})
}

var (
	methods sync.Map // kin.Selector to *method
	untyped = &method{in: wire.Untyped, out: wire.Untyped}
)

func (host) Send(ctx context.Context, o *kin.Object, ancestor *kin.Class, s kin.Selector, in any) (any, error) {
	m, known := methods.Load(s)
	if !known {
		var err error
		if m, err = methodOf(s); err != nil {
			return nil, err
		}
		methods.Store(s, m)
	}
	out, err := m.(*method).send(ctx, o, ancestor, s.Name(), in)
	if errors.Is(err, wire.ErrUntyped) {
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
	reply, returned := ask(ctx, wire.Header{Op: wire.OpSend}, o, func(e *wire.Encoder) error {
		e.PutBool(ancestor != nil)
		e.PutString(name)
		e.PutString(m.signature)
		return e.PutValue(m.in, in)
	})
	if reply == nil {
		return nil, returned
	}
	out, err := reply.GetValue(m.out)
	if err != nil {
		return nil, err
	}
	return out, returned
}

// Mirrors claims links and children only, since the host must have the last
// word on a value that is set by name.
func (host) Mirrors(o *kin.Object, name string) bool {
	m := shadowOf(o).mirror(name)
	return m != nil && m.Type == nil
}

func (host) Follows(o *kin.Object, name string) bool {
	s := shadowOf(o)
	p, err := o.Class().Property(name)
	return s.mirror(name) != nil || err == nil && p.Kind == kin.ComputedProperty && s != nil && s.own && exported(p.Class)
}

func (host) Get(o *kin.Object, name string) (any, error) {
	if m := shadowOf(o).mirror(name); m != nil && m.Kind != kin.SignalProperty {
		v, err := root.Load(o, name)
		if err != nil {
			return nil, err
		}
		return v.Interface(), nil
	}
	reply, err := askAbout(wire.OpGet, o, name, nil)
	if err != nil {
		return nil, err
	}
	return reply.GetValue(wire.Untyped)
}

func (host) Set(o *kin.Object, name string, value any) error {
	if v, ok := value.(visit.Visitor); ok {
		var n visit.Node
		if err := v.Any(&n); err != nil {
			return err
		}
		value = n
	}
	_, err := askAbout(wire.OpSet, o, name, func(e *wire.Encoder) error { return e.PutValue(wire.Untyped, value) })
	return err
}

func (host) SetLink(o *kin.Object, name string, targets []*kin.Object) error {
	_, err := askAbout(wire.OpStore, o, name, func(e *wire.Encoder) error { return visit.Value(e, &targets) })
	return err
}

func (host) Count(o *kin.Object, name string, n int64, set bool) error {
	_, err := askAbout(wire.OpCount, o, name, func(e *wire.Encoder) error {
		e.PutBool(set)
		return e.Int(&n)
	})
	return unlessFinalized(err)
}

func (host) Changed(o *kin.Object, name string) error {
	_, err := askAbout(wire.OpChanged, o, name, nil)
	return unlessFinalized(err)
}

// unlessFinalized is for news of an object, which nobody misses once that has gone.
func unlessFinalized(err error) error {
	if errors.Is(err, kin.ErrFinalized) {
		return nil
	}
	return err
}
