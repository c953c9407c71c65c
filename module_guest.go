package kin

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/kin/kin/internal/bridge"
)

// This package also runs inside a WebAssembly module. Once such a guest has
// been sealed, the real classes and objects are the host's: the guest's classes
// supply code, and its objects are shadows (see module_shadow.go).

// inGuest is constant, so that other builds pay nothing for the tests of it.
const inGuest = runtime.GOOS == "wasip1"

// classSealed is the status of every class in a sealed guest.
const classSealed = -1

// hostLink carries what a sealed guest asks of its host. Package guest implements it.
type hostLink = interface {
	// Send sends a message to the object that o stands for. With an ancestor,
	// it calls the implementation that that class has.
	Send(ctx context.Context, o *Object, ancestor *Class, m Selector, in any) (any, error)
	Retain(o *Object) bool
	Release(o *Object)
	// Mirrors reports whether o has a true copy of a property. Get and Set reach the others.
	Mirrors(o *Object, name string) bool
	Get(o *Object, name string) (any, error)
	Set(o *Object, name string, value any) error
	SetLink(o *Object, name string, targets []*Object) error
}

var theHost hostLink

func sealed() bool { return inGuest && theHost != nil }

func notInGuest(what string) error {
	return errorf(errors.ErrUnsupported, "a WebAssembly module cannot %s", what)
}

// guestBridge is what package guest needs of this one.
type guestBridge struct{ hostBridge }

func init() {
	if inGuest {
		bridge.Guest = guestBridge{}
	}
}

// ownPatches leaves out what the OnSubclass hooks of c's ancestors added, since
// they run in the host too.
func (c *Class) ownPatches() []*patch {
	if parent := c.Parent(); parent != nil && !c.duplicate {
		return c.patches[len(parent.shape.Load().subclass):]
	}
	return c.patches
}

// Details describes what c itself declares.
func (guestBridge) Details(c *Class) bridge.Details {
	d := bridge.Details{Methods: map[string]bool{}, Properties: map[string]bridge.PropertyDetails{}}
	uses := func(used bool, what string) {
		if used {
			d.Unsupported = append(d.Unsupported, what)
		}
	}
	note := func(name string, declared bool) {
		details, p := d.Properties[name], c.shape.Load().props.names.get(name)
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
func (guestBridge) Seal(host hostLink, packages []string) error {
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
					return notInGuest(fmt.Sprintf("add or wrap the method %q of the host's class %q", l.name, c.name))
				}
			}
		}
	}
	for _, c := range classes {
		if exported(c) && !c.isInterface {
			c.inheritFromHost(c.chain[slices.IndexFunc(c.chain, exported)-1])
		}
	}
	for _, c := range classes {
		for _, p := range c.shape.Load().props.order {
			p.valueKey = nil // so that Get and Set ask whether the host has the value
		}
		s := *c.shape.Load()
		s.resolve, s.redirect, s.forward, s.exposures = nil, nil, nil, nil
		c.shape.Store(&s)
		c.own.methods.clear()
		c.own.casts.clear()
		c.byName.clear()
		c.status.Store(classSealed)
	}
	for _, s := range registry.supers {
		s.supers.clear()
	}
	theHost = host
	return nil
}

// inheritFromHost makes the host answer for c's ancestor in every method that c knows of.
func (c *Class) inheritFromHost(ancestor *Class) {
	if ancestor.methods == nil {
		ancestor.methods = map[string][]*layer{}
	}
	for _, name := range c.methodNames() {
		if m := c.own.describe(name).Selector; m != nil {
			s := m.base()
			ancestor.methods[name] = []*layer{{name: name, sel: s, code: s.sendToHost(ancestor)}}
		}
	}
}

func (s *selector) sendToHost(ancestor *Class) code {
	return s.ops.intercepting(func(o *Object, ctx context.Context, in any, _ Func[Object, any, any]) (any, error) {
		return theHost.Send(ctx, o, ancestor, s.ops, in)
	}, nil)
}

// packageOf returns the path of the package that the function at pc is in.
func packageOf(pc uintptr) string {
	name, _, _ := strings.Cut(runtime.FuncForPC(pc).Name(), "[")
	dir := strings.LastIndexByte(name, '/') + 1
	pkg, _, _ := strings.Cut(name[dir:], ".")
	return strings.ReplaceAll(name[:dir]+pkg, "%2e", ".") // the linker escapes dots in the last element
}

// A servingFunc runs a method for the host.
type servingFunc = func(*Object, context.Context, bridge.Values) error

// Serve returns the code that c has for m.
func (guestBridge) Serve(c *Class, m Selector) servingFunc {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return m.(interface{ serving(code) servingFunc }).serving(c.compose(m.base()))
}

func (m *Method[R, In, Out]) serving(f code) servingFunc {
	type values struct {
		in  In
		out Out
	}
	var spare *values // allocation is dear in a guest, which has one thread
	return func(o *Object, ctx context.Context, crossing bridge.Values) error {
		v := spare
		if spare = nil; v == nil {
			v = new(values)
		}
		err := crossing.ReadInput(&v.in)
		if err == nil {
			if v.out, err = typed[Object, In, Out](f)(o, ctx, v.in); err == nil {
				err = crossing.WriteOutput(&v.out)
			}
		}
		*v, spare = values{}, v
		return err
	}
}
