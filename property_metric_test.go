package kin_test

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/kin/kin"
)

type tallied struct {
	kin.Object
	Sent  kin.Counter  `kin:"sent"`
	Busy  kin.Gauge    `kin:"busy"`
	Limit kin.Var[int] `kin:"limit,gauge"`
	Other kin.Var[int] `kin:"other"`
}

var _ = kin.Define("tallied", func(*kin.Def[tallied]) {})

func TestCounterIsAProperty(t *testing.T) {
	o := kin.New[tallied]()
	defer o.Release()
	var adders sync.WaitGroup
	for range 4 {
		adders.Go(func() {
			for range 1000 {
				o.Sent.Add(2)
				o.Busy.Add(-1)
			}
		})
	}
	adders.Wait()
	sent, _ := kin.Get[uint64](o, "sent")
	busy, _ := kin.Get[any](o, "busy")
	if sent != 8000 || busy != int64(-4000) {
		t.Errorf("sent %v, busy %v", sent, busy)
	}
	if err := kin.Set(o, "sent", uint64(0)); !errors.Is(err, kin.ErrReadOnly) {
		t.Errorf("setting a counter: %v", err)
	}
	if n := testing.AllocsPerRun(10, func() { o.Sent.Add(1); kin.Get[uint64](o, "sent") }); n != 0 {
		t.Errorf("%v allocations", n)
	}

	if err := kin.AddProperty(o, kin.Stored[kin.Counter]("own")); err != nil {
		t.Fatal(err)
	}
	own, err := kin.FieldOf[kin.Counter](o, "own")
	if err != nil {
		t.Fatal(err)
	}
	own.Add(3)
	if n, err := kin.Get[int](o, "own"); n != 3 {
		t.Errorf("own is %v, %v", n, err)
	}
	var names []string
	for p := range kin.Metrics(o) {
		names = append(names, p.Name+map[bool]string{true: "+"}[p.Counter]+map[bool]string{true: "~"}[p.Gauge])
	}
	if got := strings.Join(names, " "); got != "sent+ busy~ limit~ own+" {
		t.Errorf("the metrics are %s", got)
	}
}

func TestMetricThatCannotWorkIsRefused(t *testing.T) {
	o := kin.New[tallied]()
	defer o.Release()
	for _, c := range []struct {
		def  kin.PropertyDef
		want string
	}{
		{kin.Stored[kin.Var[int]]("x,gauge,secret"), "a secret"},
		{kin.Stored[kin.Counter]("x,secret"), "a secret"},
		{kin.Stored[kin.Counter]("x,gauge"), "not both"},
		{kin.Stored[kin.Gauge](`x default:"1"`), "no default"},
		{kin.Stored[string]("x,gauge"), "must be a number"},
		{kin.Stored[bool]("x,counter"), "must be a number"},
		{kin.Stored[kin.Signal[int]]("x,counter"), "value of its own"},
		{kin.Stored[kin.Link[*kin.Object]]("x,gauge"), "value of its own"},
		{kin.Alias[int]("x,gauge", "other"), "value of its own"},
	} {
		if err := kin.AddProperty(o, c.def); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func BenchmarkCounterAdd(b *testing.B) {
	var c kin.Counter
	for b.Loop() {
		c.Add(1)
	}
}
