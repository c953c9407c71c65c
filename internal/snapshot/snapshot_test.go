package snapshot

import (
	"bytes"
	"encoding/binary"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/visit"
)

type sample struct {
	Flag   bool
	Small  int8
	Big    uint64
	Ratio  float32
	Wait   time.Duration
	Size   visit.Size
	Addr   netip.Addr
	Raw    []byte
	Regs   [2]uint16
	ByID   map[int]string
	Extra  any
	Next   *sample
	Others []sample
}

var (
	sampleType, _ = visit.TypeOf(reflect.TypeFor[sample]())
	anyType, _    = visit.TypeOf(reflect.TypeFor[any]())
	full          = sample{
		true, -128, math.MaxUint64, 0.1, -time.Second, 1 << 40, netip.MustParseAddr("::1"), []byte{0, 255}, [2]uint16{1, 65535},
		map[int]string{-1: "\xff"}, []any{"a", true, nil}, &sample{Small: 1}, []sample{{}, {Flag: true}},
	}
)

func TestRoundTrip(t *testing.T) {
	data, err := Marshal(sampleType, reflect.ValueOf(full), WithSecrets)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode(data, sampleType, nil)
	if err != nil || !sampleType.Equal(got, reflect.ValueOf(full)) {
		t.Errorf("got %+v, %v", got, err)
	}
	for n := range data {
		if _, err := Decode(data[:n], sampleType, nil); err == nil {
			t.Errorf("the first %d bytes were accepted", n)
		}
	}
}

func TestMembersGoByName(t *testing.T) {
	type before struct{ A, B int }
	type after struct{ B, A int64 }
	from, _ := visit.TypeOf(reflect.TypeFor[before]())
	to, _ := visit.TypeOf(reflect.TypeFor[after]())
	data, _ := Marshal(from, reflect.ValueOf(before{1, 2}), WithSecrets)
	got, err := Decode(data, to, nil)
	if err != nil || got.Interface() != (after{2, 1}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, codec := range []*visit.Type{from, to} {
		if text, _ := Spell(codec); text != "{a: int64, b: int64}" {
			t.Errorf("%v is spelled %s", codec, text)
		}
	}
}

func FuzzDecode(f *testing.F) {
	data, _ := Marshal(sampleType, reflect.ValueOf(full), WithSecrets)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		Decode(data, anyType, nil)
		v, err := Decode(data, sampleType, nil)
		if err != nil {
			return
		}
		if _, err := Marshal(sampleType, v, WithSecrets); err != nil {
			t.Errorf("what was read cannot be written: %v", err)
		}
	})
}

func TestLaterVersionIsRefused(t *testing.T) {
	_, err := Read(t.Context(), strings.NewReader(magic+"\x02"))
	if err == nil || !strings.Contains(err.Error(), "has version 2; this program reads version 1") {
		t.Errorf("got %v", err)
	}
}

// The length that bytes state only sizes the reader's buffer.
func TestWrongStatedLength(t *testing.T) {
	for _, stated := range []uint64{0, 2 * chunkSize, 8 * chunkSize, 1 << 50, math.MaxUint64} {
		data := append(binary.AppendUvarint([]byte{tagBytes}, stated), strings.Repeat("abc", chunkSize)...)
		var file bytes.Buffer
		w := NewWriter(t.Context(), &file, "/", 1)
		w.Begin(Object{Entries: []Entry{{Kind: State, Data: data}}})
		w.End()
		closing := w.Close()
		read, err := Read(t.Context(), &file)
		if closing != nil || err != nil || !bytes.Equal(read.Objects[0].Entries[0].Data, data) {
			t.Errorf("stating %d bytes: the data differs, or %v, %v", stated, closing, err)
		}
	}
}
