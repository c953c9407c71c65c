package kin

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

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
