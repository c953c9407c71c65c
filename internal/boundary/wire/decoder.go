package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/kin/kin/visit"
)

// maxItems bounds the list items and map entries in one message, as a byte
// of input can stand for a hundred of memory.
const maxItems = 1 << 20

var errTooManyItems = fmt.Errorf("more than %d list items and map entries in one message", maxItems)

// A Decoder is the reading visitor. It consumes Buf, which it does not trust.
// After the first error it yields zero values.
type Decoder struct {
	Buf   []byte
	Refs  Refs
	Err   error
	Owned bool // nothing else uses Buf's memory, so large values may keep it

	items  int
	reader reader
}

// Reset starts on another message.
func (d *Decoder) Reset(message []byte) { d.Buf, d.Err, d.items = message, nil, 0 }

// Forget lets go of the last message.
func (d *Decoder) Forget() { d.Buf, d.reader = nil, reader{} }

func (d *Decoder) fail(err error) {
	if d.Buf = nil; d.Err == nil {
		d.Err = err
	}
}

// End returns the first error, or complains of bytes left over.
func (d *Decoder) End() error {
	if len(d.Buf) > 0 {
		d.fail(ErrMalformed)
	}
	return d.Err
}

// GetUint consumes an unsigned integer.
func (d *Decoder) GetUint() uint64 {
	u, n := binary.Uvarint(d.Buf)
	if n <= 0 {
		d.fail(ErrMalformed)
		return 0
	}
	d.Buf = d.Buf[n:]
	return u
}

// GetBelow consumes an unsigned integer that must be less than n.
func (d *Decoder) GetBelow(n int) int {
	u := d.GetUint()
	if u >= uint64(n) {
		d.fail(ErrMalformed)
		return 0
	}
	return int(u)
}

// GetBool consumes a boolean.
func (d *Decoder) GetBool() bool { return d.GetBelow(2) == 1 }

// GetString consumes a string.
func (d *Decoder) GetString() string { return string(d.GetBytes()) }

// GetBytes consumes bytes with their length. The result is part of Buf.
func (d *Decoder) GetBytes() []byte {
	if b := d.Buf; len(b) > 0 && b[0] < 0x80 && int(b[0]) < len(b) { // a short one, without a call
		end := 1 + int(b[0])
		d.Buf = b[end:]
		return b[1:end:end]
	}
	return d.take(d.GetUint())
}

func (d *Decoder) take(n uint64) []byte {
	if n > uint64(len(d.Buf)) {
		d.fail(ErrMalformed)
		return nil
	}
	b := d.Buf[:n:n]
	d.Buf = d.Buf[n:]
	return b
}

// GetCount consumes the number of values that follow.
func (d *Decoder) GetCount() int {
	n := d.GetBelow(len(d.Buf))
	if d.items += n; d.items > maxItems {
		d.fail(errTooManyItems)
		return 0
	}
	return n
}

func (d *Decoder) Reading() bool { return true }

func (d *Decoder) Bool(p *bool) error              { *p = d.GetBool(); return d.Err }
func (d *Decoder) Uint(p *uint64) error            { *p = d.GetUint(); return d.Err }
func (d *Decoder) Size(p *visit.Size) error        { return d.Uint((*uint64)(p)) }
func (d *Decoder) Duration(p *time.Duration) error { return d.Int((*int64)(p)) }
func (d *Decoder) String(p *string) error          { *p = d.GetString(); return d.Err }
func (d *Decoder) Null() error                     { d.GetBelow(1); return d.Err }

func (d *Decoder) Int(p *int64) error {
	u := d.GetUint()
	*p = int64(u>>1) ^ -int64(u&1)
	return d.Err
}

func (d *Decoder) Bytes(p *[]byte) error {
	*p = nil
	if b := d.GetBytes(); len(b) > 0 {
		own := make([]byte, len(b))
		copy(own, b)
		*p = own
	}
	return d.Err
}

func (d *Decoder) Float(p *float64) error {
	if b := d.take(8); b != nil {
		*p = math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return d.Err
}

func (d *Decoder) Optional(present *bool) error               { return d.Bool(present) }
func (d *Decoder) BeginStruct(*visit.Type) error              { return nil }
func (d *Decoder) Member(_ *visit.Field, present *bool) error { return d.Bool(present) }
func (d *Decoder) EndStruct() error                           { return d.Null() }
func (d *Decoder) BeginList(n *int) error                     { *n = d.GetCount(); return d.Err }
func (d *Decoder) Item(int) error                             { return nil }
func (d *Decoder) EndList() error                             { return nil }
func (d *Decoder) BeginMap(n *int) error                      { return d.BeginList(n) }
func (d *Decoder) Key(p *string) error                        { return d.String(p) }
func (d *Decoder) EndMap() error                              { return nil }

func (d *Decoder) Ref(p reflect.Value) error {
	handle := d.GetUint()
	switch {
	case d.Err != nil:
		return d.Err
	case d.Refs == nil:
		return errNoRefs
	}
	return d.Refs.Resolve(handle, p)
}

func (d *Decoder) Any(n *visit.Node) error { *n = d.node(0); return d.Err }

func (d *Decoder) node(depth int) (n visit.Node) {
	if depth > visit.MaxDepth {
		d.fail(visit.ErrDepth)
	}
	switch n.Kind = visit.NodeKind(d.GetBelow(int(visit.NodeMap) + 1)); n.Kind {
	case visit.NodeBool:
		n.Bool = d.GetBool()
	case visit.NodeNumber, visit.NodeString, visit.NodeText:
		n.Dialect = visit.Dialect(d.GetBelow(int(visit.KeyValue) + 1))
		n.Text = d.GetString()
		// Writers copy a number's text into JSON as it is.
		if n.Kind == visit.NodeNumber && (visit.Node{Kind: visit.NodeText, Text: n.Text}).Typed().Kind != visit.NodeNumber {
			d.fail(ErrMalformed)
		}
	case visit.NodeList:
		for i := d.GetCount(); i > 0 && d.Err == nil; i-- {
			n.Items = append(n.Items, d.node(depth+1))
		}
	case visit.NodeMap:
		for i := d.GetCount(); i > 0 && d.Err == nil; i-- {
			n.Members = append(n.Members, visit.Member{Name: d.GetString(), Value: d.node(depth + 1)})
		}
	}
	return n
}
