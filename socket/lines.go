package socket

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// maxLine is the longest line of a connection, with its end.
const maxLine = 64 << 10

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
	h := lineHandler{handle, kin.Logger(o)}
	if !carriesPackets[network] {
		return lineProtocol.Listen(o, network, address, h)
	}
	c, err := stake(o, request{network: network, address: address, packets: true})
	if err != nil {
		return nil, err
	}
	spawn(c.owner, func(context.Context) error {
		for {
			datagram, err := c.receiver.read()
			if err != nil {
				return err
			}
			for line := range bytes.Lines(datagram.data) {
				h.deliver(line, datagram.from)
			}
		}
	})
	return c.socket.addr, nil
}

type lineHandler struct {
	handle func(context.Context, []byte) error
	log    *slog.Logger
}

func (h lineHandler) deliver(line []byte, from net.Addr) {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	if len(line) == 0 {
		return
	}
	if err := errs.Protect(func() error { return h.handle(context.Background(), line) }); err != nil {
		h.drop(from, err)
	}
}

func (h lineHandler) drop(from net.Addr, err error) {
	h.log.Warn("dropped a line", "from", fmt.Sprint(from), "err", err)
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
	lines, from := bufio.NewReaderSize(conn, maxLine), conn.RemoteAddr()
	for {
		line, err := lines.ReadSlice('\n')
		fault := err
		for err == bufio.ErrBufferFull {
			fault = fmt.Errorf("it is longer than %d KiB", maxLine>>10)
			_, err = lines.ReadSlice('\n')
		}
		if len(line) == 0 {
			return
		}
		unheld := port.use(func(h lineHandler, holder *claim) error {
			if fault == nil || fault == io.EOF {
				h.deliver(line, from)
			} else {
				h.drop(from, fault)
			}
			// One hold serves the lines that have arrived already, unless a successor is due.
			for port.receiver.holder.Load() == holder {
				next := bufferedLine(lines)
				if next == nil {
					break
				}
				h.deliver(next, from)
			}
			return nil
		})
		if unheld != nil {
			port.receiver.socket.warnUnread(1)
		}
		if unheld != nil || err != nil {
			return
		}
	}
}

// bufferedLine returns the next line if it can be had without waiting, or else nil.
func bufferedLine(r *bufio.Reader) []byte {
	buffered, _ := r.Peek(r.Buffered())
	length := bytes.IndexByte(buffered, '\n') + 1
	if length == 0 {
		return nil
	}
	r.Discard(length)
	return buffered[:length]
}
