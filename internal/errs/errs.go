// Package errs turns panics into errors, and joins errors in linear time.
package errs

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// A PanicError is a panic that was caught. Users know it as kin.PanicError.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // of the goroutine, where it panicked
}

func (e *PanicError) Error() string { return fmt.Sprint("panic: ", e.Value) }

// Unwrap returns the value if it is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// Recovered describes a value that recover returned. Call it from the deferred
// function, while the stack still shows the panic.
func Recovered(value any) *PanicError { return &PanicError{value, debug.Stack()} }

// Protect calls f, and returns its error or its panic as a [PanicError].
func Protect(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = Recovered(v)
		}
	}()
	return f()
}

// Join adds b to a, for loops of the form err = Join(err, next()). Either may be
// nil, and a lone error stays as it is. Unlike [errors.Join] it keeps the list
// flat, so n errors take linear time. It appends: do not join to the same a twice.
func Join(a, b error) error {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	if list, ok := a.(*joined); ok {
		return &joined{append(list.errs, b)}
	}
	return &joined{[]error{a, b}}
}

type joined struct{ errs []error }

func (j *joined) Error() string   { return errors.Join(j.errs...).Error() }
func (j *joined) Unwrap() []error { return j.errs }
