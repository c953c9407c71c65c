package kin

import (
	"context"
	"fmt"
	"reflect"

	"github.com/kin/kin/internal/track"
)

// New returns an object of the class that [Define] gave to T. It has its
// defaults, its init hooks have run, and the caller owns its one reference.
// New panics if there is no such class, or if it is abstract.
func New[T any]() *T {
	p := new(T)
	must(classFor[T]().construct(objectAt(p)))
	return p
}

func classFor[T any]() *Class {
	return fillWith(&registry.classCache, typeKey[T](), func() *Class {
		l := registry.layouts[reflect.TypeFor[T]()]
		if l == nil || l.class == nil {
			must(errorf(ErrNoClass, "no class is defined for %v", reflect.TypeFor[T]()))
		}
		must(l.class.usable())
		return l.class
	})
}

// NewByName is [Class.New] for the class of that name, which [Find] looks for.
func NewByName(name string) (*Object, error) {
	c := registry.names.get(name)
	if c == nil {
		var err error
		if c, err = Find(context.Background(), name); err != nil {
			return nil, err
		}
	}
	return c.New()
}

// New is like the function [New], for a class known at run time.
func (c *Class) New() (*Object, error) {
	if c.check(); c.layout.alloc == nil {
		return nil, errorf(ErrAbstract, "metaclass %q is abstract", c.name)
	}
	o := c.layout.alloc()
	if err := c.construct(o); err != nil {
		return nil, err
	}
	return o, nil
}

// construct makes an object of zeroed memory of c's Go type.
func (c *Class) construct(o *Object) error {
	if err := c.admit(o); err != nil {
		return err
	}
	o.self = o
	preset(&o.isa, &c.own)
	presetInt(&o.refs, int32(1))
	if t := track.Current.Load(); t != nil {
		t.Created(o)
	}
	if s := c.shape.Load(); len(s.props.started)+len(s.init)+len(s.postInit) > 0 {
		return o.initialize(s)
	}
	return nil
}

func (o *Object) initialize(s *shape) (err error) {
	done := false
	defer func() {
		if !done { // finalizers would meet an object that they do not expect
			o.abandon()
		}
	}()
	for _, p := range s.props.started {
		if err := p.start(o); err != nil {
			return o.propertyError(p.Name, err)
		}
	}
	for _, f := range s.init {
		f(o)
	}
	for _, p := range s.props.hooked {
		if err := p.runInit(o); err != nil {
			return o.propertyError(p.Name, err)
		}
	}
	for _, f := range s.postInit {
		f(o)
	}
	done = true
	return nil
}

// abandon disposes of an object whose initialization failed. Clean-ups run,
// and the class's own hooks do not.
func (o *Object) abandon() {
	o.flags.Or(flagForced)
	o.refs.Store(0)
	o.runFinalizers(emptyShape)
}

// SetClass changes the class of a live object to another of the same Go type.
// Its own wrappers stay. No hook runs, and values are not checked again.
func SetClass(obj Instance, c *Class) error {
	o := handle(obj)
	if err := o.own(); err != nil {
		return err
	}
	defer o.Release()
	if old := o.Class(); c.Class() == nil || c.layout != old.layout || old.isMeta {
		return o.errorf(ErrType, "cannot become a %q: it is a %v, not a %v", c.name, old.Type(), c.Type())
	}
	if err := c.admit(o); err != nil {
		return fmt.Errorf("%s: %w", o.label(), err)
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	old := o.isa.Load()
	o.setIsa(c, old.layers)
	old.class.count.Load().add(o, -1)
	shapeEpoch.Add(1)
	return nil
}
