package kin

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
)

// This is the seam as a guest uses it to describe its classes, and to seal them:
// to give each the host as its peer.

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
