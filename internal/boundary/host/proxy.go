package host

import (
	"context"
	"errors"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

// These functions stand in the host for a class's code.

func (c class) implementation(method int, sig *signature) func(*kin.Object, context.Context, any, any) error {
	return func(o *kin.Object, ctx context.Context, in, out any) error {
		return c.access(ctx, wire.OpCall, o, method, operand{sig.in, in}, operand{sig.out, out})
	}
}

// accessors returns the getter and setter of a computed property.
func (c class) accessors(property int, t *visit.Type) (get func(*kin.Object) (any, error), set func(*kin.Object, any) error) {
	plan, lastSet := wire.PlanOf(t), kin.NewKey[any](kin.Assigned)
	get = func(o *kin.Object) (v any, err error) {
		err = c.access(context.Background(), wire.OpCompute, o, property, operand{}, operand{plan, &v})
		if errors.Is(err, boundary.ErrFailed) && set != nil {
			// The object's successor needs the value that it was given.
			if v, ok := lastSet.Get(o); ok {
				return v, nil
			}
			return reflect.Zero(t.Go()).Interface(), nil
		}
		return v, err
	}
	if c.readOnly(property) {
		return get, nil
	}
	set = func(o *kin.Object, v any) error {
		err := c.access(context.Background(), wire.OpAccept, o, property, operand{plan, &v}, operand{})
		if err == nil {
			lastSet.Set(o, v)
		}
		return err
	}
	return get, set
}

func (c class) validator(property int, t *visit.Type) func(any) error {
	plan := wire.PlanOf(t)
	return func(v any) error {
		return c.access(context.Background(), wire.OpValidate, nil, property, operand{plan, &v}, operand{})
	}
}

// An operand is the input or output of a request. The zero one stands for none.
type operand struct {
	plan *wire.Plan
	ptr  any // to a value of the plan's type, or to an any that holds one
}

func (v operand) put(e *wire.Encoder) error {
	switch p := v.ptr.(type) {
	case nil:
		return nil
	case *any:
		return e.PutValue(v.plan, *p)
	}
	return v.plan.Put(e, v.ptr)
}

// get leaves the value zero if it fails.
func (v operand) get(d *wire.Decoder) (err error) {
	switch p := v.ptr.(type) {
	case nil:
	case *any:
		*p, err = d.GetValue(v.plan)
	default:
		if err = v.plan.Get(d, p); err != nil {
			reflect.ValueOf(p).Elem().SetZero()
		}
	}
	return err
}

// access asks about one member of the class. The object is nil where op has none.
func (c class) access(ctx context.Context, op wire.Op, o *kin.Object, member int, in, out operand) error {
	h := wire.Header{Op: op, Class: uint32(c.index), Member: uint32(member), Lifetime: wire.LifetimeOf(ctx)}
	ask := func(t turn) error { return t.ask(h, boundary.Limited, in.put, out.get) }
	if o == nil {
		return c.running().call(ctx, ask)
	}
	return c.about(ctx, o, func(t turn, s *shadow) error {
		h.Handle = s.handle
		return ask(t)
	})
}
