//go:build unix && !aix

package stream

import (
	"os"
	"syscall"
)

// sendBuffer is asked for so that a long message needs few turns. The system may give less.
const sendBuffer = 2 << 20

// Pair returns a socket, and the file of its other end for a child process.
func Pair() (*Socket, *os.File, error) {
	syscall.ForkLock.RLock() // so that no other child inherits them
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "module socket")
	ours, err := Open(fds[0])
	if err != nil {
		syscall.Close(fds[0])
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// Open takes over the descriptor of a socket, which must be in blocking mode.
func Open(fd int) (*Socket, error) {
	if _, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil {
		return nil, os.NewSyscallError("getsockopt", err)
	}
	syscall.CloseOnExec(fd)
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, sendBuffer)
	return newSocket(fd), nil
}

// readNow reports false if it would have to wait. It leaves any other error to a read that may.
func readNow(fd uintptr, p []byte) (int, bool) {
	n, _, err := syscall.Recvfrom(int(fd), p, syscall.MSG_DONTWAIT)
	return n, err == nil
}

func shutdown(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) } // it fails if the other end has gone
