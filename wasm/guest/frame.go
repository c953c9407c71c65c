//go:build wasip1

package guest

import (
	"cmp"
	"errors"
	"reflect"
	"runtime"
	"runtime/debug"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

// A guest has one thread, and its goroutines switch only when they block, so
// this package's state needs no lock.

// A frame is a request from the host. There is one for each depth of nesting.
type frame struct {
	wire.Header
	depth uint32
	inbox []byte
	in    wire.Decoder
	out   wire.Encoder // starts with the depth and the status

	served bool // without a panic
	err    error

	// Contexts are allocated together, which takes a fifth off a small call.
	contexts   *[64]callContext
	used       int
	hasContext bool // the request has the last one used
}

var frames []*frame

func frameAt(depth uint32) *frame {
	for uint32(len(frames)) <= depth {
		frames = append(frames, &frame{depth: uint32(len(frames)), in: wire.Decoder{Refs: handles{}}, out: wire.Encoder{Buf: []byte{byte(len(frames)), 0}, Refs: handles{}}})
	}
	return frames[depth]
}

// The path of a call is kept to a few small functions. In WebAssembly Go pays
// dearly for each call and for each store of a pointer.

// serve leaves in f.out the answer to the request in the inbox.
func (f *frame) serve(size uint32) {
	defer f.finish()
	f.Header.Read((*[wire.HeaderSize]byte)(f.inbox))
	f.in.Reset(f.inbox[wire.HeaderSize:size])
	f.out.Buf = f.out.Buf[:2]
	f.out.Buf[1], f.served = 0, false
	var err error
	if f.Op != wire.OpCall {
		err = f.dispatch()
	} else if s := shadows[f.Handle]; s.frozen {
		err = f.method().serve(s.object, f.newContext(), f)
	} else {
		err = f.callUnfrozen(s)
	}
	if f.served = true; err != nil {
		f.err = err
	}
}

func (f *frame) method() *method { return classes[f.Class].methods[f.Member] }

func (f *frame) callUnfrozen(s *shadow) error {
	return cmp.Or(f.method().serve(s.object, f.newContext(), f), s.pushPlain())
}

// finish also keeps a panic from ending the module.
func (f *frame) finish() {
	if !f.served {
		f.panicked(recover())
	}
	if f.hasContext {
		c := &f.contexts[f.used-1]
		if f.hasContext = false; c.waiting != nil {
			c.finish()
		} else if c.state == wire.Running {
			c.state = wire.Canceled
		}
	}
	if f.err != nil || len(f.out.Buf) > wire.MaxMessage {
		f.writeError()
	}
	// Other goroutines, the collector's among them, run only when this one lets them.
	if requests++; requests%256 == 0 && f.depth == 0 {
		runtime.Gosched()
	}
}

var requests uint

func (f *frame) panicked(value any) {
	f.err = &kin.PanicError{Value: value}
	println(f.err.Error(), "[recovered]\n"+string(debug.Stack()))
}

func (f *frame) writeError() {
	err, origin := cmp.Or(f.err, wire.ErrTooLong), uint64(0)
	if hosts, ok := errors.AsType[*wire.Error](err); ok {
		origin = hosts.Origin
	}
	f.out.Buf, f.err = append(f.out.Buf[:1], 1), nil
	f.out.PutError(err, origin)
}

// ReadInput and WriteOutput make a frame the bridge.Values of its method. Strings
// and bytes skip reflection, which is slow here.

func (f *frame) ReadInput(p any) error {
	if s, ok := p.(*string); ok {
		return f.in.String(s)
	}
	return cross(&f.in, f.method().in, p)
}

func (f *frame) WriteOutput(p any) error {
	if s, ok := p.(*string); ok {
		return f.out.String(s)
	}
	return cross(&f.out, f.method().out, p)
}

func cross(v visit.Visitor, t *visit.Type, p any) error {
	if b, ok := p.(*[]byte); ok {
		return v.Bytes(b)
	}
	return t.Visit(v, reflect.ValueOf(p).Elem())
}
