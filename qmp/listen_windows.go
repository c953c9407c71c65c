package qmp

import "net"

// listenPrivate leaves access to the directory's rights, as Windows has no modes.
func listenPrivate(path string) (*net.UnixListener, error) {
	return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
}
