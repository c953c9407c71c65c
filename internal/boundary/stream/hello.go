package stream

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/kin/kin/internal/boundary/wire"
)

// SocketVariable is the environment variable in which a host gives a process
// module the descriptor of its end of the socket.
const SocketVariable = "KIN_MODULE_FD"

const hello = "\x00kin module\n"

// Greet sends what a guest says first: that it is a module, and of which version.
func Greet(w io.Writer) error {
	_, err := w.Write(binary.LittleEndian.AppendUint32([]byte(hello), wire.Version))
	return err
}

// ReadGreeting returns the version of a guest.
func ReadGreeting(r io.Reader) (version int, err error) {
	var b [len(hello) + 4]byte
	n, err := io.ReadFull(r, b[:])
	if known := min(n, len(hello)); string(b[:known]) != hello[:known] {
		return 0, fmt.Errorf("%w: it began with %q", ErrProtocol, b[:n])
	} else if err != nil {
		return 0, err
	}
	v := binary.LittleEndian.Uint32(b[len(hello):])
	if err := wire.CheckVersion(v); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrProtocol, err)
	}
	if v == 1 {
		return 0, fmt.Errorf("%w: version 1 of the module boundary has no processes", ErrProtocol)
	}
	return int(v), nil
}
