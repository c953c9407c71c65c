package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/kin/kin/visit"
)

var errMalformed = errors.New("the value is malformed, or of another type")

// Decode returns the value of type t that data holds. Its long byte slices are
// parts of data. If secrets were left out, it takes them from what current returns.
func Decode(data []byte, t *visit.Type, current func() (reflect.Value, error)) (reflect.Value, error) {
	v, d := reflect.New(t.Go()).Elem(), &decoder{buf: data}
	var err error
	switch {
	case d.skipTag(tagZero):
	case d.skipTag(tagRedacted):
		err = d.redacted(t, v, current)
	default:
		err = t.Visit(d, v)
	}
	if err == nil && (d.err != nil || len(d.buf) > 0) {
		err = errMalformed
	}
	return v, err
}

func (d *decoder) redacted(t *visit.Type, v reflect.Value, current func() (reflect.Value, error)) error {
	n := d.node(0)
	if d.err != nil {
		return d.err
	}
	if current != nil {
		var whole visit.Writer
		now, err := current()
		if err == nil {
			err = t.Visit(visit.WithSecrets(&whole), now)
		}
		if err != nil {
			return err
		}
		graftSecrets(t, &n, new(whole.Node()))
	}
	return t.Visit(visit.NewReader(&n), v)
}

// graftSecrets gives n the secret members that from has at the same places.
func graftSecrets(t *visit.Type, n, from *visit.Node) {
	if n == nil || from == nil || !t.HasSecret() {
		return
	}
	switch t.Kind() {
	case visit.KindOptional:
		graftSecrets(t.Elem(), n, from)
	case visit.KindList:
		for i := range min(len(n.Items), len(from.Items)) {
			graftSecrets(t.Elem(), &n.Items[i], &from.Items[i])
		}
	case visit.KindMap:
		byKey := map[string]*visit.Node{}
		for i, m := range from.Members {
			byKey[m.Name] = &from.Members[i].Value
		}
		for i, m := range n.Members {
			graftSecrets(t.Elem(), &n.Members[i].Value, byKey[m.Name])
		}
	case visit.KindStruct:
		for f := range t.Fields() {
			if secret := from.Get(f.Name); f.Secret && secret != nil && n.Kind == visit.NodeMap {
				n.Members = append(n.Members, visit.Member{Name: f.Name, Value: *secret})
			} else {
				graftSecrets(f.Type, n.Get(f.Name), secret)
			}
		}
	}
}

// A decoder is the reading visitor. It does not trust its input, and after the
// first error it yields zero values.
type decoder struct {
	buf     []byte
	err     error
	members []member // of the structs that are open
	structs []openStruct
}

type member struct{ name, value []byte }

type openStruct struct {
	first int    // in members
	after []byte // the input that follows it
}

func (d *decoder) fail() {
	d.buf, d.err = nil, errMalformed
}

func (d *decoder) skipTag(tag byte) bool {
	if len(d.buf) == 0 || d.buf[0] != tag {
		return false
	}
	d.buf = d.buf[1:]
	return true
}

func (d *decoder) expect(tag byte) {
	if !d.skipTag(tag) {
		d.fail()
	}
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.buf)) {
		d.fail()
		return nil
	}
	b := d.buf[:n:n]
	d.buf = d.buf[n:]
	return b
}

func (d *decoder) head(tag byte) uint64 {
	d.expect(tag)
	u, n := binary.Uvarint(d.buf)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.buf = d.buf[n:]
	return u
}

