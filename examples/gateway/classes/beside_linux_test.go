package classes

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestListenBeside(t *testing.T) {
	old, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer old.Close()
	beside, err := listenBeside(t.Context(), old.Addr().String(), old)
	if err != nil {
		t.Fatal(err)
	}
	defer beside.Close()
	for _, l := range []net.Listener{old, beside} {
		c, _ := l.(*net.TCPListener).SyscallConn()
		c.Control(func(fd uintptr) {
			if on, err := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT); on != 0 || err != nil {
				t.Errorf("SO_REUSEPORT was left at %d, %v", on, err)
			}
		})
	}
}
