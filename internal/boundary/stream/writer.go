package stream

import (
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/boundary/wire"
)

// A writer lets senders share system calls: while one writes the others queue
// their frames, and it writes those too.
type writer struct {
	socket io.Writer
	fail   func(error)

	mu       sync.Mutex
	queued   []byte
	frames   int          // in queued
	promised bool         // a sender has yielded, and will write them
	backlog  atomic.Int64 // the length of queued

	writing sync.Mutex
	spare   []byte
	failed  bool
}

// An urgency says how long a frame may wait for others to share its write.
type urgency uint8

const (
	now   urgency = iota
	soon          // until the goroutines that can run have had a turn
	later         // until the sender flushes, or someone writes
)

// maxBatch is how many frames wait for each other at most. With more, the two ends
// would take turns instead of working at the same time.
const maxBatch = 16

// send writes a frame, or leaves it to another sender or a later flush.
func (w *writer) send(f frame, message wire.Message, u urgency) {
	if message.Len() >= bufferSize {
		w.writing.Lock()
		w.writeLong(f, message)
		w.writing.Unlock()
	} else if full, promised := w.queue(f, message, u == soon); !full && u != now {
		if promised || u == later {
			return
		}
		runtime.Gosched()
	}
	w.flush()
}

// queue reports whether the batch is full, and whether another has promised to write it.
func (w *writer) queue(f frame, message wire.Message, promise bool) (full, promised bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queued = message.Append(f.append(w.queued, message.Len()))
	w.backlog.Store(int64(len(w.queued)))
	w.frames++
	promised, w.promised = w.promised, w.promised || promise
	return w.frames >= maxBatch, promised
}

func (w *writer) flush() {
	for w.backlog.Load() > 0 && w.writing.TryLock() {
		w.write(w.take())
		w.writing.Unlock()
	}
}

// awaitRoom waits while the queue is long.
func (w *writer) awaitRoom() {
	if w.backlog.Load() > 16*bufferSize {
		w.writing.Lock()
		w.write(w.take())
		w.writing.Unlock()
	}
}

// The rest needs w.writing.

func (w *writer) take() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	b := w.queued
	w.queued, w.spare = w.spare, nil
	w.backlog.Store(0)
	w.frames, w.promised = 0, false
	return b
}

// writeLong writes what is queued and then a frame, whose long parts it does not copy.
func (w *writer) writeLong(f frame, message wire.Message) {
	b := f.append(w.take(), message.Len())
	for part := range message.Parts {
		if len(part) < bufferSize {
			b = append(b, part...)
			continue
		}
		w.writeOut(b)
		w.writeOut(part)
		b = b[:0]
	}
	w.write(b)
}

// write writes a buffer that came from take, and keeps it for another time.
func (w *writer) write(b []byte) {
	w.writeOut(b)
	if cap(b) <= 4*bufferSize {
		w.spare = b[:0]
	}
}

func (w *writer) writeOut(b []byte) {
	if w.failed || len(b) == 0 {
		return
	}
	if _, err := w.socket.Write(b); err != nil {
		w.failed = true
		w.fail(err)
	}
}
