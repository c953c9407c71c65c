// This program is no module, in the way that its argument says.
package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"time"

	"github.com/kin/kin/internal/boundary/stream"
)

func main() {
	socket := os.NewFile(3, "host")
	frame := func(size, kind, id uint32) []byte {
		b, _ := binary.Append(nil, binary.LittleEndian, [4]uint32{size, kind, id})
		return b
	}
	switch os.Args[1] {
	case "quits":
		fmt.Fprintln(os.Stderr, "usage: impostor")
		return
	case "babbles":
		fmt.Fprintln(socket, "HTTP/1.1 200 OK, and so on")
	case "prints":
		for {
			fmt.Println("y")
		}
	case "boasts":
		stream.Greet(socket)
		socket.Write(frame(1<<31, 2, 1))
	case "answers unasked":
		stream.Greet(socket)
		socket.Write(frame(0, 2, 77))
	case "floods": // and reads no reply
		stream.Greet(socket)
		for id := uint32(1); ; id++ {
			socket.Write(frame(0, 1, id))
		}
	case "greets":
		stream.Greet(socket)
	}
	time.Sleep(time.Hour)
}
