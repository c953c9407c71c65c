package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"reflect"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// A request is one from the guest, whose words are not trusted. It must be read
// to its end before out, and the guest's tables may not be used inside out.
type request struct {
	turn
	wire.Header
	in     wire.Decoder
	reply  wire.Encoder
	shadow *shadow // that it is about
	result bool    // the reply has one, even if there is an error
}

// Serve answers a request of the guest's.
func (g *guest) Serve(c boundary.Call, data []byte) []byte {
	r := &request{turn: turn{g, c}, in: wire.Decoder{Buf: data, Refs: g}}
	r.reply = wire.Encoder{Message: wire.Message{Buf: make([]byte, 1, 128)}, Refs: g}
	if !g.ready.Load() {
		r.fail(errNotLoaded)
		return r.reply.Buf
	}
	r.in.Owned = g.transport.Parallel()
	if err := errs.Protect(r.dispatch); err != nil {
		r.fail(err)
	}
	if len(r.reply.Buf) > wire.MaxMessage {
		r.result = false
		r.fail(wire.ErrTooLong)
	}
	// The guest must see what its request has changed, and the objects in the reply.
	if g.outbox.pending.Load() || g.objects.unintroduced.Load() {
		c.Out(func(ctx context.Context) {
			_ = g.inTurn(context.WithoutCancel(ctx), func(t turn) error { t.edit(nil); return nil })
		})
	}
	return r.reply.Buf
}

var errNotLoaded = fmt.Errorf("%w: the module is not loaded yet", kin.ErrState)

func (r *request) fail(err error) {
	var e wire.Encoder
	e.PutUint(wire.ReplyError)
	e.PutError(err, r.lent.lend(err))
	if r.result {
		e.Buf = append(e.Buf, r.reply.Buf[1:]...)
		e.Buf[0] = wire.ReplyBoth
	}
	r.reply.Buf = e.Buf
}

func (r *request) dispatch() (err error) {
	if len(r.in.Buf) < wire.HeaderSize {
		return wire.ErrMalformed
	}
	r.Header.Read((*[wire.HeaderSize]byte)(r.in.Buf))
	r.in.Buf = r.in.Buf[wire.HeaderSize:]
	switch {
	case r.Op == wire.OpLog && r.Header.Handle == 0:
		return r.writeLog()
	case r.Op == wire.OpNew:
		return r.create()
	}
	if r.shadow, err = r.lookup(uint64(r.Header.Handle)); err != nil {
		return err
	}
	switch r.Op {
	case wire.OpSend:
		return r.send()
	case wire.OpStore:
		return r.store()
	case wire.OpPropose:
		return r.propose()
	case wire.OpObserve:
		return r.observe()
	case wire.OpChanged:
		return r.changed()
	case wire.OpCount:
		return r.count()
	case wire.OpGet:
		return r.get()
	case wire.OpSet:
		return r.set()
	case wire.OpRetain:
		return r.retain()
	case wire.OpRelease:
		return r.release()
	case wire.OpAcquire:
		return r.acquire()
	case wire.OpSuccessor:
		return r.successor()
	case wire.OpLog:
		return r.writeLog()
	case wire.OpCallback:
		return r.callback()
	case wire.OpHealth:
		return r.health()
	case wire.OpSetHealth:
		return r.setHealth()
	case wire.OpDraining:
		return r.draining()
	case wire.OpAdd:
		return r.add()
	case wire.OpRemove:
		return r.remove()
	case wire.OpFind:
		return r.find()
	case wire.OpAsk:
		return r.answer()
	case wire.OpService:
		return r.service()
	}
	return fmt.Errorf("request %d: %w", r.Op, errors.ErrUnsupported)
}

// out runs the host's code for the guest. A panic becomes an error, since it
// would otherwise skip the guest's deferred calls.
func (r *request) out(f func(context.Context) error) error { return r.runBy(r.Out, f) }

