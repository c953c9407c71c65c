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

func (c class) implementation(method int, sig *signature) kin.Interceptor {
	return func(o *kin.Object, ctx context.Context, in any, _ kin.Func[kin.Object, any, any]) (any, error) {
		return c.access(ctx, wire.OpCall, o, method, sig.in, in, sig.out)
	}
}

// accessors returns the getter and setter of a computed property.
func (c class) accessors(property int, t *visit.Type) (get func(*kin.Object) (any, error), set func(*kin.Object, any) error) {
	plan, lastSet := wire.PlanOf(t), kin.NewKey[any](kin.Assigned)
	get = func(o *kin.Object) (any, error) {
		v, err := c.access(context.Background(), wire.OpCompute, o, property, nil, nil, plan)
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
		_, err := c.access(context.Background(), wire.OpAccept, o, property, plan, v, nil)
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
		_, err := c.access(context.Background(), wire.OpValidate, nil, property, plan, v, nil)
		return err
	}
}

// access asks about one member of the class. The object, and the plans for the
// input and output, are nil where op has none.
func (c class) access(ctx context.Context, op wire.Op, o *kin.Object, member int, inPlan *wire.Plan, in any, outPlan *wire.Plan) (out any, err error) {
	h := wire.Header{Op: op, Class: uint32(c.index), Member: uint32(member), Lifetime: wire.LifetimeOf(ctx)}
	ask := func(t turn) error {
		return t.ask(h, boundary.Limited, func(e *wire.Encoder) error {
			if inPlan == nil {
				return nil
			}
			return e.PutValue(inPlan, in)
		}, func(d *wire.Decoder) (err error) {
			if outPlan != nil {
				out, err = d.GetValue(outPlan)
			}
			return err
		})
	}
	if o == nil {
		return nil, c.running().call(ctx, ask)
	}
	err = c.about(ctx, o, func(t turn, s *shadow) error {
		h.Handle = s.handle
		return ask(t)
	})
	return out, err
}
