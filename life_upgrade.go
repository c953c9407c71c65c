package kin

import (
	"context"
	"reflect"

	"github.com/kin/kin/internal/bridge"
)

// In an upgrade a successor is of a new version of its class. Beside the state, it
// gets the read-only properties, which are copied while the old object still serves.

// carryReadOnly gives o the read-only properties of old, an object of an earlier
// version of its class. They are not state, so o's init and realize hooks have the
// last word. A Gauge is left out, as it counts what only old has.
func (o *Object) carryReadOnly(ctx context.Context, old *Object) {
	for _, p := range o.shape().props.order {
		was := old.shape().props.names.Get(p.Name)
		if was == nil || !p.readOnly || !was.readOnly || !p.holdsValue() || !was.holdsValue() || p.state != nil || p.fieldType == reflect.TypeFor[Gauge]() {
			continue
		}
		f := &stateField{codec: p.Type, prop: p, atomic: atomicFields[p.fieldType], remote: o.shape().remoteCounter(p.Name)}
		if p.computed != nil && f.atomic == nil && f.remote == nil {
			continue // it has no value of its own
		}
		o.warnUncarried(p, protect(func() error { return f.carry(ctx, o, old, was) }))
	}
}

// carry copies the value that old has for was, unless that is its default or o has one of its own.
func (f *stateField) carry(ctx context.Context, o, old *Object, was *property) error {
	v, err := was.load(old)
	if err != nil {
		return err
	}
	now, err := f.prop.load(o)
	if err != nil || !f.codec.Equal(now, f.prop.initial()) {
		return err
	}
	isCounter := f.remote != nil || f.prop.fieldType == reflect.TypeFor[Counter]()
	if isCounter && was.counter && v.CanUint() && old.state() == Realized {
		f.carryRest(o, old, was, v.Uint())
	}
	if was.Type.Equal(v, was.initial()) {
		return nil
	}
	return f.assign(ctx, o, stateValue{value: v, codec: was.Type})
}

// carryRest has the Counter f make up, once old has drained, for what old has counted
// past copied. It does not hold o meanwhile, which could keep that from being restarted.
func (f *stateField) carryRest(o, old *Object, was *property, copied uint64) {
	Defer(old, func() error {
		if !o.acquire() {
			return nil
		}
		defer o.Release()
		v, err := was.load(old)
		if err == nil && v.Uint() > copied {
			err = f.count(context.Background(), o, v.Uint()-copied)
		}
		o.warnUncarried(was, err)
		return nil
	})
}

// count adds to a Counter, which is what a module does with a value for one.
func (f *stateField) count(ctx context.Context, o *Object, n uint64) error {
	if f.remote != nil {
		return f.assign(ctx, o, stateValue{value: reflect.ValueOf(&n).Elem(), codec: f.codec})
	}
	fieldAt[Counter](f.prop.at(o)).Add(n)
	return nil
}

func (o *Object) warnUncarried(p *property, err error) {
	if err != nil {
		Logger(o).Warn("a read-only property was not carried over", "property", p.Name, "err", p.discreet(err))
	}
}

// remoteCounter returns the way to set a Counter that a module keeps, or nil.
func (s *shape) remoteCounter(name string) bridge.RemoteState[*Object] {
	for _, f := range s.counters {
		if f.Name == name {
			return f.remote
		}
	}
	return nil
}

// upgrades reports whether o is of a later version of the class of old.
func (o *Object) upgrades(old *Object) bool {
	return old != nil && old.Class() != o.Class() && old.Class().name == o.Class().name
}
