package kin

import (
	"reflect"
	"slices"

	"github.com/kin/kin/visit"
)

// decode returns x as a checked value that shares nothing with x.
func (p *property) decode(x any, current func() (reflect.Value, error)) (v reflect.Value, err error) {
	if v = reflect.New(p.Type.Go()).Elem(); p.merge {
		if v, err = current(); err != nil {
			return v, err
		}
	}
	if v, err = p.read(x, v); err != nil {
		return v, err
	}
	return v, p.validate(v)
}

// mergeInto sets a Var that merges, so that of two such sets neither is lost.
func (p *property) mergeInto(o *Object, x any) error {
	if r, ok := x.(*visit.Reader); ok {
		var n visit.Node
		if err := r.Any(&n); err != nil {
			return err
		}
		x = n
	}
	_, readsOnce := x.(visit.Visitor)
	for {
		swap := p.field.swapper(p.at(o))
		v, err := p.decode(x, func() (reflect.Value, error) { return p.load(o) })
		if err != nil || swap(v) {
			return err
		} else if readsOnce {
			return p.store(o, v)
		}
	}
}

// read is decode without the validators. It may fill in and return into.
func (p *property) read(x any, into reflect.Value) (reflect.Value, error) {
	_, isVisitor := x.(visit.Visitor)
	if _, isNode := x.(visit.Node); x != nil && !isVisitor && !isNode && reflect.TypeOf(x).AssignableTo(into.Type()) {
		into.Set(reflect.ValueOf(x))
		return p.copyOf(into), p.discreet(p.Check(into))
	}
	r, err := readerOf(x)
	if err == nil {
		err = p.Visit(r, into)
	}
	return into, mistyped(err)
}

func (p *property) validate(v reflect.Value) error {
	for _, f := range p.validators {
		if err := f(v); err != nil {
			return p.discreet(err)
		}
	}
	return nil
}

// discreet hides the text of an error that might quote a secret.
func (p *property) discreet(err error) error {
	if err != nil && (p.Secret || p.Type.HasSecret()) {
		return errorf(err, "the value was refused")
	}
	return err
}

func (p *property) checkValue(v reflect.Value) error {
	if err := p.Check(v); err != nil {
		return err
	}
	return p.validate(v)
}

// check applies the range, enum and validators to a value of p's own type.
func check[V any](p *property, v V) error {
	x := p.scratch.Get()
	ptr, ok := x.(*V)
	if !ok { // typed by Of
		_, err := p.decode(any(v), func() (reflect.Value, error) { return p.initial(), nil })
		return err
	}
	*ptr = v
	err := p.checkValue(reflect.ValueOf(ptr).Elem())
	*ptr = *new(V)
	p.scratch.Put(x)
	return err
}

// checkProperties makes sure that an object is fit to be realized.
func (o *Object) checkProperties() error {
	n := o.ensureNode()
	for _, p := range append(slices.Clip(o.shape().props.checked), n.ownProperties()...) {
		if err := p.checkIn(o, n); err != nil {
			return o.propertyError(p.Name, err)
		}
	}
	return nil
}

func (p *property) checkIn(o *Object, n *node) error {
	if p.Type == nil || p.kind == AliasProperty || p.kind == SignalProperty {
		if p.Required && p.slotted() && len(fieldAt[slot](p.at(o)).snapshot()) == 0 {
			return ErrRequired
		}
		return nil
	}
	if p.kind == VarProperty && p.constrained() {
		p.field.bind(p.at(o), o) // so that its refusals name the path
	}
	if !p.Required && p.kind != PlainProperty {
		return nil
	}
	v, err := p.load(o)
	if err != nil {
		return err
	}
	n.mu.Lock()
	given := slices.Contains(n.given, p.origin)
	n.mu.Unlock()
	switch {
	case !v.IsZero() && p.kind == PlainProperty: // its creator may have assigned it
		return p.checkValue(v)
	case v.IsZero() && p.Required && !given && !p.HasDefault:
		return ErrRequired
	case v.IsZero() && p.HasDefault:
		return p.checkValue(v)
	}
	return nil
}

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
