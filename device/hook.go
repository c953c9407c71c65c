package device

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// Hooks are kept as methods of their class. So they are inherited, show in its
// description, and go when its module does.

type hookMethod[In any] = kin.Method[kin.Object, In, kin.Void]

// A hookError tells a hook's own failure from the end of the chain of hooks,
// which is a missing method.
type hookError struct{ error }

func (e hookError) Unwrap() error { return e.error }

// addHook makes f run after the hooks for m that the class has so far, unless one of them fails.
func addHook[T, In any](c *kin.Def[T], m *hookMethod[In], f func(*T, context.Context, In) error) {
	kin.Override(c, m, func(t *T, ctx context.Context, in In, earlier kin.Func[T, In, kin.Void]) (kin.Void, error) {
		_, err := earlier(t, ctx, in)
		if _, failed := errors.AsType[hookError](err); failed || err != nil && !errors.Is(err, kin.ErrNoMethod) {
			return kin.Void{}, err
		}
		if err := f(t, ctx, in); err != nil {
			return kin.Void{}, hookError{err}
		}
		return kin.Void{}, nil
	})
}

// runHooks runs those that o has for m, if any.
func runHooks[In any](ctx context.Context, m *hookMethod[In], o *kin.Object, in In) error {
	hooks := m.Lookup(o)
	if hooks == nil {
		return nil
	}
	return errs.Protect(func() error {
		_, err := hooks(o, ctx, in)
		return err
	})
}

// mustExtend panics unless the struct T is or descends from Base, without which
// the caller's declaration would have no effect.
func mustExtend[T, Base any](caller string) {
	for t := reflect.TypeFor[T](); t != reflect.TypeFor[Base](); t = t.Field(0).Type {
		if t == reflect.TypeFor[kin.Object]() {
			panic(fmt.Sprintf("device.%s: %v does not embed %v", caller, reflect.TypeFor[T](), reflect.TypeFor[Base]()))
		}
	}
}
