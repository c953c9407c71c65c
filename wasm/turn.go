package wasm

import (
	"context"
	"fmt"

	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/wasm/internal/sandbox"
)

// A turn is the right to talk to a guest and to use its module's tables.
type turn struct {
	*module
	*sandbox.Turn
}

// enter waits for a turn, and brings the guest up to date.
func (m *module) enter(ctx context.Context) (turn, error) {
	st, err := m.instance.Enter(ctx)
	if err != nil {
		return turn{}, m.blame(err)
	}
	t := turn{m, st}
	if m.outbox.pending.Load() {
		t.flush()
	}
	return t, nil
}

// leave also delivers what came for the guest meanwhile, as its senders did not wait.
func (t turn) leave() {
	if t.Leave(); t.outbox.pending.Load() {
		t.nudge()
	}
}

// call runs f with a turn, as a call that keeps the module loaded.
func (m *module) call(ctx context.Context, f func(turn) error) error {
	if m.kin.Enter() { // it is gone only while it stops
		defer m.kin.Exit()
	}
	t, err := m.enter(ctx)
	if err != nil {
		return err
	}
	defer t.leave()
	return f(t)
}

// blame names the module in an error that its code did not return itself.
func (m *module) blame(err error) error {
	if m.kin == nil || err == context.Canceled || err == context.DeadlineExceeded {
		return err
	}
	return fmt.Errorf("module %s: %w", m.manifest.ID, err)
}

// A message holds the buffers of one exchange.
type message struct {
	out wire.Encoder
	in  wire.Decoder
}

// maxSpare is the largest buffer that is kept for the next message.
const maxSpare = 1 << 20

func (m *module) newMessage() *message {
	if last := len(m.spare) - 1; last >= 0 {
		msg := m.spare[last]
		m.spare = m.spare[:last]
		return msg
	}
	return &message{wire.Encoder{Refs: &m.objects}, wire.Decoder{Refs: &m.objects}}
}

func (m *module) recycle(msg *message) {
	if cap(msg.out.Buf) <= maxSpare {
		msg.out.Buf, msg.in.Buf = msg.out.Buf[:0], nil
		m.spare = append(m.spare, msg)
	}
}

// ask sends a request, after introducing the objects that are new in it. Either
// function may be nil.
func (t turn) ask(h wire.Header, write func(*wire.Encoder) error, read func(*wire.Decoder) error) error {
	msg := t.newMessage()
	defer t.recycle(msg)
	if msg.out.Buf = h.Append(msg.out.Buf); write != nil {
		if err := write(&msg.out); err != nil {
			return t.blame(err)
		}
	}
	if h.Op != wire.OpBind && len(t.objects.strangers) > 0 {
		t.introduce()
	}
	reply, err := t.Exchange(msg.out.Buf)
	if err != nil {
		return t.blame(err)
	}
	d := &msg.in
	if d.Reset(reply); d.GetBool() {
		return t.lent.reclaim(d.GetError())
	}
	if read != nil {
		err = read(d)
	}
	if err == nil {
		err = d.End()
	}
	if err != nil {
		return t.blame(err)
	}
	return nil
}

// lentErrors are the latest errors that the host has returned to the guest, so
// that one which comes back is itself again.
type lentErrors struct {
	recent [64]error
	count  uint64
}

func (l *lentErrors) lend(err error) (origin uint64) {
	l.count++
	l.recent[l.count%uint64(len(l.recent))] = err
	return l.count
}

func (l *lentErrors) reclaim(err error) error {
	if e, ok := err.(*wire.Error); ok && e.Origin != 0 && l.count-e.Origin < uint64(len(l.recent)) {
		if e.Original = l.recent[e.Origin%uint64(len(l.recent))]; e.Original != nil && e.Original.Error() == e.Error() {
			return e.Original
		}
	}
	return err
}
