package errs

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func explode() error { panic(io.EOF) }

func TestProtect(t *testing.T) {
	if err := Protect(func() error { return io.EOF }); err != io.EOF {
		t.Errorf("got %v, want the function's own error", err)
	}
	err := Protect(explode)
	p, ok := errors.AsType[*PanicError](err)
	if !ok || !errors.Is(err, io.EOF) || err.Error() != "panic: EOF" {
		t.Fatalf("got %v, want a panic that wraps EOF", err)
	}
	if !strings.Contains(string(p.Stack), "explode") {
		t.Errorf("the stack lacks the function that panicked:\n%s", p.Stack)
	}
}

func TestJoinIsFlat(t *testing.T) {
	if Join(nil, nil) != nil || Join(io.EOF, nil) != io.EOF || Join(nil, io.EOF) != io.EOF {
		t.Error("a lone error must stay as it is")
	}
	var err error
	for _, text := range []string{"a", "b", "c"} {
		err = Join(err, errors.New(text))
	}
	if parts := err.(interface{ Unwrap() []error }).Unwrap(); len(parts) != 3 || err.Error() != "a\nb\nc" {
		t.Errorf("got %q in %d parts", err, len(parts))
	}
}
