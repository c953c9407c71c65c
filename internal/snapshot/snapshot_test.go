package snapshot

import (
	"math"
	"net/netip"
	"reflect"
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
