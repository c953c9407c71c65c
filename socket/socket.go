package socket

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// A socket is an endpoint, and the claims that objects have on it.
type socket struct {
	*endpoint
	table *table

	mu      sync.Mutex    // also guards its claims and receivers
	changed chan struct{} // closed and renewed by notify
	claims  []*claim      // oldest first; only the first can be active
	turn    *receiver     // that gets the arrivals now, or nil
	parting *receiver     // of the last claim, while it may still answer datagrams
	pump    *pump         // nil while nothing is read from the system
	queue   []arrival     // to be handed out before those of the pump
	beside  *socket       // one that it overlaps, until it is first used
	closed  bool
}

// notify wakes all who wait for a change. It needs s.mu.
func (s *socket) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await needs s.mu, and gives it up while it waits.
func (s *socket) await(done func() bool) {
	for !done() {
		changed := s.changed
		s.mu.Unlock()
		<-changed
		s.mu.Lock()
	}
}

func (s *socket) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

func (s *socket) isLeaving() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(s.claims, (*claim).stays)
}

// join adds c if this is the socket that it asks for. It fails if an object that
// stays has the address.
func (s *socket) join(c *claim, at location) (joined bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := at.is(s.endpoint)
	if at.anyPort() {
		wanted = slices.ContainsFunc(s.claims, func(old *claim) bool {
			return old.path == c.path && old.network == c.network && old.address == c.address
		})
	}
	if s.closed || !wanted {
		return false, nil
	}
	switch i := slices.IndexFunc(s.claims, (*claim).stays); {
	case i < 0:
		s.add(c)
		return true, nil
	case at.anyPort():
		return false, nil
	default:
		return false, fmt.Errorf("listen %s %s: address already in use by %s", c.network, c.address, s.claims[i].path)
	}
}

// add needs s.mu.
func (s *socket) add(c *claim) {
	c.socket = s
	if n := len(s.claims); n > 0 && c.protocol != nil && s.claims[n-1].protocol == c.protocol {
		c.receiver = s.claims[n-1].receiver
	} else {
		c.receiver = newReceiver(c)
	}
	s.claims = append(s.claims, c)
}

// withdraw removes claims. It needs s.mu.
func (s *socket) withdraw(which func(*claim) bool) {
	s.claims = slices.DeleteFunc(s.claims, which)
	if len(s.claims) == 0 || s.claims[0].receiver != s.turn {
		s.turn = nil
	}
	s.notify()
}

// closeIfUnclaimed needs s.mu.
func (s *socket) closeIfUnclaimed() {
	if s.closed || len(s.claims) > 0 || s.parting != nil {
		return
	}
	var left []arrival
	if s.pump != nil || s.beside != nil {
		left = s.salvage()
	}
	s.close()
	s.closed = true
	if s.beside != nil {
		// The change has failed, and these were meant for the socket that stays.
		left = s.beside.adopt(left)
	}
	s.discard(left)
}

// adopt queues the arrivals of another socket, or returns them if it cannot.
func (s *socket) adopt(arrivals []arrival) (refused []arrival) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.claims) == 0 {
		return arrivals
	}
	s.queue = append(s.queue, arrivals...)
	s.notify()
	return nil
}

func (s *socket) discard(arrivals []arrival) {
	for _, a := range arrivals {
		if a.conn != nil {
			a.conn.Close()
		}
	}
	s.warnUnread(len(arrivals))
}

func (s *socket) warnUnread(count int) {
	if count > 0 {
		s.table.log.Warn("nobody read the last connections or datagrams of a socket", "addr", s.addr.String(), "count", count)
	}
}

// A pump is the one goroutine that receives from the system. Receivers wait on its
// channel, which they can stop doing without closing the socket or losing anything.
type pump struct {
	arrivals chan arrival
	stop     chan struct{}
	inHand   chan []arrival // what it had not passed on when it stopped
}

// startPump needs s.mu.
func (s *socket) startPump() {
	ahead := 0
	if s.packets != nil {
		ahead = 64 // spares a switch of goroutines for each datagram
	}
	p := &pump{make(chan arrival, ahead), make(chan struct{}), make(chan []arrival)}
	s.pump = p
	s.setDeadline(time.Time{})
	go func() { p.inHand <- p.run(s) }()
}

func (p *pump) run(s *socket) (inHand []arrival) {
	for pause := time.Duration(0); ; {
		a, err := s.receive()
		if err == nil {
			pause = 0
			select {
			case p.arrivals <- a:
				continue
			case <-p.stop:
				return []arrival{a}
			}
		}
		// Other than a stop, the cause is one that passes, such as a lack of descriptors.
		pause = min(2*pause+5*time.Millisecond, time.Second)
		select {
		case <-p.stop:
			return nil
		case <-time.After(pause):
			s.table.log.Warn("cannot receive; trying again", "addr", s.addr.String(), "err", err)
		}
	}
}

// maxSalvage bounds salvage when senders keep up with it. It is far more than the
// system queues by default, counting each arrival as at least arrivalCost bytes.
const (
	maxSalvage  = 64 << 20
	arrivalCost = 256
)

// salvage stops the pump and takes all that is queued, here and in the system.
// It needs s.mu.
func (s *socket) salvage() []arrival {
	left := s.queue
	if p := s.pump; p != nil {
		close(p.stop)
		s.setDeadline(time.Unix(1, 0))
		inHand := <-p.inHand
		close(p.arrivals)
		for a := range p.arrivals {
			left = append(left, a)
		}
		left = append(left, inHand...)
	}
	s.queue, s.pump = nil, nil
	for size := 0; size < maxSalvage && mayBeReadable(s.raw); {
		s.setDeadline(time.Now().Add(salvageWait))
		a, err := s.receive()
		if err != nil {
			break
		}
		left = append(left, a)
		size += arrivalCost + len(a.data)
	}
	return left
}
