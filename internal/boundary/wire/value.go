package wire

import (
	"reflect"

	"github.com/kin/kin/visit"
)

// AnyType is the codec of values whose type the other side does not know.
var AnyType, _ = visit.TypeOf(reflect.TypeFor[any]())

// Crossing returns the codec and shape of a Go type, or why it cannot cross.
func Crossing(rt reflect.Type) (*visit.Type, Shape, error) {
	t, err := visit.TypeOf(rt)
	if err != nil {
		return nil, Shape{}, err
	}
	shape, err := ShapeOf(t)
	return t, shape, err
}

// PutValue appends x, a value of type t.
func (e *Encoder) PutValue(t *visit.Type, x any) error {
	if s, ok := x.(string); ok && t.Kind() == visit.KindString {
		return e.String(&s)
	}
	v := reflect.ValueOf(x)
	if x == nil || v.Type() != t.Go() {
		if v = reflect.New(t.Go()).Elem(); x != nil {
			v.Set(reflect.ValueOf(x))
		}
	}
	return t.Visit(e, v)
}

// GetValue consumes the last value of a message.
func (d *Decoder) GetValue(t *visit.Type) (any, error) {
	if t.Go() == reflect.TypeFor[string]() {
		s := d.GetString()
		return s, d.End()
	}
	v := reflect.New(t.Go()).Elem()
	if err := t.Visit(d, v); err != nil {
		return nil, err
	}
	return v.Interface(), d.End()
}
