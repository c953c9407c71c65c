package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/kin/kin/internal/bridge"
)

// An Op says what a request asks for.
type Op uint8

// What the host asks of a guest.
const (
	OpDescribe Op = iota + 1
	OpStart
	OpStop
	OpBind
	OpPlace
	OpUpdate
	OpDrop
	OpHook
	OpCall
	OpCompute
	OpAccept
	OpValidate

	// Since version 2.
	OpNotify
	OpRun
	OpGetState
	OpSetState
	OpConvertState
)

// What a guest asks of the host.
const (
	OpSend Op = iota + 64
	OpStore
	OpGet
	OpSet
	OpRetain
	OpRelease
	OpLog

	// Since version 2.
	OpPropose
	OpObserve
	OpChanged
	OpCallback
	OpNew
	OpAdd
	OpRemove
	OpFind
	OpAsk
	OpAcquire
	OpSuccessor
	OpService
	OpHealth
	OpSetHealth
	OpDraining
	OpCount
)

// ErrUntyped answers a send with a signature, to a class that does not declare
// the method. The guest then sends it without one, to be forwarded.
var ErrUntyped = errors.New("the host has no signature for the method")

// A Manifest is a guest's answer to OpDescribe. Later messages refer to
// classes, and to their properties and methods, by their positions in it.
type Manifest struct {
	ID, Version string
	Requires    map[string]string
	AutoUnload  bool
	Classes     []Class
}

// ClassDetails is what version 2 adds to a Class. A list of them, in the order
// of the classes, follows the manifest.
type ClassDetails struct {
	Drains       bool
	Layout       bridge.Layout // of an exported class
	State        bridge.StateDetails
	PrivateField string // one that the class adds to its struct and that no mirror fills, or ""
}

// A Class is one that the guest exports, or one of the host's as the guest knows it.
type Class struct {
	Name, Parent, Doc                     string
	Exported                              bool
	Interface, Abstract, Final, Exclusive bool
	HandsOver                             bool
	Adopts                                []string
	Properties                            []Property // inherited ones too
	Methods                               []Method   // those that the class itself mentions
}

// A Property is a property or signal of a class.
type Property struct {
	Name      string
	Kind      string // plain, var, computed, link, child or signal
	Declared  bool   // by this class
	Rules     Rules
	Options   []string // readonly, fixed, merge, weak
	Shape     *Shape   // nil for a link or child
	List      bool     // of links or children
	Target    string   // the class that they must be of, or ""
	DependsOn []string
	Validated bool   // the host asks the guest about each value
	Default   []byte // a value, if this class changes the default
}

// A Method is what a class says about a method.
type Method struct {
	Name, Doc                     string
	In, Out                       *Shape // nil for a reserved name
	Implemented, Required, Remote bool
}

// Signature spells the types of a method.
func Signature(in, out Shape) string { return "(" + in.String() + ") " + out.String() }

// Health answers OpHealth. Its cause follows it, unless the condition is 0.
type Health struct {
	Condition uint8
	Since     time.Time
	Restarts  int
}

// A Straggler is an item of the answer to OpDraining.
type Straggler[Ref any] struct {
	Object Ref
	Path   string
	Since  time.Time
	Reason string
}

// An Attr is an attribute of a log record.
type Attr struct {
	Key   string
	Value any
}

// A Lifetime is what crosses of a context: its deadline in Unix nanoseconds,
// or one of the values below.
type Lifetime int64

// The lifetimes that are not a deadline.
const (
	Endless     Lifetime = -1
	Cancellable Lifetime = -2
	Over        Lifetime = -3 // cancelled already
)

// LifetimeOf returns the lifetime of ctx.
func LifetimeOf(ctx context.Context) Lifetime {
	if ctx == context.Background() {
		return Endless
	} else if ctx.Err() == context.Canceled {
		return Over
	} else if deadline, ok := ctx.Deadline(); ok {
		return Lifetime(max(0, deadline.Sub(time.Unix(0, 0))))
	}
	return Cancellable
}

// Deadline is that of the context.
func (l Lifetime) Deadline() (time.Time, bool) {
	if l < 0 {
		return time.Time{}, false
	}
	return time.Unix(0, int64(l)), true
}

// A Header starts every request. It has a fixed layout because a guest pays
// for each function that it calls to decode one. Unused fields are zero.
type Header struct {
	Op            Op
	Handle        uint32
	Class, Member uint32 // positions in the manifest
	Lifetime      Lifetime
}

// HeaderSize is the length of a Header.
const HeaderSize = 24

// Append appends the header to b.
func (h Header) Append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(h.Op)|uint64(h.Handle)<<32)
	b = binary.LittleEndian.AppendUint64(b, uint64(h.Class)|uint64(h.Member)<<32)
	return binary.LittleEndian.AppendUint64(b, uint64(h.Lifetime))
}

// Read sets the header from its encoding.
func (h *Header) Read(b *[HeaderSize]byte) {
	h.Op, h.Handle = Op(b[0]), binary.LittleEndian.Uint32(b[4:])
	h.Class, h.Member = binary.LittleEndian.Uint32(b[8:]), binary.LittleEndian.Uint32(b[12:])
	h.Lifetime = Lifetime(binary.LittleEndian.Uint64(b[16:]))
}

// Limit gives ctx this lifetime, which is that of the other side's context.
func (l Lifetime) Limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := l.Deadline(); ok {
		return context.WithDeadline(ctx, deadline)
	}
	switch l {
	case Endless:
		ctx = context.WithoutCancel(ctx)
	case Over:
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return ctx, cancel
	}
	return ctx, func() {}
}
