// Package stream carries requests and replies both ways over one socket, any
// number at once. A host and a process module each hold one end.
//
// One goroutine at a time is the reader (reader.go). It hands each reply to its
// caller, has each request served, and takes each post itself, which puts posts
// ahead of all that follows them. It never writes while it is the reader, so two
// full sockets cannot wait for each other.
// Whoever has something to send writes it, with whatever others have queued (writer.go).
package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
)

// Config says how one end behaves.
type Config struct {
	// Serve answers a request, which is its to keep, by calling Reply once before
	// it returns. The request's context has the values of the call that it was made on behalf of.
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
	socket *Socket
	in     reader
	out    writer
	broken sync.Once
	cause  atomic.Pointer[error]
	ended  chan struct{} // closed once it has broken
	work   chan *Request // for idle workers
	idle   atomic.Int32

	mu       sync.Mutex
	lastID   uint32
	calls    map[uint32]*call
	requests map[uint32]*Request
	calling  int // the load of the calls, and of the requests
	serving  int
	arrived  uint64      // counts the requests
	awaited  int         // calls that are not endless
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
func New(socket *Socket, cfg Config) *Conn {
	c := &Conn{
		cfg: cfg, socket: socket, ended: make(chan struct{}), work: make(chan *Request),
		calls: map[uint32]*call{}, requests: map[uint32]*Request{},
	}
	c.in.frames = newFrameReader(socket)
	c.out.socket, c.out.fail = socket, func(err error) { go c.Break(err) }
	return c
}

// Run starts to read, and returns once the connection has broken.
func (c *Conn) Run() {
	go c.read()
	<-c.ended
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
		close(c.ended)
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
	c.out.queue(frame{kind: kindPost}, wire.Message{Buf: message}, false)
	return nil
}

// Flush sends what has been posted.
func (c *Conn) Flush() { c.out.flush() }

// Call sends a request and returns the reply, which is the caller's to keep. If
// ctx is cancelled it tells the other end, and goes on waiting, as it would for a function.
func (c *Conn) Call(ctx context.Context, request wire.Message, wait boundary.Wait) ([]byte, error) {
	if request.Len() > wire.MaxMessage {
		return nil, wire.ErrTooLong
	}
	return c.call(ctx, kindRequest, request, wait)
}

func (c *Conn) call(ctx context.Context, kind frameKind, request wire.Message, wait boundary.Wait) ([]byte, error) {
	k := spareCalls.Get().(*call)
	*k = call{ctx: ctx, reply: k.reply, load: request.Len() + requestLoad, wait: wait}
	f := frame{kind: kind}
	if r, ok := ctx.Value(requestKey{c}).(*Request); ok {
		f.parent = r.id
	}
	var u urgency
	var err error
	if f.id, u, err = c.register(k); err != nil {
		return nil, err
	}
	if request.Len() >= bufferSize && c.in.take() { // someone must read while this is written
		go c.read()
	}
	c.out.send(f, request, u)
	reply := c.await(ctx, k, f.id)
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

// await returns the reply to a call, or nil if the connection breaks.
func (c *Conn) await(ctx context.Context, k *call, id uint32) []byte {
	if k.wait != boundary.Endless && c.in.take() {
		if ctx.Done() != nil {
			stop := context.AfterFunc(ctx, func() { c.passOnCancel(ctx, id) })
			defer stop()
		}
		c.readUntil(k)
		return <-k.reply
	}
	select {
	case reply := <-k.reply:
		return reply
	case <-ctx.Done():
		c.passOnCancel(ctx, id)
		return <-k.reply
	}
}

func (c *Conn) passOnCancel(ctx context.Context, id uint32) {
	if ctx.Err() == context.Canceled { // a deadline crosses in the request
		c.out.send(frame{kind: kindCancel, id: id}, wire.Message{}, now)
	}
}

// register numbers a call, which is less urgent if several others are in flight.
func (c *Conn) register(k *call) (id uint32, u urgency, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.Err(); err != nil {
		return 0, now, err
	}
	if c.calling+k.load > maxLoad {
		return 0, now, fmt.Errorf("%w: too many calls are in flight", boundary.ErrBusy)
	}
	for c.lastID++; c.lastID == 0 || c.calls[c.lastID] != nil; {
		c.lastID++
	}
	c.calls[c.lastID] = k
	c.calling += k.load
	if k.wait != boundary.Endless {
		c.awaited++
	}
	if c.watchdog == nil && c.cfg.Timeout > 0 && k.wait != boundary.Endless {
		c.watchdog = time.AfterFunc(c.tick(), c.watch)
	}
	if c.awaited > crowd {
		u = soon
	}
	return c.lastID, u, nil
}

// crowd is the number of exchanges in flight past which a sender lets others
// queue their frames before it writes.
const crowd = 4

// ErrProtocol is in the reason of a break for which the other end's words are to blame.
var ErrProtocol = errors.New("it broke the protocol")
