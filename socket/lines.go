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

const (
	maxLine  = 64 << 10 // on a connection, with its end
	maxBatch = 64       // a longer one would save little, and keep a successor waiting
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
	one := func(ctx context.Context, lines [][]byte) error { return handle(ctx, lines[0]) }
	return lineHandler{one, 1, kin.Logger(o)}.listen(o, network, address)
}

// LineBatches is [Lines] for a busy input. Each call has from 1 to 64 lines that
// arrived together, so that one [kin.Link.Use] can serve them all. It never waits
// for more. An error or panic of handle is logged, and no line is given again.
func LineBatches(o kin.Instance, network, address string, handle func(ctx context.Context, lines [][]byte) error) (net.Addr, error) {
	return lineHandler{handle, maxBatch, kin.Logger(o)}.listen(o, network, address)
}

type lineHandler struct {
	handle func(context.Context, [][]byte) error
	most   int // lines in a call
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
	spawn(c.owner, func(context.Context) error {
		for batch := make([][]byte, 0, h.most); ; {
			datagram, err := c.receiver.read()
			if err != nil {
				return err
			}
			for text := datagram.data; len(text) > 0; {
				text = h.deliver(text, batch, datagram.from)
			}
		}
	})
	return c.socket.addr, nil
}

// deliver makes one call with the first lines of text, and returns the rest. It
// lists them in batch, which is empty.
func (h lineHandler) deliver(text []byte, batch [][]byte, from net.Addr) (rest []byte) {
	for len(text) > 0 && len(batch) < h.most {
		line := text
		if end := bytes.IndexByte(text, '\n'); end >= 0 {
			line, text = text[:end], text[end+1:]
		} else {
			text = nil
		}
		if n := len(line); n > 0 && line[n-1] == '\r' {
			line = line[:n-1]
		}
		if len(line) > 0 {
			batch = append(batch, line)
		}
	}
	if len(batch) == 0 {
		return text
	}
	if err := errs.Protect(func() error { return h.handle(context.Background(), batch) }); err != nil {
		h.drop(from, err)
	}
	return text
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
	in, from, batch := bufio.NewReaderSize(conn, maxLine), conn.RemoteAddr(), make([][]byte, 0, maxBatch)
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
				unheld = port.Use(func(h lineHandler) error { text = h.deliver(text, batch, from); return nil })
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
