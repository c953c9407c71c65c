package socket

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
)

// A receiver takes a socket's arrivals while it has the turn. When its last claim
// leaves, it ends: it hands out a backlog, and is idle once its connections have closed.
type receiver struct {
	socket *socket
	holder atomic.Pointer[claim] // nil during a swap

	ctx    context.Context // ends when it is idle or its connections are cut
	cancel context.CancelFunc
	idle   chan struct{}

	// Guarded by socket.mu.
	conns     map[*conn]struct{}
	accepting int // calls of accept, each of which may have a connection that is not in conns yet
	backlog   []arrival
	deadline  time.Time // of reads
	serving   bool      // its protocol's Serve has started
	closed    bool      // by its user
	ended     bool
}

func newReceiver(first *claim) *receiver {
	r := &receiver{socket: first.socket, idle: make(chan struct{}), conns: map[*conn]struct{}{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.holder.Store(first)
	return r
}

// next waits for an arrival. It needs socket.mu, and gives it up while it waits.
func (r *receiver) next() (a arrival, err error) {
	s := r.socket
	for {
		var arrivals <-chan arrival
		var timeout <-chan time.Time
		timed := !r.deadline.IsZero() && !r.ending()
		switch {
		case r.closed:
			return a, net.ErrClosed
		case len(r.backlog) > 0:
			a, r.backlog = r.backlog[0], r.backlog[1:]
			return a, nil
		case r.ended:
			return a, errEnded
		case timed && time.Until(r.deadline) <= 0:
			return a, os.ErrDeadlineExceeded
		case s.turn == r && len(s.queue) > 0:
			a, s.queue = s.queue[0], s.queue[1:]
			return a, nil
		case s.turn == r:
			arrivals = s.pump.arrivals
		}
		if timed {
			timeout = time.After(time.Until(r.deadline))
		}
		changed, ok := s.changed, false
		s.mu.Unlock()
		select {
		case a, ok = <-arrivals:
		case <-changed:
		case <-timeout:
		}
		s.mu.Lock()
		if ok {
			return a, nil
		}
	}
}

// ending reports whether the holder is being unrealized. Servers interrupt their
// reads then, by Close or a deadline, which would lose the backlog. So both are
// ignored: the reads are about to fail anyway.
func (r *receiver) ending() bool {
	c := r.holder.Load()
	return c == nil || kin.StateOf(c.owner) > kin.Realized
}

func (r *receiver) accept() (net.Conn, error) {
	s := r.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	r.accepting++
	a, err := r.next()
	r.accepting--
	defer r.settle()
	if err != nil {
		return nil, &net.OpError{Op: "accept", Net: s.network, Addr: s.addr, Err: err}
	}
	c := &conn{stream: a.conn.(stream), receiver: r}
	r.conns[c] = struct{}{}
	return c, nil
}

func (r *receiver) read() (arrival, error) {
	s := r.socket
	s.mu.Lock()
	a, err := r.next()
	s.mu.Unlock()
	if err == errEnded {
		r.part()
	}
	if err != nil {
		return a, &net.OpError{Op: "read", Net: s.network, Source: s.addr, Err: err}
	}
	return a, nil
}

// part closes a socket that is open only so that r can answer its last datagrams.
func (r *receiver) part() {
	s := r.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parting == r {
		s.parting = nil
		s.closeIfUnclaimed()
	}
}

func (r *receiver) setDeadline(t time.Time) {
	r.socket.mu.Lock()
	defer r.socket.mu.Unlock()
	r.deadline = t
	r.socket.notify()
}

// close gives up the socket of an object that is still in service.
func (r *receiver) close() error {
	s := r.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	if !r.ending() {
		r.closed = true
		s.withdraw(func(c *claim) bool { return c.receiver == r })
		s.closeIfUnclaimed()
	}
	return nil
}

// serve runs a protocol. If that gives up early, the failure is the holder's.
func (r *receiver) serve(p protocol) {
	err := p.serve(r)
	r.close()
	c := r.holder.Load()
	if err == nil || errors.Is(err, errEnded) || c == nil {
		return
	}
	kin.Go(c.owner, func(context.Context) error { return fmt.Errorf("serve %s: %w", r.socket.addr, err) })
}

// enter begins a call of the holder's handler. It returns nil if there will be none,
// and says whether it has a reference to the claim's owner.
func (r *receiver) enter() (c *claim, held bool) {
	for {
		c := r.holder.Load()
		if c != nil && c.calls.TryRLock() {
			held, opened := kin.Seam(bridge.Key{}).HoldForState(c.owner)
			if opened == nil {
				return c, held
			}
			c.calls.RUnlock()
			<-opened
			continue
		}
		s := r.socket
		s.mu.Lock()
		s.await(func() bool { return r.holder.Load() != c || r.isIdle() })
		s.mu.Unlock()
		if r.isIdle() {
			return nil, false
		}
	}
}

// end makes reads fail after the backlog. It needs socket.mu.
func (r *receiver) end(backlog []arrival) {
	r.ended, r.backlog = true, backlog
	r.settle()
	r.socket.await(func() bool { return r.accepting == 0 })
}

// settle notes a step towards being idle. It needs socket.mu.
func (r *receiver) settle() {
	if !r.ended {
		return
	}
	if r.accepting+len(r.backlog)+len(r.conns) == 0 && !r.isIdle() {
		close(r.idle)
		r.cancel()
	}
	r.socket.notify()
}

func (r *receiver) isIdle() bool {
	select {
	case <-r.idle:
		return true
	default:
		return false
	}
}

// windDown waits until the connections of an ended receiver have closed, and cuts
// them after the grace.
func (r *receiver) windDown(last *claim) {
	s := r.socket
	if last.protocol != nil && last.protocol.patient() {
		select {
		case <-r.idle:
		case <-s.table.closing.Done():
		}
	}
	select {
	case <-r.idle:
	case <-time.After(graceOf(last.owner)):
		s.mu.Lock()
		r.cut()
		s.mu.Unlock()
		<-r.idle
	}
}

// cut ends all connections. It needs socket.mu.
func (r *receiver) cut() {
	r.socket.discard(r.backlog)
	r.backlog = nil
	untouched := 0
	for c := range r.conns {
		if c.used.Load() {
			c.cut()
		} else { // nobody may be there to close it
			c.stream.Close()
			delete(r.conns, c)
			untouched++
		}
	}
	r.socket.warnUnread(untouched)
	r.cancel()
	r.settle()
}

// abandon ends a receiver that no object is left to serve. It needs socket.mu.
func (r *receiver) abandon() {
	r.ended = true
	r.cut()
	if !r.isIdle() {
		close(r.idle)
	}
	if r.socket.parting == r {
		r.socket.parting = nil
	}
}
