package kin

import (
	"context"
	"io"
	"reflect"
	"slices"

	"github.com/kin/kin/internal/bridge"
)

// A shared value is opened by its first holder and closed by its last, both
// outside any lock. Whoever asks for the key meanwhile waits for that to end.

// A share is a value that the objects of one tree keep under a key.
type share struct {
	tree  *tree
	key   shareKey
	value any // a *V; set before opened is closed

	opened, closed chan struct{}
	holders        int // guarded by tree.sharesMu
}

type shareKey struct {
	valueType reflect.Type
	key       any
	realTree  int // in a module, the number of the host's tree
}

// Share returns the value of type V that o's tree keeps under key, and calls
// open to make it if there is none. So a socket, a pool or a cursor outlives the
// replacement of the object that opened it. Call it from a realize hook or later.
//
// The object holds the value until it is finalized, or its change fails. When
// the last holder has gone the value is forgotten, and closed if it is an
// [io.Closer]. Calls of open and Close for one key never overlap. The value
// passes between objects that run at the same time, so it must do its own locking.
func Share[V any, K comparable](obj Instance, key K, open func() (V, error)) (v V, err error) {
	o := handle(obj)
	if err := o.own(); err != nil {
		return v, err
	}
	defer o.Release()
	if o.state() == Created {
		return v, o.errorf(ErrState, "Share needs a tree: call it from a realize hook or later")
	}
	t, at, err := o.sharing(shareKey{valueType: reflect.TypeFor[V](), key: key})
	if err != nil {
		return v, err
	}
	s, fresh := t.holdShare(at)
	if fresh {
		err = s.fill(func() (any, error) { v, err := open(); return &v, err })
	}
	if err != nil {
		return v, err
	}
	l := o.life()
	l.mu.Lock()
	known := slices.Contains(l.shares, s)
	if !known {
		l.shares = append(l.shares, s)
	}
	l.mu.Unlock()
	if known {
		err = s.release()
	}
	return *s.value.(*V), err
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

// Unshare marks the value that o holds under key as broken. The next [Share] opens
// another, and o lets go of this one when it is restarted or calls [Successor]. It does
// nothing if o holds no such value.
func Unshare[V any, K comparable](o Instance, key K) {
	l, k := handle(o).life(), shareKey{valueType: reflect.TypeFor[V](), key: key}
	if p := o.object().peer(); p != nil {
		must(p.Register(o.object(), bridge.Callback{Kind: bridge.Unshare}, func(context.Context) error { return l.releaseShares((*share).isBroken) }))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.shares {
		s.tree.sharesMu.Lock()
		k.realTree = s.key.realTree
		if s.key == k && s.tree.shares[k] == s {
			delete(s.tree.shares, k)
		}
		s.tree.sharesMu.Unlock()
	}
}

func (s *share) isBroken() bool {
	s.tree.sharesMu.Lock()
	defer s.tree.sharesMu.Unlock()
	return s.tree.shares[s.key] != s
}

func (l *life) hasBrokenShare() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.shares, (*share).isBroken)
}

// holdShare counts a holder of the open value under key. If there is none it
// returns a fresh share, which the caller must fill.
func (t *tree) holdShare(key shareKey) (s *share, fresh bool) {
	for {
		var wait <-chan struct{}
		if s, fresh, wait = t.tryShare(key); wait == nil {
			return s, fresh
		}
		<-wait
	}
}

func (t *tree) tryShare(key shareKey) (s *share, fresh bool, wait <-chan struct{}) {
	t.sharesMu.Lock()
	defer t.sharesMu.Unlock()
	switch s = t.shares[key]; {
	case s == nil:
		s = &share{tree: t, key: key, holders: 1, opened: make(chan struct{}), closed: make(chan struct{})}
		t.shares[key] = s
		return s, true, nil
	case s.value == nil:
		return nil, false, s.opened
	case s.holders == 0:
		return nil, false, s.closed
	}
	s.holders++
	return s, false, nil
}

// fill opens the value. If that fails or panics, the next caller tries again.
func (s *share) fill(open func() (any, error)) error {
	var opened any
	defer func() {
		s.tree.sharesMu.Lock()
		defer s.tree.sharesMu.Unlock()
		s.value = opened
		if opened == nil {
			delete(s.tree.shares, s.key)
		}
		close(s.opened)
	}()
	value, err := open()
	if err == nil {
		opened = value
	}
	return err
}

func (s *share) release() error {
	t := s.tree
	t.sharesMu.Lock()
	s.holders--
	last := s.holders == 0
	t.sharesMu.Unlock()
	if !last {
		return nil
	}
	defer func() {
		t.sharesMu.Lock()
		defer t.sharesMu.Unlock()
		if t.shares[s.key] == s {
			delete(t.shares, s.key)
		}
		close(s.closed)
	}()
	if c, ok := reflect.ValueOf(s.value).Elem().Interface().(io.Closer); ok {
		return protect(c.Close)
	}
	return nil
}

// releaseShares lets go of the chosen shared values, or with nil of all, latest first.
func (l *life) releaseShares(chosen func(*share) bool) (err error) {
	var released []*share
	l.mu.Lock()
	l.shares = slices.DeleteFunc(l.shares, func(s *share) bool {
		if chosen != nil && !chosen(s) {
			return false
		}
		released = append(released, s)
		return true
	})
	l.mu.Unlock()
	for _, s := range slices.Backward(released) {
		err = join(err, s.release())
	}
	return err
}
