package kin

import (
	"context"
	"fmt"
	"reflect"
	"slices"
)

// Layers are added to a class by its definition or an extension, and to a class or
// one object by Wrap, Replace and Exchange. An object with layers of its own
// dispatches through a hidden subclass, which is an isa with its own caches.

// A layer is one declaration, implementation or wrapper of a method.
type layer struct {
	name string
	sel  *selector // nil for a reserved slot

	// At most one is set. With neither the layer only declares.
	code code                 // a whole implementation
	link func(next code) code // an override or wrapper, given the code below it
	twin *layer               // the other half of an Exchange, whose method's former code this one gets

	receiver *layout // the type for which link's next may be called
	wrapper  bool    // stays outside the implementations of its class
	foreign  bool    // added by Wrap or Replace, so only its pc tells its module
	required bool
	remote   bool
	doc      string
	pc       uintptr
	module   *Module // if not that of the class
}

// runs reports whether the layer has code, and is more than a declaration.
func (l *layer) runs() bool { return l.code != nil || l.link != nil || l.twin != nil }

// answers reports whether the layer has code for s.
func (l *layer) answers(s *selector) bool { return l.runs() && l.name == s.name && l.sel.sameTypes(s) }

func pcOf[F any](f F) uintptr {
	pc := reflect.ValueOf(f).Pointer()
	if pc == 0 {
		panic("kin: nil implementation")
	}
	return pc
}

func (d *Def[T]) addLayer(m Selector, l *layer) {
	p := d.open()
	l.sel, l.name, l.module = m.base(), m.Name(), p.module
	if err := d.class.canReceive(l.sel); err != nil {
		p.fail(err)
	}
	p.layers = append(p.layers, l)
}

func (c *Class) canReceive(s *selector) error {
	if !c.isInterface && !c.layout.extends(s.receiver) {
		return errorf(ErrType, "method %q is for a %v, which %v is not", s.name, s.receiver.goType, c.layout.goType)
	}
	return nil
}

// Implement gives the class its implementation of m, in place of any that it
// inherits. The inherited one is reached by [Super].
func Implement[T, R, In, Out any](d *Def[T], m *Method[R, In, Out], f Func[T, In, Out]) {
	d.addLayer(m, &layer{code: erase(f), pc: pcOf(f)})
}

// Override is [Implement] for a class that shares its Go type with its parent,
// or for a class method. The function receives the implementation it replaces.
func Override[T, R, In, Out any](d *Def[T], m *Method[R, In, Out], f func(t *T, ctx context.Context, in In, next Func[T, In, Out]) (Out, error)) {
	d.addLayer(m, chained(f))
}

// chained returns the layer of an override or wrapper.
func chained[T, In, Out any](f func(*T, context.Context, In, Func[T, In, Out]) (Out, error)) *layer {
	return &layer{receiver: layoutFor[T](), pc: pcOf(f), link: func(c code) code {
		next := typed[T, In, Out](c)
		return erase(func(t *T, ctx context.Context, in In) (Out, error) { return f(t, ctx, in, next) })
	}}
}

// An Interceptor stands in for a method of any type. It may change the input
// and output, which must be convertible to the method's as in [Call].
type Interceptor func(o *Object, ctx context.Context, in any, next Func[Object, any, any]) (any, error)

func intercepted(m Selector, f Interceptor) *layer {
	return &layer{receiver: layoutFor[Object](), pc: pcOf(f), link: func(next code) code {
		return m.base().ops.intercepting(f, next)
	}}
}

// Require declares abstract methods: every subclass or adopter that is not
// abstract must implement them.
func (d *Def[T]) Require(methods ...Selector) {
	for _, m := range methods {
		d.addLayer(m, &layer{required: true})
		d.patch.required = append(d.patch.required, m.base())
	}
}

// Optional declares methods that subclasses or adopters may implement.
func (d *Def[T]) Optional(methods ...Selector) {
	for _, m := range methods {
		d.addLayer(m, new(layer))
	}
}

// Remote lets outside callers send m to the class and its subclasses, and
// describes it to them.
func (d *Def[T]) Remote(m Selector, doc string) { d.addLayer(m, &layer{remote: true, doc: doc}) }

// Reserve keeps method names for later versions of the class. Until its own
// module implements one, sending it fails, and no other module may take it.
func (d *Def[T]) Reserve(names ...string) {
	p := d.open()
	for _, name := range names {
		p.fail(checkName("method", name))
		p.layers = append(p.layers, &layer{name: name})
	}
}

// Wrap puts f around the method, for one object or, if target is a [Class], for
// the objects of that class and of the subclasses that inherit the method. To
// wrap a class method, pass the metaclass. The newest wrapper is the outermost,
// and an object's are outside its class's. Unwrap removes this one, whatever
// came since, and may be called twice. Calls under way finish as they began.
func (m *Method[R, In, Out]) Wrap(target Instance, f func(r *R, ctx context.Context, in In, next Func[R, In, Out]) (Out, error)) (unwrap func(), err error) {
	return wrap(target, &m.selector, chained(f))
}

