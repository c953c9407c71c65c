package wasm

import (
	"context"
	"errors"
	"reflect"

	"github.com/kin/kin"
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
	lastSet := kin.NewKey[any](kin.Assigned)
	get = func(o *kin.Object) (any, error) {
		v, err := c.access(context.Background(), wire.OpCompute, o, property, nil, nil, t)
		if errors.Is(err, ErrFailed) && c.loader.current(c.manifest.ID) != c.module {
			// The module is being reloaded, and the object's successor needs a value.
			if v, ok := lastSet.Get(o); ok {
				return v, nil
			}
			return reflect.Zero(t.Go()).Interface(), nil
		}
		return v, err
	}
	set = func(o *kin.Object, v any) error {
		_, err := c.access(context.Background(), wire.OpAccept, o, property, t, v, nil)
		if err == nil {
			lastSet.Set(o, v)
		}
		return err
	}
	return get, set
}

func (c class) validator(property int, t *visit.Type) func(any) error {
	return func(v any) error {
		_, err := c.access(context.Background(), wire.OpValidate, nil, property, t, v, nil)
		return err
	}
}

// access asks about one member of the class. The object, and the types of the
// input and output, are nil where op has none.
func (c class) access(ctx context.Context, op wire.Op, o *kin.Object, member int, inType *visit.Type, in any, outType *visit.Type) (out any, err error) {
	err = c.call(ctx, func(t turn) error {
		h := wire.Header{Op: op, Class: uint32(c.index), Member: uint32(member), Lifetime: wire.LifetimeOf(ctx)}
		if o != nil {
			s, err := t.self(o)
			if err != nil {
				return err
			}
			h.Handle = s.handle
		}
		return t.ask(h, func(e *wire.Encoder) error {
			if inType == nil {
				return nil
			}
			return e.PutValue(inType, in)
		}, func(d *wire.Decoder) (err error) {
			if outType != nil {
				out, err = d.GetValue(outType)
			}
			return err
		})
	})
	return out, err
}