// count reads a number of values, each of which takes a byte at least.
func (d *decoder) count(tag byte) int {
	n := d.head(tag)
	if n > uint64(len(d.buf)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) text(tag byte) []byte { return d.take(d.head(tag)) }

func (d *decoder) Reading() bool { return true }

func (d *decoder) Bool(p *bool) error {
	if *p = d.skipTag(tagTrue); !*p {
		d.expect(tagFalse)
	}
	return d.err
}

func (d *decoder) Int(p *int64) error {
	u := d.head(tagInt)
	*p = int64(u>>1) ^ -int64(u&1)
	return d.err
}

func (d *decoder) Float(p *float64) error {
	d.expect(tagFloat)
	if b := d.take(8); b != nil {
		*p = math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return d.err
}

func (d *decoder) Bytes(p *[]byte) error {
	switch *p = d.text(tagBytes); {
	case len(*p) == 0:
		*p = nil
	case len(*p) < len(d.buf): // it should not keep the rest alive
		*p = bytes.Clone(*p)
	}
	return d.err
}

func (d *decoder) Uint(p *uint64) error            { *p = d.head(tagUint); return d.err }
func (d *decoder) Size(p *visit.Size) error        { return d.Uint((*uint64)(p)) }
func (d *decoder) Duration(p *time.Duration) error { return d.Int((*int64)(p)) }
func (d *decoder) String(p *string) error          { *p = string(d.text(tagString)); return d.err }
func (d *decoder) Null() error                     { d.expect(tagNull); return d.err }
func (d *decoder) Optional(present *bool) error    { *present = !d.skipTag(tagNull); return d.err }
func (d *decoder) BeginList(n *int) error          { *n = d.count(tagList); return d.err }
func (d *decoder) Item(int) error                  { return nil }
func (d *decoder) EndList() error                  { return nil }
func (d *decoder) BeginMap(n *int) error           { *n = d.count(tagMap); return d.err }
func (d *decoder) Key(p *string) error             { return d.String(p) }
func (d *decoder) EndMap() error                   { return nil }
func (d *decoder) Any(n *visit.Node) error         { *n = d.node(0); return d.err }

// BeginStruct finds all the members, as the reader may have them in another order.
func (d *decoder) BeginStruct(*visit.Type) error {
	first := len(d.members)
	for d.expect(tagStruct); d.err == nil && !d.skipTag(tagEnd); {
		name, start := d.text(tagString), d.buf
		d.skip(0)
		d.members = append(d.members, member{name, start[:len(start)-len(d.buf)]})
	}
	d.structs = append(d.structs, openStruct{first, d.buf})
	return d.err
}

func (d *decoder) Member(f *visit.Field, present *bool) error {
	first := d.structs[len(d.structs)-1].first
	i := slices.IndexFunc(d.members[first:], func(m member) bool { return string(m.name) == f.Name })
	if *present = i >= 0; *present {
		d.buf = d.members[first+i].value
		d.members = slices.Delete(d.members, first+i, first+i+1)
	}
	return d.err
}

func (d *decoder) EndStruct() error {
	s := d.structs[len(d.structs)-1]
	if len(d.members) > s.first {
		return visit.ErrUnknown
	}
	d.structs, d.buf = d.structs[:len(d.structs)-1], s.after
	return d.err
}

// next returns the tag of the next value, or fails.
func (d *decoder) next(depth int) byte {
	if len(d.buf) == 0 || depth > visit.MaxDepth {
		d.fail()
		return 0
	}
	return d.buf[0]
}

// skip passes over a value.
func (d *decoder) skip(depth int) {
	switch tag := d.next(depth); tag {
	case tagNull, tagFalse, tagTrue:
		d.take(1)
	case tagFloat:
		d.take(9)
	case tagInt, tagUint:
		d.head(tag)
	case tagString, tagBytes, tagNumber:
		d.text(tag)
	case tagText:
		d.text(tag)
		d.take(1)
	case tagList, tagMap:
		for n := d.count(tag); n > 0 && d.err == nil; n-- {
			if tag == tagMap {
				d.text(tagString)
			}
			d.skip(depth + 1)
		}
	default:
		for d.expect(tagStruct); d.err == nil && !d.skipTag(tagEnd); {
			d.text(tagString)
			d.skip(depth + 1)
		}
	}
}

// node reads a value of any type. Scalars are spelled as a [visit.Writer] spells them.
func (d *decoder) node(depth int) (n visit.Node) {
	addMember := func() {
		n.Members = append(n.Members, visit.Member{Name: string(d.text(tagString)), Value: d.node(depth + 1)})
	}
	switch tag := d.next(depth); tag {
	case tagNull:
		d.take(1)
	case tagFalse, tagTrue:
		return scalar(d.Bool)
	case tagInt:
		return scalar(d.Int)
	case tagUint:
		return scalar(d.Uint)
	case tagFloat:
		return scalar(d.Float)
	case tagString:
		return scalar(d.String)
	case tagBytes:
		return scalar(d.Bytes)
	case tagNumber:
		n = visit.Node{Kind: visit.NodeText, Text: string(d.text(tag))}.Typed()
		if n.Kind != visit.NodeNumber { // writers would copy it into JSON as it is
			d.fail()
		}
	case tagText:
		n = visit.Node{Kind: visit.NodeText, Text: string(d.text(tag))}
		if dialect := d.take(1); dialect != nil {
			n.Dialect = min(visit.Dialect(dialect[0]), visit.KeyValue)
		}
	case tagList:
		n.Kind = visit.NodeList
		for i := d.count(tag); i > 0 && d.err == nil; i-- {
			n.Items = append(n.Items, d.node(depth+1))
		}
	case tagMap:
		n.Kind = visit.NodeMap
		for i := d.count(tag); i > 0 && d.err == nil; i-- {
			addMember()
		}
	default:
		n.Kind = visit.NodeMap
		for d.expect(tagStruct); d.err == nil && !d.skipTag(tagEnd); {
			addMember()
		}
	}
	return n
}

func scalar[T any](read func(*T) error) visit.Node {
	var x T
	_ = read(&x)            // the decoder keeps its error
	n, _ := visit.NodeOf(x) // which takes any scalar
	return n
}
