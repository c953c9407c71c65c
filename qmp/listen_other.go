//go:build !linux && !windows

package qmp

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
)

// listenPrivate binds in a private directory, and moves the socket into place
// once its mode is set.
func listenPrivate(path string) (*net.UnixListener, error) {
	dir, err := os.MkdirTemp(filepath.Dir(path), "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	hidden := filepath.Join(dir, "s")
	if len(hidden) > maxSocketPath {
		return nil, fmt.Errorf("the folder of the socket %s has too long a path: choose a shorter or a relative one", path)
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: hidden})
	if err != nil {
		return nil, err
	}
	if err = os.Chmod(hidden, 0o600); err == nil {
		err = os.Rename(hidden, path)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}
