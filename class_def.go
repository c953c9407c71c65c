package kin

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
)

// A Def records what a class has. It is valid only inside the function that
// receives it. Hooks add to those of the parent class: they run parent first on
// the way up, and in reverse on the way down.
type Def[T any] struct {
	_     [0]*T // prevents conversion to another Def
	class *Class
	patch *patch
}

// record runs configure, which may be nil, on a Def that fills p. It returns p.
func record[T any](c *Class, p *patch, configure func(*Def[T])) *patch {
	if l := layoutFor[T](); !c.layout.extends(l) {
		p.fail(errorf(ErrType, "its objects are %v, which is no %v", c.layout.goType, l.goType))
	} else if configure != nil {
		configure(&Def[T]{class: c, patch: p})
	}
	if p.meta != nil {
		p.meta.refuseNewClassParts()
		p.fail(p.meta.err)
		p.meta.sealed = true
	}
	p.sealed = true
	return p
}

// recordAddition is record for any patch but the one that defines c.
func recordAddition[T any](c *Class, p *patch, configure func(*Def[T])) *patch {
	record(c, p, configure).refuseNewClassParts()
	return p
}

func (p *patch) refuseNewClassParts() {
	if p.abstract || p.final || p.doc != "" || p.variants != nil {
		p.fail(errors.New("Abstract, Final, Doc and Variant apply only to a new class"))
	}
}

func (p *patch) fail(err error) { p.err = join(p.err, err) }

// open returns the patch, which may change only while the Def is valid.
func (d *Def[T]) open() *patch {
	if d.patch == nil || d.patch.sealed {
		panic("kin: Def used outside the function that received it")
	}
	return d.patch
}

func (p *patch) defineVariants() (err error) {
	for _, define := range p.variants {
		err = join(err, define())
	}
	return err
}

// Class returns the class being described, which may not be complete yet.
func (d *Def[T]) Class() *Class { return d.class }

// Doc describes the class, for help and inspectors.
func (d *Def[T]) Doc(text string) { d.open().doc = text }

// Abstract bars instances of this class itself, and lets it leave required
// methods to its subclasses.
func (d *Def[T]) Abstract() { d.open().abstract = true }

// Final bars subclasses in other modules.
func (d *Def[T]) Final() { d.open().final = true }

// UserCreatable lets documents, QMP and the command line create objects of the
// class and of its subclasses. It adopts the interface user-creatable.
func (d *Def[T]) UserCreatable() { d.Adopt(builtin.userCreatable) }

// Adopt takes on named interfaces. A class that is not abstract must
// implement their required methods.
func (d *Def[T]) Adopt(interfaces ...*Class) {
	p := d.open()
	for _, i := range interfaces {
		if i == nil || !i.isInterface {
			p.fail(errorf(ErrType, "Adopt needs the result of DefineInterface"))
		} else {
			p.adopts = append(p.adopts, i)
		}
	}
}

// Variant defines a subclass that shares the Go type, and typically differs in
// defaults or class data.
func (d *Def[T]) Variant(name string, configure func(*Def[T])) {
	p, parent := d.open(), d.class
	p.variants = append(p.variants, func() error {
		_, err := subclass(parent, name, parent.module, configure)
		return err
	})
}

// Meta returns the Def of the metaclass. Methods implemented on it are class
// methods: they are inherited and overridden, and receive the class they were sent to.
func (d *Def[T]) Meta() *Def[Class] {
	p := d.open()
	if d.class.isMeta {
		panic("kin: a metaclass has no Meta")
	}
	if p.meta == nil {
		p.meta = p.offshoot()
	}
	return &Def[Class]{class: d.class.metaclass(), patch: p.meta}
}

// Property adds properties that are not fields of the struct.
func (d *Def[T]) Property(props ...PropertyDef) {
	p := d.open()
	built := make([]property, len(props))
	p.props = slices.Grow(p.props, len(props))
	for i := range props {
		if err := props[i].build(d.class, &built[i]); err != nil {
			p.fail(err)
		} else {
			built[i].patch = p
			p.props = append(p.props, &built[i])
		}
	}
}

// Default gives a property, perhaps inherited, another default in this class.
// A string is read as a default tag is.
func (d *Def[T]) Default(name string, value any) {
	p := d.open()
	var first atomic.Pointer[property] // decoding may run user code, so it happens once, in rehearse
	p.refinements = append(p.refinements, refinement{name, func(prop *property) error {
		known := first.Load()
		switch {
		case known == nil:
			if err := prop.setDefault(value); err != nil {
				return err
			}
			first.Store(prop)
		case known.Type == prop.Type && prop.holdsValue():
			prop.takeDefault(known.def, known.Default)
		default: // another property has taken the name
			return errorf(ErrType, "the default is for a %v", known.Type.Go())
		}
		return nil
	}})
}

// Validate adds a check to a property of type V, perhaps inherited. It sees
// every value before it is stored, and may run on any goroutine. One that
// [Extend] adds is not asked by the [Var.Set] of objects that already exist.
func Validate[T, V any](d *Def[T], name string, check func(V) error) {
	p := d.open()
	p.refinements = append(p.refinements, refinement{name, func(prop *property) error {
		if t := reflect.TypeFor[V](); prop.Type == nil || !prop.Type.Go().AssignableTo(t) {
			return fmt.Errorf("its values are not of the validator's type %v", t)
		}
		extend(&prop.validators, []func(reflect.Value) error{func(v reflect.Value) error {
			x, _ := reflect.TypeAssert[V](v) // fails only for a nil interface
			return check(x)
		}})
		return nil
	}})
}

// plainHook erases the type of a hook's receiver.
func plainHook[T any](f func(*T)) func(*Object) { return func(o *Object) { f(instance[T](o)) } }

// OnInit adds a hook that runs in [New], once the defaults are in place.
func (d *Def[T]) OnInit(f func(*T)) { extend(&d.open().init, []func(*Object){plainHook(f)}) }

// OnPostInit adds a hook that runs in [New], after the init hooks of all classes.
func (d *Def[T]) OnPostInit(f func(*T)) { extend(&d.open().postInit, []func(*Object){plainHook(f)}) }

// OnFinalize adds a hook that runs at the last release, after the clean-ups of
// [Defer] and while the object still has its children and links.
func (d *Def[T]) OnFinalize(f func(*T)) { extend(&d.open().finalize, []func(*Object){plainHook(f)}) }

// OnSubclass adds a hook that runs for every later subclass, at any depth, as
// QOM's class_base_init does. It may add anything but Doc, Abstract, Final and
// variants; what the subclass says itself takes precedence. If the hook's own
// extension is undone, what it added goes too.
func (d *Def[T]) OnSubclass(f func(sub *Def[T])) {
	p := d.open()
	p.subclass = append(p.subclass, &subclassHook{func(c *Class) *patch { return recordAddition(c, p.offshoot(), f) }})
}

// SetData gives the class a value for k. Subclasses inherit it, and may set their own.
func SetData[T, V any](d *Def[T], k *Key[V], v V) {
	p := d.open()
	p.data = append(p.data, keyed{key: keyOf(k), value: addrOf(&v)})
}

// Data returns the value that [SetData] gave to c or to its nearest ancestor.
func (k *Key[V]) Data(c *Class) (V, bool) {
	return valueOrZero[V](valueIn(c.shape.Load().data, keyOf(k)))
}
