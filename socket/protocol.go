package socket

import (
	"context"
	"net"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// A Protocol is a server whose connections pass from an object to its successor.
// They belong to the socket, and each object that holds the socket in turn supplies
// a handler of type H. Declare a Protocol once, as a variable of its package.
type Protocol[H any] struct {
	// Serve accepts connections until Accept fails, and handles each message through
	// [Port.Use]. One call serves all the objects that follow each other with this
	// protocol. It must close each connection after its last Use, and may leave that
	// to goroutines that outlive it.
	//
	// When the last object is unrealized, Accept and the connections behave as those
	// of [Listen] do. The context ends when the connections are cut or all closed.
	Serve func(ctx context.Context, port *Port[H]) error

	// Patient delays the [Grace] until the tree is closed, so that a download outlasts
	// the removal of its listener. Serve must then close idle connections itself.
	Patient bool
}

// Listen makes handler serve an address from when o's change commits until o is
// unrealized, and returns the address that is bound. Call it from a realize hook.
func (p *Protocol[H]) Listen(o kin.Instance, network, address string, handler H) (net.Addr, error) {
	c, err := stake(o, request{network: network, address: address, protocol: p, handler: handler})
	if err != nil {
		return nil, err
	}
	return c.socket.addr, nil
}

// A protocol is a Protocol of any type.
type protocol interface {
	serve(*receiver) error
	patient() bool
}

func (p *Protocol[H]) patient() bool { return p.Patient }

func (p *Protocol[H]) serve(r *receiver) error {
	return errs.Protect(func() error { return p.Serve(r.ctx, &Port[H]{listener{r}, r}) })
}

// A Port is the listener of a [Protocol].
type Port[H any] struct {
	net.Listener
	receiver *receiver
}

// Use calls f with the handler of the object that has the socket now, and keeps
// that object from being cleaned up until f returns. It waits while that
// is being swapped, saved or loaded. If no object is left, the error matches [net.ErrClosed].
func (p *Port[H]) Use(f func(H) error) error {
	c, held := p.receiver.enter()
	if c == nil {
		return errEnded
	}
	defer c.calls.RUnlock()
	if held {
		defer c.owner.Release()
	}
	handler, _ := c.handler.(H) // which may be a nil interface
	return f(handler)
}
