// Package unixfile looks after the file of a unix socket.
package unixfile

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// RemoveStale removes a socket that nobody listens on. It fails if the path has
// a live socket or any other file.
func RemoveStale(network, path string) error {
	file, err := os.Lstat(path)
	if err != nil {
		return nil // binding will tell
	}
	if file.Mode()&fs.ModeSocket == 0 {
		return fmt.Errorf("%s exists and is not a socket", path)
	}
	conn, err := net.DialTimeout(network, path, time.Second)
	switch {
	case err == nil:
		conn.Close()
		return fmt.Errorf("%s is in use by another server", path)
	case refused(err):
		return os.Remove(path)
	}
	return fmt.Errorf("%s may be in use by another server: %w", path, err)
}

func refused(err error) bool {
	const wsaeConnRefused = syscall.Errno(10061)
	return errors.Is(err, syscall.ECONNREFUSED) || runtime.GOOS == "windows" && errors.Is(err, wsaeConnRefused)
}

// Remover returns a function that removes the file that is at path now, unless
// another has taken its place. Call that before closing the socket.
func Remover(path string) (remove func(), err error) {
	file, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		now, err := os.Lstat(path)
		if err == nil && os.SameFile(now, file) {
			os.Remove(path)
		}
	}), nil
}
