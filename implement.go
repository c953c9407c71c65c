package kin

import (
	"context"
	"errors"
	"reflect"
)

// A layer is one class's or one object's say about one method.
type layer struct {
	name string
	sel  *selector // nil for a reserved slot

	// At most one is set. With neither the layer only declares.
	code code                 // a whole implementation
	link func(next code) code // one that builds on another
	twin *layer               // of an exchange: the method is what the twin's was before

	receiver *layout // of the next that link hands to user code
	wrapper  bool    // stays outside the implementations of its class
	foreign  bool    // added from outside any definition, so its function tells its module
	required bool
	remote   bool
	doc      string
	pc       uintptr
	module   *Module // if not that of the class
}

func (l *layer) runs() bool { return l.code != nil || l.link != nil || l.twin != nil }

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

// Intercept is [Override] for a method whose types the caller does not know.
func (d *Def[T]) Intercept(m Selector, f Interceptor) { d.addLayer(m, intercepted(m, f)) }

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
		p.err = errors.Join(p.err, checkName("method", name))
		p.layers = append(p.layers, &layer{name: name})
	}
}
