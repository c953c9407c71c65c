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

// Put appends *p, a value of type t. Strings and bytes skip reflection, which
// is slow in a guest.
func (e *Encoder) Put(t *visit.Type, p any) error {
	if s, ok := p.(*string); ok {
		return e.String(s)
	}
	return e.put(t, p)
}

func (e *Encoder) put(t *visit.Type, p any) error {
	if b, ok := p.(*[]byte); ok {
		return e.Bytes(b)
	}
	return t.Visit(e, reflect.ValueOf(p).Elem())
}

// Get consumes a value of type t into *p, which is zero.
func (d *Decoder) Get(t *visit.Type, p any) error {
	if s, ok := p.(*string); ok {
		return d.String(s)
	}
	return d.get(t, p)
}

func (d *Decoder) get(t *visit.Type, p any) error {
	if b, ok := p.(*[]byte); ok {
		return d.Bytes(b)
	}
	return t.Visit(d, reflect.ValueOf(p).Elem())
}

// PutValue is Put for the value itself.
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

// GetValue is Get for the last value of a message, which it returns.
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
