package qmp

import (
	"context"
	"fmt"
	"reflect"

	"github.com/kin/kin/visit"
)

// Empty is the arguments of a command that takes none, or the result of one
// that returns nothing.
type Empty struct{}

// Rest, embedded in the arguments of a command, holds the members that the
// struct does not declare, as object-add takes properties beside the id.
type Rest struct {
	Members []visit.Member `kin:"-"`
}

func (r *Rest) rest() *Rest { return r }

type hasRest interface{ rest() *Rest }

// A Command is the name and types of a command, declared once for servers and
// clients. It is immutable. Package visit says how the types are converted.
type Command[In, Out any] struct {
	name    string
	in, out *visit.Type
}

// NewCommand declares a command. It panics unless In is a struct and both
// types have codecs.
func NewCommand[In, Out any](name string) Command[In, Out] {
	return Command[In, Out]{name, structType[In](name), mustType[Out](name)}
}

func mustType[T any](owner string) *visit.Type {
	t, err := visit.TypeOf(reflect.TypeFor[T]())
	if err != nil {
		panic(fmt.Sprintf("qmp: %s: %v", owner, err))
	}
	return t
}

func structType[T any](owner string) *visit.Type {
	t := mustType[T](owner)
	if t.Kind() != visit.KindStruct {
		panic(fmt.Sprintf("qmp: %s: %v is not a struct", owner, t.Go()))
	}
	return t
}

// Name returns the command's name on the wire.
func (c Command[In, Out]) Name() string { return c.name }

// Handle makes s answer the command with fn, and lists it in the schema.
// One client's commands run in order; those of different clients overlap.
// The context ends when the server stops or the client's session has ended.
// Handle may be called while serving. It panics if the name is taken, unless by
// kin's own [SystemReset], [Stop], [Cont] or [QueryStatus].
func (c Command[In, Out]) Handle(s *Server, fn func(context.Context, In) (Out, error)) {
	s.add(c.name, c.handler(fn))
}

// handleByDefault is Handle for a command that the program may take over.
func (c Command[In, Out]) handleByDefault(s *Server, fn func(context.Context, In) (Out, error)) {
	h := c.handler(fn)
	h.yields = true
	s.add(c.name, h)
}

// handleQuick is Handle for commands that are not expected to block.
func (c Command[In, Out]) handleQuick(s *Server, fn func(context.Context, In) (Out, error)) {
	h := c.handler(fn)
	h.quick = true
	s.add(c.name, h)
}

func (c Command[In, Out]) handler(fn func(context.Context, In) (Out, error)) *handler {
	run := func(ctx context.Context, args visit.Node) (visit.Node, error) {
		in, err := c.arguments(args)
		if err != nil {
			return visit.Node{}, fmt.Errorf("arguments of %s: %w", c.name, err)
		}
		out, err := fn(ctx, in)
		if err != nil {
			return visit.Node{}, err
		}
		var w visit.Writer
		err = c.out.Visit(&w, reflect.ValueOf(&out).Elem())
		return w.Node(), err
	}
	return &handler{in: c.in, out: c.out, run: run}
}

func (c Command[In, Out]) arguments(args visit.Node) (in In, err error) {
	if open, ok := any(&in).(hasRest); ok {
		var declared []visit.Member
		for _, m := range args.Members {
			if c.in.Field(m.Name) != nil {
				declared = append(declared, m)
			} else {
				open.rest().Members = append(open.rest().Members, m)
			}
		}
		args.Members = declared
	}
	err = c.in.Visit(visit.NewReader(&args), reflect.ValueOf(&in).Elem())
	return in, err
}

// Call sends the command and waits for its result. A refusal is an [*Error].
// If ctx ends first the server may still carry the command out.
func (c Command[In, Out]) Call(ctx context.Context, client *Client, in In) (Out, error) {
	if err := ctx.Err(); err != nil {
		return *new(Out), err
	}
	return c.Start(client, in).Wait(ctx)
}

// Start sends the command without waiting, so that many can be in flight.
// They run in the order started. Secret members of in are sent.
func (c Command[In, Out]) Start(client *Client, in In) Pending[Out] {
	var w visit.Writer
	if err := c.in.Visit(visit.WithSecrets(&w), reflect.ValueOf(&in).Elem()); err != nil {
		return Pending[Out]{failedCall(fmt.Errorf("arguments of %s: %w", c.name, err))}
	}
	args := w.Node()
	if open, ok := any(&in).(hasRest); ok {
		args.Members = append(args.Members, open.rest().Members...)
	}
	return Pending[Out]{client.start(c.name, args)}
}

// A Pending is a command in flight. It need not be waited for.
type Pending[Out any] struct{ call *call }

// Wait returns the command's result.
func (p Pending[Out]) Wait(ctx context.Context) (out Out, err error) {
	select {
	case <-p.call.done:
	case <-ctx.Done():
		return out, fmt.Errorf("no reply to %s: %w", p.call.name, context.Cause(ctx))
	}
	if p.call.err != nil {
		return out, p.call.err
	}
	if out, err = decode[Out](&p.call.result); err != nil {
		err = fmt.Errorf("result of %s: %w", p.call.name, err)
	}
	return out, err
}
