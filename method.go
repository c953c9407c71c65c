package kin

import (
	"context"
	"fmt"
	"reflect"

	"github.com/kin/kin/internal/lockfree"
)

// A method is a name and two types. Its address is the key under which each class
// caches the code that a send runs, so Send is one probe and a call. The code is
// stored without its type; the Method, which knows the type, gives it back.

// Void is the input or output of a method that has none.
type Void struct{}

// A Func is an implementation of a method. It has the form of a method
// expression such as (*UART).read.
type Func[R, In, Out any] = func(r *R, ctx context.Context, in In) (Out, error)

// A Method is a message that objects of the struct R and its subclasses can be
// sent. Several arguments are a struct. Methods that have the same name, In and
// Out are the same method, wherever they were declared.
type Method[R, In, Out any] struct {
	_ [0]Func[R, In, Out] // prevents conversion to another Method
	selector
}

// A Selector is a [Method] of any type.
type Selector interface {
	Name() string
	In() reflect.Type
	Out() reflect.Type
	base() *selector
}

// A selector is a Method without its type parameters.
type selector struct {
	supers   lockfree.Table // what Super runs, by the Go type of its receiver
	forward  code           // what the cache holds for a class with no implementation
	name     string
	receiver *layout
	in, out  reflect.Type
	dynamic  bool   // made at run time: In and Out are any, and hold values of the types in and out
	encoding string // of a dynamic one, as its module has it
	ops      selectorOps
}

// selectorOps is the part of a Method that needs its type parameters. Through it
// untyped callers make and call code without reflect.Call.
type selectorOps interface {
	Selector
	invoke(f code, o *Object, ctx context.Context, in any) (any, error)
	guarded(f code, l *layout) code
	converting() code
	failing(err func(*Object) error) code
	intercepting(f Interceptor, next code) code
}

// Name returns the name of the method.
func (s *selector) Name() string { return s.name }

// In returns the type of the method's input.
func (s *selector) In() reflect.Type { return s.in }

// Out returns the type of the method's output.
func (s *selector) Out() reflect.Type { return s.out }

func (s *selector) base() *selector { return s }

func (s *selector) String() string { return fmt.Sprintf("%s(%v) %v", s.name, s.in, s.out) }

func (s *selector) sameTypes(other *selector) bool {
	return s.in == other.in && s.out == other.out && s.dynamic == other.dynamic
}

// NewMethod declares a method. Declare it once, in a package variable. Use
// [Object] as R for a method that unrelated classes share, and [Class] for a
// class method.
func NewMethod[R, In, Out any](name string) *Method[R, In, Out] {
	must(checkName("method", name))
	m := new(Method[R, In, Out])
	m.selector = selector{name: name, receiver: layoutFor[R](), in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](), ops: m}
	m.supers.Init()
	m.forward = erase(func(r *R, ctx context.Context, in In) (Out, error) {
		out, err := unanswered(ctx, objectAt(r), name, in, 0)
		return m.result(out, err)
	})
	return m
}

// Lookup returns the implementation that a send to r would run now, or nil if
// its class has none. The result stays the same when the class changes, and
// works for any object of r's Go type.
func (m *Method[R, In, Out]) Lookup(r *R) Func[R, In, Out] {
	i := objectAt(r).check()
	if f := i.find(&m.selector); f != m.forward {
		return typed[R, In, Out](m.guarded(f, i.class.layout))
	}
	return nil
}

// result gives an untyped output its type.
func (m *Method[R, In, Out]) result(out any, err error) (Out, error) {
	v, ok := out.(Out)
	if ok || out == nil || err != nil {
		return v, err
	}
	return convertTo[Out](&m.selector, "output", out, m.out)
}

func convertTo[V any](s *selector, what string, x any, t reflect.Type) (v V, err error) {
	converted, err := convert(x, t)
	if err != nil {
		return v, fmt.Errorf("%s of method %q: %w", what, s.name, err)
	}
	v, _ = reflect.TypeAssert[V](converted)
	return v, nil
}

// invoke converts an untyped input and calls f.
func (m *Method[R, In, Out]) invoke(f code, o *Object, ctx context.Context, x any) (_ any, err error) {
	in, ok := x.(In)
	if !ok || m.dynamic && reflect.TypeOf(x) != m.in {
		if in, err = convertTo[In](&m.selector, "input", x, m.in); err != nil {
			return nil, &Error{Path: o.label(), Err: err}
		}
	}
	return typed[Object, In, Out](f)(o, ctx, in)
}

// guarded returns f for callers that might pass an object that is not an l.
func (m *Method[R, In, Out]) guarded(f code, l *layout) code {
	return erase(func(o *Object, ctx context.Context, in In) (out Out, err error) {
		i := o.check()
		if i.dead {
			return out, o.finalizedError(m.name)
		}
		if !i.class.layout.extends(l) {
			return out, o.errorf(ErrType, "this implementation of %q is for a %v", m.name, l.goType)
		}
		return typed[Object, In, Out](f)(o, ctx, in)
	})
}

// converting sends m by name, to a class that knows that name with other types.
func (m *Method[R, In, Out]) converting() code {
	return erase(func(o *Object, ctx context.Context, in In) (Out, error) {
		return m.result(deliver(ctx, o, m.name, in, 0))
	})
}

// failing returns code that only returns an error.
func (m *Method[R, In, Out]) failing(err func(*Object) error) code {
	return erase(func(o *Object, _ context.Context, _ In) (out Out, _ error) { return out, err(o) })
}

// intercepting returns code that calls f, which may go on to next.
func (m *Method[R, In, Out]) intercepting(f Interceptor, next code) code {
	proceed := func(o *Object, ctx context.Context, in any) (any, error) { return m.invoke(next, o, ctx, in) }
	return erase(func(o *Object, ctx context.Context, in In) (Out, error) {
		return m.result(f(o, ctx, in, proceed))
	})
}

func (o *Object) finalizedError(method string) error {
	return o.errorf(ErrFinalized, "%q sent to a finalized object", method)
}

// Send calls the implementation that r's class has for m. If it has none, the
// message is forwarded as [Def.OnForward] describes. Sending to a finalized
// object returns [ErrFinalized].
func (m *Method[R, In, Out]) Send(ctx context.Context, r *R, in In) (Out, error) {
	return call(*(*Func[R, In, Out])(indirect(&m.selector, r, cachedMethod)), r, ctx, in)
}

// Super calls the implementation of m that the parent of T's class has. A
// class that shares its Go type with its parent uses [Override] instead.
func Super[T, R, In, Out any](ctx context.Context, m *Method[R, In, Out], r *T, in In) (Out, error) {
	return call(*(*Func[T, In, Out])(indirect(&m.selector, r, cachedSuper)), r, ctx, in)
}
