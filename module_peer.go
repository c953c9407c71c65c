package kin

import (
	"context"
	"errors"

	"github.com/kin/kin/internal/bridge"
)

// These are the slow paths that the functions of this package take for a shadow.
// Those that have no error to return panic with the peer's, which fails the call
// that the module is serving.

func (o *Object) resolveIn(p peer, path string) (*Object, error) {
	found, err := p.Find(o, bridge.Resolved, path)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func (o *Object) healthInPeer(p peer) Health {
	h, err := p.Health(o)
	must(err)
	return h
}

// newInPeer returns a new object of c, if having a peer is why it could not be made here.
func (c *Class) newInPeer(refusal error) (*Object, error) {
	if c.peer == nil {
		return nil, refusal
	}
	o, err := c.peer.New(c)
	if err == nil && o.Class() != c {
		o.Release()
		return nil, errorf(ErrType, "the host made a %s for class %q", o.Class().name, c.name)
	}
	return o, err
}

func successorInPeer[T any](ctx context.Context, p peer, old *Object, f func(next *T) error) error {
	heir, err := p.Successor(ctx, old)
	if err != nil {
		return err
	}
	if heir != nil {
		defer heir.Release()
	}
	next, _ := As[*T](heir)
	return f(next)
}

// The mirror of a link may lag, and only the real object knows of swaps. So a
// shadow is never acquired directly, and these ask the peer to follow the link.

func (s *slot) peer() peer {
	if s.owner == nil {
		return nil
	}
	return s.owner.peer()
}

func (s *slot) acquireInPeer(ctx context.Context, p peer, item *Object, wait bool) ([]*Object, error) {
	held, err := p.Acquire(ctx, s.owner, s.prop.Name, item, wait)
	if refusal := s.checkShadows(held); refusal != nil {
		releaseAll(held)
		return nil, refusal
	}
	return held, err
}

// checkShadows refuses targets that are of the link's type only in the host.
func (s *slot) checkShadows(targets []*Object) error {
	for _, t := range targets {
		if !t.Class().AssignableTo(s.prop.target) {
			return s.error(errorf(ErrType, "inside the module %s is a %s, which is no %v", t.label(), t.Class().name, s.prop.target))
		}
	}
	return nil
}

func (s *slot) awaitOneInPeer(ctx context.Context, p peer) (*Object, error) {
	held, err := s.acquireInPeer(ctx, p, nil, true)
	if err != nil {
		return nil, err
	}
	return held[0], nil
}

func (s *slot) awaitAllInPeer(ctx context.Context, p peer) (items *itemList, down, err error) {
	held, err := s.acquireInPeer(ctx, p, nil, true)
	if err != nil && !errors.Is(err, ErrNoTarget) {
		return nil, nil, err
	}
	return heldList(held), err, nil
}

// tryInPeer holds all the targets without waiting, or reports false.
func (s *slot) tryInPeer(p peer) (held []*Object, ok bool) {
	held, err := s.acquireInPeer(context.Background(), p, nil, false)
	if errors.Is(err, ErrNoTarget) || errors.Is(err, context.Canceled) {
		releaseAll(held)
		return nil, false
	}
	must(err)
	return held, true
}

// shadowShares holds the shared values of all the trees that a module has objects in.
var shadowShares = &tree{shares: map[shareKey]*share{}}

// sharing returns where o's shared values are kept, and the key there. For a
// shadow it also has the real object tell when to let go of them.
func (o *Object) sharing(key shareKey) (*tree, shareKey, error) {
	p := o.peer()
	if p == nil {
		return o.tree(), key, nil
	}
	l := o.life()
	l.mu.Lock()
	first := l.shares == nil
	l.mu.Unlock()
	var err error
	if key.realTree, err = p.Ask(o, bridge.Tree, ""); err == nil && first {
		err = p.Register(o, bridge.Callback{Kind: bridge.Share}, func(context.Context) error { return l.releaseShares(nil) })
	}
	return shadowShares, key, err
}
