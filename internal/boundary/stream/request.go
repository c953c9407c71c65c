package stream

import (
	"context"
	"fmt"
)

// A Request is one from the other end. It is its own context, which ends when
// the sender's is cancelled, at the reply, or when the connection breaks.
type Request struct {
	context.Context
	Body []byte

	conn   *Conn
	id     uint32
	load   int
	cancel context.CancelFunc
	parent *call // that it was made on behalf of, or nil
	values context.Context
	callID uint32 // of the parent
}

// A requestKey finds in a context the request of one connection that it comes from.
type requestKey struct{ conn *Conn }

func (r *Request) Value(key any) any {
	if key == (requestKey{r.conn}) {
		return r
	}
	if v := r.Context.Value(key); v != nil || r.values == nil {
		return v
	}
	return r.values.Value(key)
}

// accept starts to serve a request.
func (c *Conn) accept(f frame, body []byte) error {
	r := &Request{Body: body, conn: c, id: f.id, load: len(body) + requestLoad, callID: f.parent}
	r.Context, r.cancel = context.WithCancel(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.requests == nil:
		return c.Err()
	case c.requests[f.id] != nil:
		return fmt.Errorf("%w: two requests with one number", ErrProtocol)
	case c.serving+r.load > maxLoad:
		return fmt.Errorf("%w: a flood of requests", ErrProtocol)
	}
	c.requests[f.id] = r
	c.serving += r.load
	if r.parent = c.calls[f.parent]; r.parent != nil {
		r.parent.nested++
		r.values = r.parent.ctx
	}
	if f.kind == kindPing {
		go r.Reply(nil)
	} else {
		go c.cfg.Serve(r)
	}
	return nil
}

// Reply answers the request. It does not keep the message, which must not be
// longer than wire.MaxMessage.
func (r *Request) Reply(message []byte) {
	c := r.conn
	r.cancel()
	// The load goes before the reply is sent, since the sender then counts it gone.
	// Waiting first makes a flood of a sender that never reads its replies.
	c.out.awaitRoom()
	c.mu.Lock()
	delete(c.requests, r.id)
	c.serving -= r.load
	if r.parent != nil && c.calls[r.callID] == r.parent {
		r.parent.nested--
	}
	crowded := len(c.requests) > crowd
	c.mu.Unlock()
	c.out.send(frame{kind: kindReply, id: r.id}, message, crowded)
}
