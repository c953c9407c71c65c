package host

import (
	"context"
	"fmt"
	"sync"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
)

// A turn is one caller's conversation with a guest.
type turn struct {
	*guest
	boundary.Call
}

// enter begins a turn, and brings the guest up to date.
func (g *guest) enter(ctx context.Context) (turn, error) {
	c, err := g.transport.Begin(ctx)
	if err != nil {
		return turn{}, g.blame(err)
	}
	t := turn{g, c}
	if g.outbox.pending.Load() {
		t.flush()
	}
	return t, nil
}

// leave also delivers what came for the guest meanwhile, as its senders did not wait.
func (t turn) leave() {
	t.End()
	if t.outbox.pending.Load() {
		t.nudge()
	}
}

func (g *guest) inTurn(ctx context.Context, f func(turn) error) error {
	t, err := g.enter(ctx)
	if err != nil {
		return err
	}
	defer t.leave()
	return f(t)
}

// call is inTurn, as a call that keeps the module loaded.
func (g *guest) call(ctx context.Context, f func(turn) error) error {
	if g.kin.Enter() { // it is gone only while it stops
		defer g.kin.Exit()
	}
	return g.inTurn(ctx, f)
}

// blame names the module in an error that its code did not return itself.
func (m *Module) blame(err error) error {
	if !m.registered.Load() || err == context.Canceled || err == context.DeadlineExceeded {
		return err
	}
	return fmt.Errorf("module %s: %w", m.manifest.ID, err)
}

// A message holds the buffers of one exchange.
type message struct {
	out wire.Encoder
	in  wire.Decoder
}

var spareMessages = sync.Pool{New: func() any { return new(message) }}

func newMessage(h wire.Header, refs wire.Refs) *message {
	msg := spareMessages.Get().(*message)
	msg.out.Buf, msg.out.Refs, msg.in.Refs = h.Append(msg.out.Buf), refs, refs
	return msg
}

func (msg *message) recycle() {
	msg.out.Truncate(0)
	msg.in, msg.out.Refs, msg.out.Lend = wire.Decoder{}, nil, false
	spareMessages.Put(msg)
}

// ask sends a request, after introducing the objects that are new in it. Either
// function may be nil. Read is also called if the guest gives a result with its error.
func (t turn) ask(h wire.Header, wait boundary.Wait, write func(*wire.Encoder) error, read func(*wire.Decoder) error) error {
	msg := newMessage(h, t.guest)
	defer msg.recycle()
	if msg.out.Lend = true; write != nil {
		if err := write(&msg.out); err != nil {
			return t.blame(err)
		}
	}
	if t.objects.unintroduced.Load() {
		t.edit(nil)
	}
	reply, err := t.Exchange(msg.out.Message, wait)
	if err != nil {
		return t.blame(err)
	}
	return t.readReply(&msg.in, reply, read)
}

func (t turn) readReply(d *wire.Decoder, reply []byte, read func(*wire.Decoder) error) (returned error) {
	d.Reset(reply)
	d.Owned = t.transport.Parallel()
	status := d.GetBelow(wire.ReplyBoth + 1)
	if status != wire.ReplyResult {
		returned = t.lent.reclaim(d.GetError())
	}
	if status == wire.ReplyError {
		return returned
	}
	var err error
	if read != nil {
		err = read(d)
	}
	if err == nil {
		err = d.End()
	}
	if err != nil {
		return t.blame(err)
	}
	return returned
}

// lentErrors are the latest errors that the host has returned to the guest, so
// that one which comes back is itself again.
type lentErrors struct {
	mu     sync.Mutex
	recent [256]error
	count  uint64
}

func (l *lentErrors) lend(err error) (origin uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
	l.recent[l.count%uint64(len(l.recent))] = err
	return l.count
}

func (l *lentErrors) lent(origin uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if origin == 0 || l.count-origin >= uint64(len(l.recent)) {
		return nil
	}
	return l.recent[origin%uint64(len(l.recent))]
}

func (l *lentErrors) reclaim(err error) error {
	e, ok := err.(*wire.Error)
	if !ok {
		return err
	}
	e.Original = l.lent(e.Origin)
	if e.Original != nil && e.Original.Error() == e.Error() {
		return e.Original
	}
	return err
}

func (l *lentErrors) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.recent[:])
}
