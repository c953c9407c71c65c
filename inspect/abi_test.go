package inspect_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
)

type release = func(*kin.Def[kin.Object])

// snapshot returns the stored and reread ABI of a class and, unless it is
// final or has required methods, of a subclass that only inherits.
func snapshot(t *testing.T, parent *kin.Class, configure release) *inspect.ABI {
	t.Helper()
	class, err := kin.Subclass(parent, "widget", configure)
	if err != nil {
		t.Fatal(err)
	}
	defer class.Dispose()
	sub, err := kin.Subclass(class, "sub-widget", (*kin.Def[kin.Object]).Abstract)
	if err != nil {
		t.Fatal(err)
	}
	defer sub.Dispose()
	var file bytes.Buffer
	if err := inspect.SnapshotABI([]*kin.Class{class, sub}).Write(&file); err != nil {
		t.Fatal(err)
	}
	abi, err := inspect.ReadABI(&file)
	if err != nil {
		t.Fatal(err)
	}
	return abi
}

func property[F any](spec string) release {
	return func(c *kin.Def[kin.Object]) { c.Property(kin.Stored[F](spec)) }
}

func method[In any](remote bool) release {
	return func(c *kin.Def[kin.Object]) {
		m := kin.NewMethod[kin.Object, In, bool]("m")
		kin.Implement(c, m, func(*kin.Object, context.Context, In) (bool, error) { return true, nil })
		if remote {
			c.Remote(m, "")
		}
	}
}

func TestABICheck(t *testing.T) {
	type (
		point   struct{ X, Y int }
		renamed struct{ X, Y int64 }
		wider   struct{ X, Y, Z int }
		tree    struct{ Kids []tree }
	)
	m := kin.NewMethod[kin.Object, int, bool]("m")
	nothing := func(*kin.Def[kin.Object]) {}
	abstract := (*kin.Def[kin.Object]).Abstract
	required := func(c *kin.Def[kin.Object]) { c.Abstract(); c.Require(m) }
	optional := func(c *kin.Def[kin.Object]) { c.Abstract(); c.Optional(m) }
	reserved := func(c *kin.Def[kin.Object]) { c.Reserve("m") }
	classMethod := func(c *kin.Def[kin.Object]) {
		kin.Implement(c.Meta(), kin.NewMethod[kin.Class, int, int]("make"), func(*kin.Class, context.Context, int) (int, error) { return 0, nil })
	}
	for i, tt := range []struct {
		old, now release
		want     string
	}{
		{nothing, property[int]("p"), ""},
		{nothing, method[int](true), ""},
		{reserved, method[int](false), ""},
		{abstract, nothing, ""},
		{abstract, optional, ""},
		{method[point](false), method[renamed](true), ""},
		{method[tree](false), method[tree](false), ""},
		{property[int]("p,required"), property[kin.Var[int]]("p"), ""},
		{property[string](`p enum:"a"`), property[string](`p enum:"a,b"`), ""},

		{property[int]("p"), nothing, `property "p" was removed`},
		{property[int32]("p"), property[[]string]("p"), `property "p" changed from int32 to list<string>`},
		{property[kin.Link[*UART]]("p"), property[kin.Link[*Sample]]("p"), `property "p" changed from link<uart> to link<sample>`},
		{property[kin.Signal[int8]]("p"), property[kin.Signal[bool]]("p"), `property "p" changed from signal<int8> to signal<bool>`},
		{nothing, property[int]("p,required"), `property "p" is new and required`},
		{property[int]("p"), property[int]("p,required"), `property "p" became required`},
		{property[kin.Var[int]]("p"), property[kin.Var[int]]("p,readonly"), `property "p" became read-only`},
		{property[kin.Var[int]]("p"), property[int]("p"), `property "p" can no longer be set after realize`},
		{property[string](`p enum:"a,b"`), property[string](`p enum:"a"`), `property "p" lost the value "b"`},
		{method[int](false), nothing, `method "m" was removed`},
		{method[int](false), reserved, `method "m" was removed`},
		{method[point](false), method[wider](false), `method "m" changed from {x: int64, y: int64} -> bool to {x: int64, y: int64, z: int64} -> bool`},
		{method[func()](false), method[chan int](false), `method "m" changed from func() -> bool to chan int -> bool`},
		{method[int](true), method[int](false), `method "m" is no longer remote`},
		{abstract, required, `method "m" is new and required`},
		{optional, required, `method "m" became required`},
		{classMethod, nothing, `class method "make" was removed`},
		{nothing, abstract, "it was made abstract"},
		{nothing, (*kin.Def[kin.Object]).Final, "it was made final"},
		{(*kin.Def[kin.Object]).UserCreatable, nothing, `interface "user-creatable" is no longer adopted`},
	} {
		want := "[]"
		if tt.want != "" {
			want = "[widget: " + tt.want + "]"
		}
		if got := fmt.Sprint(snapshot(t, chardevClass, tt.old).Check(snapshot(t, chardevClass, tt.now))); got != want {
			t.Errorf("case %d: got %s, want %s", i, got, want)
		}
	}
	old := snapshot(t, chardevClass, nothing)
	if got := fmt.Sprint(old.Check(snapshot(t, uartClass, nothing))); got != `[widget: its parent changed from "chardev" to "uart"]` {
		t.Error(got)
	}
	if got := fmt.Sprint(old.Check(inspect.SnapshotABI(nil))); got != "[sub-widget: it was removed widget: it was removed]" {
		t.Error(got)
	}
}

func TestReadABI(t *testing.T) {
	for text, want := range map[string]string{
		"":                             "not an ABI snapshot",
		"{}":                           "not an ABI snapshot",
		`{"kin-abi":1}`:                "not an ABI snapshot",
		`{"kin-abi":1,"classes":{"a":`: "not an ABI snapshot",
		`{"classes":[],"kin-abi":2}`:   "has format 2",
		"\ufeff{\"kin-abi\":1,\r\n\"classes\":{}}\r\n": "<nil>",
	} {
		if _, err := inspect.ReadABI(strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestABICheckReportsState(t *testing.T) {
	parent, _ := kin.Lookup("container")
	old := snapshot(t, parent, property[kin.Var[int32]](`n state:"count"`))
	converting := func(c *kin.Def[kin.Object]) {
		property[kin.Var[int32]](`n state:"total"`)(c)
		kin.ConvertState(c, "count", func(*kin.Object, int32) error { return nil })
	}
	retyped := func(c *kin.Def[kin.Object]) {
		c.Property(kin.Stored[kin.Var[int32]]("n"), kin.Stored[kin.Var[string]](`m state:"count"`))
	}
	for want, now := range map[string]release{
		`[]`: converting,
		`[widget: state "count" was removed, with no conversion]`:                  property[kin.Var[int32]]("n"),
		`[widget: state "count" changed from int32 to string, with no conversion]`: retyped,
	} {
		if got := fmt.Sprint(old.Check(snapshot(t, parent, now))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
