package kin

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
)

// The core asks a peer for what a module cannot do itself (object_peer.go). In the
// other direction, the boundary's packages reach what users must not through the
// methods of seam, which are in this file and the others named module: for a guest's
// classes, its shadows, the Vars that are mirrored, and state.

// Seam is for kin's own packages, above all those that implement modules. Programs cannot call it.
func Seam(bridge.Key) seam { return seam{} }

type seam struct{}

// This is the seam as a host uses it, to do for a loaded module's code what
// linked-in code does through its struct.

// NewMethod declares a method whose types are known only at run time. Its
// inputs and outputs hold values of those types. It is a different method from
// any that the function NewMethod declares, though a message forwards from one
// to the other. The encoding, if any, is that of its types in the module.
func (seam) NewMethod(name string, in, out reflect.Type, encoding string) Selector {
	m := NewMethod[Object, any, any](name)
	m.in, m.out, m.dynamic, m.encoding = in, out, true, encoding
	return m
}

// A proxyFunc runs a method elsewhere. It gets pointers to the input and to a zero
// output, which it does not keep. For a method of NewMethod they are of type *any.
type proxyFunc = func(o *Object, ctx context.Context, in, out any) error

// Proxy is Implement for a method whose types the caller does not know.
func (seam) Proxy(d *Def[Object], m Selector, f proxyFunc) {
	proxy := m.base().ops.(interface{ proxying(proxyFunc) code }).proxying(f)
	d.addLayer(m, &layer{receiver: layoutFor[Object](), pc: pcOf(f), link: func(code) code { return proxy }})
}

func (m *Method[R, In, Out]) proxying(f proxyFunc) code {
	type values struct {
		in  In
		out Out
	}
	spare := sync.Pool{New: func() any { return new(values) }}
	return erase(func(o *Object, ctx context.Context, in In) (Out, error) {
		v := spare.Get().(*values)
		v.in = in
		err := f(o, ctx, &v.in, &v.out)
		out := v.out
		*v = values{}
		spare.Put(v)
		return out, err
	})
}

// CallInherited sends o a message as if its class were the ancestor c.
func (seam) CallInherited(ctx context.Context, c *Class, o *Object, name string, in any) (any, error) {
	s := c.selectorNamed(name)
	switch {
	case o.check().dead:
		return nil, o.finalizedError(name)
	case s == nil || !o.Class().layout.extends(c.layout):
		return nil, o.errorf(ErrNoMethod, "no ancestor implements %.128q", name)
	}
	return s.ops.invoke(c.own.find(s), o, ctx, in)
}

// Assign is Set for the object's own code, which may change a read-only field.
func (seam) Assign(o *Object, name string, x any) error {
	p := o.declared(name)
	if p == nil {
		return o.noProperty(name)
	}
	if p.slotted() {
		return fieldAt[slot](p.at(o)).setFrom(x, nil)
	}
	v, err := p.decode(x, func() (reflect.Value, error) { return p.initial(), nil })
	if err == nil {
		err = p.store(o, v)
	}
	return o.propertyError(name, err)
}

// Count serves that of a peer.
func (seam) Count(o *Object, name string, n int64, set bool) error {
	switch p := o.declared(name); {
	case p == nil:
		return o.noProperty(name)
	case p.fieldType == reflect.TypeFor[Counter]() && !set:
		fieldAt[Counter](p.at(o)).Add(uint64(n))
	case p.fieldType == reflect.TypeFor[Gauge]() && !set:
		fieldAt[Gauge](p.at(o)).Add(n)
	case p.fieldType == reflect.TypeFor[Gauge]():
		fieldAt[Gauge](p.at(o)).Set(n)
	default:
		return o.propertyError(name, notInModule("change a Counter or Gauge that the host does not keep"))
	}
	return nil
}

// AsField lets a stored property have the options that only a struct's field may.
func (seam) AsField(def PropertyDef) PropertyDef {
	def.asField = true
	return def
}

