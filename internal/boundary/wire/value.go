package wire

import (
	"reflect"

	"github.com/kin/kin/visit"
)

var anyType, _ = visit.TypeOf(reflect.TypeFor[any]())

// Untyped is the plan for values whose type the other side does not know.
var Untyped = PlanOf(anyType)

// Crossing returns the codec and shape of a Go type, or why it cannot cross.
func Crossing(rt reflect.Type) (*visit.Type, Shape, error) {
	t, err := visit.TypeOf(rt)
	if err != nil {
		return nil, Shape{}, err
	}
	shape, err := ShapeOf(t)
	return t, shape, err
}

// pointerTo returns a pointer to a copy of x, as a t.
func pointerTo(t *visit.Type, x any) reflect.Value {
	p := reflect.New(t.Go())
	if x != nil {
		p.Elem().Set(reflect.ValueOf(x))
	}
	return p
}

// PutValue appends x, a value of the plan's type.
func (e *Encoder) PutValue(p *Plan, x any) error {
	if s, ok := x.(string); ok && p.steps[0].op == stepString {
		return e.String(&s)
	}
	return p.Put(e, pointerTo(p.Type, x).Interface())
}

// GetValue consumes the last value of a message.
func (d *Decoder) GetValue(p *Plan) (any, error) {
	if p.Type.Go() == reflect.TypeFor[string]() {
		s := d.GetString()
		return s, d.End()
	}
	v := reflect.New(p.Type.Go())
	if err := p.Get(d, v.Interface()); err != nil {
		return nil, err
	}
	return v.Elem().Interface(), d.End()
}

// Canonical encodes x, a value of type t, so that equal values give equal bytes.
func Canonical(t *visit.Type, x any, refs Refs) ([]byte, error) {
	e := Encoder{Refs: refs}
	if err := t.Visit(&e, pointerTo(t, x).Elem()); err != nil {
		return nil, err
	}
	return e.Buf, nil
}
