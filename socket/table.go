package socket

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
)

// A table is the sockets of one tree.
type table struct {
	root    *kin.Object
	log     *slog.Logger
	closing context.Context // ends when the tree begins to close
	cancel  context.CancelFunc

	mu      sync.Mutex // taken before a socket's
	sockets []*socket  // some may have closed
}

func tableOf(o *kin.Object) (*table, error) {
	return kin.Share(o, struct{}{}, func() (*table, error) {
		root := kin.Root(o)
		t := &table{root: root, log: kin.Logger(root)}
		t.closing, t.cancel = context.WithCancel(context.Background())
		kin.Go(root, func(ctx context.Context) error {
			select {
			case <-ctx.Done():
			case <-t.closing.Done():
			}
			return t.Close()
		})
		return t, nil
	})
}

func (t *table) Close() error {
	t.cancel()
	return nil
}

// A request is the arguments of a Listen function.
type request struct {
	network, address string
	packets          bool
	protocol         protocol // or nil
	handler          any      // the protocol's H
}

// stake makes a claim for an object, and ties it to the object's life.
func stake(owner kin.Instance, req request) (*claim, error) {
	o := kin.ObjectOf(owner)
	if kin.StateOf(o) > kin.Realized {
		return nil, fmt.Errorf("listen %s %s: %w: the object is %v", req.network, req.address, kin.ErrState, kin.StateOf(o))
	}
	t, err := tableOf(o)
	if err != nil {
		return nil, err
	}
	c := &claim{request: req, owner: o, path: kin.Path(o)}
	// Unlike a clean-up, a shared value stays while an exclusive object is swapped.
	_, err = kin.Share(o, c, func() (*claim, error) { return c, t.place(c) })
	if err != nil {
		return nil, err
	}
	spawn(o, c.run)
	return c, nil
}

// spawn is kin.Go, but reports name the line that called into this package, or one below it.
func spawn(o *kin.Object, f func(context.Context) error) {
	var pcs [16]uintptr
	frames, here := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs[:])]), reflect.TypeFor[table]().PkgPath()
	frame, more := frames.Next()
	for more && (strings.HasPrefix(frame.Function, here+".") || strings.HasPrefix(frame.Function, here+"/")) {
		frame, more = frames.Next()
	}
	kin.Seam(bridge.Key{}).Go(o, bridge.Callback{Kind: bridge.Go, Site: fmt.Sprintf("%s:%d", frame.File, frame.Line)}, f)
}

// place adds c to the socket at its address, which it opens if there is none.
func (t *table) place(c *claim) error {
	at, err := locate(c.request)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sockets = slices.DeleteFunc(t.sockets, (*socket).isClosed)
	c.index = len(t.claimsOf(c.owner))
	for _, s := range t.sockets {
		joined, err := s.join(c, at)
		if joined || err != nil {
			return err
		}
	}
	s := &socket{table: t, changed: make(chan struct{})}
	s.endpoint, err = at.open(nil)
	if err != nil {
		s.endpoint, s.beside = t.openBeside(at)
	}
	if s.endpoint == nil {
		return err
	}
	s.add(c)
	t.sockets = append(t.sockets, s)
	return nil
}

// openBeside binds an address that only sockets on their way out overlap. It
// returns one of those too, or two nils.
func (t *table) openBeside(at location) (*endpoint, *socket) {
	var leaving []*socket
	for _, s := range t.sockets {
		if at.samePort(s.endpoint) && s.isLeaving() {
			leaving = append(leaving, s)
			allowOverlap(s.raw, true)
			defer allowOverlap(s.raw, false)
		}
	}
	if leaving == nil {
		return nil, nil
	}
	e, err := at.open(func(_, _ string, c syscall.RawConn) error { return allowOverlap(c, true) })
	if err != nil {
		return nil, nil
	}
	allowOverlap(e.raw, false)
	return e, leaving[0]
}

// errEnded is what a receiver returns once its object has gone and nothing is left.
var errEnded error = endedError{}

type endedError struct{}

func (endedError) Error() string { return "the socket's object is no longer in service" }

func (endedError) Is(target error) bool {
	return errors.Is(target, net.ErrClosed) || errors.Is(target, context.Canceled)
}
