package kin

import (
	"bytes"
	"errors"
	"reflect"
	"slices"

	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// A value is converted to the property's type, held against its range and enum,
// and shown to its validators, all before it is stored. What goes wrong with a
// secret on the way is reported without a word that might quote it.

// decode returns x as a checked value that shares nothing with x. A property that
// merges starts from what current returns.
func (p *property) decode(x any, current func() (reflect.Value, error)) (v reflect.Value, err error) {
	v = reflect.New(p.Type.Go()).Elem()
	if p.merge {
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
		}
		if readsOnce {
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
	if err == nil && p.secret() { // its type may have a method that decodes it
		err = guardSecret(func() error { return p.Visit(r, into) })
	} else if err == nil {
		err = p.Visit(r, into)
	}
	return into, mistyped(err)
}

func (p *property) validate(v reflect.Value) error {
	for _, f := range p.validators {
		if err := p.guard(refusedSecret, func() error { return f(v) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *property) callGetter(o *Object) (v reflect.Value, err error) {
	err = p.guard("the value could not be read", func() (err error) {
		v, err = p.computed.load(o)
		return err
	})
	return v, err
}

func (p *property) callSetter(o *Object, v reflect.Value) error {
	return p.guard(refusedSecret, func() error { return p.computed.store(o, v) })
}

const refusedSecret = "the value was refused"

// guard runs user code that handles p's value. If that is secret, an error of the
// code is given the text instead, and its panic becomes an error that is as mute.
func (p *property) guard(text string, f func() error) error {
	if !p.secret() {
		return f()
	}
	return guardSecret(func() error { return withhold(f(), text) })
}

// guardSecret returns the error of f, or its panic without the value.
func guardSecret(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = withheldPanic(errs.Recovered(v))
		}
	}()
	return f()
}

// discreet hides the text of an error that might quote a secret.
func (p *property) discreet(err error) error {
	if err != nil && p.secret() {
		return withhold(err, refusedSecret)
	}
	return err
}

// A withheldError stands for an error that might quote a secret. It matches what
// the original matches, but does not unwrap, so nobody can print the original.
type withheldError struct {
	text string
	is   func(error) bool
}

func withhold(err error, text string) error {
	if err == nil {
		return nil
	}
	return &withheldError{text, func(target error) bool { return errors.Is(err, target) }}
}

func (e *withheldError) Error() string        { return e.text }
func (e *withheldError) Is(target error) bool { return e.is(target) }

// withheldPanic returns p without its value, and without the arguments in its
// stack, where a secret number would show.
func withheldPanic(p *PanicError) *PanicError {
	var stack []byte
	for line := range bytes.Lines(p.Stack) {
		if i := bytes.LastIndexByte(line, '('); i >= 0 && bytes.HasSuffix(line, []byte(")\n")) {
			stack = append(append(stack, line[:i]...), "(...)\n"...)
		} else {
			stack = append(stack, line...)
		}
	}
	return &PanicError{Value: "its value is withheld, as it may quote a secret", Stack: stack}
}

// checkConverted is checkValue for an alias, whose type may differ from its target's.
func (p *property) checkConverted(v reflect.Value) error {
	v, err := convert(v.Interface(), p.Type.Go())
	if err != nil {
		return p.discreet(err)
	}
	return p.checkValue(v)
}

// checkValue applies the range, enum and validators.
func (p *property) checkValue(v reflect.Value) error {
	if err := p.Check(v); err != nil {
		return err
	}
	return p.validate(v)
}

// check is checkValue without an allocation, for a constrained property.
func check[V any](p *property, v V) error {
	if p.bounds != nil && p.bounds.contain(toBits(v)) {
		return nil
	}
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
		if err := p.checkIn(o); err != nil {
			return o.propertyError(p.Name, err)
		}
	}
	return nil
}

// checkIn makes sure that o has a value for p if it must, and that a plain field,
// which its creator may have assigned, passes the checks.
func (p *property) checkIn(o *Object) error {
	if !p.holdsValue() {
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
	switch {
	case !v.IsZero() && p.kind == PlainProperty:
		return p.checkValue(v)
	case v.IsZero() && p.Required && !o.wasGiven(p) && !p.HasDefault:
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
	if x == nil {
		return v, nil
	}
	_, isVisitor := x.(visit.Visitor)
	if from := reflect.ValueOf(x); !isVisitor && from.Type().AssignableTo(t) {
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
