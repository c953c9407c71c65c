package kin

import (
	"errors"
	"reflect"
	"slices"

	"github.com/kin/kin/visit"
)

// SetIf is [Set] if ok returns true, and reports whether it stored the value.
// ok reads the property, and says whether it is still as the caller expects.
// For a Var or a link no other set comes between that and the store: if one
// does, ok is called again. Any other property is simply set after ok. The value
// cannot be a [visit.Visitor], which could be read only once.
func SetIf(obj Instance, name string, value any, ok func() bool) (stored bool, err error) {
	if _, isVisitor := value.(visit.Visitor); isVisitor {
		panic("kin: SetIf with a visit.Visitor")
	}
	handle(obj).mustBeReal("SetIf")
	o, p, name, err := handle(obj).property(name)
	if err != nil {
		return false, err
	}
	if err := p.settable(o); err != nil {
		return false, o.propertyError(name, err)
	}
	for {
		set := p.conditionalSet(o, name)
		if !ok() {
			return false, nil
		}
		err := set(value)
		if !errors.Is(err, errOvertaken) {
			return err == nil, err
		}
	}
}

var errOvertaken = errors.New("another set came between")

// conditionalSet returns a set that fails with errOvertaken if a Var or a link
// has changed since now.
func (p *property) conditionalSet(o *Object, name string) func(value any) error {
	if p.slotted() {
		s := fieldAt[slot](p.at(o))
		seen := s.snapshot()
		return func(value any) error {
			targets, err := s.targetsFrom(value, nil)
			if err != nil {
				return s.error(err)
			}
			return s.setUnless(func(current []*Object) bool { return !slices.Equal(current, seen) }, targets)
		}
	}
	var swap func(reflect.Value) bool
	if p.kind == VarProperty {
		swap = p.field.swapper(p.at(o))
	}
	return func(value any) error {
		v, err := p.decode(value, func() (reflect.Value, error) { return p.load(o) })
		switch {
		case err != nil:
		case swap == nil:
			err = p.store(o, v)
		case swap(v):
			p.stored(o)
		default:
			return errOvertaken
		}
		return o.propertyError(name, err)
	}
}
