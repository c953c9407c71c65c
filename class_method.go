package kin

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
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

// A message sent by name, or one that its receiver does not implement, travels
// untyped. A miss is offered to the hooks for resolving, redirecting and
// forwarding, in that order, and counts its hops so that a loop ends.

// Call sends a message by name. The input is a value of the method's input
// type, one that converts to it without loss, nil for its zero value, or a
// reading [visit.Visitor]. A name that the class lacks is forwarded.
func Call(ctx context.Context, o Instance, name string, in any) (any, error) {
	return deliver(ctx, unchecked(o), name, in, 0)
}

// deliver is Call for a message that has been forwarded hops times.
func deliver(ctx context.Context, o *Object, name string, in any, hops int) (any, error) {
	i := o.check()
	if s := i.class.knownAs(i.class.byName.Get(name), name); s != unimplemented {
		return s.ops.invoke(i.find(s), o, ctx, in)
	}
	if i.dead {
		return nil, o.finalizedError(name)
	}
	if v, ok := in.(visit.Visitor); ok { // it can be read only once, and an Invocation may be kept
		var n visit.Node
		if err := visit.Value(v, &n); err != nil {
			return nil, &Error{Path: o.label(), Err: err}
		}
		in = n
	}
	return unanswered(ctx, o, name, in, hops)
}

// RespondsTo reports whether o's class implements the named method now. It does
// not ask the hooks that handle a miss.
func RespondsTo(o Instance, name string) bool {
	if p := handle(o).peer(); p != nil {
		return o.object().ask(p, bridge.RespondsTo, name) != 0
	}
	return handle(o).Class().selectorNamed(name) != nil
}

// An Invocation is a message that its receiver did not implement. A handler may
// inspect it, change it, keep it, and invoke it on any object.
type Invocation struct {
	Name string
	In   any // a [visit.Node] if the sender gave a visitor
	Out  any // what the sender receives; nil is the zero value
	hop  hopContext
}

// Invoke sends the message to target and stores the result in inv.Out.
func (inv *Invocation) Invoke(ctx context.Context, target Instance) (err error) {
	inv.Out, err = deliver(ctx, unchecked(target), inv.Name, inv.In, inv.hop.hops)
	return err
}

// A ForwardFunc takes a message that o does not implement.
type ForwardFunc func(o *Object, ctx context.Context, inv *Invocation) error

// OnResolve adds the first step for a message that the class does not
// implement: the hook may add the method with [Extend]. It runs at each miss.
func (d *Def[T]) OnResolve(f func(c *Class, name string)) {
	p := d.open()
	p.resolve = append(p.resolve, f)
}

// OnRedirect adds the second step: the hook may name another receiver, or
// return nil. Subclasses are asked first.
func (d *Def[T]) OnRedirect(f func(t *T, name string) *Object) {
	p := d.open()
	p.redirect = append(p.redirect, func(o *Object, name string) *Object { return f(instance[T](o), name) })
}

// OnForward sets the third step, after [Def.OnResolve] and [Def.OnRedirect]:
// the hook takes the whole invocation. It declines by returning [ErrNoMethod]
// itself, unwrapped; then its parent's is tried, then the handler of
// [SetForwardHandler], and at last the sender gets an error that wraps ErrNoMethod.
func (d *Def[T]) OnForward(f func(t *T, ctx context.Context, inv *Invocation) error) {
	p := d.open()
	p.forward = append(p.forward, func(o *Object, ctx context.Context, inv *Invocation) error {
		return f(instance[T](o), ctx, inv)
	})
}

var forwardHandler atomic.Pointer[ForwardFunc]

// SetForwardHandler sets the process-wide last step for messages that no class
// took, and returns the former one. Either may be nil.
func SetForwardHandler(f ForwardFunc) (old ForwardFunc) {
	if p := forwardHandler.Swap(&f); p != nil {
		return *p
	}
	return nil
}

// maxHops is how often one message may be forwarded.
const maxHops = 1000

// A hopContext counts the forwardings that led to a call.
type hopContext struct {
	context.Context
	hops int
}

type hopKey struct{}

func (c *hopContext) Value(k any) any {
	if k == (hopKey{}) {
		return c
	}
	return c.Context.Value(k)
}

// unanswered takes a message through the steps for a miss.
func unanswered(ctx context.Context, o *Object, name string, in any, hops int) (any, error) {
	if c, ok := ctx.Value(hopKey{}).(*hopContext); ok {
		hops = max(hops, c.hops)
	}
	if hops >= maxHops {
		return nil, o.errorf(ErrCycle, "forwarding loop: %.128q was forwarded %d times", name, hops)
	}
	inv := &Invocation{Name: name, In: in, hop: hopContext{ctx, hops + 1}}
	ctx = &inv.hop
	s := o.shape()
	for i := len(s.resolve) - 1; i >= 0; i-- {
		s.resolve[i](o.Class(), name)
	}
	if s.resolve != nil && o.Class().selectorNamed(name) != nil {
		return deliver(ctx, o, name, in, hops+1)
	}
	for i := len(s.redirect) - 1; i >= 0; i-- {
		if target := s.redirect[i](o, name); target != nil {
			return deliver(ctx, target, name, in, hops+1)
		}
	}
	for i := len(s.forward) - 1; i >= 0; i-- {
		if err := s.forward[i](o, ctx, inv); err != ErrNoMethod {
			return inv.Out, err
		}
	}
	if p := forwardHandler.Load(); p != nil && *p != nil {
		if err := (*p)(o, ctx, inv); err != ErrNoMethod {
			return inv.Out, err
		}
	}
	return nil, o.notUnderstood(name)
}

func (o *Object) notUnderstood(name string) error {
	c := o.Class()
	registry.mu.Lock()
	defer registry.mu.Unlock()
	switch info := c.own.describe(name); {
	case info.Declarer == nil:
		return o.errorf(ErrNoMethod, "class %q does not understand %.128q%s", c.name, name, spell.Hint(name, slices.Values(c.methodNames())))
	case info.Selector == nil:
		return o.errorf(ErrNoMethod, "method %q is a slot reserved by class %q and is not in use", name, info.Declarer.name)
	default:
		return o.errorf(ErrNoMethod, "class %q does not implement %q, which %q declares", c.name, name, info.Declarer.name)
	}
}
