package qmp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"sync"
	"time"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// maxBatch is how many bytes of replies may wait to share a write.
const maxBatch = 64 << 10

// A session serves one client. One goroutine reads, executes and replies, so
// a client that does not read stalls only itself; another sends its events.
type session struct {
	server     *Server
	conn       net.Conn
	negotiated bool
	replies    []byte
	watches    map[string][]func() // what cancels each
	transfer   *transfer           // of a snapshot, or nil

	writing sync.Mutex
	events  *backlog[[]byte]
}

type sessionKey struct{}

func sessionOf(ctx context.Context) *session { return ctx.Value(sessionKey{}).(*session) }

// ServeConn answers one client, whom the caller vouches for, until it leaves
// or ctx ends. It closes conn.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) {
	c := &session{server: s, conn: conn, watches: map[string][]func(){}, events: newBacklog[[]byte]()}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, sessionKey{}, c))
	var sender sync.WaitGroup
	defer func() {
		s.leave(c)
		for id := range c.watches {
			c.unwatch(id)
		}
		cancel()
		c.endTransfer()
		conn.Close()
		sender.Wait()
	}()
	context.AfterFunc(ctx, func() {
		conn.SetReadDeadline(time.Now())
		conn.SetWriteDeadline(time.Now().Add(time.Second)) // for the last reply
	})
	sender.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-c.events.ready:
				c.write(nil) // the reader notices a broken connection
			}
		}
	})
	c.serve(ctx)
}

func (c *session) serve(ctx context.Context) {
	hello, _ := visit.NodeOf(greeting{Version: version()})
	c.replies, _ = appendMessage(nil, visit.Member{Name: "QMP", Value: hello})
	in, flush := newFramer(c.conn, MaxMessageSize, MaxTokens), c.flush
	defer flush()
	for ctx.Err() == nil {
		msg, err := in.next(flush)
		if _, bad := err.(frameError); bad {
			c.reply(nil, visit.Node{}, err)
		} else if err != nil {
			return
		} else {
			c.answer(ctx, msg)
		}
		if len(c.replies) > maxBatch && flush() != nil {
			return
		}
	}
}

func (c *session) flush() error {
	if len(c.replies) == 0 {
		return nil
	}
	err := c.write(c.replies)
	if c.replies = c.replies[:0]; cap(c.replies) > 4*maxBatch {
		c.replies = nil
	}
	return err
}

// write sends the waiting events and then the replies, so that a client has
// the events that a command caused by the time it has the reply.
func (c *session) write(replies []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	lines, dropped := c.events.take()
	if dropped > 0 {
		gap, _ := Gap.encode(GapData{dropped})
		lines = append(lines, gap)
	}
	if len(lines) > 0 {
		var all []byte
		for _, line := range lines {
			all = append(all, line...)
		}
		replies = append(all, replies...)
	}
	if len(replies) == 0 {
		return nil
	}
	_, err := c.conn.Write(replies)
	return err
}

func (c *session) answer(ctx context.Context, msg []byte) {
	request, err := jsonvisit.Parse(msg)
	if err != nil {
		c.reply(nil, visit.Node{}, err)
		return
	}
	was := c.negotiated
	result, err := c.execute(ctx, &request)
	c.reply(request.Get("id"), result, err)
	if c.negotiated && !was {
		// No event may precede this reply, and none after it may be missed.
		c.writing.Lock()
		defer c.writing.Unlock()
		c.server.join(c)
		c.conn.Write(c.replies)
		c.replies = c.replies[:0]
	}
}

func (c *session) execute(ctx context.Context, request *visit.Node) (_ visit.Node, err error) {
	name, args, err := openEnvelope(request)
	if err != nil {
		return visit.Node{}, err
	}
	if negotiating := name == capabilities.name; negotiating && c.negotiated {
		return visit.Node{}, errorf(CommandNotFound, "capabilities are negotiated already")
	} else if !negotiating && !c.negotiated {
		return visit.Node{}, errorf(CommandNotFound, "expected %s first", capabilities.name)
	}
	h, err := c.server.lookup(name)
	if err != nil {
		return visit.Node{}, err
	}
	if !h.quick {
		c.flush() // a client that has left still gets its commands done
	}
	defer func() {
		if p := recover(); p != nil {
			c.server.logger().ErrorContext(ctx, "QMP command panicked", "command", name, "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s panicked; the server's log has the cause", name)
		}
	}()
	return h.run(ctx, args)
}

func openEnvelope(request *visit.Node) (name string, args visit.Node, err error) {
	if request.Kind != visit.NodeMap {
		return "", args, errors.New("a request must be a JSON object")
	}
	args.Kind = visit.NodeMap
	for _, m := range request.Members {
		switch m.Name {
		case "execute", "id":
		case "arguments":
			if args = m.Value; args.Kind != visit.NodeMap {
				return "", args, errors.New(`"arguments" must be an object`)
			}
		default:
			return "", args, fmt.Errorf(`a request has "execute", "arguments" and "id", not %.100q`, m.Name)
		}
	}
	execute := request.Get("execute")
	if execute == nil || execute.Kind != visit.NodeString {
		return "", args, errors.New(`a request needs "execute", a string`)
	}
	return execute.Text, args, nil
}

func (c *session) reply(id *visit.Node, result visit.Node, failure error) {
	members := []visit.Member{{Name: "return", Value: result}, {Name: "id"}}
	if failure != nil {
		class, _ := errors.AsType[ErrorClass](failure)
		// Some clients take an empty description for success.
		e, _ := visit.NodeOf(Error{cmp.Or(class, GenericError), cmp.Or(printable(failure.Error()), "the command failed")})
		members[0] = visit.Member{Name: "error", Value: e}
	}
	if id != nil {
		members[1].Value = *id
	} else {
		members = members[:1]
	}
	var err error
	if c.replies, err = appendMessage(c.replies, members...); err != nil {
		c.reply(id, visit.Node{}, err)
	}
}
