package stream

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kin/kin/internal/boundary"
)

// To pass work from one goroutine to another takes longer than a small call does.
// So while requests are quick the reader serves them itself, and while calls come
// one at a time the caller also reads its own reply.
//
// For that the role of reader can be put down, and taken by whoever next has a
// reason to read. A timer starts a goroutine to take it if nobody has for a moment,
// which bounds what a surprise costs: a request that is slow after many quick
// ones, or one that comes while no reply is awaited.

const (
	// streak is how many requests in a row must have been quick, or calls alone.
	streak = 16
	// quick is how long a request may take, and still count as quick.
	quick = 25 * time.Microsecond
	// quickInCrowd is the same while others wait, which could have run in parallel.
	quickInCrowd = 5 * time.Microsecond
	// unattended is how long nobody may read, to within the grain of timers.
	unattended = 250 * time.Microsecond
)

type reader struct {
	// Only whoever is the reader uses these.
	frames  frameReader
	turn    uint64 // counts the times that the role was put down
	replies int    // in a row to lone calls, with no unbidden request between

	down   atomic.Uint64 // the turn, while nobody is the reader; else 0
	timing atomic.Bool
	served atomic.Int32 // quick requests in a row, up to streak
}

// take makes the caller the reader, if there is none.
func (r *reader) take() bool { return r.down.Load() != 0 && r.down.Swap(0) != 0 }

func (c *Conn) putDown() (turn uint64) {
	c.in.turn++
	turn = c.in.turn
	c.in.down.Store(turn)
	c.attend(turn)
	return turn
}

// attend has the role taken if it is still down, since that turn, in a moment.
func (c *Conn) attend(turn uint64) {
	if c.in.timing.Load() || c.in.timing.Swap(true) {
		return
	}
	time.AfterFunc(unattended, func() {
		c.in.timing.Store(false)
		if c.in.down.CompareAndSwap(turn, 0) {
			go c.out.flush() // replies may be held for a request that has turned out slow
			c.read()
		} else if next := c.in.down.Load(); next != 0 {
			c.attend(next)
		}
	})
}

// read is the reader for as long as it is of use. It has the role when it starts.
func (c *Conn) read() {
	for held := false; ; { // replies are queued, and a request is next
		r, answered, ok := c.next()
		switch {
		case !ok:
			return
		case r != nil && (c.in.served.Load() < streak || !r.alone):
			c.delegate(r)
			if held {
				held = false
				go c.out.flush()
			}
		case r != nil:
			if held, ok = c.serveAsReader(r); !ok {
				return
			}
			c.socket.Alone = true
		case answered && c.rest():
			return
		}
	}
}

// serveAsReader puts the role down to serve a request, and reports whether it got it
// back. If another request is next, it may hold the reply so that they share a write.
func (c *Conn) serveAsReader(r *Request) (held, ok bool) {
	r.held = c.in.frames.requestIsNext()
	turn := c.putDown()
	c.serve(r)
	if c.in.down.CompareAndSwap(turn, 0) {
		return r.held, true
	}
	c.out.flush() // another has read meanwhile
	return false, c.in.take()
}

// readUntil is the reader until a call has its reply. It has the role when it starts.
func (c *Conn) readUntil(k *call) {
	c.socket.Alone = true
	for len(k.reply) == 0 { // another reader may have had it
		r, _, ok := c.next()
		if !ok {
			return
		}
		if r != nil {
			c.delegate(r)
		}
	}
	if !c.rest() {
		go c.read()
	}
}

// rest puts the role down, if nothing is likely to come before this end calls again.
func (c *Conn) rest() bool {
	if c.in.replies < streak || c.in.frames.buffered() {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaited == 0 { // under the lock, so that the next caller finds it down
		c.putDown()
	}
	return c.awaited == 0
}

// next reads a frame and deals with it, but leaves a request to the caller.
func (c *Conn) next() (r *Request, answered, ok bool) {
	f, body, err := c.in.frames.next()
	c.socket.Alone = false
	switch {
	case err != nil:
	case f.kind == kindRequest, f.kind == kindPing:
		r, err = c.accept(f, body)
	case f.kind == kindReply:
		answered, err = true, c.answer(f.id, body)
	case f.kind == kindCancel:
		c.cancel(f.id)
	case f.kind == kindPost && c.cfg.Posted != nil:
		c.cfg.Posted(body)
	default:
		err = fmt.Errorf("%w: a frame of kind %d", ErrProtocol, f.kind)
	}
	if err != nil {
		c.Break(err)
	}
	return r, answered, err == nil
}

func (c *Conn) answer(id uint32, reply []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.calls[id]
	if k == nil {
		return fmt.Errorf("%w: a reply to no request", ErrProtocol)
	}
	delete(c.calls, id)
	c.calling -= k.load
	if k.wait != boundary.Endless {
		c.awaited--
	}
	c.in.replies = min(c.in.replies+1, streak)
	if c.awaited > 0 {
		c.in.replies = 0
	}
	k.reply <- reply
	return nil
}
