package socket

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"

	"github.com/coreos/go-systemd/v22/activation"
)

// A systemdSocket was passed to the process. It is never closed, so a later
// change can use it again.
type systemdSocket struct {
	file *os.File
	addr net.Addr
}

var systemdSockets = sync.OnceValue(func() (sockets []systemdSocket) {
	for _, file := range activation.Files(false) {
		// FileConn takes every kind of socket, even one that listens.
		conn, err := net.FileConn(file)
		if err != nil {
			notSockets = append(notSockets, file)
			continue
		}
		sockets = append(sockets, systemdSocket{file, conn.LocalAddr()})
		conn.Close()
	}
	return sockets
})

// notSockets keeps the collector from closing what systemd passed for other uses.
var notSockets []*os.File

// findNamed points the location at a socket from systemd.
func (at *location) findNamed(name string) error {
	var passed []string
	matches := 0
	for _, s := range systemdSockets() {
		passed = append(passed, fmt.Sprintf("%s (%s %s)", s.file.Name(), s.addr.Network(), s.addr))
		if s.file.Name() == name && s.addr.Network() == strings.TrimRight(at.network, "46") {
			at.addr, at.inherited = s.addr, s.file
			matches++
		}
	}
	switch {
	case passed == nil:
		return errors.New("systemd passed no sockets to this process")
	case matches != 1:
		return fmt.Errorf("expected one such socket, and systemd passed %s", strings.Join(passed, ", "))
	}
	return nil
}
