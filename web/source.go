package web

import (
	"context"
	"errors"

	"github.com/kin/kin/qmp"
)

// A source answers in the shapes of kin's commands, whatever the server is.
type source interface {
	// children gives an empty page for an object that is gone.
	children(context.Context, []qmp.ChildrenArgs) ([]qmp.Page, error)
	search(context.Context, qmp.SearchArgs) (qmp.Page, error)
	object(context.Context, qmp.PathArgs) (qmp.Object, error)
	classes(context.Context, qmp.Empty) ([]qmp.ClassSummary, error)
	class(context.Context, qmp.TypeArgs) (qmp.Class, error)
	set(context.Context, qmp.SetTextArgs) (qmp.Empty, error)
}

type kinSource struct{ c *qmp.Client }

func (s kinSource) children(ctx context.Context, args []qmp.ChildrenArgs) ([]qmp.Page, error) {
	return callAll(ctx, s.c, qmp.ListChildren, args, nil)
}

func (s kinSource) search(ctx context.Context, a qmp.SearchArgs) (qmp.Page, error) {
	return qmp.Search.Call(ctx, s.c, a)
}

func (s kinSource) object(ctx context.Context, a qmp.PathArgs) (qmp.Object, error) {
	return qmp.DescribeObject.Call(ctx, s.c, a)
}

func (s kinSource) classes(ctx context.Context, a qmp.Empty) ([]qmp.ClassSummary, error) {
	return qmp.ListClasses.Call(ctx, s.c, a)
}

func (s kinSource) class(ctx context.Context, a qmp.TypeArgs) (qmp.Class, error) {
	return qmp.DescribeClass.Call(ctx, s.c, a)
}

func (s kinSource) set(ctx context.Context, a qmp.SetTextArgs) (qmp.Empty, error) {
	return qmp.SetText.Call(ctx, s.c, a)
}

// callAll pipelines a command. A call that the server refuses has a zero
// result, and is told to refused unless that is nil.
func callAll[In, Out any](ctx context.Context, c *qmp.Client, command qmp.Command[In, Out], args []In, refused func(int, error)) ([]Out, error) {
	pending := make([]qmp.Pending[Out], len(args))
	for i := range args {
		pending[i] = command.Start(c, args[i])
	}
	results := make([]Out, len(args))
	for i, p := range pending {
		var err error
		if results[i], err = p.Wait(ctx); err == nil {
			continue
		}
		if _, isRefusal := errors.AsType[*qmp.Error](err); !isRefusal {
			return nil, err
		}
		if refused != nil {
			refused(i, err)
		}
	}
	return results, nil
}
