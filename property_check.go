package kin

import (
	"bytes"
	"errors"
	"math"
	"reflect"

	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// A value is converted to the property's type, held against its range and enum,
// and shown to its validators, all before it is stored.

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

// bounds is a range of numbers in the form of toBits, so that one test serves
// every numeric type. The bits of the numbers of one sign are ordered, upwards or
// downwards, so a range is at most two runs of bits. A number outside them gets
// the full check, which has the last word.
type bounds [2]struct{ first, count uint64 }

func (b *bounds) contain(bits uint64) bool {
	return bits-b[0].first < b[0].count || bits-b[1].first < b[1].count
}

// boundsOf returns the range of a field that is one number, or nil.
func boundsOf(f *visit.Field) *bounds {
	if f.Min == "" && f.Max == "" || f.Type.Kind() == visit.KindEnum {
		return nil
	}
	t := f.Type.Go()
	number := func(x any) reflect.Value { return reflect.ValueOf(x).Convert(t) }
	var halves [][2]reflect.Value // the least and greatest number of each sign
	var less func(a, b reflect.Value) bool
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		most := int64(math.MaxInt64) >> (64 - t.Bits())
		halves = [][2]reflect.Value{{zero, number(most)}, {number(-most - 1), number(-1)}}
		less = func(a, b reflect.Value) bool { return a.Int() < b.Int() }
	case zero.CanUint():
		halves = [][2]reflect.Value{{zero, number(uint64(math.MaxUint64))}}
		less = func(a, b reflect.Value) bool { return a.Uint() < b.Uint() }
	case zero.CanFloat():
		halves = [][2]reflect.Value{{zero, number(math.Inf(1))}, {number(math.Inf(-1)), number(math.Copysign(0, -1))}}
		less = func(a, b reflect.Value) bool { return a.Float() < b.Float() }
	default:
		return nil
	}
	read := func(text string) (v reflect.Value, ok bool) {
		v = reflect.New(t).Elem()
		return v, text != "" && f.Type.Visit(visit.Text(text), v) == nil
	}
	least, hasLeast := read(f.Min)
	most, hasMost := read(f.Max)
	b := new(bounds)
	for i, half := range halves {
		if hasLeast && less(half[1], least) || hasMost && less(most, half[0]) {
			continue
		}
		// clamp prefers an end of the half to an equal number, since 0 and -0 differ in bits.
		clamp := func(v reflect.Value) uint64 {
			switch {
			case !less(half[0], v):
				v = half[0]
			case !less(v, half[1]):
				v = half[1]
			}
			return bitsOf(v)
		}
		lo, hi := bitsOf(half[0]), bitsOf(half[1])
		if hasLeast {
			lo = clamp(least)
		}
		if hasMost {
			hi = clamp(most)
		}
		b[i].first, b[i].count = min(lo, hi), max(lo, hi)-min(lo, hi)+1
	}
	return b
}

// User code that handles a secret may quote it in an error or a panic. Kin cannot
// tell, so it passes on neither text: only the kind of error, and the stack.

const refusedSecret = "the value was refused"

// guard runs user code that handles p's value. If that is secret, the code's error
// gets the given text in place of its own, and its panic is returned as an error.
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

func (e *withheldError) Error() string { return e.text }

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
