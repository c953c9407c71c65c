package kin

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/kin/kin/internal/errs"
)

// The kinds of error, for [errors.Is].
var (
	ErrNoClass    = errors.New("no such class")
	ErrNoObject   = errors.New("no such object")
	ErrNoTarget   = errors.New("link has no target")
	ErrNoProperty = errors.New("no such property")
	ErrNoMethod   = errors.New("no such method")
	ErrNoModule   = errors.New("no such module")
	ErrAmbiguous  = errors.New("path is ambiguous")
	ErrExists     = errors.New("name is taken")
	ErrType       = errors.New("wrong type")
	ErrAbstract   = errors.New("class is abstract")
	ErrReadOnly   = errors.New("property is read-only")
	ErrRequired   = errors.New("a value is required")
	ErrCycle      = errors.New("cycle")
	ErrInUse      = errors.New("in use")
	ErrBusy       = errors.New("another change is under way")
	ErrState      = errors.New("wrong life-cycle state")
	ErrFinalized  = errors.New("object is finalized")
	ErrUnloaded   = errors.New("class is no longer loaded")
)

// An Error says which object an operation failed on.
type Error struct {
	Path     string // for an object outside any tree, its class in angle brackets
	Property string // or empty
	Phase    string // the life-cycle step, or empty
	Err      error
}

func (e *Error) Error() string {
	s := e.Path
	if e.Property != "" {
		s += ": property " + strconv.Quote(e.Property)
	}
	if e.Phase != "" {
		s += ": " + e.Phase
	}
	return s + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// A PanicError is a panic that kin caught in a hook, goroutine or observer. Its
// field Value is what was passed to panic, and Stack is the goroutine's stack at
// that moment. It unwraps to the value, if that is an error.
type PanicError = errs.PanicError

// A detail is an error with a text of its own that matches one of the kinds.
type detail struct {
	kind error
	text string
}

func (d *detail) Error() string { return d.text }
func (d *detail) Unwrap() error { return d.kind }

func errorf(kind error, format string, args ...any) error {
	return &detail{kind, fmt.Sprintf(format, args...)}
}

func (o *Object) errorf(kind error, format string, args ...any) error {
	return &Error{Path: o.label(), Err: errorf(kind, format, args...)}
}

func (o *Object) propertyError(name string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Path: o.label(), Property: name, Err: err}
}

func (o *Object) phaseError(phase string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Path: o.label(), Phase: phase, Err: err}
}
