package qmp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/kin/kin"
)

// A snapshot passes in pieces, so that no message is large and the server opens no
// file. Each session has at most one transfer, which a goroutine of its own serves.

var (
	stateSave  = NewCommand[saveArgs, statePiece]("kin-state-save")
	stateRead  = NewCommand[Empty, statePiece]("kin-state-read")
	stateLoad  = NewCommand[statePiece, Empty]("kin-state-load")
	stateWrite = NewCommand[statePiece, Empty]("kin-state-write")
)

type saveArgs struct {
	Path string `kin:",optional"`
}

type statePiece struct {
	Data []byte
	Last bool `kin:",optional"`
}

const (
	pieceSize = 256 << 10
	// piecesAhead is how far a save runs ahead of its client, so that the objects of
	// a small one resume at once.
	piecesAhead = 16
	// stallLimit is how long a transfer waits for its client.
	stallLimit = 5 * time.Second
)

var errStalled = fmt.Errorf("the client stalled for %v, so the transfer was abandoned", stallLimit)

// SaveState writes to w what [kin.SaveState] makes of the server's object at a path,
// or with "" of its whole tree. If w blocks for long, the server resumes its objects
// and the save fails. One client makes one transfer at a time.
func SaveState(ctx context.Context, c *Client, path string, w io.Writer) error {
	piece, err := stateSave.Call(ctx, c, saveArgs{path})
	for err == nil {
		if _, err := w.Write(piece.Data); err != nil || piece.Last {
			return err
		}
		piece, err = stateRead.Call(ctx, c, Empty{})
	}
	return err
}

// LoadState has the server do [kin.LoadState] with what r holds.
func LoadState(ctx context.Context, c *Client, r io.Reader) error {
	buf := make([]byte, pieceSize)
	for command := stateLoad; ; command = stateWrite {
		n, err := io.ReadFull(r, buf)
		last := err == io.EOF || err == io.ErrUnexpectedEOF
		if err != nil && !last {
			return err
		}
		if _, err := command.Call(ctx, c, statePiece{buf[:n], last}); err != nil || last {
			return err
		}
	}
}

// A transfer is a save or load under way. As an io.Writer or io.Reader it is that end of the pieces.
type transfer struct {
	saves  bool
	ctx    context.Context
	cancel context.CancelFunc
	pieces chan []byte
	unread []byte
	done   chan struct{}
	err    error // once it is done
}

func (s *Server) handleState(t tree) {
	stateSave.Handle(s, func(ctx context.Context, a saveArgs) (statePiece, error) {
		top, err := t.acquire(cmp.Or(a.Path, "/"), GenericError)
		if err != nil {
			return statePiece{}, err
		}
		top.Release() // a reference would keep it from getting quiet
		beginTransfer(ctx, true, func(tr *transfer) error {
			defer close(tr.pieces)
			w := bufio.NewWriterSize(tr, pieceSize)
			if err := kin.SaveState(tr.ctx, top, w); err != nil {
				return err
			}
			return w.Flush()
		})
		return readPiece(ctx, Empty{})
	})
	stateLoad.Handle(s, func(ctx context.Context, piece statePiece) (Empty, error) {
		beginTransfer(ctx, false, func(tr *transfer) error { return kin.LoadState(tr.ctx, t.root, tr) })
		return writePiece(ctx, piece)
	})
	stateRead.Handle(s, readPiece)
	stateWrite.Handle(s, writePiece)
}

// beginTransfer abandons the session's last transfer, and starts another.
func beginTransfer(ctx context.Context, saves bool, run func(*transfer) error) {
	c := sessionOf(ctx)
	c.endTransfer()
	tr := &transfer{saves: saves, pieces: make(chan []byte, piecesAhead), done: make(chan struct{})}
	tr.ctx, tr.cancel = context.WithCancel(ctx)
	c.transfer = tr
	go func() {
		defer close(tr.done)
		tr.err = run(tr)
	}()
}

// endTransfer cancels the transfer, if there is one, and waits for it.
func (c *session) endTransfer() {
	if tr := c.transfer; tr != nil {
		tr.cancel()
		<-tr.done
		c.transfer = nil
	}
}

func readPiece(ctx context.Context, _ Empty) (statePiece, error) {
	c := sessionOf(ctx)
	tr := c.transfer
	if tr == nil || !tr.saves {
		return statePiece{}, fmt.Errorf("no save is under way; %s begins one", stateSave.name)
	}
	if data, ok := <-tr.pieces; ok {
		return statePiece{Data: data}, nil
	}
	<-tr.done
	c.endTransfer()
	return statePiece{Last: true}, tr.err
}

func writePiece(ctx context.Context, piece statePiece) (Empty, error) {
	c := sessionOf(ctx)
	tr := c.transfer
	if tr == nil || tr.saves {
		return Empty{}, fmt.Errorf("no load is under way; %s begins one", stateLoad.name)
	}
	select {
	case tr.pieces <- piece.Data:
		if !piece.Last {
			return Empty{}, nil
		}
		close(tr.pieces)
		<-tr.done
	case <-tr.done:
	}
	c.endTransfer()
	return Empty{}, tr.err
}

func (tr *transfer) Write(b []byte) (int, error) {
	select {
	case tr.pieces <- append([]byte(nil), b...):
		return len(b), nil
	case <-tr.ctx.Done():
		return 0, context.Cause(tr.ctx)
	case <-time.After(stallLimit):
		return 0, errStalled
	}
}

// Read has no limit for a stall, as nothing is paused until all has been read.
func (tr *transfer) Read(b []byte) (int, error) {
	for len(tr.unread) == 0 {
		select {
		case data, ok := <-tr.pieces:
			if !ok {
				return 0, io.EOF
			}
			tr.unread = data
		case <-tr.ctx.Done():
			return 0, context.Cause(tr.ctx)
		}
	}
	n := copy(b, tr.unread)
	tr.unread = tr.unread[n:]
	return n, nil
}

// use is acquire for a command that may change the object's state. It waits while
// that is being carried to a successor, saved or loaded.
func (t tree) use(ctx context.Context, path string) (*kin.Object, error) {
	o, err := kin.AcquirePath(ctx, t.root, path)
	if errors.Is(err, kin.ErrNoObject) || errors.Is(err, kin.ErrAmbiguous) {
		return nil, &Error{DeviceNotFound, err.Error()}
	}
	return o, err
}
