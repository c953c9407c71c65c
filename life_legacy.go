package kin

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/kin/kin/internal/snapshot"
	"github.com/kin/kin/internal/timed"
	"github.com/kin/kin/visit"
)

// An object with state stops before its successor is built, as an exclusive one does
// (change_stop.go), and leaves a legacy: a copy of its state. The change gives that to
// whatever it realizes at the same path, be it the successor or, after a failure,
// the object itself.

// A legacy is the state of one object. It is immutable.
type legacy struct {
	class  string
	values []stateValue
	err    error // why it is not to be passed on; the object itself may still have it back
}

// isKin reports whether state is meant to cross to the class next from a class that
// has these fields. Classes that have nothing in common are different things.
func isKin(next *Class, class string, values []stateValue) bool {
	s := next.shape.Load()
	return next.name == class || slices.ContainsFunc(values, func(v stateValue) bool {
		return s.props.stateNamed(v.name) != nil || slices.ContainsFunc(s.conversions, func(c *conversion) bool { return c.name == v.name })
	})
}

// fitState returns the field or conversion that takes some state.
func (c *Class) fitState(name, spelling string) (*stateField, *conversion, error) {
	s := c.shape.Load()
	f := s.props.stateNamed(name)
	if f != nil && f.Type == spelling {
		return f, nil, nil
	}
	for _, from := range []string{spelling, visit.KindAny.String()} {
		for _, conv := range slices.Backward(s.conversions) {
			if conv.name == name && conv.from == from {
				return nil, conv, nil
			}
		}
	}
	problem := "is gone"
	if f != nil {
		problem = "is now " + f.Type
	}
	return nil, nil, errorf(ErrType, "the state %.128q (%.256q) %s, and class %q has no kin.ConvertState for it", name, spelling, problem, c.name)
}

// stateOutline returns o's state without the values.
func (o *Object) stateOutline() (values []stateValue) {
	for _, f := range o.shape().props.state {
		values = append(values, stateValue{name: f.Name, spelling: f.Type})
	}
	return values
}

// bequeath copies the state of an object that has stopped, unless it has a legacy
// already: then it has not been in service since.
func (o *Object) bequeath(ctx context.Context) {
	l := o.life()
	if !o.hasState() || o.has(flagAbsent) || l.legacy.Load() != nil {
		return
	}
	left := &legacy{class: o.Class().name}
	if tasks := l.running(); tasks != nil {
		left.err = errorf(ErrInUse, "%v has not ended", tasks[0].goroutine)
	} else {
		left.err = protect(func() error { return o.runHooks(ctx, o.shape().beforeSave) })
		left.err = join(left.err, protect(func() error { return left.copy(ctx, o) }))
	}
	l.legacy.Store(left)
}

// salvage returns what can be read of the state of an object that has failed or is
// down, since its rebuilding must not depend on the rest.
func (o *Object) salvage(ctx context.Context) *legacy {
	l := o.life()
	left := l.legacy.Load()
	if left == nil || left.err == nil {
		return left
	}
	salvaged := &legacy{class: left.class, values: left.values}
	if left.values == nil && l.running() == nil { // the goroutine that was in the way has ended
		late := &legacy{class: left.class}
		if !timed.IsLate(o.await(ctx, func(ctx context.Context) error { return late.copy(ctx, o) })) {
			salvaged = late
		}
	}
	o.log("some state of a failed object is lost", left.err)
	return salvaged
}

// copy takes as much of o's state as it can.
func (l *legacy) copy(ctx context.Context, o *Object) (err error) {
	for _, f := range o.shape().props.state {
		v, failure := f.copy(ctx, o)
		if failure == nil {
			l.values = append(l.values, v)
		}
		err = join(err, failure)
	}
	return err
}

// inherit gives o some state, and returns the fields that have a value from it.
func (o *Object) inherit(ctx context.Context, values []stateValue) (inherited []*stateField, err error) {
	var conversions []func() error
	for _, v := range values {
		f, conv, err := o.Class().fitState(v.name, v.spelling)
		if err != nil {
			return nil, err
		}
		if f == nil {
			conversions = append(conversions, func() error { return stateError(v.name, conv.apply(ctx, o, v)) })
			continue
		}
		if err := f.assign(ctx, o, v); err != nil {
			return nil, stateError(v.name, err)
		}
		inherited = append(inherited, f)
	}
	if conversions == nil {
		return inherited, nil
	}
	others := slices.DeleteFunc(slices.Clone(o.shape().props.state), func(f *stateField) bool { return slices.Contains(inherited, f) })
	err = o.whatChanges(ctx, others, func() (err error) {
		for i := 0; i < len(conversions) && err == nil; i++ {
			err = conversions[i]()
		}
		return err
	}, func(f *stateField, _ stateValue) error {
		inherited = append(inherited, f)
		return nil
	})
	return inherited, err
}

