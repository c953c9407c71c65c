//go:build unix

package stream

import (
	"io"
	"os"
	"runtime"
	"syscall"
	"time"
)

// A Socket is one end of a pair. After a read it polls for a moment before it
// sleeps, since to wake a thread takes longer than most calls do.
type Socket struct {
	*os.File
	raw syscall.RawConn

	// The state of the one reader.
	attempt func(fd uintptr) bool
	buffer  []byte
	n       int
	err     error
	polled  bool // during this read
	misses  int  // polls in a row that found nothing
	rest    int  // reads to come that do not poll
}

const (
	pollTime = 50 * time.Microsecond
	// maxRest is the most reads between two polls, where polls keep finding nothing.
	maxRest = 1 << 6
	// sendBuffer is asked for so that a long message needs few turns. The system may give less.
	sendBuffer = 2 << 20
)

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

// Open takes over the descriptor of a socket.
func Open(fd int) (*Socket, error) {
	if _, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil {
		return nil, os.NewSyscallError("getsockopt", err)
	}
	if err := syscall.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	syscall.CloseOnExec(fd)
	_ = syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, sendBuffer)
	s := &Socket{File: os.NewFile(uintptr(fd), "module socket")}
	s.attempt = s.tryRead
	s.raw, _ = s.SyscallConn() // it fails only for a nil file
	return s, nil
}

// Read must not be called by two goroutines at once.
func (s *Socket) Read(p []byte) (int, error) {
	s.buffer, s.polled = p, false
	err := s.raw.Read(s.attempt)
	s.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case s.err != nil:
		return 0, os.NewSyscallError("read", s.err)
	case s.n == 0:
		return 0, io.EOF
	}
	return s.n, nil
}

// tryRead reports false if the reader must sleep until there is more.
func (s *Socket) tryRead(fd uintptr) bool {
	if s.polled {
		return s.read(fd)
	}
	s.polled = true
	if s.rest > 0 {
		s.rest--
		return s.read(fd)
	}
	for start := time.Now(); time.Since(start) < pollTime; {
		runtime.Gosched() // first, for the goroutines that the last read gave work
		if s.read(fd) {
			s.misses = 0
			return true
		}
	}
	s.rest = 1<<s.misses - 1
	if 1<<s.misses < maxRest {
		s.misses++
	}
	return false
}

func (s *Socket) read(fd uintptr) bool {
	for {
		s.n, s.err = syscall.Read(int(fd), s.buffer)
		if s.err != syscall.EINTR {
			return s.err != syscall.EAGAIN
		}
	}
}
