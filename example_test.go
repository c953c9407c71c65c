package kin_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"time"

	"github.com/kin/kin"
)

type Sensor struct {
	kin.Object
	Unit  string                 `kin:"unit" default:"C" enum:"C,F"`
	Every kin.Var[time.Duration] `kin:"every" default:"1s" range:"10ms..1h" doc:"time between readings"`
	Alarm kin.Signal[int]        `kin:"alarm"`
}

type Thermometer struct {
	Sensor
	Backup kin.Link[*Sensor] `kin:"backup"`
}

var measure = kin.NewMethod[Sensor, kin.Void, int]("measure") // receiver, input, output

// Measure is inherited by every subclass, and runs that class's implementation.
func (s *Sensor) Measure(ctx context.Context) (int, error) { return measure.Send(ctx, s, kin.Void{}) }

func (s *Sensor) measure(context.Context, kin.Void) (int, error) { return 20, nil }

func (t *Thermometer) measure(ctx context.Context, in kin.Void) (int, error) {
	n, err := kin.Super(ctx, measure, t, in)
	return n + 1, err
}

func init() {
	kin.Define("sensor", func(c *kin.Def[Sensor]) {
		kin.Implement(c, measure, (*Sensor).measure)
		c.Remote(measure, "takes a reading")
	})
	kin.Define("thermometer", func(c *kin.Def[Thermometer]) {
		kin.Implement(c, measure, (*Thermometer).measure)
		c.Variant("us-thermometer", func(c *kin.Def[Thermometer]) { c.Default("unit", "F") })
	})
}

func Example() {
	ctx := context.Background()
	root := kin.NewRoot()
	defer kin.Close(ctx, root)

	inside, outside := kin.New[Thermometer](), kin.New[Sensor]()
	inside.Unit = "F" // plain fields are the creator's until realize
	if err := errors.Join(kin.Add(ctx, root, "outside", outside), inside.Backup.Set(outside), kin.Add(ctx, root, "inside", inside)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(inside.Measure(ctx))
	fmt.Println(kin.Set(inside, "every", "2h"))
	fmt.Println(kin.Remove(ctx, outside))
	// Output:
	// 21 <nil>
	// /inside: property "every": 2h0m0s is out of range: expected 10ms to 1h
	// /outside: in use: linked from /inside (backup)
}

func ExampleAs() {
	o, err := kin.NewByName("us-thermometer")
	if err != nil {
		log.Fatal(err)
	}
	defer o.Release()

	s, isSensor := kin.As[*Sensor](o)   // a class
	_, isWriter := kin.As[io.Writer](o) // any Go interface
	fmt.Println(isSensor, isWriter, kin.Is(o, "thermometer"), s.Unit)
	// Output: true false true F
}

func ExampleMethod_Wrap() {
	ctx := context.Background()
	s := kin.New[Sensor]()
	defer s.Release()

	unwrap, err := measure.Wrap(s, func(s *Sensor, ctx context.Context, in kin.Void, next kin.Func[Sensor, kin.Void, int]) (int, error) {
		n, err := next(s, ctx, in)
		return 2 * n, err
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(kin.Call(ctx, s, "measure", nil))
	unwrap()
	fmt.Println(s.Measure(ctx))
	// Output:
	// 40 <nil>
	// 20 <nil>
}

func ExampleComputed() {
	s := kin.New[Sensor]()
	defer s.Release()

	rate := kin.Computed(`rate doc:"readings a minute"`,
		func(s *Sensor) (int, error) { return int(time.Minute / s.Every.Get()), nil }, nil)
	rate.DependsOn = []string{"every"}
	if err := kin.AddProperty(s, rate); err != nil {
		log.Fatal(err)
	}
	cancel, _ := kin.Observe(s, "rate", func(old, now any) { fmt.Println(old, "to", now) })
	defer cancel()
	s.Every.Set(2 * time.Second)
	// Output: 60 to 30
}

func ExampleObserve() {
	t, backup := kin.New[Thermometer](), kin.New[Sensor]()
	defer backup.Release()
	defer t.Release()

	cancel, err := kin.Observe(t, "backup/every", func(old, now any) { fmt.Println(old, "to", now) })
	if err != nil {
		log.Fatal(err)
	}
	defer cancel()
	t.Backup.Set(backup)
	backup.Every.Set(time.Minute)
	// Output:
	// <nil> to 1s
	// 1s to 1m0s
}

func ExampleBind() {
	var name, label kin.Var[string]
	b := kin.Bind(&label, &name, func(s string) (string, error) { return strings.ToUpper(s), nil })
	defer b.Cancel()
	name.Set("kin")
	fmt.Println(label.Get())
	// Output: KIN
}

func ExampleChange() {
	ctx := context.Background()
	root := kin.NewRoot()
	defer kin.Close(ctx, root)
	t, old := kin.New[Thermometer](), kin.New[Sensor]()
	if err := errors.Join(kin.Add(ctx, root, "spare", old), t.Backup.Set(old), kin.Add(ctx, root, "main", t)); err != nil {
		log.Fatal(err)
	}

	backup, held := t.Backup.Acquire() // a request in flight

	var c kin.Change
	defer c.Discard()
	if err := errors.Join(c.Replace(old, kin.New[Thermometer]()), c.Set(t, "every", time.Minute)); err != nil {
		log.Fatal(err)
	}
	if err := c.Commit(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Backup.Get().Class().Name(), kin.StateOf(backup))
	held.Release()
	fmt.Println(c.Drain(ctx), kin.StateOf(backup))
	// Output:
	// thermometer unrealized
	// <nil> finalized
}
