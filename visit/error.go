package visit

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var (
	// ErrSecret is the refusal to write a secret value.
	ErrSecret = errors.New("value is secret")
	// ErrMissing reports that input lacks a required member.
	ErrMissing = errors.New("required member is missing")
	// ErrUnknown reports a member that the struct does not have.
	ErrUnknown = errors.New("unknown member")
	// ErrDepth reports a value that exceeds [MaxDepth].
	ErrDepth = errors.New("value is cyclic or nested more than " + strconv.Itoa(MaxDepth) + " deep")
	// ErrTooMany reports input with more values than its format allows.
	ErrTooMany = errors.New("too many values")
)

var errTextValues = fmt.Errorf("%w: one text may hold %d", ErrTooMany, MaxTextValues)

// maxErrors ends a visit that collects errors.
const maxErrors = 100

// An Error says which part of a value was refused. It never quotes a secret.
type Error struct {
	Path         string // such as rules[1].policy; empty for the value itself
	Line, Column int    // in the input, from 1; 0 if unknown. Not part of the message.
	Err          error
}

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Err.Error()
	}
	return e.Path + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Errors lists the failures in err, which may wrap one [Error] or several.
// Any other error is returned as an Error without a path.
func Errors(err error) []*Error {
	for e := err; e != nil; e = errors.Unwrap(e) {
		switch e := e.(type) {
		case *Error:
			return []*Error{e}
		case errorList:
			return append([]*Error(nil), e...)
		}
	}
	if err == nil {
		return nil
	}
	return []*Error{{Err: err}}
}

type errorList []*Error

func (l errorList) Error() string { return errors.Join(l.Unwrap()...).Error() }

func (l errorList) Unwrap() []error {
	errs := make([]error, len(l))
	for i, e := range l {
		errs[i] = e
	}
	return errs
}

// err returns the simplest error that holds the list.
func (l errorList) err() error {
	switch len(l) {
	case 0:
		return nil
	case 1:
		return l[0]
	}
	return l
}

// quote makes input safe and short enough for a message.
func quote(s string) string {
	const limit = 64
	if len(s) > limit {
		return strconv.Quote(strings.ToValidUTF8(s[:limit], "")) + "..."
	}
	return strconv.Quote(s)
}

// pathName is name as it appears in a path: quoted unless it is plain.
func pathName(name string) string {
	if q := quote(name); name == "" || len(q) != len(name)+2 || strings.ContainsAny(name, ". []") {
		return q
	}
	return name
}

func joinPath(outer, inner string) string {
	if outer == "" || inner == "" || inner[0] == '[' {
		return outer + inner
	}
	return outer + "." + inner
}
