package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kin/kin/visit"
)

type colour int

func (colour) EnumValues() []string { return []string{"red", "green"} }

type sample struct {
	On     bool
	Low    int64
	High   uint64
	Small  uint8 `range:"1..9" default:"3"`
	Ratio  float64
	Name   string `kin:"name,secret"`
	Body   []byte
	Sum    [2]byte
	Limit  visit.Size
	Wait   time.Duration
	Colour []colour
	Addr   netip.Addr
	Header map[string][]string
	Maybe  *int32
	Empty  []struct{}
	Extra  any
}

var full = sample{true, math.MinInt64, math.MaxUint64, 9, math.Inf(-1), "a\xff", []byte{0, 1}, [2]byte{3, 4}, 1 << 63, -time.Hour,
	[]colour{1}, netip.MustParseAddr("::1"), map[string][]string{"k": {"v", ""}}, new(int32(0)), make([]struct{}, 3),
	map[string]any{"n": uint64(math.MaxUint64), "l": []any{true, nil, "s"}}}

func encode[T any](t testing.TB, v T) []byte {
	var e Encoder
	if err := visit.Value(&e, &v); err != nil {
		t.Fatal(err)
	}
	return e.Buf
}

func shapeFor[T any]() (Shape, error) {
	_, shape, err := Crossing(reflect.TypeFor[T]())
	return shape, err
}

func TestRoundTrip(t *testing.T) {
	data := encode(t, full)
	var got sample
	d := Decoder{Buf: data}
	if err := errors.Join(visit.Value(&d, &got), d.End()); err != nil || !reflect.DeepEqual(got, full) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, full)
	}
	for n := range data {
		if visit.Value(&Decoder{Buf: data[:n]}, new(sample)) == nil {
			t.Errorf("accepted the first %d of %d bytes", n, len(data))
		}
	}
}

func TestMadeTypeCarriesTheSameBytes(t *testing.T) {
	shape, err := shapeFor[sample]()
	if err != nil {
		t.Fatal(err)
	}
	rt, err := shape.GoType(nil)
	if err != nil {
		t.Fatal(err)
	}
	made, err := visit.TypeOf(rt)
	if err != nil {
		t.Fatal(err)
	}
	value, e := reflect.New(rt).Elem(), new(Encoder)
	if err := errors.Join(made.Visit(&Decoder{Buf: encode(t, full)}, value), made.Visit(e, value)); err != nil || string(e.Buf) != string(encode(t, full)) {
		t.Errorf("%v\n got %x\nwant %x", err, e.Buf, encode(t, full))
	}
	if f := made.Field("small"); f.Default != "3" || f.Max != "9" || !made.Field("name").Secret || len(made.Field("colour").Enum) != 2 {
		t.Errorf("rules were lost: %v", rt)
	}
}

func TestShapes(t *testing.T) {
	type tree struct {
		N    int
		Kids map[string][]tree
	}
	shape, _ := shapeFor[tree]()
	if got, want := shape.String(), "{n: int64, kids: map<string, list<outer[3]>>}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := shape.GoType(nil); err == nil || !strings.Contains(err.Error(), "recursive") {
		t.Errorf("GoType of a recursive shape: %v", err)
	}
	type lossy struct{ Kept, lost int }
	if _, err := shapeFor[[]lossy](); err == nil || !strings.Contains(err.Error(), "field lost") {
		t.Errorf("shape of %v: %v", lossy{lost: 1}, err)
	}
}

type quotaError struct{ Limit int64 }

func (q *quotaError) Error() string { return fmt.Sprint("over ", q.Limit) }

func cross(err error) error {
	var e Encoder
	e.PutError(err, 0)
	return (&Decoder{Buf: e.Buf}).GetError()
}

func TestErrors(t *testing.T) {
	sentinel := errors.New("sentinel")
	_, missing := os.Open(t.TempDir() + "/missing")
	sent := fmt.Errorf("outer: %w", errors.Join(sentinel, missing, &quotaError{1 << 60}))
	got := cross(cross(sent))
	quota, _ := errors.AsType[*quotaError](got)
	if got.Error() != sent.Error() || !errors.Is(got, sentinel) || !errors.Is(got, fs.ErrNotExist) || quota == nil || quota.Limit != 1<<60 {
		t.Errorf("got %v with %v", got, quota)
	}
	if errors.Is(got, errors.New("other")) || errors.Is(got, context.Canceled) {
		t.Error("it matches errors that the original does not")
	}
	if got := cross(io.EOF); got != io.EOF {
		t.Errorf("io.EOF became %#v", got)
	}
}

func FuzzDecoder(f *testing.F) {
	shape, _ := shapeFor[sample]()
	var e Encoder
	e.PutError(&quotaError{7}, 1)
	for _, seed := range [][]byte{encode(f, full), encode(f, shape), e.Buf} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var s, again sample
		if visit.Value(&Decoder{Buf: data}, &s) == nil {
			once := encode(t, s)
			if err := visit.Value(&Decoder{Buf: once}, &again); err != nil {
				t.Errorf("%+v does not read back: %v", s, err)
			}
		}
		var shape Shape
		if visit.Value(&Decoder{Buf: data}, &shape) == nil {
			if rt, err := shape.GoType(reflect.TypeFor[*int]()); err == nil && rt.Size() > 2*maxTypeSize {
				t.Errorf("%v takes %d bytes", shape, rt.Size())
			}
		}
		if q, ok := errors.AsType[*quotaError]((&Decoder{Buf: data}).GetError()); ok && q == nil {
			t.Error("As gave a nil pointer")
		}
	})
}

func TestFileModeKeepsItsType(t *testing.T) {
	codec, _ := visit.TypeOf(reflect.TypeFor[fs.FileMode]())
	shape, _ := ShapeOf(codec)
	if got, err := shape.GoType(nil); got != codec.Go() || shape.String() != "uint32" {
		t.Errorf("%v became %v, %v", shape, got, err)
	}
}
