package snapshot

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"reflect"
	"time"

	"github.com/kin/kin/visit"
)

// A value starts with one of these. Unlike a module's messages it names its parts,
// so that a later program can read it without the type that wrote it.
const (
	tagNull   = 'n'
	tagFalse  = 'f'
	tagTrue   = 't'
	tagInt    = 'i'
	tagUint   = 'u'
	tagFloat  = 'd'
	tagString = 's'
	tagBytes  = 'b'
	tagList   = 'l'
	tagMap    = 'm'
	tagStruct = '{'
	tagEnd    = '}'

	// Only in a value whose type is any.
	tagNumber = '#'
	tagText   = 'x'

	// Only at the start of the whole.
	tagZero     = 'z'
	tagRedacted = 'r'
)

// Secrets says what becomes of the secret members of a value.
type Secrets bool

// The choices. [Decode] takes what was left out from the value that is there.
const (
	WithSecrets    Secrets = true
	WithoutSecrets Secrets = false
)

// chunkSize is how much an encoder gathers, and the most that it writes at once.
const chunkSize = 256 << 10

// Encode writes v, which has type t. Long byte slices reach w without a copy.
func Encode(w io.Writer, t *visit.Type, v reflect.Value, secrets Secrets) error {
	e := &encoder{w: w, secrets: secrets}
	var err error
	switch {
	case secrets == WithoutSecrets && t.HasSecret():
		var plain visit.Writer
		if err = t.Visit(&plain, v); err == nil {
			e.buf = append(e.buf, tagRedacted)
			err = e.Any(new(plain.Node()))
		}
	case t.Kind() == visit.KindEnum && v.Kind() == reflect.String && v.IsZero(), // never set, and so not valid
		v.Kind() == reflect.Map && v.IsNil(), t.Kind() == visit.KindText && v.IsZero():
		e.buf = append(e.buf, tagZero)
	default:
		err = t.Visit(e, v)
	}
	e.flush()
	return cmp.Or(e.err, err)
}

// Marshal returns what [Encode] writes.
func Marshal(t *visit.Type, v reflect.Value, secrets Secrets) ([]byte, error) {
	var b bytes.Buffer
	err := Encode(&b, t, v, secrets)
	return b.Bytes(), err
}

// An encoder is the writing visitor.
type encoder struct {
	w       io.Writer
	buf     []byte
	secrets Secrets
	err     error // of w
}

func (e *encoder) write(b []byte) {
	for len(b) > 0 && e.err == nil {
		n := min(len(b), chunkSize)
		_, e.err = e.w.Write(b[:n])
		b = b[n:]
	}
}

func (e *encoder) flush() {
	e.write(e.buf)
	e.buf = e.buf[:0]
}

func (e *encoder) tag(tag byte) error {
	if len(e.buf) >= chunkSize {
		e.flush()
	}
	e.buf = append(e.buf, tag)
	return e.err
}

func (e *encoder) head(tag byte, n uint64) error {
	err := e.tag(tag)
	e.buf = binary.AppendUvarint(e.buf, n)
	return err
}

func (e *encoder) text(tag byte, s string) error {
	err := e.head(tag, uint64(len(s)))
	e.buf = append(e.buf, s...)
	return err
}

func (e *encoder) Reading() bool { return false }
func (e *encoder) Secrets() bool { return bool(e.secrets) }

func (e *encoder) Bool(p *bool) error {
	if *p {
		return e.tag(tagTrue)
	}
	return e.tag(tagFalse)
}

func (e *encoder) Int(p *int64) error              { return e.head(tagInt, uint64(*p<<1^*p>>63)) }
func (e *encoder) Uint(p *uint64) error            { return e.head(tagUint, *p) }
func (e *encoder) Size(p *visit.Size) error        { return e.Uint((*uint64)(p)) }
func (e *encoder) Duration(p *time.Duration) error { return e.Int((*int64)(p)) }
func (e *encoder) String(p *string) error          { return e.text(tagString, *p) }
func (e *encoder) Null() error                     { return e.tag(tagNull) }

func (e *encoder) Float(p *float64) error {
	err := e.tag(tagFloat)
	e.buf = binary.LittleEndian.AppendUint64(e.buf, math.Float64bits(*p))
	return err
}

func (e *encoder) Bytes(p *[]byte) error {
	err := e.head(tagBytes, uint64(len(*p)))
	if len(*p) < chunkSize/4 {
		e.buf = append(e.buf, *p...)
		return err
	}
	e.flush()
	e.write(*p)
	return e.err
}

func (e *encoder) Optional(present *bool) error {
	if *present {
		return nil
	}
	return e.Null()
}

func (e *encoder) Member(f *visit.Field, present *bool) error {
	if *present {
		return e.String(&f.Name)
	}
	return nil
}

func (e *encoder) BeginStruct(*visit.Type) error { return e.tag(tagStruct) }
func (e *encoder) EndStruct() error              { return e.tag(tagEnd) }
func (e *encoder) BeginList(n *int) error        { return e.head(tagList, uint64(*n)) }
func (e *encoder) Item(int) error                { return nil }
func (e *encoder) EndList() error                { return nil }
func (e *encoder) BeginMap(n *int) error         { return e.head(tagMap, uint64(*n)) }
func (e *encoder) Key(p *string) error           { return e.String(p) }
func (e *encoder) EndMap() error                 { return nil }

func (e *encoder) Any(n *visit.Node) error { return e.node(n, 0) }

func (e *encoder) node(n *visit.Node, depth int) (err error) {
	if depth > visit.MaxDepth {
		return visit.ErrDepth
	}
	switch n.Kind {
	case visit.NodeBool:
		return e.Bool(&n.Bool)
	case visit.NodeNumber:
		return e.text(tagNumber, n.Text)
	case visit.NodeString:
		return e.text(tagString, n.Text)
	case visit.NodeText:
		err = e.text(tagText, n.Text)
		e.buf = append(e.buf, byte(n.Dialect))
	case visit.NodeList:
		err = e.head(tagList, uint64(len(n.Items)))
		for i := 0; i < len(n.Items) && err == nil; i++ {
			err = e.node(&n.Items[i], depth+1)
		}
	case visit.NodeMap:
		err = e.head(tagMap, uint64(len(n.Members)))
		for i := 0; i < len(n.Members) && err == nil; i++ {
			if err = e.Key(&n.Members[i].Name); err == nil {
				err = e.node(&n.Members[i].Value, depth+1)
			}
		}
	default:
		return e.Null()
	}
	return err
}
