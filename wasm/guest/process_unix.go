//go:build unix

package guest

import (
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/kin/kin/internal/boundary/stream"
)

// openSocket also leaves it to the host to end this program, in order. A service
// manager sends its signal to all of a service's processes at once.
func openSocket(fd int) (io.ReadWriteCloser, error) {
	// Unlike an ignored signal, a caught one is not so in the programs that it starts.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	return stream.Open(fd)
}
