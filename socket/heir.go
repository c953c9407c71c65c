package socket

import (
	"context"
	"slices"

	"github.com/kin/kin"
)

// An object that is stopped for a swap leaves its socket open, since it cannot know
// whether the successor will want it. If that has gone to another address instead, it
// serves what was left behind, as the old object would have done had it still been up.

// bequeath gives the successor what waits on the socket of a stopped claim that nothing has taken.
func (c *claim) bequeath() {
	s := c.socket
	s.mu.Lock()
	untaken := c.stopped && slices.Equal(s.claims, []*claim{c})
	s.mu.Unlock()
	if !untaken {
		return
	}
	heir := s.table.heirOf(c)
	switch {
	case heir == nil:
	case c.protocol == nil:
		s.mu.Lock()
		queued := s.salvage()
		s.mu.Unlock()
		s.discard(heir.socket.adopt(queued))
	default:
		c.lendTo(heir)
	}
}

// lendTo makes the owner of heir the last holder of c's socket, with heir's handler.
func (c *claim) lendTo(heir *claim) {
	last := &claim{request: c.request, owner: heir.owner, path: c.path, index: c.index, stopped: true}
	last.handler = heir.handler
	_, err := kin.Share(last.owner, last, func() (*claim, error) {
		c.socket.mu.Lock()
		defer c.socket.mu.Unlock()
		c.socket.add(last)
		return last, nil
	})
	if err == nil {
		kin.Go(last.owner, func(context.Context) error {
			last.activate()
			last.retire(false)
			return nil
		})
	}
}

// heirOf returns the claim that stands for c in the object that has its path now, or nil.
func (t *table) heirOf(c *claim) *claim {
	successor, err := kin.Resolve(t.root, c.path)
	if err != nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, heir := range t.claimsOf(successor) {
		if heir.index == c.index && heir.protocol == c.protocol && heir.socket.addr.Network() == c.socket.addr.Network() {
			return heir
		}
	}
	return nil
}

// claimsOf returns the claims of an object that have not stopped. It needs t.mu.
func (t *table) claimsOf(owner *kin.Object) (claims []*claim) {
	for _, s := range t.sockets {
		s.mu.Lock()
		for _, c := range s.claims {
			if c.owner == owner && !c.stopped {
				claims = append(claims, c)
			}
		}
		s.mu.Unlock()
	}
	return claims
}
