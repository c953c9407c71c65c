//go:build !wasip1

package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/stream"
	"github.com/kin/kin/internal/boundary/wire"
)

// This is the guest's end of a process module. Each request runs on a goroutine
// of its own, and any goroutine may call the host.

const (
	parallel = true
	statusAt = 0 // in a reply
)

// conn is set before the first request is read.
var conn *stream.Conn

// A carrier is the transport's part of a frame.
type carrier struct {
	request *stream.Request
	cancel  context.CancelFunc
}

var spareFrames = sync.Pool{New: func() any { return newFrame() }}

func serveProcess() error {
	fd, err := strconv.Atoi(os.Getenv(stream.SocketVariable))
	if err != nil {
		return errors.New("this program is a kin module, which its host starts; name it under modules in a document, with exec")
	}
	os.Unsetenv(stream.SocketVariable) // the programs that it starts do not get the socket
	socket, err := stream.Open(fd)
	if err != nil {
		return fmt.Errorf("the socket to the host: %w", err)
	}
	// The host ends this program, in order, though a service manager signals all of
	// its processes at once. Unlike an ignored signal, a caught one is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	if err := stream.Greet(socket); err != nil {
		return err
	}
	conn = stream.New(socket, stream.Config{Serve: serveRequest, Posted: takePost, Broken: func(reason error) error { return reason }})
	conn.Run()
	if errors.Is(conn.Err(), stream.ErrProtocol) {
		return fmt.Errorf("the host: %w", conn.Err())
	}
	return nil
}

func serveRequest(r *stream.Request) {
	f := spareFrames.Get().(*frame)
	f.request, f.in.Owned = r, true
	defer func() { // even if the module's code ends the goroutine
		if f.cancel != nil {
			f.cancel()
		}
		r.Reply(f.out.Message)
		f.out.Truncate(statusAt + 1)
		f.carrier = carrier{}
		f.in.Forget()
		spareFrames.Put(f)
	}()
	f.serve(r.Body)
}

var postFrame = newFrame()

func takePost(message []byte) {
	postFrame.serve(message)
	postFrame.in.Forget()
}

func (f *frame) newContext() (ctx context.Context) {
	ctx, f.cancel = f.Lifetime.Limit(f.request)
	return ctx
}

// exchange sends a request to the host and returns the reply.
func exchange(ctx context.Context, request []byte) ([]byte, error) {
	return conn.Call(ctx, wire.Message{Buf: request}, boundary.Patient)
}

func tuneCollector(uint64) {}
