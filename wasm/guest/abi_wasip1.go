package guest

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"unsafe"

	"github.com/kin/kin/internal/boundary/wire"
)

// This is the guest's end of the sandbox. It has one thread, and takes one call
// at a time, though calls nest.
//
// The path of a call is kept to a few small functions. In WebAssembly Go pays
// dearly for each call and for each store of a pointer.

const (
	parallel = false
	statusAt = 1 // in a reply, after the depth
)

// A carrier is the transport's part of a frame. There is one for each depth of nesting.
type carrier struct {
	depth uint32
	inbox []byte

	// Contexts are allocated together, which takes a fifth off a small call.
	contexts   *[64]callContext
	used       int
	hasContext bool // the request has the last one used
}

var (
	frames   []*frame
	requests uint
)

func frameAt(depth uint32) *frame {
	for uint32(len(frames)) <= depth {
		f := newFrame()
		f.depth, f.out.Buf[0] = uint32(len(frames)), byte(len(frames))
		frames = append(frames, f)
	}
	return frames[depth]
}

// tuneCollector trades memory for time, since the collector has no thread of its
// own here, until the heap nears the module's limit.
func tuneCollector(limit uint64) {
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(int64(limit / 2))
}

func serveProcess() error {
	return errors.New("a command, not a module: build it with -buildmode=c-shared")
}

// The host reads and writes a buffer only during the call that names it, or
// while a frame keeps it alive, and Go's collector does not move the heap.

func address(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

//go:wasmexport kin_version
func exportVersion() uint32 { return wire.Version }

//go:wasmexport kin_buffer
func exportBuffer(depth, size uint32) unsafe.Pointer {
	f := frameAt(depth)
	f.inbox = make([]byte, size)
	return address(f.inbox)
}

//go:wasmexport kin_call
func exportCall(depth, size uint32) uint64 {
	f := frames[depth]
	f.serve(f.inbox[:size])
	if f.hasContext {
		f.endContext()
	}
	// Other goroutines, the collector's among them, run only when this one lets them.
	requests++
	if requests%256 == 0 && depth == 0 {
		runtime.Gosched()
	}
	reply := f.out.Buf
	return uint64(uintptr(address(reply)))<<32 | uint64(len(reply))
}

//go:wasmimport kin call
func importCall(buffer unsafe.Pointer, size, room uint32) uint32

//go:wasmimport kin reply
func importReply(buffer unsafe.Pointer)

//go:wasmimport kin done
func importDone(depth uint32) uint32

// exchange sends a request to the host and returns the reply, which may overwrite it.
func exchange(_ context.Context, request []byte) ([]byte, error) {
	size := importCall(address(request), uint32(len(request)), uint32(cap(request)))
	if size <= uint32(cap(request)) {
		return request[:size], nil
	}
	reply := make([]byte, size)
	importReply(address(reply))
	return reply, nil
}

func contextState(depth uint32) uint32 { return importDone(depth) }
