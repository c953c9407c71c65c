package kin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
)

// This is the seam as a guest uses it to describe its classes, and to seal them:
// to give each the host as its peer.

// classSealed is the status of a class that has a peer.
const classSealed = -1

// Details describes what c itself declares.
func (seam) Details(c *Class) bridge.Details {
	d := bridge.Details{Methods: map[string]bool{}, Properties: map[string]bridge.PropertyDetails{}}
	uses := func(used bool, what string) {
		if used {
			d.Unsupported = append(d.Unsupported, what)
		}
	}
	note := func(name string, declared bool) {
		details, p := d.Properties[name], c.shape.Load().props.names.Get(name)
		if p != nil {
			d.Properties[name] = bridge.PropertyDetails{
				Declared: details.Declared || declared, Refined: details.Refined || !declared,
				Validated: p.validators != nil, TargetClass: p.targetClass, DependsOn: p.depends,
			}
		}
	}
	for _, p := range c.ownPatches() {
		uses(len(p.attach)+len(p.detach) > 0, "OnAttach or OnDetach")
		uses(len(p.resolve)+len(p.redirect)+len(p.forward) > 0, "OnResolve, OnRedirect or OnForward")
		uses(len(p.subclass) > 0, "OnSubclass")
		uses(len(p.exposures) > 0, "Expose")
		uses(len(p.dropped) > 0, "RemoveProperty")
		uses(p.meta != nil, "class methods")
		d.HandsOver = d.HandsOver || len(p.handOver) > 0
		d.Drains = d.Drains || slices.ContainsFunc(p.stages, func(s *stage) bool { return s.drained != nil })
		for _, prop := range p.props {
			uses(prop.embedded, fmt.Sprintf("the embedded child %q", prop.Name))
			uses(prop.parent, fmt.Sprintf("the parent link %q", prop.Name))
			uses(prop.kind == AliasProperty, fmt.Sprintf("the alias %q", prop.Name))
			uses(prop.onResolve != nil, fmt.Sprintf("the Resolve hook of %q", prop.Name))
			note(prop.Name, true)
		}
		for _, r := range p.refinements {
			note(r.name, false)
		}
	}
	for name, layers := range c.methods {
		for _, l := range layers {
			inherited := func(p *patch) bool { return slices.Contains(p.layers, l) }
			if !slices.ContainsFunc(c.patches[:len(c.patches)-len(c.ownPatches())], inherited) {
				d.Methods[name] = d.Methods[name] || l.runs()
			}
		}
	}
	return d
}

// Seal hands the guest over to its host. The classes of the given packages keep
// their code; that of all others is the host's from now on.
func (seam) Seal(host peer, packages []string) error {
	classes := Classes()
	exported := func(c *Class) bool { return slices.Contains(packages, c.module.id) }
	registry.mu.Lock()
	defer registry.mu.Unlock()
	for _, c := range classes {
		if exported(c) {
			continue
		}
		for _, layers := range c.methods {
			for _, l := range layers {
				if l.runs() && slices.Contains(packages, packageOf(l.pc)) {
					return notInModule(fmt.Sprintf("add or wrap the method %q of the host's class %q", l.name, c.name))
				}
			}
		}
	}
	for _, c := range classes {
		if exported(c) && !c.isInterface {
			c.inheritFrom(host, c.chain[slices.IndexFunc(c.chain, exported)-1])
		}
	}
	for _, c := range classes {
		for _, p := range c.shape.Load().props.order {
			p.valueKey = nil // so that Get and Set ask whether the host has the value
		}
		s := *c.shape.Load()
		s.resolve, s.redirect, s.forward, s.exposures = nil, nil, nil, nil
		c.shape.Store(&s)
		c.own.methods.Clear()
		c.own.casts.Clear()
		c.byName.Clear()
		c.peer = host
		c.status.Store(classSealed)
	}
	for _, s := range registry.supers {
		s.supers.Clear()
	}
	return nil
}

// inheritFrom makes the host answer for c's ancestor in every method that c knows of.
func (c *Class) inheritFrom(host peer, ancestor *Class) {
	if ancestor.methods == nil {
		ancestor.methods = map[string][]*layer{}
	}
	for _, name := range c.methodNames() {
		if m := c.own.describe(name).Selector; m != nil {
			s := m.base()
			ancestor.methods[name] = []*layer{{name: name, sel: s, code: s.sendTo(host, ancestor)}}
		}
	}
}

func (s *selector) sendTo(p peer, ancestor *Class) code {
	return s.ops.intercepting(func(o *Object, ctx context.Context, in any, _ Func[Object, any, any]) (any, error) {
		return p.Send(ctx, o, ancestor, s.ops, in)
	}, nil)
}