// Wrap is [Method.Wrap] for a method whose types the caller does not know.
func Wrap(target Instance, m Selector, f Interceptor) (unwrap func(), err error) {
	return wrap(target, m.base(), intercepted(m, f))
}

func wrap(target Instance, s *selector, l *layer) (func(), error) {
	l.sel, l.name, l.wrapper, l.foreign = s, s.name, true, true
	return install(target, func(i *isa) ([]*layer, error) { return []*layer{l}, i.class.canWrap(s) })
}

// install adds layers to a class or to one object. Plan runs under registry.mu,
// with the isa of the objects concerned.
func install(target Instance, plan func(*isa) ([]*layer, error)) (undo func(), err error) {
	o := handle(target)
	if o.peer() != nil || o.isClass() && instance[Class](o).peer != nil {
		return nil, notInModule("wrap or replace methods once it is loaded")
	}
	if o.isClass() {
		return instance[Class](o).changeMethods(plan)
	}
	var added []*layer
	err = o.rewrap(func(i *isa) (_ []*layer, err error) {
		added, err = plan(i)
		return slices.Concat(i.layers, added), err
	})
	if err != nil {
		return nil, err
	}
	return func() {
		// This fails only for a finalized object, which has no layers.
		_ = o.rewrap(func(i *isa) ([]*layer, error) {
			return slices.DeleteFunc(slices.Clone(i.layers), func(l *layer) bool { return slices.Contains(added, l) }), nil
		})
	}, nil
}

func (c *Class) canWrap(s *selector) error {
	if c.implementer(s) == nil {
		return errorf(ErrNoMethod, "class %q does not implement %s", c.name, s)
	}
	return c.canReceive(s)
}

// changeMethods adds the layers that plan returns, all under one hold of the lock.
func (c *Class) changeMethods(plan func(*isa) ([]*layer, error)) (undo func(), err error) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if err := c.usable(); err != nil {
		return nil, err
	}
	layers, err := plan(&c.own)
	if err == nil {
		err = c.addLayers(layers)
	}
	if err != nil {
		return nil, err
	}
	c.forget()
	return func() {
		registry.mu.Lock()
		defer registry.mu.Unlock()
		c.removeLayers(layers)
		c.forget()
	}, nil
}

// rewrap gives o the layers that plan returns.
func (o *Object) rewrap(plan func(*isa) ([]*layer, error)) error {
	if err := o.own(); err != nil {
		return err
	}
	defer o.Release()
	registry.mu.Lock()
	defer registry.mu.Unlock()
	i := o.isa.Load()
	layers, err := plan(i)
	if err != nil {
		return fmt.Errorf("%s: %w", o.label(), err)
	}
	o.setIsa(i.class, layers)
	return nil
}

// setIsa points o at c, through a hidden subclass if it has layers. It needs registry.mu.
func (o *Object) setIsa(c *Class, layers []*layer) {
	i := &c.own
	if len(layers) > 0 {
		i = &isa{layers: layers}
		i.init(c)
		if c.hidden == nil {
			c.hidden = map[*isa]struct{}{}
		}
		c.hidden[i] = struct{}{}
	}
	old := o.isa.Swap(i)
	delete(old.class.hidden, old)
}

// discard forgets a hidden subclass.
func (i *isa) discard() {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	delete(i.class.hidden, i)
}

// Replace makes f the implementation of the method for one object or, if target
// is a [Class], for that class. The target's wrappers stay around it. Undo brings
// the former one back, and may be called twice.
func (m *Method[R, In, Out]) Replace(target Instance, f Func[R, In, Out]) (undo func(), err error) {
	l := &layer{sel: &m.selector, name: m.name, code: erase(f), pc: pcOf(f), foreign: true}
	return install(target, func(i *isa) ([]*layer, error) { return []*layer{l}, i.class.canWrap(l.sel) })
}

// Exchange swaps the implementations of two methods in one step, for one object
// or for a [Class], as [Method.Replace] would.
func (m *Method[R, In, Out]) Exchange(target Instance, other *Method[R, In, Out]) (undo func(), err error) {
	return install(target, func(i *isa) (layers []*layer, err error) {
		pair := [2]*selector{&m.selector, &other.selector}
		for k, from := range pair {
			if err := i.class.canWrap(from); err != nil {
				return nil, err
			}
			to := pair[1-k]
			layers = append(layers, &layer{sel: to, name: to.name, pc: i.describe(from.name).Impl.pc})
		}
		layers[0].twin, layers[1].twin = layers[1], layers[0]
		return layers, nil
	})
}
