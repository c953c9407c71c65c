//go:build wasip1

// This guest speaks the bare boundary. A request is a command's letter and its argument.
package main

import (
	"os"
	"strconv"
	"time"
	"unsafe"
)

func main() {}

var inbox, outbox [128][]byte

func address(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

//go:wasmimport kin call
func hostCall(buffer unsafe.Pointer, size, room uint32) uint32

//go:wasmimport kin reply
func hostReply(buffer unsafe.Pointer)

//go:wasmimport kin done
func hostDone(depth uint32) uint32

//go:wasmexport kin_version
func version() uint32 { return 1 }

//go:wasmexport kin_buffer
func buffer(depth, size uint32) unsafe.Pointer {
	inbox[depth] = make([]byte, size)
	return address(inbox[depth])
}

//go:wasmexport kin_call
func call(depth, size uint32) uint64 {
	reply := append([]byte{byte(depth)}, serve(depth, inbox[depth][0], inbox[depth][1:size])...)
	outbox[depth] = reply
	return uint64(uintptr(address(reply)))<<32 | uint64(len(reply))
}

//go:wasmimport wasi_snapshot_preview1 random_get
func randomGet(buffer unsafe.Pointer, size uint32) uint32

// descend takes little of the guest's memory for each call, and more of the engine's stack.
func descend(n int) int {
	if n == 0 {
		return 0
	}
	return descend(n-1) + 1
}

var hoard [][]byte

func serve(depth uint32, command byte, arg []byte) []byte {
	switch command {
	case 'h': // ask the host
		size := hostCall(address(arg), uint32(len(arg)), 0)
		arg = make([]byte, size)
		hostReply(address(arg))
	case 'c': // wait for cancellation
		for hostDone(depth) == 0 {
			time.Sleep(time.Millisecond)
		}
	case 'l':
		for {
		}
	case 'r': // spend the time in the host
		for random := make([]byte, 1<<20); ; {
			randomGet(address(random), uint32(len(random)))
		}
	case 's':
		depth, _ := strconv.Atoi(string(arg))
		return strconv.AppendInt(nil, int64(descend(depth)), 10)
	case 'z':
		time.Sleep(time.Hour)
	case 'm':
		for {
			hoard = append(hoard, make([]byte, 4<<20))
		}
	case 'p':
		panic(string(arg))
	case 'x':
		os.Exit(3)
	case 'w':
		println(string(arg))
	case 'o': // look outside
		_, err := os.ReadDir("/")
		if err == nil || len(os.Environ()) > 0 {
			return []byte("open")
		}
		return []byte("closed")
	case 't':
		return []byte(time.Now().UTC().Format(time.RFC3339))
	}
	return arg
}
