package wire

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"reflect"
	"slices"

	"github.com/kin/kin/visit"
)

// maxCauses bounds how much of an error's tree crosses.
const maxCauses = 32

// An Error came from the other side. It has the original's message, and
// answers errors.Is and errors.As for the errors in the original's tree.
type Error struct {
	causes []cause // the original first
	// Origin is the sender's number for the original, or 0. An error that
	// wraps this one takes the number back, so the sender finds its own again.
	Origin uint64
	// Original is for the receiver to fill in, if Origin is a number of its own.
	Original error
}

// A cause is one error of a tree. Sentinels are told apart by type and text.
type cause struct {
	goType, text string
	shape        string // of the value, if it is plain data
	value        []byte
}

// wellKnown are errors that callers compare with ==, or that others claim to be.
var wellKnown = []error{context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, errors.ErrUnsupported}

func (e *Error) Error() string { return e.causes[0].text }
func (e *Error) Unwrap() error { return e.Original }

// Is reports whether the original's tree has an error of target's type and text.
func (e *Error) Is(target error) bool {
	return slices.ContainsFunc(e.causes, func(c cause) bool { return c.is(target) })
}

func (c cause) is(err error) bool {
	return c.goType == TypeName(reflect.TypeOf(err)) && c.text == err.Error()
}

// As rebuilds an error of the tree, if it is plain data of target's type.
func (e *Error) As(target any) bool {
	if e.Original != nil && errors.As(e.Original, target) {
		return true
	}
	p := reflect.ValueOf(target).Elem()
	t, shape := plainData(p.Type())
	for _, c := range e.causes {
		if t != nil && c.goType == TypeName(p.Type()) && c.shape == shape {
			if value := reflect.New(p.Type()).Elem(); t.Visit(&Decoder{Buf: c.value}, value) == nil && !isNilPointer(value) {
				p.Set(value)
				return true
			}
		}
	}
	return false
}

func isNilPointer(v reflect.Value) bool { return v.Kind() == reflect.Pointer && v.IsNil() }

// TypeName identifies a Go type to another program.
func TypeName(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		return "*" + TypeName(t.Elem())
	}
	if t.Name() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}

// plainData returns the codec and shape of a type whose values may cross whole.
func plainData(rt reflect.Type) (*visit.Type, string) {
	// The numbers of system errors differ between systems.
	if t, shape, err := Crossing(rt); err == nil && !t.HasSecret() && rt.PkgPath() != "syscall" {
		return t, shape.String()
	}
	return nil, ""
}

func causesOf(err error, list []cause) []cause {
	if err == nil || len(list) >= maxCauses {
		return list
	}
	if remote, ok := err.(*Error); ok {
		return append(list, remote.causes...)
	}
	value := reflect.ValueOf(err)
	c := cause{goType: TypeName(value.Type()), text: err.Error()}
	if t, shape := plainData(value.Type()); t != nil {
		if e := new(Encoder); t.Visit(e, value) == nil {
			c.shape, c.value = shape, e.Buf
		}
	}
	list = append(list, c)
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		list = causesOf(err.Unwrap(), list)
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			list = causesOf(inner, list)
		}
	}
	return list
}

// PutError appends an error that is not nil.
func (e *Encoder) PutError(err error, origin uint64) {
	causes := causesOf(err, nil)
	causes = causes[:min(len(causes), maxCauses)]
	for _, known := range wellKnown {
		if errors.Is(err, known) && !(&Error{causes: causes}).Is(known) {
			causes = append(causes, cause{goType: TypeName(reflect.TypeOf(known)), text: known.Error()})
		}
	}
	e.PutUint(origin)
	e.PutUint(uint64(len(causes)))
	for _, c := range causes {
		e.PutString(c.goType)
		e.PutString(c.text)
		e.PutString(c.shape)
		e.PutBytes(c.value)
	}
}

// GetError consumes an error. It returns a well-known error as itself, why
// the input is bad if it is, and otherwise an *Error.
func (d *Decoder) GetError() error {
	e := &Error{Origin: d.GetUint()}
	for range d.GetBelow(maxCauses + len(wellKnown) + 1) {
		e.causes = append(e.causes, cause{d.GetString(), d.GetString(), d.GetString(), slices.Clone(d.GetBytes())})
	}
	if len(e.causes) == 0 {
		d.fail(ErrMalformed)
	}
	if d.Err != nil {
		return d.Err
	}
	if i := slices.IndexFunc(wellKnown, e.causes[0].is); i >= 0 {
		return wellKnown[i]
	}
	return e
}