func (r *request) runBy(out func(func(context.Context)), f func(context.Context) error) (err error) {
	if err := r.in.End(); err != nil {
		return err
	}
	out(func(ctx context.Context) {
		err = errs.Protect(func() error { return f(ctx) })
	})
	return err
}

// await is out for code that waits for the life cycle, for as long as the guest's context says.
func (r *request) await(f func(context.Context) error) error { return r.runBy(r.Await, r.limited(f)) }

// limited gives f's context the lifetime of the guest's.
func (r *request) limited(f func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := r.Lifetime.Limit(ctx)
		defer cancel()
		return f(ctx)
	}
}

// denied refuses what only a trusted guest may do.
func denied(format string, args ...any) error {
	return fmt.Errorf("%w: a sandboxed module cannot %s", fs.ErrPermission, fmt.Sprintf(format, args...))
}

var untyped = &signature{in: wire.Untyped, out: wire.Untyped}

func (r *request) send() error {
	o, inherited, name := r.shadow.object, r.in.GetBool(), r.in.GetString()
	sig, err := r.signatureOf(name, r.in.GetBytes())
	if err != nil {
		return err
	}
	if inherited && !r.shadow.own() {
		return fmt.Errorf("%w: a module can call Super only on its own objects", kin.ErrType)
	}
	in, err := r.in.GetValue(sig.in)
	if err != nil {
		return err
	}
	var out any
	err = r.out(r.limited(func(ctx context.Context) (err error) {
		if inherited {
			out, err = root.CallInherited(ctx, r.shadow.base, o, name, in)
		} else {
			out, err = kin.Call(ctx, o, name, in)
		}
		return err
	}))
	switch {
	case err == nil:
		return r.putOutput(name, sig, out)
	case out != nil && !reflect.ValueOf(out).IsZero() && r.transport.Version() > 1:
		r.result = r.putOutput(name, sig, out) == nil
	}
	return err
}

func (r *request) putOutput(name string, sig *signature, out any) (err error) {
	if t := reflect.TypeOf(out); t != nil && !t.AssignableTo(sig.out.Type.Go()) { // a class with types of its own for this signature
		info, _ := r.shadow.object.Class().Method(name)
		if info.Selector == nil {
			return fmt.Errorf("%w: method %q returned a %v", kin.ErrType, name, t)
		}
		if sig, err = matchSignature(info.Selector, sig.spelling); err != nil {
			return err
		}
	}
	return r.reply.PutValue(sig.out, out)
}

// signatureOf returns the types of a method that the guest sends.
func (r *request) signatureOf(name string, spelling []byte) (*signature, error) {
	if len(spelling) == 0 {
		return untyped, r.in.Err
	}
	r.tables.Lock()
	defer r.tables.Unlock()
	if sig := r.signatures[name]; sig != nil && sig.spelling == string(spelling) {
		return sig, nil
	}
	info, _ := r.shadow.object.Class().Method(name)
	if info.Selector == nil {
		return nil, wire.ErrUntyped
	}
	sig, err := matchSignature(info.Selector, string(spelling))
	if err == nil {
		r.signatures[name] = sig
	}
	return sig, err
}

func (r *request) writeLog() error {
	var level int64
	var attrs []wire.Attr
	_ = r.in.Int(&level) // the next read reports it
	text := r.in.GetString()
	if err := visit.Value(&r.in, &attrs); err != nil {
		return err
	}
	return r.out(func(ctx context.Context) error {
		log := r.cfg.Log
		if r.shadow != nil {
			log = kin.Logger(r.shadow.object)
			if len(attrs) > 0 && attrs[0].Key == "path" { // the host's logger has it, and files the record under it
				attrs = attrs[1:]
			}
		}
		if !log.Enabled(ctx, slog.Level(level)) {
			return nil
		}
		record := slog.NewRecord(time.Now(), slog.Level(level), text, 0)
		for _, a := range attrs {
			record.AddAttrs(slog.Any(a.Key, a.Value))
		}
		return log.Handler().Handle(ctx, record)
	})
}
