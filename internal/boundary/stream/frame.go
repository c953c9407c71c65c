package stream

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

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

func parseFrame(b []byte) (f frame, size uint32) {
	word := binary.LittleEndian.Uint32
	return frame{frameKind(word(b[4:])), word(b[8:]), word(b[12:])}, word(b)
}

type frameReader struct{ in *bufio.Reader }

func newFrameReader(socket io.Reader) frameReader {
	return frameReader{bufio.NewReaderSize(socket, bufferSize)}
}

// buffered reports whether more has come already.
func (r frameReader) buffered() bool { return r.in.Buffered() > 0 }

// requestIsNext reports whether the next frame is a request, and has come whole.
func (r frameReader) requestIsNext() bool {
	b, _ := r.in.Peek(r.in.Buffered())
	if len(b) < frameSize {
		return false
	}
	f, size := parseFrame(b)
	return f.kind == kindRequest && size <= uint32(len(b)-frameSize)
}

// next returns a frame and its message, which is never nil.
func (r frameReader) next() (frame, []byte, error) {
	head, err := r.in.Peek(frameSize)
	if err != nil {
		return frame{}, nil, err
	}
	f, size := parseFrame(head)
	if size > wire.MaxMessage || f.kind < kindRequest || f.kind > kindPing {
		return f, nil, fmt.Errorf("%w: a frame of kind %d and %d bytes", ErrProtocol, f.kind, size)
	}
	_, _ = r.in.Discard(frameSize) // they are buffered
	if size >= bufferSize {
		noteLongMessage(int(size))
	}
	message := make([]byte, size)
	_, err = io.ReadFull(r.in, message)
	return f, message, err
}
