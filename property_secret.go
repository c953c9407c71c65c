package kin

import (
	"bytes"
	"errors"

	"github.com/kin/kin/internal/errs"
)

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
