package kin

import (
	"reflect"

	"github.com/kin/kin/visit"
)

// convert returns x as a new value of type t. Nil is the zero value, and a
// visitor or node is read. Any other value of another type passes through the
// codecs, so it converts just where its JSON would.
func convert(x any, t reflect.Type) (reflect.Value, error) {
	v := reflect.New(t).Elem()
	if _, isVisitor := x.(visit.Visitor); x == nil {
		return v, nil
	} else if from := reflect.ValueOf(x); !isVisitor && from.Type().AssignableTo(t) {
		v.Set(from)
		return v, nil
	}
	if o := ObjectOf(x); o != nil {
		for _, l := range o.Class().layout.chain {
			if p := o.pointerTo(l.goType); p.Type().AssignableTo(t) {
				v.Set(p)
				return v, nil
			}
		}
	}
	codec, err := visit.TypeOf(t)
	if err != nil || ObjectOf(x) != nil {
		return v, errorf(ErrType, "expected %v, got %T", t, x)
	}
	r, err := readerOf(x)
	if err == nil {
		err = codec.Visit(r, v)
	}
	return v, mistyped(err)
}

// readerOf returns a visitor that reads x.
func readerOf(x any) (visit.Visitor, error) {
	switch x := x.(type) {
	case visit.Visitor:
		if !x.Reading() {
			return nil, errorf(ErrType, "expected a value or a reading visitor, got a writing one")
		}
		return x, nil
	case visit.Node:
		return visit.NewReader(&x), nil
	case nil:
		return visit.NewReader(new(visit.Node)), nil
	}
	codec, err := visit.TypeOf(reflect.TypeOf(x))
	if err != nil {
		return nil, err
	}
	var w visit.Writer
	if err := codec.Visit(visit.WithSecrets(&w), codec.Clone(reflect.ValueOf(x))); err != nil {
		return nil, err
	}
	return visit.NewReader(new(w.Node())), nil
}

// A typeError is a codec's refusal, which also matches ErrType.
type typeError struct{ error }

func (e typeError) Is(target error) bool { return target == ErrType }
func (e typeError) Unwrap() error        { return e.error }

func mistyped(err error) error {
	if err == nil {
		return nil
	}
	return typeError{err}
}
