package qmp

import (
	"net"
	"syscall"
)

const errRefused = syscall.Errno(10061) // WSAECONNREFUSED

// listenPrivate leaves access to the directory's rights, as Windows has no modes.
func listenPrivate(path string) (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
}
