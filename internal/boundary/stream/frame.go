package stream

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/boundary/wire"
)

// A frame is what precedes each message: with its length, four little-endian words.
type frame struct {
	kind   frameKind
	id     uint32 // of a request, and of its reply or cancellation
	parent uint32 // the receiver's request that this one is made on behalf of, or 0
}

type frameKind uint32

const (
	kindRequest frameKind = iota + 1
	kindReply
	kindPost
	kindCancel
	kindPing // a request that gets an empty reply
)

const (
	frameSize  = 16
	bufferSize = 64 << 10 // a longer message is read and written in place
)

func (f frame) append(b []byte, size int) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(size)|uint64(f.kind)<<32)
	return binary.LittleEndian.AppendUint64(b, uint64(f.id)|uint64(f.parent)<<32)
}

type frameReader struct{ in *bufio.Reader }

func newFrameReader(socket io.Reader) frameReader {
	return frameReader{bufio.NewReaderSize(socket, bufferSize)}
}

// buffered reports whether more has come already.
func (r frameReader) buffered() bool { return r.in.Buffered() > 0 }

// next returns a frame and its message, which is never nil.
func (r frameReader) next() (frame, []byte, error) {
	head, err := r.in.Peek(frameSize)
	if err != nil {
		return frame{}, nil, err
	}
	word := binary.LittleEndian.Uint32
	size, f := word(head), frame{frameKind(word(head[4:])), word(head[8:]), word(head[12:])}
	if size > wire.MaxMessage || f.kind < kindRequest || f.kind > kindPing {
		return f, nil, fmt.Errorf("%w: a frame of kind %d and %d bytes", ErrProtocol, f.kind, size)
	}
	_, _ = r.in.Discard(frameSize) // they are buffered
	message := make([]byte, size)
	_, err = io.ReadFull(r.in, message)
	return f, message, err
}

// A writer lets senders share system calls: while one writes the others queue
// their frames, and it writes those too.
type writer struct {
	socket io.Writer
	fail   func(error)

	mu      sync.Mutex
	queued  []byte
	backlog atomic.Int64 // the length of queued

	writing sync.Mutex
	spare   []byte
	failed  bool
}

func (w *writer) queue(f frame, message []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queued = append(f.append(w.queued, len(message)), message...)
	w.backlog.Store(int64(len(w.queued)))
}

// send writes a frame, or leaves it to a sender that is writing. In a crowd it
// first lets the others run.
func (w *writer) send(f frame, message []byte, crowded bool) {
	if len(message) < bufferSize {
		w.queue(f, message)
		if crowded {
			runtime.Gosched()
		}
	} else {
		w.writing.Lock()
		w.write(f.append(w.take(), len(message)))
		w.writeOut(message)
		w.writing.Unlock()
	}
	w.flush()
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
	return b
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
