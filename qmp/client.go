package qmp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// MaxReplySize is the size of the largest message that a client reads.
const MaxReplySize = 256 << 20

// ErrClosed is wrapped by the errors of a client whose connection has ended.
var ErrClosed = errors.New("QMP connection is closed")

// A Client is a negotiated connection to kin or QEMU. Commands go through
// [Command.Call] and [Command.Start]. It is safe for concurrent use, and runs
// two goroutines until it is closed or the connection breaks.
type Client struct {
	conn    net.Conn
	version Version
	done    chan struct{}
	toSend  chan struct{} // holds a token if unsent may have something

	mu            sync.Mutex
	err           error
	unsent        []byte
	calls         []*call // awaiting replies, oldest first
	lastID        uint64
	subscriptions map[*Subscription]bool
}

type call struct {
	name, id string
	done     chan struct{}
	result   visit.Node
	err      error
}

func (c *call) finish(result visit.Node, err error) {
	c.result, c.err = result, err
	close(c.done)
}

func failedCall(err error) *call {
	c := &call{done: make(chan struct{})}
	c.finish(visit.Node{}, err)
	return c
}

// Dial connects to unix:PATH or tcp:HOST:PORT and negotiates, within ctx.
// TCP uses TLS if config is not nil; tls:HOST:PORT insists on it.
func Dial(ctx context.Context, address string, config *tls.Config) (*Client, error) {
	network, where, err := splitAddress(address)
	if err != nil {
		return nil, err
	}
	dial := new(net.Dialer).DialContext
	if network == "tcp" && (config != nil || strings.HasPrefix(address, "tls:")) {
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	conn, err := dial(ctx, network, where)
	if err != nil {
		return nil, err
	}
	c, err := NewClient(ctx, conn)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return c, nil
}

// NewClient negotiates on conn, within ctx. The client owns conn, which is
// closed on failure too.
func NewClient(ctx context.Context, conn net.Conn) (*Client, error) {
	c := &Client{conn: conn, done: make(chan struct{}), toSend: make(chan struct{}, 1), subscriptions: map[*Subscription]bool{}}
	in := newFramer(conn, MaxReplySize, math.MaxInt)
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	hello, err := readGreeting(in)
	if !stop() {
		err = fmt.Errorf("%w (QEMU serves one client at a time; kin serves TCP only with TLS)", context.Cause(ctx))
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("no QMP greeting: %w", err)
	}
	c.version = hello.Version
	go func() { c.fail(c.receive(in)) }()
	go c.send()
	if _, err := capabilities.Call(ctx, c, capabilitiesArgs{}); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func readMessage(in *framer) (visit.Node, int, error) {
	msg, err := in.next(nil)
	if err != nil {
		return visit.Node{}, 0, err
	}
	n, err := jsonvisit.Parse(msg)
	return n, len(msg), err
}

func readGreeting(in *framer) (greeting, error) {
	for {
		n, _, err := readMessage(in)
		switch {
		case err != nil:
			return greeting{}, err
		case n.Get("QMP") != nil:
			return decode[greeting](n.Get("QMP"))
		case n.Get("event") == nil && n.Get("return") == nil && n.Get("error") == nil:
			return greeting{}, errors.New("the server speaks another protocol")
		}
		// QEMU may still be sending what was meant for its previous client.
	}
}

// Version returns what the server's greeting said.
func (c *Client) Version() Version { return c.version }

// Close ends the connection. Commands in flight fail with [ErrClosed].
func (c *Client) Close() error {
	c.fail(nil)
	return nil
}

// Done returns a channel that is closed when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Err returns why the connection ended, or nil.
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

func (c *Client) fail(cause error) {
	c.mu.Lock()
	if c.err == nil {
		if c.err = ErrClosed; cause == io.EOF {
			c.err = fmt.Errorf("%w: the server hung up", ErrClosed)
		} else if cause != nil {
			c.err = fmt.Errorf("%w: %w", ErrClosed, cause)
		}
		for _, call := range c.calls {
			call.finish(visit.Node{}, c.err)
		}
		c.calls = nil
		close(c.done)
	}
	c.mu.Unlock()
	c.conn.Close()
}

// Execute calls a command that has no [Command]. args is a map or null.
func (c *Client) Execute(ctx context.Context, name string, args visit.Node) (visit.Node, error) {
	if err := ctx.Err(); err != nil {
		return visit.Node{}, err
	}
	return Pending[visit.Node]{c.start(name, args)}.Wait(ctx)
}

func (c *Client) start(name string, args visit.Node) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return failedCall(c.err)
	}
	c.lastID++
	call := &call{name: name, id: strconv.FormatUint(c.lastID, 10), done: make(chan struct{})}
	request := []visit.Member{{Name: "execute", Value: stringNode(name)}, {Name: "id", Value: stringNode(call.id)}, {Name: "arguments", Value: args}}
	if args.Kind == visit.NodeNull {
		request = request[:2]
	}
	unsent, err := appendMessage(c.unsent, request...)
	if err == nil && nestsDeeper(&args, MaxNesting-1) {
		err = visit.ErrDepth // the server would answer with a run of errors
	}
	if err != nil {
		return failedCall(fmt.Errorf("arguments of %s: %w", name, err))
	}
	c.unsent, c.calls = unsent, append(c.calls, call)
	wake(c.toSend)
	return call
}

func nestsDeeper(n *visit.Node, limit int) bool {
	deeper := limit == 0 && (n.Kind == visit.NodeList || n.Kind == visit.NodeMap)
	for i := 0; i < len(n.Items) && !deeper; i++ {
		deeper = nestsDeeper(&n.Items[i], limit-1)
	}
	for i := 0; i < len(n.Members) && !deeper; i++ {
		deeper = nestsDeeper(&n.Members[i].Value, limit-1)
	}
	return deeper
}

// send writes for the callers, so that a stalled server holds up none of them.
func (c *Client) send() {
	var batch []byte
	for {
		select {
		case <-c.done:
			return
		case <-c.toSend:
		}
		c.mu.Lock()
		batch, c.unsent = c.unsent, batch[:0]
		c.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := c.conn.Write(batch); err != nil {
			c.fail(err)
			return
		}
	}
}

func (c *Client) receive(in *framer) error {
	for {
		n, size, err := readMessage(in)
		if err != nil {
			return err
		}
		if n.Get("event") != nil {
			c.notify(&n, size)
		} else if err := c.complete(&n); err != nil {
			return err
		}
	}
}

// complete hands a reply to the oldest call: servers answer in order, and
// leave the id out only if they could not parse the request.
func (c *Client) complete(reply *visit.Node) error {
	id, result, refusal := reply.Get("id"), reply.Get("return"), reply.Get("error")
	if result == nil && refusal == nil {
		return errors.New("the server sent neither a reply nor an event")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.calls) == 0 || id != nil && id.Text != c.calls[0].id || id == nil && refusal == nil {
		return nil // meant for QEMU's previous client
	}
	call := c.calls[0]
	c.calls[0], c.calls = nil, c.calls[1:]
	if refusal == nil {
		call.finish(*result, nil)
	} else if e, err := decode[Error](refusal); err != nil {
		call.finish(visit.Node{}, fmt.Errorf("%s failed with a malformed error: %w", call.name, err))
	} else {
		call.finish(visit.Node{}, &e)
	}
	return nil
}