// whatChanges calls run, and then changed for each of the fields that it has changed.
func (o *Object) whatChanges(ctx context.Context, fields []*stateField, run func() error, changed func(f *stateField, was stateValue) error) (err error) {
	before := make([]stateValue, len(fields))
	for i, f := range fields {
		if before[i], err = f.copy(ctx, o); err != nil {
			return err
		}
	}
	err = run()
	for i, f := range fields {
		if err == nil && !f.holds(ctx, o, before[i]) {
			err = stateError(f.Name, changed(f, before[i]))
		}
	}
	return err
}

// overruled names the state that a new object is not to inherit.
var overruled = NewKey[[]string](Assigned)

// Overrule has a new object keep the value that it was given for a property, even if that is state.
func (seam) Overrule(o *Object, name string) {
	if p := o.declared(name); p != nil && p.state != nil {
		names, _ := overruled.Get(o)
		overruled.Set(o, append(names, p.state.Name))
	}
}

// valuesFor leaves out what o overrules, which holds only for its first start.
func (l *legacy) valuesFor(o *Object) []stateValue {
	names, _ := overruled.Get(o)
	if names == nil {
		return l.values
	}
	overruled.Set(o, nil)
	return slices.DeleteFunc(slices.Clone(l.values), func(v stateValue) bool { return slices.Contains(names, v.name) })
}

// startWith runs the hooks of an object that has a legacy. The realize hooks see the
// state, but are written for an object that starts afresh, so what they do to it is undone.
func (o *Object) startWith(ctx context.Context, s *shape, predecessor *Object, left *legacy) error {
	inherited, err := o.inherit(ctx, left.valuesFor(o))
	if left.err != nil { // it comes back, and still has what could not be copied
		inherited = o.shape().props.state
	}
	if err == nil {
		err = o.runHandOverHooks(ctx, s, predecessor)
	}
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.stages, func(s *stage) bool { return s.up != nil }) {
		inherited = nil
	}
	realize := func() error { return o.runRealizeHooks(ctx, s) }
	err = o.whatChanges(ctx, inherited, realize, func(f *stateField, was stateValue) error { return f.assign(ctx, o, was) })
	if err != nil {
		return err
	}
	if err := o.runHooks(ctx, s.afterLoad); err != nil {
		return fmt.Errorf("after loading its state: %w", err)
	}
	return nil
}

// OnBeforeSave adds a hook that brings the object's state up to date before it is
// copied, for a snapshot or a successor. The object is quiet, and its clean-ups have
// not run. An error fails the save or the change.
func (d *Def[T]) OnBeforeSave(f func(*T, context.Context) error) { addHook(&d.open().beforeSave, f) }

// OnAfterLoad adds a hook that runs when the object has been given state, from a
// snapshot or a predecessor. It checks that, and rebuilds what follows from it. The
// object is realized and quiet, and its targets have had their turn; [Link.Use]
// reaches them if it is given the hook's context. An error fails the load or the change.
func (d *Def[T]) OnAfterLoad(f func(*T, context.Context) error) { addHook(&d.open().afterLoad, f) }

// ConvertState says what becomes of the state of that name if an earlier version
// has it with the type V, and this one has not. It runs after the other fields have
// their values, and before the hooks. If V is any, it takes state of every type,
// which is the way to drop a field.
func ConvertState[T, V any](d *Def[T], name string, convert func(t *T, old V) error) {
	p, c := d.open(), &conversion{name: name}
	codec, err := visit.TypeOf(reflect.TypeFor[V]())
	if err == nil {
		c.from, err = snapshot.Spell(codec)
	}
	if err != nil {
		p.fail(fmt.Errorf("conversion of the state %q: %w", name, err))
		return
	}
	c.run = func(_ context.Context, o *Object, data []byte) error {
		v, err := snapshot.Decode(data, codec, nil)
		if err != nil {
			return err
		}
		old, _ := reflect.TypeAssert[V](v) // fails only for a nil interface
		return convert(instance[T](o), old)
	}
	p.conversions = append(p.conversions, c)
}
