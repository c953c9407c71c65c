package process

import (
	"bufio"
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/kin/kin/internal/boundary"
)

const (
	maxLine = 8 << 10 // a longer one is logged in pieces
	maxTail = 2 << 10 // of standard error, for the error of a crash

	// A program that prints more in a second waits for the next.
	linesPerSecond = 10_000
	bytesPerSecond = 4 << 20

	// drainTime is how long the pipes are read after the program has ended, in
	// case something that it started keeps them open.
	drainTime = 250 * time.Millisecond
)

// An output passes what a program prints to the log, and keeps the end of its standard error.
type output struct {
	log            *slog.Logger
	stdout, stderr *os.File // the program's ends
	pipes          []*os.File
	readers        sync.WaitGroup
	ended          chan struct{}

	mu        sync.Mutex
	tail      string
	lastWords string
}

func newOutput(log *slog.Logger) (*output, error) {
	o := &output{log: log, ended: make(chan struct{})}
	for _, theirs := range []**os.File{&o.stdout, &o.stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			o.started()
			return nil, err
		}
		*theirs, o.pipes = w, append(o.pipes, r)
		o.readers.Go(func() { o.read(r, theirs == &o.stderr) })
	}
	return o, nil
}

// started closes the ends that the program now has, or will never have.
func (o *output) started() {
	o.stdout.Close()
	o.stderr.Close()
}

func (o *output) read(pipe *os.File, keep bool) {
	defer pipe.Close()
	in := bufio.NewReaderSize(pipe, maxLine)
	var second time.Time
	var lines, size int
	for {
		line, err := in.ReadSlice('\n')
		if len(line) > 0 {
			text := string(line)
			if keep {
				o.keep(text)
			}
			o.log.Info("module printed", "text", strings.TrimSuffix(text, "\n"))
		}
		if err != nil && err != bufio.ErrBufferFull {
			return
		}
		if time.Since(second) > time.Second {
			second, lines, size = time.Now(), 0, 0
		}
		lines, size = lines+1, size+len(line)
		if lines > linesPerSecond || size > bytesPerSecond {
			select {
			case <-time.After(time.Second - time.Since(second)):
			case <-o.ended:
			}
		}
	}
}

func (o *output) keep(line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lastWords = cmp.Or(boundary.LastWords(line), o.lastWords)
	o.tail += line
	o.tail = o.tail[max(0, len(o.tail)-maxTail):]
}

// finish reads the rest, and adds to the reason for the program's end what it said of it.
func (o *output) finish(reason error) error {
	close(o.ended)
	done := make(chan struct{})
	go func() {
		o.readers.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(drainTime):
		for _, pipe := range o.pipes {
			pipe.Close()
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.lastWords != "" {
		reason = fmt.Errorf("%w after %.256q", reason, o.lastWords)
	}
	if tail := strings.TrimSpace(o.tail); tail != "" {
		reason = fmt.Errorf("%w; its standard error ends %q", reason, tail)
	}
	return reason
}
