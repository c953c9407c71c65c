package classes

import (
	"cmp"
	"context"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// listenBeside listens at an address that overlaps that of old, as ":80" does
// "127.0.0.1:80". Linux allows it only while both sockets have SO_REUSEPORT.
func listenBeside(ctx context.Context, addr string, old net.Listener) (net.Listener, error) {
	if err := allowOverlap(old, 1); err != nil {
		return nil, err
	}
	defer allowOverlap(old, 0)
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error { return reusePort(c, 1) }}
	socket, err := config.Listen(ctx, "tcp", addr)
	if err == nil {
		allowOverlap(socket, 0)
	}
	return socket, err
}

func allowOverlap(l net.Listener, on int) error {
	c, err := l.(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	return reusePort(c, on)
}

func reusePort(c syscall.RawConn, on int) (err error) {
	closed := c.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, on) })
	return cmp.Or(closed, err)
}
