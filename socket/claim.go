package socket

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kin/kin"
)

// A claim is one object's hold on a socket.
type claim struct {
	request
	owner    *kin.Object
	path     string
	index    int // among the claims of its owner
	socket   *socket
	receiver *receiver

	stopped bool         // its owner is down for a swap, and may come back
	unwatch func() bool  // ends the watch of cutIfClosed, or is nil; guarded by socket.mu
	calls   sync.RWMutex // read-locked by each call of the handler, and locked for good after the last
}

// stays reports whether the owner will go on needing the socket.
func (c *claim) stays() bool {
	if c.stopped || kin.Leaving(c.owner) {
		return false
	}
	// An earlier change may have removed it, which now waits for its users.
	removed := slices.ContainsFunc(kin.Draining(c.owner), func(s kin.Straggler) bool { return s.Object == c.owner })
	return !removed && kin.StateOf(c.owner) <= kin.Realized
}

// run is a goroutine of the owner, and so lasts from the commit to its unrealize.
func (c *claim) run(ctx context.Context) error {
	c.activate()
	<-ctx.Done()
	c.retire(kin.Leaving(c.owner))
	return nil
}

// retire leaves the socket, and sees to the connections that no successor takes.
func (c *claim) retire(swap bool) {
	r := c.receiver
	last := c.leave(swap)
	switch {
	case c.packets:
		time.AfterFunc(graceOf(c.owner), r.part)
	case !last || r.isIdle():
		c.holdFor(nil)
	case c.protocol != nil && !c.protocol.patient():
		// The targets of an object's links stay in service while its goroutines run.
		<-c.holdFor(r.windDown)
	default:
		c.holdFor(r.windDown)
	}
}

// activate takes the socket from all earlier claims.
func (c *claim) activate() {
	s, r := c.socket, c.receiver
	s.mu.Lock()
	defer s.mu.Unlock()
	// A later claim may have been quicker, or the caller may have closed the socket.
	if i := slices.Index(s.claims, c); i >= 0 {
		s.claims = slices.Delete(s.claims, 0, i)
		s.turn, s.beside = r, nil
		r.holder.Store(c)
		if s.pump == nil {
			s.startPump()
		}
		if c.packets && i > 0 {
			s.packets.SetWriteDeadline(time.Time{})
		}
		s.notify()
	}
	if c.protocol != nil && !r.serving {
		r.serving = true
		go r.serve(c.protocol)
	}
}

// leave gives up the socket, and reports whether the receiver ends with this claim.
// In a swap the socket stays open with its queue, for whichever object comes up.
func (c *claim) leave(swap bool) (last bool) {
	s, r := c.socket, c.receiver
	s.mu.Lock()
	defer s.mu.Unlock()
	if !swap {
		// A pending claim is about to take over or to be withdrawn.
		s.await(func() bool { return len(s.claims) < 2 || s.claims[0] != c })
	}
	var backlog []arrival
	switch {
	case !slices.Contains(s.claims, c):
	case swap:
		c.stopped, s.turn = true, nil
		if c.protocol != nil {
			r.holder.Store(nil)
			c.cutIfClosed()
		}
	default:
		backlog = s.salvage()
		if c.packets {
			s.parting = r
		}
		s.withdraw(func(other *claim) bool { return other == c })
		s.closeIfUnclaimed()
	}
	last = r.holder.Load() == c
	if last {
		r.end(backlog)
	}
	return last
}

// cutIfClosed ends the connections that wait for the end of a swap, should the tree
// be closed instead. They get their grace. It needs socket.mu.
func (c *claim) cutIfClosed() {
	s, r, grace := c.socket, c.receiver, graceOf(c.owner)
	c.unwatch = context.AfterFunc(s.table.closing, func() {
		time.AfterFunc(grace, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if r.holder.Load() == nil {
				r.abandon()
			}
		})
	})
}

// holdFor keeps the owner from being cleaned up until wait, if there is one, and
// then all calls of the handler have returned. The channel is closed after that.
func (c *claim) holdFor(wait func(*claim)) <-chan struct{} {
	if wait == nil && c.calls.TryLock() {
		return nil
	}
	done := make(chan struct{})
	held := kin.TryRetain(c.owner)
	go func() {
		defer close(done)
		if held {
			defer c.owner.Release()
		}
		if wait != nil {
			wait(c)
		}
		c.calls.Lock()
	}()
	return done
}

// Close is called when the owner is finalized, or its change has failed.
func (c *claim) Close() error {
	c.bequeath()
	s, r := c.socket, c.receiver
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.unwatch != nil {
		c.unwatch()
	}
	s.withdraw(func(other *claim) bool { return other == c })
	wanted := slices.ContainsFunc(s.claims, func(other *claim) bool { return other.receiver == r })
	if holder := r.holder.Load(); !wanted && (holder == nil || holder == c) {
		r.abandon()
	}
	s.closeIfUnclaimed()
	return nil
}
