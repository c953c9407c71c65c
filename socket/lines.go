package socket

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/errs"
)

const (
	maxLine  = 64 << 10 // on a connection, with its end
	maxBatch = 4 << 10  // in bytes; a longer one would save little, and keep a successor waiting
)

// Lines calls handle with each line that arrives at an address, over connections
// or in datagrams, and returns the address that is bound. Call it from a realize
// hook. Connections pass to a successor that calls Lines too, even in mid-line.
//
// A line ends with LF or CRLF, or with its datagram or connection. It comes without
// that end, and is valid only during the call. Empty lines are skipped. Calls for
// one connection follow each other, and those for several overlap. The context is
// never cancelled, since a line that has been read must be delivered.
//
// An error or panic of handle is logged, and costs only that line. So does a line
// that exceeds 64 KiB on a connection, or whose connection breaks in its middle.
func Lines(o kin.Instance, network, address string, handle func(ctx context.Context, line []byte) error) (net.Addr, error) {
	one := func(ctx context.Context, b Batch) error {
		for line := range b.Lines() {
			return handle(ctx, line)
		}
		return nil
	}
	return lineHandler{one, 0, kin.Logger(o)}.listen(o, network, address)
}

// Batches is [Lines] for a busy input. Each call has lines that arrived together, up
// to 4 KiB of them, so that one [kin.Link.Use] can serve them all. It never waits
// for more.
//
// An error or panic of handle is logged. The lines that it leaves come in another
// call, unless it has taken none. So return when the target refuses a line: if the
// target has crashed, the next Use brings the others to its successor.
func Batches(o kin.Instance, network, address string, handle func(context.Context, Batch) error) (net.Addr, error) {
	return lineHandler{handle, maxBatch, kin.Logger(o)}.listen(o, network, address)
}

// A Batch is whole lines, as they arrived. It is valid only during the call that is given it.
type Batch struct {
	text  []byte
	taken *int // bytes
}

// Lines takes each line that is not empty, and yields it without its end.
func (b Batch) Lines() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.Lines(b.text[*b.taken:]) {
			end := len(line)
			*b.taken += end
			if line[end-1] == '\n' {
				end--
			}
			if end > 0 && line[end-1] == '\r' {
				end--
			}
			if end > 0 && !yield(line[:end]) {
				return
			}
		}
	}
}

type lineHandler struct {
	handle func(context.Context, Batch) error
	most   int // bytes in a batch of more than one line
	log    *slog.Logger
}

func (h lineHandler) listen(o kin.Instance, network, address string) (net.Addr, error) {
	if !carriesPackets[network] {
		return lineProtocol.Listen(o, network, address, h)
	}
	c, err := stake(o, request{network: network, address: address, packets: true})
	if err != nil {
		return nil, err
	}
	spawn(c.owner, func(ctx context.Context) error {
		for {
			datagram, err := c.receiver.read()
			if err != nil {
				return err
			}
			held := holdForState(ctx, c.owner)
			for text := datagram.data; len(text) > 0; {
				text = h.deliver(text, datagram.from)
			}
			if held {
				c.owner.Release()
			}
		}
	})
	return c.socket.addr, nil
}

// holdForState keeps a save or load of o from overlapping a call by a goroutine of o,
// and reports whether it took a reference. A swap needs none, as it ends the goroutine first.
func holdForState(ctx context.Context, o *kin.Object) bool {
	for {
		held, opened := kin.Seam(bridge.Key{}).HoldForState(o)
		if opened == nil {
			return held
		}
		select {
		case <-opened:
		case <-ctx.Done():
			return false
		}
	}
}

// deliver makes one call with the first lines of text, and returns the rest.
func (h lineHandler) deliver(text []byte, from net.Addr) (rest []byte) {
	length := len(text)
	if length > h.most {
		length = cmp.Or(bytes.LastIndexByte(text[:h.most], '\n')+1, bytes.IndexByte(text, '\n')+1, length)
	}
	b := Batch{text[:length], new(int)}
	if err := errs.Protect(func() error { return h.handle(context.Background(), b) }); err != nil {
		h.drop(from, err)
	}
	return text[cmp.Or(*b.taken, length):]
}

func (h lineHandler) drop(from net.Addr, err error) {
	h.log.Warn("dropped input", "from", fmt.Sprint(from), "err", err)
}

var lineProtocol = Protocol[lineHandler]{Serve: func(_ context.Context, port *Port[lineHandler]) error {
	for {
		conn, err := port.Accept()
		if err != nil {
			return err
		}
		go readLines(port, conn)
	}
}}

func readLines(port *Port[lineHandler], conn net.Conn) {
	defer conn.Close()
	in, from := bufio.NewReaderSize(conn, maxLine), conn.RemoteAddr()
	for {
		line, err := in.ReadSlice('\n')
		fault := err
		for err == bufio.ErrBufferFull {
			fault = fmt.Errorf("a line is longer than %d KiB", maxLine>>10)
			_, err = in.ReadSlice('\n')
		}
		if len(line) == 0 {
			return
		}
		var unheld error
		if fault != nil && fault != io.EOF {
			unheld = port.Use(func(h lineHandler) error { h.drop(from, fault); return nil })
			line = nil
		}
		// Each call asks anew who has the socket, so a successor gets the lines that are left.
		for _, text := range [...][]byte{line, bufferedLines(in)} {
			for len(text) > 0 && unheld == nil {
				unheld = port.Use(func(h lineHandler) error { text = h.deliver(text, from); return nil })
			}
		}
		if unheld != nil {
			port.receiver.socket.warnUnread(1)
		}
		if unheld != nil || err != nil {
			return
		}
	}
}

// bufferedLines takes the whole lines that can be had without waiting.
func bufferedLines(r *bufio.Reader) []byte {
	buffered, _ := r.Peek(r.Buffered())
	length := bytes.LastIndexByte(buffered, '\n') + 1
	r.Discard(length)
	return buffered[:length]
}
