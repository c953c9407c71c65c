package stream

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kin/kin/internal/boundary/wire"
)

// A Request is one from the other end. It is its own context, which ends when
// the sender's is cancelled, at the reply, or when the connection breaks.
type Request struct {
	Body []byte

	conn    *Conn
	id      uint32
	load    int
	parent  *call // that it was made on behalf of, or nil
	values  context.Context
	callID  uint32 // of the parent
	ping    bool
	held    bool          // the reader serves it, and will flush the reply with that of the next
	arrival uint64        // how many came before it
	batched bool          // others were waiting to be read when it came
	alone   bool          // no call of this end was awaited when it came
	begun   time.Duration // since epoch

	mu        sync.Mutex
	cancelled bool
	inner     context.Context // made for the first who waits, which most requests never have
	stop      context.CancelFunc
}

// A requestKey finds in a context the request of one connection that it comes from.
type requestKey struct{ conn *Conn }

func (r *Request) Deadline() (time.Time, bool) { return time.Time{}, false }

func (r *Request) Done() <-chan struct{} { return r.cancellable().Done() }

func (r *Request) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancelled {
		return context.Canceled
	}
	return nil
}

func (r *Request) cancellable() context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inner == nil {
		r.inner, r.stop = context.WithCancel(context.Background())
		if r.cancelled {
			r.stop()
		}
	}
	return r.inner
}

func (r *Request) cancel() {
	r.mu.Lock()
	r.cancelled = true
	stop := r.stop
	r.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// Value asks the inner context first, which lets package context tie others to it directly.
func (r *Request) Value(key any) any {
	if key == (requestKey{r.conn}) {
		return r
	}
	if v := r.cancellable().Value(key); v != nil || r.values == nil {
		return v
	}
	return r.values.Value(key)
}

// accept records a request, which the reader must then have served.
func (c *Conn) accept(f frame, body []byte) (*Request, error) {
	r := &Request{Body: body, conn: c, id: f.id, load: len(body) + requestLoad, callID: f.parent, ping: f.kind == kindPing}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.requests == nil:
		return nil, c.Err()
	case c.requests[f.id] != nil:
		return nil, fmt.Errorf("%w: two requests with one number", ErrProtocol)
	case c.serving+r.load > maxLoad:
		return nil, fmt.Errorf("%w: a flood of requests", ErrProtocol)
	}
	c.requests[f.id] = r
	c.serving += r.load
	if r.parent = c.calls[f.parent]; r.parent != nil {
		r.parent.nested++
		r.values = r.parent.ctx
	}
	c.arrived++
	r.arrival, r.batched, r.alone = c.arrived, c.in.frames.buffered(), c.awaited == 0
	if r.alone {
		c.in.replies = 0
	}
	return r, nil
}

func (c *Conn) cancel(id uint32) {
	c.mu.Lock()
	r := c.requests[id]
	c.mu.Unlock()
	if r != nil { // else the reply is on its way
		r.cancel()
	}
}

var epoch = time.Now()

// maxIdle is how many goroutines wait for another request. They have grown their
// stacks, which a new one would spend longer on than on a small request.
const maxIdle = 64

// delegate has a request served on another goroutine.
func (c *Conn) delegate(r *Request) {
	select {
	case c.work <- r:
	default:
		go c.worker(r)
	}
}

func (c *Conn) worker(r *Request) {
	for r != nil {
		c.serve(r)
		r = nil
		if c.idle.Add(1) <= maxIdle {
			select {
			case r = <-c.work:
			case <-c.ended:
			}
		}
		c.idle.Add(-1)
	}
}

func (c *Conn) serve(r *Request) {
	r.begun = time.Since(epoch)
	if r.ping {
		r.Reply(wire.Message{})
	} else {
		c.cfg.Serve(r)
	}
}

// Reply answers the request. It does not keep the message, which must not be
// longer than wire.MaxMessage.
func (r *Request) Reply(message wire.Message) {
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
	crowded := c.arrived-r.arrival > crowd || r.batched
	c.mu.Unlock()
	u, limit := now, quick
	if crowded {
		u, limit = soon, quickInCrowd
	}
	if r.held {
		u = later
	}
	if time.Since(epoch)-r.begun > limit {
		c.in.served.Store(0)
	} else if c.in.served.Load() < streak {
		c.in.served.Add(1)
	}
	c.out.send(frame{kind: kindReply, id: r.id}, message, u)
}
