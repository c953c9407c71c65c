package kin

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/kin/kin/internal/errs"
)

// These are the small helpers that every concern uses. They know nothing of objects.

// protect runs user code and returns its panic as an error.
func protect(f func() error) error { return errs.Protect(f) }

// join adds b to a; see [errs.Join].
func join(a, b error) error { return errs.Join(a, b) }

// must turns a mistake in code into a panic.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("kin: %w", err))
	}
}

// abridge joins names for a message, leaving out all but the first few.
func abridge(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// ensure returns what p points to, making a zero one if there is none.
func ensure[T any](p *atomic.Pointer[T]) *T {
	if p.Load() == nil {
		p.CompareAndSwap(nil, new(T))
	}
	return p.Load()
}

// without removes e from s in place.
func without[E comparable](s []E, e E) []E {
	for i := len(s) - 1; i >= 0; i-- { // the newest go first, as a rule
		if s[i] == e {
			return slices.Delete(s, i, i+1)
		}
	}
	return s
}

// both yields the elements of a, and then those of b.
func both[E any](a, b []E) iter.Seq[E] {
	return func(yield func(E) bool) {
		for _, s := range [...][]E{a, b} {
			for _, e := range s {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// maxName is the longest name of a class, method, property or child, in bytes.
const maxName = 1024

func checkName(kind, name string) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool {
		return r == '/' || r == unicode.ReplacementChar || unicode.IsControl(r)
	}) {
		return fmt.Errorf("bad %s name %.64q: expected 1 to %d bytes of text without slashes or control characters", kind, name, maxName)
	}
	return nil
}

// extend appends to inherited without touching its array.
func extend[E any](inherited *[]E, own []E) bool {
	if len(own) > 0 {
		*inherited = append(slices.Clip(*inherited), own...)
	}
	return len(own) > 0
}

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
