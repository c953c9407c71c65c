// Package stream carries requests and replies both ways over one socket, any
// number at once. A host and a process module each hold one end.
//
// One goroutine reads. It hands each reply to its caller, starts a goroutine for
// each request, and takes each post itself, which puts posts ahead of all that
// follows them. It never writes, so two full sockets cannot wait for each other.
// Whoever has something to send writes it, with whatever others have queued.
package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
)

// Config says how one end behaves.
type Config struct {
	// Serve answers a request, which is its to keep, by calling Reply once. The
	// request's context has the values of the call that it was made on behalf of.
	Serve func(r *Request)
	// Posted takes a post. It must not send or wait. If it is nil, a post is a fault.
	Posted func(message []byte)
	// Broken is called once, with why the connection cannot go on, and returns
	// the error for the calls that are in flight and those that come later.
	Broken func(reason error) error
	// Timeout is the time limit of a call, or 0 for none.
	Timeout time.Duration
}

// A Conn is one end. It is safe for concurrent use.
type Conn struct {
	cfg    Config
	socket io.ReadWriteCloser
	out    writer
	broken sync.Once
	cause  atomic.Pointer[error]

	mu       sync.Mutex
	lastID   uint32
	calls    map[uint32]*call
	requests map[uint32]*Request
	calling  int // the load of the calls, and of the requests
	serving  int
	watchdog *time.Timer // nil while no call is watched
}

// Each request that waits for its reply has a load: its length, and about what
// a goroutine costs. A sender refuses to go past maxLoad, so the receiver can
// take more than that for a flood.
const (
	maxLoad     = 512 << 20
	requestLoad = 16 << 10
)

// A call is a request of this end's that waits for its reply.
type call struct {
	ctx   context.Context
	reply chan []byte // gets nil if the connection breaks
	load  int
	wait  boundary.Wait

	// Guarded by Conn.mu.
	nested int           // requests being served on its behalf
	age    time.Duration // as the watchdog counts it
	late   bool
}

var spareCalls = sync.Pool{New: func() any { return &call{reply: make(chan []byte, 1)} }}

// New returns an end, on which the caller must Run.
func New(socket io.ReadWriteCloser, cfg Config) *Conn {
	c := &Conn{cfg: cfg, socket: socket, calls: map[uint32]*call{}, requests: map[uint32]*Request{}}
	c.out.socket, c.out.fail = socket, func(err error) { go c.Break(err) }
	return c
}

// Err returns the error of a connection that has broken, or nil.
func (c *Conn) Err() error {
	if cause := c.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Break closes the socket, and returns once every call has been failed.
func (c *Conn) Break(reason error) {
	c.broken.Do(func() {
		c.socket.Close()
		cause := c.cfg.Broken(reason)
		c.mu.Lock()
		c.cause.Store(&cause)
		calls, requests := c.calls, c.requests
		c.calls, c.requests = nil, nil
		if c.watchdog != nil {
			c.watchdog.Stop()
		}
		c.mu.Unlock()
		for _, k := range calls {
			k.reply <- nil
		}
		for _, r := range requests {
			r.cancel()
		}
	})
}

// Post queues a message that gets no reply. The next call, reply or Flush sends it.
func (c *Conn) Post(message []byte) error {
	if len(message) > wire.MaxMessage {
		return wire.ErrTooLong
	}
	if err := c.Err(); err != nil {
		return err
	}
	c.out.queue(frame{kind: kindPost}, message)
	return nil
}

// Flush sends what has been posted.
func (c *Conn) Flush() { c.out.flush() }

// Call sends a request and returns the reply, which is the caller's to keep. If
// ctx is cancelled it tells the other end, and goes on waiting, as it would for a function.
func (c *Conn) Call(ctx context.Context, request []byte, wait boundary.Wait) ([]byte, error) {
	if len(request) > wire.MaxMessage {
		return nil, wire.ErrTooLong
	}
	return c.call(ctx, kindRequest, request, wait)
}

func (c *Conn) call(ctx context.Context, kind frameKind, request []byte, wait boundary.Wait) ([]byte, error) {
	k := spareCalls.Get().(*call)
	*k = call{ctx: ctx, reply: k.reply, load: len(request) + requestLoad, wait: wait}
	f := frame{kind: kind}
	if r, ok := ctx.Value(requestKey{c}).(*Request); ok {
		f.parent = r.id
	}
	var crowded bool
	var err error
	if f.id, crowded, err = c.register(k); err != nil {
		return nil, err
	}
	c.out.send(f, request, crowded)
	var reply []byte
	select {
	case reply = <-k.reply:
	case <-ctx.Done():
		if ctx.Err() == context.Canceled { // a deadline crosses in the request
			c.out.send(frame{kind: kindCancel, id: f.id}, nil, false)
		}
		reply = <-k.reply
	}
	switch {
	case reply == nil:
		return nil, c.Err()
	case k.late:
		return nil, fmt.Errorf("%w: %w", c.tooLate(), context.DeadlineExceeded)
	}
	k.ctx = nil
	spareCalls.Put(k)
	return reply, nil
}

// register numbers a call, and reports whether several others are in flight.
func (c *Conn) register(k *call) (id uint32, crowded bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Err(); err != nil {
		return 0, false, err
	}
	if c.calling+k.load > maxLoad {
		return 0, false, fmt.Errorf("%w: too many calls are in flight", boundary.ErrBusy)
	}
	for c.lastID++; c.lastID == 0 || c.calls[c.lastID] != nil; {
		c.lastID++
	}
	c.calls[c.lastID] = k
	c.calling += k.load
	if c.watchdog == nil && c.cfg.Timeout > 0 && k.wait != boundary.Endless {
		c.watchdog = time.AfterFunc(c.tick(), c.watch)
	}
	return c.lastID, len(c.calls) > crowd, nil
}

// crowd is the number of exchanges in flight past which a sender lets others
// queue their frames before it writes.
const crowd = 4

// Run reads until the connection breaks.
func (c *Conn) Run() {
	in := newReader(c.socket)
	for {
		f, body, err := in.next()
		if err == nil {
			err = c.receive(f, body)
		}
		if err != nil {
			c.Break(err)
			return
		}
	}
}

// ErrProtocol is in the reason of a break for which the other end's words are to blame.
var ErrProtocol = errors.New("it broke the protocol")

func (c *Conn) receive(f frame, body []byte) error {
	switch {
	case f.kind == kindRequest, f.kind == kindPing:
		return c.accept(f, body)
	case f.kind == kindReply:
		c.mu.Lock()
		k := c.calls[f.id]
		if k != nil {
			delete(c.calls, f.id)
			c.calling -= k.load
		}
		c.mu.Unlock()
		if k == nil {
			return fmt.Errorf("%w: a reply to no request", ErrProtocol)
		}
		k.reply <- body
	case f.kind == kindCancel:
		c.mu.Lock()
		r := c.requests[f.id]
		c.mu.Unlock()
		if r != nil { // else the reply is on its way
			r.cancel()
		}
	case f.kind == kindPost && c.cfg.Posted != nil:
		c.cfg.Posted(body)
	default:
		return fmt.Errorf("%w: a frame of kind %d", ErrProtocol, f.kind)
	}
	return nil
}
