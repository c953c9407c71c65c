package guest

import (
	"unsafe"

	"github.com/kin/kin/internal/boundary/wire"
)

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
	f.serve(size)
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
func exchange(request []byte) []byte {
	size := importCall(address(request), uint32(len(request)), uint32(cap(request)))
	if size <= uint32(cap(request)) {
		return request[:size]
	}
	reply := make([]byte, size)
	importReply(address(reply))
	return reply
}

func contextState(depth uint32) uint32 { return importDone(depth) }
