package qmp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

const (
	handshakeTimeout = 10 * time.Second
	stopTimeout      = 5 * time.Second // for commands that ignore their context
)

// A Server answers QMP clients. It is safe for concurrent use, and holds no
// resources between calls of Serve, ServeConn and Connect.
type Server struct {
	root *kin.Object

	watching sync.Mutex
	unwatch  func()

	mu       sync.RWMutex
	handlers map[string]*handler
	events   map[string]*visit.Type
	sessions map[*session]bool // those that have negotiated
}

type handler struct {
	in, out *visit.Type
	run     func(context.Context, visit.Node) (visit.Node, error)
	quick   bool // earlier replies may wait for it, to share a write
	yields  bool // another may take its place
}

// NewServer returns a server for a whole realized tree, which the caller keeps
// alive while it serves. With a nil root it has no commands for objects.
func NewServer(root *kin.Object) *Server {
	s := &Server{root: root, handlers: map[string]*handler{}, events: map[string]*visit.Type{}, sessions: map[*session]bool{}}
	s.handleProtocol()
	if root != nil {
		s.handleTree(tree{root})
	}
	return s
}

// join lets c receive events. The tree is watched only while someone listens.
func (s *Server) join(c *session) {
	s.watching.Lock()
	defer s.watching.Unlock()
	s.mu.Lock()
	s.sessions[c] = true
	s.mu.Unlock()
	if s.unwatch == nil && s.root != nil {
		t := tree{s.root}
		endDeletions, endMachine := t.announceDeletions(s), t.announceMachine(s)
		s.unwatch = func() {
			endDeletions()
			endMachine()
		}
	}
}

func (s *Server) leave(c *session) {
	s.watching.Lock()
	defer s.watching.Unlock()
	s.mu.Lock()
	delete(s.sessions, c)
	idle := len(s.sessions) == 0
	s.mu.Unlock()
	if idle && s.unwatch != nil {
		s.unwatch()
		s.unwatch = nil
	}
}

func (s *Server) add(name string, h *handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.handlers[name]; old != nil && !old.yields {
		panic("qmp: command " + name + " has a handler already")
	}
	s.handlers[name] = h
}

func (s *Server) lookup(name string) (*handler, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if h := s.handlers[name]; h != nil {
		return h, nil
	}
	return nil, errorf(CommandNotFound, "no command %.100q%s", name, spell.Hint(name, maps.Keys(s.handlers)))
}

func (s *Server) commandNames() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.handlers))
}

// Serve answers the clients of l until ctx ends, when it returns nil, or l
// fails. Either way it closes l and the connections, and waits up to five
// seconds for commands in progress.
//
// QMP has no authentication, so Serve admits only clients on a unix socket
// and those with a verified TLS certificate. See [Listen].
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var clients sync.WaitGroup
	defer waitUpTo(&clients, stopTimeout)
	defer l.Close()
	if _, plain := l.(*net.TCPListener); plain {
		return errNeedsTLS
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { l.Close() })
	for {
		conn, err := l.Accept()
		temporary, _ := err.(interface{ Temporary() bool })
		switch {
		case err == nil:
			clients.Go(func() {
				if authenticated(ctx, conn) {
					s.ServeConn(ctx, conn)
				} else {
					conn.Close()
				}
			})
		case ctx.Err() != nil:
			return nil
		case temporary != nil && temporary.Temporary(): // out of file descriptors
			time.Sleep(50 * time.Millisecond)
		default:
			return fmt.Errorf("qmp: %w", err)
		}
	}
}

var errNeedsTLS = errors.New("QMP has no authentication, so TCP is served only with TLS that requires client certificates")

func authenticated(ctx context.Context, conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return conn.LocalAddr().Network() == "unix"
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	return secure.HandshakeContext(ctx) == nil && len(secure.ConnectionState().VerifiedChains) > 0
}

func waitUpTo(wg *sync.WaitGroup, limit time.Duration) {
	done := make(chan struct{})
	go func() {
		wg.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}

// Connect returns a client of s that needs no socket. As with [Dial], ctx
// bounds only the connecting; the session lasts until the client is closed.
func (s *Server) Connect(ctx context.Context) (*Client, error) {
	near, far := net.Pipe()
	session, end := context.WithCancel(context.WithoutCancel(ctx))
	go s.ServeConn(session, far)
	c, err := NewClient(ctx, near)
	if err != nil {
		end()
		return nil, err
	}
	go func() {
		<-c.Done()
		end()
	}()
	return c, nil
}
