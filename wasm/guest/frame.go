package guest

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/errs"
)

// A frame is a request from the host, and its reply. The host's numbers are trusted.
type frame struct {
	carrier
	wire.Header
	in  wire.Decoder
	out wire.Encoder // has the status at statusAt, and then the result

	served  bool // without a panic
	partial bool // out has a result, though there is an error
	err     error
}

func newFrame() *frame {
	f := &frame{in: wire.Decoder{Refs: handles{}}, out: wire.Encoder{Refs: handles{}, Lend: parallel}}
	f.out.Buf = make([]byte, statusAt+1, 512)
	return f
}

// serve leaves in f.out the answer to a request.
func (f *frame) serve(request []byte) {
	defer f.finish()
	f.Header.Read((*[wire.HeaderSize]byte)(request))
	f.in.Reset(request[wire.HeaderSize:])
	f.out.Buf = f.out.Buf[:statusAt+1]
	f.out.Buf[statusAt], f.served, f.partial = wire.ReplyResult, false, false
	var err error
	if s := shadowAt(f.Handle); f.Op == wire.OpCall && s != nil && s.frozen.Load() { // the short way
		err = f.method().serve(s.object, f.newContext(), f)
	} else {
		err = f.dispatch()
	}
	f.served = true
	if err != nil {
		f.err = err
	}
}

func (f *frame) method() *method { return classes[f.Class].methods[f.Member] }

// finish also keeps a panic from ending the module.
func (f *frame) finish() {
	if !f.served {
		f.panicked(recover())
	}
	if f.err != nil || f.out.Len() > wire.MaxMessage {
		f.writeError()
	}
}

func (f *frame) panicked(value any) {
	if value == nil {
		value = "the call ended its goroutine"
	}
	p := errs.Recovered(value)
	f.logPanic(p)
	f.err, f.partial = &errs.PanicError{Value: value}, false
}

// logPanic gives the host one record, under the object concerned if there is one.
func (f *frame) logPanic(p *errs.PanicError) {
	log := slog.New(logHandler{})
	switch s := shadowAt(f.Handle); {
	case f.Op == wire.OpBind, f.Op == wire.OpPlace, f.Op == wire.OpUpdate:
		// A process takes these on the goroutine that would have to read the host's reply.
		fmt.Fprintf(os.Stderr, "recovered from a %v\n%s", p, p.Stack)
		return
	case s != nil:
		log = kin.Logger(s.object)
	}
	log.Error("module panicked", "panic", p.Value, "stack", string(p.Stack))
}

func (f *frame) writeError() {
	err, origin := cmp.Or(f.err, wire.ErrTooLong), uint64(0)
	if hosts, ok := errors.AsType[*wire.Error](err); ok {
		origin = hosts.Origin
	}
	var result []byte
	if f.partial {
		result = f.out.Append(nil)[statusAt+1:]
	}
	f.out.Truncate(statusAt + 1)
	f.out.Buf[statusAt], f.err = wire.ReplyError, nil
	f.out.PutError(err, origin)
	if len(f.out.Buf)+len(result) > wire.MaxMessage {
		f.out.Buf = f.out.Buf[:statusAt+1]
		f.out.PutError(wire.ErrTooLong, 0)
	} else if f.partial {
		f.out.Buf = append(f.out.Buf, result...)
		f.out.Buf[statusAt] = wire.ReplyBoth
	}
}

// ReadInput and WriteOutput make a frame the bridge.Values of its method.

func (f *frame) ReadInput(p any) error {
	if s, ok := p.(*string); ok {
		return f.in.String(s)
	}
	return f.method().in.Get(&f.in, p)
}

func (f *frame) WriteOutput(p any, returned error) error {
	if returned != nil {
		f.partial = !reflect.ValueOf(p).Elem().IsZero() && f.method().out.Put(&f.out, p) == nil
		return returned
	}
	if s, ok := p.(*string); ok {
		return f.out.String(s)
	}
	return f.method().out.Put(&f.out, p)
}
