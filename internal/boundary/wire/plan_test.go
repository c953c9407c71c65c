package wire

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kin/kin/visit"
)

type label string

type Placed struct{ X, Y int16 }

// A planned has a member for each step of a plan, and some that plans leave to the codec.
type planned struct {
	Placed
	On     bool
	Tiny   int8
	Wide   int
	Count  uint32
	Huge   uint64
	Rare   int8     `kin:",optional"`
	Notes  []string `json:",omitempty"`
	Ratio  float64
	Body   []byte
	Labels []label
	Tags   map[string]string
	Fields map[string]float64
	Header map[string][]string
	Sums   map[string]int64
	Places map[string]Placed
	Spots  []Placed
	Maybe  **string
	Pair   [2]uint16
	Empty  []struct{}
	Ruled  *struct { // a range here would leave all that encloses it to the codec too
		Level uint8  `kin:",optional" default:"3"`
		Note  string `kin:",optional"`
	}
}

type chain struct {
	Value planned
	At    time.Time
	Extra map[string]any
	Next  *chain
}

func drawChain(t *rapid.T, depth int) *chain {
	scalar := rapid.OneOf(rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Int().AsAny(), rapid.Float64().AsAny(),
		rapid.Uint64().AsAny(), rapid.Bool().AsAny(), rapid.SampledFrom([]any{nil, 2.0, -0.5, []any{"x"}}))
	c := &chain{
		Value: rapid.Make[planned]().Draw(t, "value"),
		At:    time.Unix(rapid.Int64Range(0, 1<<38).Draw(t, "at"), 5).UTC(),
		Extra: rapid.MapOfN(rapid.String(), scalar, 0, 4).Draw(t, "extra"),
	}
	if depth > 0 {
		c.Next = drawChain(t, depth-1)
	}
	return c
}

var chainType, _ = visit.TypeOf(reflect.TypeFor[chain]())

// decodeBothWays requires the plan to give what the codec gives, errors too.
func decodeBothWays(t interface{ Fatalf(string, ...any) }, data []byte) string {
	var byPlan, byCodec chain
	planned, plain := Decoder{Buf: data}, Decoder{Buf: data}
	planErr, codecErr := PlanOf(chainType).Get(&planned, &byPlan), visit.Value(&plain, &byCodec)
	if fmt.Sprint(planErr) != fmt.Sprint(codecErr) || len(planned.Buf) != len(plain.Buf) {
		t.Fatalf("the plan says %v and leaves %d bytes; the codec says %v and leaves %d", planErr, len(planned.Buf), codecErr, len(plain.Buf))
	}
	if codecErr != nil {
		return codecErr.Error()
	}
	got, _ := Canonical(chainType, byPlan, nil)
	want, _ := Canonical(chainType, byCodec, nil)
	var again chain // differs from byCodec if it holds a NaN
	_ = visit.Value(&Decoder{Buf: data}, &again)
	if string(got) != string(want) || reflect.DeepEqual(again, byCodec) && !reflect.DeepEqual(byPlan, byCodec) {
		t.Fatalf("the plan gives\n%+v\nand the codec\n%+v", byPlan, byCodec)
	}
	return string(want)
}

func TestPlanAgreesWithTheCodec(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		_ = flag.Set("rapid.seed", "1")
	}
	if n := len(PlanOf(chainType).steps); n < reflect.TypeFor[planned]().NumField() {
		t.Fatalf("the plan has only %d steps, so the codec is compared with itself", n)
	}
	rapid.Check(t, func(t *rapid.T) {
		c := drawChain(t, rapid.IntRange(0, 2).Draw(t, "depth"))
		var planned, plain Encoder
		planErr, codecErr := PlanOf(chainType).Put(&planned, c), visit.Value(&plain, c)
		if fmt.Sprint(planErr) != fmt.Sprint(codecErr) {
			t.Fatalf("the plan says %v and the codec %v", planErr, codecErr)
		}
		if codecErr != nil {
			return
		}
		if len(planned.Buf) != len(plain.Buf) {
			t.Fatalf("the plan wrote %d bytes and the codec %d", len(planned.Buf), len(plain.Buf))
		}
		got, want := decodeBothWays(t, planned.Buf), decodeBothWays(t, plain.Buf)
		if got != want {
			t.Fatalf("the plan wrote\n%q\nand the codec\n%q", got, want)
		}
		for range 20 {
			damaged := append([]byte(nil), plain.Buf...)
			damaged[rapid.IntRange(0, len(damaged)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
			decodeBothWays(t, damaged)
		}
	})
}

func TestLendingLeavesTheMessageTheSame(t *testing.T) {
	long := bytes.Repeat([]byte("0123456789"), minLoan)
	c := &chain{Value: planned{Body: long, Labels: []label{"a", label(long[1:])}}, Next: &chain{Value: planned{Body: long[2:]}}}
	deep := c // so deep that the plan gives up after it has lent, and the codec starts again
	for range maxPlanDepth {
		deep = &chain{Next: deep}
	}
	deep.Value.Body = long
	for value, wantLoans := range map[*chain]int{c: 3, deep: 0} {
		lending, copying := Encoder{Lend: true}, Encoder{}
		if err := errors.Join(PlanOf(chainType).Put(&lending, value), PlanOf(chainType).Put(&copying, value)); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(lending.Append(nil), copying.Buf) || lending.Len() != len(copying.Buf) || len(lending.loans) != wantLoans {
			t.Errorf("got %d bytes with %d loans; want the %d of a copy, with %d", lending.Len(), len(lending.loans), len(copying.Buf), wantLoans)
		}
	}
}

func TestPlanRefusesACycle(t *testing.T) {
	c := new(chain)
	c.Next = c
	if err := PlanOf(chainType).Put(new(Encoder), c); err == nil {
		t.Error("a cyclic value was encoded")
	}
}

type metric struct {
	Name   string
	Time   time.Time
	Tags   map[string]string
	Fields map[string]float64
}

func TestPlanAllocatesOnlyTheValue(t *testing.T) {
	typ, _ := visit.TypeOf(reflect.TypeFor[metric]())
	plan, e, d := PlanOf(typ), new(Encoder), new(Decoder)
	in, out := &metric{"cpu", time.Unix(1, 0).UTC(), map[string]string{"a": "b", "c": "d"}, map[string]float64{"e": math.Pi}}, new(metric)
	allocs := testing.AllocsPerRun(10, func() {
		e.Buf, *out = e.Buf[:0], metric{}
		_ = plan.Put(e, in)
		d.Reset(e.Buf)
		_ = plan.Get(d, out)
	})
	if !reflect.DeepEqual(in, out) || allocs > 5 { // the strings, and two for each map
		t.Errorf("got %+v with %v allocations", out, allocs)
	}
}

func FuzzPlan(f *testing.F) {
	f.Add(encode(f, chain{Extra: map[string]any{"a": 1.5, "b": "c"}, Value: planned{Tags: map[string]string{"a": "b"}}, Next: new(chain)}))
	f.Fuzz(func(t *testing.T, data []byte) { decodeBothWays(t, data) })
}
