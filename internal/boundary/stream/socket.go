package stream

import (
	"io"
	"os"
	"runtime"
	"syscall"
	"time"
)

// A Socket is one end of a pair. A read polls for a moment before it sleeps, since
// to wake a thread takes longer than most calls do. For the same reason it is
// unknown to Go's poller, which would wake a thread for every message.
type Socket struct {
	file *os.File
	raw  syscall.RawConn

	// The rest belongs to the one reader.

	// Alone says that no goroutine is waiting for the reader's processor.
	Alone bool

	poll   func(fd uintptr)
	buffer []byte
	n      int
	found  bool
	misses int // polls in a row that found nothing
	skips  int // reads to come that do not poll
}

const (
	pollTime = 50 * time.Microsecond
	// After each poll in a row that finds nothing, twice as many reads do without, up to 1<<maxMisses.
	maxMisses = 6
)

func newSocket(fd int) *Socket {
	s := &Socket{file: os.NewFile(uintptr(fd), "module socket")}
	s.raw, _ = s.file.SyscallConn() // it fails only for a nil file
	s.poll = s.pollFor
	return s
}

// Read must not be called by two goroutines at once.
func (s *Socket) Read(p []byte) (int, error) {
	if !s.Alone {
		runtime.Gosched() // a thread that sleeps in a read keeps its processor for a while
	}
	if s.skips > 0 {
		s.skips--
		return s.file.Read(p)
	}
	s.buffer, s.found = p, false
	err := s.raw.Control(s.poll)
	s.buffer = nil
	switch {
	case err != nil:
		return 0, err
	case s.found && s.n == 0:
		return 0, io.EOF
	case s.found:
		s.misses = 0
		return s.n, nil
	}
	s.skips, s.misses = 1<<s.misses-1, min(s.misses+1, maxMisses)
	return s.file.Read(p)
}

func (s *Socket) pollFor(fd uintptr) {
	for start := time.Since(epoch); time.Since(epoch)-start < pollTime; {
		if s.n, s.found = readNow(fd, s.buffer); s.found {
			return
		}
		if !s.Alone {
			runtime.Gosched()
		}
	}
}

func (s *Socket) Write(p []byte) (int, error) { return s.file.Write(p) }

// Shutdown ends all reads and writes, once what has arrived is read.
func (s *Socket) Shutdown() { _ = s.raw.Control(shutdown) } // it fails once closed

// Close also ends the reads and writes that are under way.
func (s *Socket) Close() error {
	s.Shutdown()
	return s.file.Close()
}
