package socket

import (
	"cmp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// salvageWait matters only if what was queued vanishes before it is taken.
const salvageWait = time.Second

// mayBeReadable reports whether a connection or a datagram is queued.
func mayBeReadable(c syscall.RawConn) (readable bool) {
	c.Control(func(fd uintptr) {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		readable = n > 0 || err != nil
	})
	return readable
}

// interrupt wakes a connection's reader and writer. What has arrived can still be read.
func interrupt(c stream) {
	c.CloseWrite() // first, or a server that sees the reads end could finish its answer as if it were whole
	c.CloseRead()
}

// allowOverlap sets SO_REUSEPORT. Linux binds an address that overlaps another
// only while both sockets have it.
func allowOverlap(c syscall.RawConn, allow bool) (err error) {
	value := 0
	if allow {
		value = 1
	}
	closed := c.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, value) })
	return cmp.Or(closed, err)
}