// Tap connects f to a signal. Emit reaches every handler but f, so that two
// signals can be joined without an echo.
func (seam) Tap(o *Object, name string, f func(any)) (emit func(reflect.Value), cancel func(), err error) {
	o, p, err := o.signal(name)
	if err != nil {
		return nil, nil, err
	}
	emit, cancel = p.field.(tapper).tap(p.at(o), f)
	return emit, cancel, nil
}

type tapper interface {
	tap(addr, func(any)) (emit func(reflect.Value), cancel func())
}

func (signalOps[T]) tap(a addr, f func(any)) (func(reflect.Value), func()) {
	own := &lockfree.Element[func(T)]{Value: func(v T) { f(v) }}
	handlers, cancel := fieldAt[Signal[T]](a).connect(own)
	return func(value reflect.Value) {
		v, _ := reflect.TypeAssert[T](value) // fails only for a nil interface
		handlers.emitExcept(own, v)
	}, cancel
}

// Cast stores o in p, which is a pointer to the struct of a class.
func (seam) Cast(o *Object, p reflect.Value) error {
	v, err := convert(o, p.Type())
	if err != nil {
		return o.errorf(ErrType, "expected %v, got a %s", p.Type(), o.Class().name)
	}
	p.Set(v)
	return nil
}

// Service is the function Service for a type that match recognizes. It also
// returns the objects from o up to the provider, or to the root.
func (seam) Service(o *Object, match func(reflect.Type) bool) (passed []*Object, value reflect.Value) {
	for ; o != nil; o = o.where().parent {
		passed = append(passed, o)
		for _, s := range o.services() {
			if t := typeOfKey(s.key); match(t) {
				return passed, valueAt(s.value, t)
			}
		}
	}
	return passed, value
}

// Go is the function Go, Every or GoPausable, for a function of a module's.
func (seam) Go(o *Object, c bridge.Callback, f func(context.Context) error) {
	g := goroutine{f: f, site: c.Site}
	switch c.Kind {
	case bridge.Every:
		g = g.every(o, c.Interval)
	case bridge.GoPausable:
		g = g.pausableIn(o)
	}
	o.spawn(g)
}

// RetainInFlush is TryRetain, but also works during the object's last flush.
func (seam) RetainInFlush(o *Object) bool { return o.tryRetain() }

// Acquire serves that of a peer, and waits as Link.Use does, or else as Link.Acquire.
func (seam) Acquire(ctx context.Context, o *Object, name string, item *Object, wait bool) (held []*Object, err error) {
	p := o.declared(name)
	if p == nil || !p.slotted() {
		return nil, o.noProperty(name)
	}
	s := fieldAt[slot](p.at(o))
	for _, t := range s.snapshot() {
		if !wait && t.has(flagQuiet) {
			s.outlastQuiet(t)
		}
	}
	switch {
	case item != nil:
		for slices.Contains(s.snapshot(), item) && err == nil {
			if s.outlastRepair(ctx, item) {
				continue
			}
			if item.acquireThrough(ctx, s) {
				return []*Object{item}, nil
			}
			err = s.awaitTarget(ctx, item)
		}
		return nil, err
	case p.list:
		items, down, err := s.awaitAll(ctx)
		if err != nil {
			return nil, err
		}
		defer items.release()
		for _, t := range items.objects { // the module releases them one by one
			t.Retain()
		}
		return items.objects, down
	}
	if item, err = s.awaitOne(ctx); err != nil {
		return nil, err
	}
	return []*Object{item}, nil
}

// SetLayout records how a class lies in the memory of the module that has its code.
func (seam) SetLayout(d *Def[Object], layout *bridge.Layout) { d.class.layoutInModule = layout }

// Layout returns what SetLayout recorded, or nil.
func (seam) Layout(c *Class) *bridge.Layout { return c.layoutInModule }

// Encoding returns the one that NewMethod was given, or "".
func (seam) Encoding(m Selector) string { return m.base().encoding }

// EndWith calls f when an observation that Until ties to o now would end.
func (seam) EndWith(o *Object, f func()) { o.endWith(f) }
