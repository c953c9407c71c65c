package qmp

import (
	"cmp"
	"context"
	"net"
	"syscall"
)

// listenPrivate sets the mode before binding: Linux gives the file the mode
// of the socket. The umask would do too, but belongs to the whole process.
func listenPrivate(path string) (*net.UnixListener, error) {
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		var chmodErr error
		err := c.Control(func(fd uintptr) { chmodErr = syscall.Fchmod(int(fd), 0o600) })
		return cmp.Or(err, chmodErr)
	}}
	l, err := config.Listen(context.Background(), "unix", path)
	if err != nil {
		return nil, err
	}
	return l.(*net.UnixListener), nil
}
