// Package wide times the root package away from the peers' fixture.
package wide

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/must"
)

type (
	point struct{ X, Y, Z int }
	item  struct {
		kin.Object
		N     kin.Var[int]        `kin:"n"`
		Peer  kin.Link[*item]     `kin:"peer"`
		Items kin.Children[*item] `kin:"items"`
	}
	record struct {
		kin.Object
		Name    kin.Var[string] `kin:"name"`
		At      kin.Var[point]  `kin:"at"`
		Bounded kin.Var[int]    `kin:"bounded" range:"0.."`
		Plain   int             `kin:"plain"`
		Long    kin.Var[int]    `kin:"a-property-whose-name-goes-on-for-some-sixty-characters-or-so"`
	}
)

var (
	ctx       = context.Background()
	step      = kin.NewMethod[item, int, int]("step")
	itemClass = kin.Define("item", func(c *kin.Def[item]) {
		kin.Implement(c, step, func(_ *item, _ context.Context, x int) (int, error) { return x + 1, nil })
	})
	_      = kin.Define[record]("record", nil)
	serial atomic.Int64
)

func subclass(parent *kin.Class, configure func(*kin.Def[item])) *kin.Class {
	return must.Get(kin.Subclass(parent, fmt.Sprint("sub", serial.Add(1)), configure))
}

func instance(c *kin.Class) *item {
	it, _ := kin.As[*item](must.Get(c.New()))
	return it
}

func passOn(it *item, ctx context.Context, x int, next kin.Func[item, int, int]) (int, error) {
	return next(it, ctx, x)
}

var shapes = []struct {
	name string
	make func() *item
}{
	{"depth1", kin.New[item]},
	{"depth30", func() *item {
		c := itemClass
		for range 30 {
			c = subclass(c, nil)
		}
		return instance(c)
	}},
	{"props300", func() *item {
		return instance(subclass(itemClass, func(c *kin.Def[item]) {
			for i := range 300 {
				c.Property(kin.Stored[int](fmt.Sprint("p", i)))
			}
		}))
	}},
	{"selectors10000", func() *item {
		methods := make([]*kin.Method[item, int, int], 10_000)
		it := instance(subclass(itemClass, func(c *kin.Def[item]) {
			for i := range methods {
				methods[i] = kin.NewMethod[item, int, int](fmt.Sprint("m", i))
				kin.Implement(c, methods[i], func(*item, context.Context, int) (int, error) { return i, nil })
			}
		}))
		for _, m := range methods {
			must.Get(m.Send(ctx, it, 0))
		}
		return it
	}},
	{"inTree", func() *item {
		it := kin.New[item]()
		must.Do(kin.Add(ctx, kin.NewRoot(), "it", it))
		kin.NewKey[int](kin.Assigned).Set(it, 1)
		return it
	}},
	{"wrapped", func() *item {
		it := kin.New[item]()
		must.Get(step.Wrap(it, passOn))
		return it
	}},
}

// A loop runs n times, and returns whether its results were right.
type loop func(it *item, n int) bool

var ops = []struct {
	name string
	run  loop
}{
	{"send", func(it *item, n int) bool {
		x := 0
		for range n {
			x, _ = step.Send(ctx, it, x)
		}
		return x == n
	}},
	{"cast", func(it *item, n int) bool {
		for range n {
			if _, ok := kin.As[io.Writer](&it.Object); ok {
				return false
			}
		}
		return true
	}},
	{"get", func(it *item, n int) bool {
		must.Do(it.N.Set(1))
		sum := 0
		for range n {
			v, _ := kin.Get[int](it, "n")
			sum += v
		}
		return sum == n
	}},
	{"set", func(it *item, n int) bool {
		for i := range n {
			must.Do(kin.Set(it, "n", i))
		}
		return it.N.Get() == n-1
	}},
	{"new", func(it *item, n int) bool {
		c := it.Class()
		for range n {
			must.Get(c.New()).Release()
		}
		return true
	}},
}

func BenchmarkShape(b *testing.B) {
	for _, shape := range shapes {
		it := shape.make()
		for _, op := range ops {
			b.Run(shape.name+"/"+op.name, func(b *testing.B) {
				if !op.run(it, b.N) {
					b.Fatal("wrong result")
				}
			})
		}
	}
}

func byName[V comparable](name string, values ...V) func(*testing.B) {
	return func(b *testing.B) {
		r := kin.New[record]()
		b.Run("set", func(b *testing.B) {
			for i := range b.N {
				must.Do(kin.Set(r, name, values[i&1]))
			}
		})
		b.Run("get", func(b *testing.B) {
			must.Do(kin.Set(r, name, values[0]))
			for range b.N {
				if must.Get(kin.Get[V](r, name)) != values[0] {
					b.Fatal("wrong result")
				}
			}
		})
	}
}

func BenchmarkValue(b *testing.B) {
	b.Run("string", byName("name", "a", strings.Repeat("b", 1000)))
	b.Run("struct", byName("at", point{1, 2, 3}, point{}))
	b.Run("range", byName("bounded", 1, 2))
	b.Run("plain", byName("plain", 1, 2))
	b.Run("longName", byName("a-property-whose-name-goes-on-for-some-sixty-characters-or-so", 1, 2))
}
