package qom

import (
	"context"
	"errors"
	"slices"

	"github.com/kin/kin/qmp"
)

// A Source answers in the shapes of kin's commands, whatever the server is.
// It is safe for concurrent use.
type Source interface {
	// Canonical returns the canonical path of the object that path leads to.
	Canonical(ctx context.Context, path string) (string, error)
	// Children gives an empty page for an object that is gone.
	Children(context.Context, []qmp.ChildrenArgs) ([]qmp.Page, error)
	Search(context.Context, qmp.SearchArgs) (qmp.Page, error)
	Object(context.Context, qmp.PathArgs) (qmp.Object, error)
	Classes(context.Context, qmp.Empty) ([]qmp.ClassSummary, error)
	// Class leaves out the properties of QEMU's classes. To list them QEMU makes
	// an instance inside the running machine, which for some classes aborts it.
	Class(context.Context, qmp.TypeArgs) (qmp.Class, error)
	Set(context.Context, qmp.SetTextArgs) (qmp.Empty, error)
}

// A Conn is a client, with a rule for how long to wait.
type Conn struct {
	Client *qmp.Client
	// Patience, unless nil, bounds the wait for each reply.
	Patience func(context.Context) (context.Context, context.CancelFunc)
}

// Source returns a source for c's server. That of QEMU remembers the shape of
// the tree for a few seconds.
func (c Conn) Source() Source {
	if IsKin(c.Client.Version()) {
		return kinSource{c}
	}
	return newQEMUSource(c)
}

func wait[Out any](ctx context.Context, c Conn, p qmp.Pending[Out]) (Out, error) {
	if c.Patience != nil {
		var cancel context.CancelFunc
		ctx, cancel = c.Patience(ctx)
		defer cancel()
	}
	return p.Wait(ctx)
}

func call[In, Out any](ctx context.Context, c Conn, command qmp.Command[In, Out], args In) (Out, error) {
	if ctx.Err() != nil {
		return *new(Out), context.Cause(ctx)
	}
	return wait(ctx, c, command.Start(c.Client, args))
}

// callAll pipelines a command. A call that the server refuses has a zero
// result, and is told to refused unless that is nil.
func callAll[In, Out any](ctx context.Context, c Conn, command qmp.Command[In, Out], args []In, refused func(int, error)) ([]Out, error) {
	const inFlight = 256
	results := make([]Out, 0, len(args))
	for batch := range slices.Chunk(args, inFlight) {
		var pending []qmp.Pending[Out]
		for _, a := range batch {
			pending = append(pending, command.Start(c.Client, a))
		}
		for _, p := range pending {
			result, err := wait(ctx, c, p)
			if err != nil && !IsRefusal(err) {
				return nil, err
			}
			if err != nil && refused != nil {
				refused(len(results), err)
			}
			results = append(results, result)
		}
	}
	return results, nil
}

// IsRefusal reports whether err is the server's answer, as opposed to the lack of one.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[*qmp.Error](err)
	return ok
}

type kinSource struct{ c Conn }

func (s kinSource) Canonical(ctx context.Context, path string) (string, error) {
	if path == "/" {
		return path, nil
	}
	page, err := s.Search(ctx, qmp.SearchArgs{Path: path, Limit: 1})
	if err != nil || len(page.Entries) == 0 {
		return path, err
	}
	return page.Entries[0].Path, nil
}

func (s kinSource) Children(ctx context.Context, args []qmp.ChildrenArgs) ([]qmp.Page, error) {
	return callAll(ctx, s.c, qmp.ListChildren, args, nil)
}

func (s kinSource) Search(ctx context.Context, a qmp.SearchArgs) (qmp.Page, error) {
	return call(ctx, s.c, qmp.Search, a)
}

func (s kinSource) Object(ctx context.Context, a qmp.PathArgs) (qmp.Object, error) {
	return call(ctx, s.c, qmp.DescribeObject, a)
}

func (s kinSource) Classes(ctx context.Context, a qmp.Empty) ([]qmp.ClassSummary, error) {
	return call(ctx, s.c, qmp.ListClasses, a)
}

func (s kinSource) Class(ctx context.Context, a qmp.TypeArgs) (qmp.Class, error) {
	return call(ctx, s.c, qmp.DescribeClass, a)
}

func (s kinSource) Set(ctx context.Context, a qmp.SetTextArgs) (qmp.Empty, error) {
	return call(ctx, s.c, qmp.SetText, a)
}
