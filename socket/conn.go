package socket

import (
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"syscall"
)

// A stream is a TCP or unix connection.
type stream interface {
	net.Conn
	syscall.Conn
	CloseRead() error
	CloseWrite() error
}

// A conn is a connection that its receiver knows of until it is closed.
type conn struct {
	stream
	receiver *receiver
	used     atomic.Bool // it has been read or written
	wasCut   atomic.Bool
}

var errCut = fmt.Errorf("the connection outlasted its object: %w", net.ErrClosed)

func (c *conn) Read(p []byte) (int, error) {
	c.used.Store(true)
	n, err := c.stream.Read(p)
	if err != nil && c.wasCut.Load() {
		// With io.EOF, half a message could pass for a whole one.
		err = &net.OpError{Op: "read", Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: errCut}
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.used.Store(true)
	return c.stream.Write(p)
}

// ReadFrom lets net/http send files without copying them.
func (c *conn) ReadFrom(r io.Reader) (int64, error) {
	c.used.Store(true)
	return io.Copy(c.stream, r)
}

func (c *conn) Close() error {
	err := c.stream.Close()
	r := c.receiver
	r.socket.mu.Lock()
	defer r.socket.mu.Unlock()
	delete(r.conns, c)
	r.settle()
	return err
}

// cut makes reads and writes fail, so that the connection's user closes it.
func (c *conn) cut() {
	c.wasCut.Store(true)
	interrupt(c.stream)
}