// A servingFunc runs a method for the host.
type servingFunc = func(*Object, context.Context, bridge.Values) error

// Serve returns the code that c has for m.
func (seam) Serve(c *Class, m Selector) servingFunc {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return m.(interface{ serving(code) servingFunc }).serving(c.compose(m.base()))
}

func (m *Method[R, In, Out]) serving(f code) servingFunc {
	type values struct {
		in  In
		out Out
	}
	var spare atomic.Pointer[values] // allocation is dear in WebAssembly
	return func(o *Object, ctx context.Context, crossing bridge.Values) error {
		v := spare.Swap(nil)
		if v == nil {
			v = new(values)
		}
		err := crossing.ReadInput(&v.in)
		if err == nil {
			v.out, err = typed[Object, In, Out](f)(o, ctx, v.in)
			err = crossing.WriteOutput(&v.out, err)
		}
		*v = values{}
		spare.Store(v)
		return err
	}
}

// These are the slow paths that the functions of this package take for a shadow.
// Those that have no error to return panic with the peer's, which fails the call
// that the module is serving.

func (o *Object) resolveIn(p peer, path string) (*Object, error) {
	found, err := p.Find(o, bridge.Resolved, path)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func (o *Object) healthInPeer(p peer) Health {
	h, err := p.Health(o)
	must(err)
	return h
}

// newInPeer returns a new object of c, if having a peer is why it could not be made here.
func (c *Class) newInPeer(refusal error) (*Object, error) {
	if c.peer == nil {
		return nil, refusal
	}
	o, err := c.peer.New(c)
	if err == nil && o.Class() != c {
		o.Release()
		return nil, errorf(ErrType, "the host made a %s for class %q", o.Class().name, c.name)
	}
	return o, err
}

func successorInPeer[T any](ctx context.Context, p peer, old *Object, f func(next *T) error) error {
	heir, err := p.Successor(ctx, old)
	if err != nil {
		return err
	}
	if heir != nil {
		defer heir.Release()
	}
	next, _ := As[*T](heir)
	return f(next)
}

// The mirror of a link may lag, and only the real object knows of swaps. So a
// shadow is never acquired directly, and these ask the peer to follow the link.

func (s *slot) peer() peer {
	if s.owner == nil {
		return nil
	}
	return s.owner.peer()
}

func (s *slot) acquireInPeer(ctx context.Context, p peer, item *Object, wait bool) ([]*Object, error) {
	held, err := p.Acquire(ctx, s.owner, s.prop.Name, item, wait)
	if refusal := s.checkShadows(held); refusal != nil {
		releaseAll(held)
		return nil, refusal
	}
	return held, err
}

// checkShadows refuses targets that are of the link's type only in the host.
func (s *slot) checkShadows(targets []*Object) error {
	for _, t := range targets {
		if !t.Class().AssignableTo(s.prop.target) {
			return s.error(errorf(ErrType, "inside the module %s is a %s, which is no %v", t.label(), t.Class().name, s.prop.target))
		}
	}
	return nil
}

func (s *slot) awaitOneInPeer(ctx context.Context, p peer) (*Object, error) {
	held, err := s.acquireInPeer(ctx, p, nil, true)
	if err != nil {
		return nil, err
	}
	return held[0], nil
}

func (s *slot) awaitAllInPeer(ctx context.Context, p peer) (items *itemList, down, err error) {
	held, err := s.acquireInPeer(ctx, p, nil, true)
	if err != nil && !errors.Is(err, ErrNoTarget) {
		return nil, nil, err
	}
	return heldList(held), err, nil
}

// tryInPeer holds all the targets without waiting, or reports false.
func (s *slot) tryInPeer(p peer) (held []*Object, ok bool) {
	held, err := s.acquireInPeer(context.Background(), p, nil, false)
	if errors.Is(err, ErrNoTarget) || errors.Is(err, context.Canceled) {
		releaseAll(held)
		return nil, false
	}
	must(err)
	return held, true
}

// shadowShares holds the shared values of all the trees that a module has objects in.
var shadowShares = &tree{shares: map[shareKey]*share{}}

// sharing returns where o's shared values are kept, and the key there. For a
// shadow it also has the real object tell when to let go of them.
func (o *Object) sharing(key shareKey) (*tree, shareKey, error) {
	p := o.peer()
	if p == nil {
		return o.tree(), key, nil
	}
	l := o.life()
	l.mu.Lock()
	first := l.shares == nil
	l.mu.Unlock()
	var err error
	if key.realTree, err = p.Ask(o, bridge.Tree, ""); err == nil && first {
		err = p.Register(o, bridge.Callback{Kind: bridge.Share}, func(context.Context) error { return l.releaseShares(nil) })
	}
	return shadowShares, key, err
}
