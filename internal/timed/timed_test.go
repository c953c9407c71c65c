package timed

import (
	"context"
	"errors"
	"io"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kin/kin/internal/errs"
)

type key struct{}

// Whether or not anybody has looked before, a Context ends as a standard one does.
func TestContextEnds(t *testing.T) {
	for _, test := range []struct {
		name       string
		end        func(c *Context, parent context.CancelCauseFunc)
		err, cause error
	}{
		{"not at all", func(*Context, context.CancelCauseFunc) {}, nil, nil},
		{"by Cancel", func(c *Context, _ context.CancelCauseFunc) { c.Cancel(io.EOF); c.Cancel(io.ErrClosedPipe) }, context.Canceled, io.EOF},
		{"by Finish", func(c *Context, parent context.CancelCauseFunc) { c.Finish(); parent(io.EOF) }, context.Canceled, context.Canceled},
		{"by Cancel before Finish", func(c *Context, _ context.CancelCauseFunc) { c.Cancel(io.EOF); c.Finish() }, context.Canceled, io.EOF},
		{"by its parent", func(_ *Context, parent context.CancelCauseFunc) { parent(io.EOF) }, context.Canceled, io.EOF},
		{"by its deadline", func(*Context, context.CancelCauseFunc) { time.Sleep(2 * time.Second) }, context.DeadlineExceeded, context.DeadlineExceeded},
		{"by Cancel first", func(c *Context, _ context.CancelCauseFunc) { c.Cancel(io.EOF); time.Sleep(2 * time.Second) }, context.Canceled, io.EOF},
	} {
		for _, early := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				parent, cancel := context.WithCancelCause(context.WithValue(t.Context(), key{}, 7))
				defer cancel(nil)
				c, deadline := new(Context), time.Now().Add(time.Second)
				c.Init(parent, deadline)
				ctx := context.Context(c)
				if early {
					var stop context.CancelFunc
					ctx, stop = context.WithCancel(c)
					defer stop()
				}
				test.end(c, cancel)
				if cause, err := context.Cause(ctx), ctx.Err(); err != test.err || cause != test.cause {
					t.Errorf("%s, looking early %v: the error is %v, and the cause %v", test.name, early, err, cause)
				}
				if end, _ := ctx.Deadline(); end != deadline || ctx.Value(key{}) != 7 {
					t.Errorf("%s: the deadline is %v, and the value %v", test.name, end, ctx.Value(key{}))
				}
			})
		}
	}
}

func TestCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call := func(f func(context.Context) error) error { return Call(t.Context(), time.Second, f) }
		var kept context.Context
		if err := call(func(ctx context.Context) error { kept = ctx; return io.EOF }); err != io.EOF || kept.Err() != context.Canceled {
			t.Errorf("it returned %v, and left its context with %v", err, kept.Err())
		}
		if _, ok := errors.AsType[*errs.PanicError](call(func(context.Context) error { panic("no") })); !ok {
			t.Error("the panic was lost")
		}
		if err := call(func(context.Context) error { runtime.Goexit(); return nil }); err != ErrGoexit {
			t.Errorf("Goexit gave %v", err)
		}
		if err := call(func(ctx context.Context) error { <-ctx.Done(); return io.EOF }); err != io.EOF {
			t.Errorf("code that heeds its context gave %v", err)
		}
		release := make(chan struct{})
		defer close(release)
		hang := func(context.Context) error { <-release; return nil }
		if err := call(hang); !IsLate(err) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("code that hangs gave %v", err)
		}
		ctx, cancel := context.WithCancelCause(t.Context())
		cancel(io.EOF)
		if err := Call(ctx, time.Hour, hang); !IsLate(err) || !errors.Is(err, io.EOF) {
			t.Errorf("a cancelled call gave %v", err)
		}
	})
}
