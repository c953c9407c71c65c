package cli

import (
	"context"
	"errors"

	"github.com/kin/kin/qmp"
)

// window is how many commands a pipeline keeps in flight.
const window = 128

// A pipeline sends many commands without waiting for each reply.
type pipeline struct {
	remote *remote
	queued []func() replyHandler
}

type replyHandler func(context.Context) error

// enqueue adds a command. Its result, or the server's refusal, goes to handle,
// which may enqueue more.
func enqueue[In, Out any](p *pipeline, c qmp.Command[In, Out], in In, handle func(Out, *qmp.Error) error) {
	p.queued = append(p.queued, func() replyHandler {
		wait := start(p.remote, c, in)
		return func(ctx context.Context) error {
			out, err := wait(ctx)
			refusal, refused := errors.AsType[*qmp.Error](err)
			if err != nil && !refused {
				return err
			}
			return handle(out, refusal)
		}
	})
}

// drain runs the commands and their handlers in order, until one fails.
func (p *pipeline) drain(ctx context.Context) error {
	var flying []replyHandler
	for len(p.queued)+len(flying) > 0 {
		if len(flying) <= window/2 { // refilled in bursts, which share writes
			for len(p.queued) > 0 && len(flying) < window {
				flying = append(flying, p.queued[0]())
				p.queued[0], p.queued = nil, p.queued[1:]
			}
		}
		if err := flying[0](ctx); err != nil {
			return err
		}
		flying = flying[1:]
	}
	return nil
}
