package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"time"

	"github.com/kin/kin/visit"
)

// Refs turns references to objects into handles and back. Handle 0 is nil.
type Refs interface {
	// Handle returns the handle for p, a pointer to an object.
	Handle(p reflect.Value) (uint64, error)
	// Resolve stores in p the object that a handle stands for.
	Resolve(handle uint64, p reflect.Value) error
}

var errNoRefs = errors.New("a reference to an object cannot cross here")

// An Encoder is the writing visitor. It appends to Buf. The format is
// positional, so both sides must agree on the value's [Shape].
type Encoder struct {
	Message
	Refs Refs
	Lend bool // a plan may leave long bytes out of Buf, so send Message and not Buf
}

// PutUint appends an unsigned integer.
func (e *Encoder) PutUint(u uint64) { e.Buf = binary.AppendUvarint(e.Buf, u) }

// PutBool appends a boolean.
func (e *Encoder) PutBool(b bool) {
	if b {
		e.Buf = append(e.Buf, 1)
	} else {
		e.Buf = append(e.Buf, 0)
	}
}

// PutString appends a string.
func (e *Encoder) PutString(s string) { e.PutUint(uint64(len(s))); e.Buf = append(e.Buf, s...) }

// PutBytes appends bytes, with their length.
func (e *Encoder) PutBytes(b []byte) { e.PutUint(uint64(len(b))); e.Buf = append(e.Buf, b...) }

func (e *Encoder) Reading() bool { return false }

// Secrets is true, as a module needs the secrets that it is configured with.
func (e *Encoder) Secrets() bool { return true }

func (e *Encoder) Bool(p *bool) error              { e.PutBool(*p); return nil }
func (e *Encoder) Int(p *int64) error              { e.Buf = binary.AppendVarint(e.Buf, *p); return nil }
func (e *Encoder) Uint(p *uint64) error            { e.PutUint(*p); return nil }
func (e *Encoder) Size(p *visit.Size) error        { return e.Uint((*uint64)(p)) }
func (e *Encoder) Duration(p *time.Duration) error { return e.Int((*int64)(p)) }
func (e *Encoder) String(p *string) error          { e.PutString(*p); return nil }
func (e *Encoder) Bytes(p *[]byte) error           { e.PutBytes(*p); return nil }

func (e *Encoder) Float(p *float64) error {
	e.Buf = binary.LittleEndian.AppendUint64(e.Buf, math.Float64bits(*p))
	return nil
}

// Null, like the end of a struct, takes a byte. So every value does, and the
// length of a list can be checked against what is left of the message.
func (e *Encoder) Null() error { e.PutBool(false); return nil }

func (e *Encoder) Optional(present *bool) error               { return e.Bool(present) }
func (e *Encoder) BeginStruct(*visit.Type) error              { return nil }
func (e *Encoder) Member(_ *visit.Field, present *bool) error { return e.Bool(present) }
func (e *Encoder) EndStruct() error                           { return e.Null() }
func (e *Encoder) BeginList(n *int) error                     { e.PutUint(uint64(*n)); return nil }
func (e *Encoder) Item(int) error                             { return nil }
func (e *Encoder) EndList() error                             { return nil }
func (e *Encoder) BeginMap(n *int) error                      { return e.BeginList(n) }
func (e *Encoder) Key(p *string) error                        { return e.String(p) }
func (e *Encoder) EndMap() error                              { return nil }

func (e *Encoder) Ref(p reflect.Value) error {
	if e.Refs == nil {
		return errNoRefs
	}
	handle, err := e.Refs.Handle(p)
	e.PutUint(handle)
	return err
}

func (e *Encoder) Any(n *visit.Node) error { return e.node(n, 0) }

func (e *Encoder) node(n *visit.Node, depth int) (err error) {
	if depth > visit.MaxDepth {
		return visit.ErrDepth
	}
	e.PutUint(uint64(n.Kind))
	switch n.Kind {
	case visit.NodeBool:
		e.PutBool(n.Bool)
	case visit.NodeNumber, visit.NodeString, visit.NodeText:
		e.PutUint(uint64(n.Dialect))
		e.PutString(n.Text)
	case visit.NodeList:
		e.PutUint(uint64(len(n.Items)))
		for i := 0; i < len(n.Items) && err == nil; i++ {
			err = e.node(&n.Items[i], depth+1)
		}
	case visit.NodeMap:
		e.PutUint(uint64(len(n.Members)))
		for i := 0; i < len(n.Members) && err == nil; i++ {
			e.PutString(n.Members[i].Name)
			err = e.node(&n.Members[i].Value, depth+1)
		}
	}
	return err
}
