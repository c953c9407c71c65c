package linearizability

import (
	"errors"
	"strconv"
	"testing"

	"github.com/kin/kin"
)

// register models one value. An add returns the value that it added to.
func register(start int) model[int] {
	return model[int]{start, func(value int, c call) (int, int) {
		switch c.op {
		case "set":
			return 0, c.arg
		case "add":
			return value, value + c.arg
		case "refuse":
			return refused, value
		}
		return value, value
	}}
}

// A coding stands for numbers by values of type T, and for 0 by the zero T.
type coding[T any] struct {
	encode func(int) T
	decode func(T) int
}

// torn is what a value decodes to if its parts come from different sets.
const torn = -2

var (
	small = coding[int16]{func(n int) int16 { return int16(n) }, func(v int16) int { return int(v) }}
	word  = coding[int64]{
		func(n int) int64 { return int64(n)<<32 + int64(n) },
		func(v int64) int { return agreed(int(v>>32), int(int32(v))) },
	}
	wide = coding[[4]int]{
		func(n int) [4]int { return [4]int{n, n, n, n} },
		func(v [4]int) int { return agreed(agreed(v[0], v[1]), agreed(v[2], v[3])) },
	}
	text = coding[string]{strconv.Itoa, func(s string) int {
		n, _ := strconv.Atoi(s) // "" is 0
		return n
	}}
)

func agreed(a, b int) int {
	if a != b {
		return torn
	}
	return a
}

// step does one operation of those that every Var has.
func (k coding[T]) step(c *client, v *kin.Var[T]) {
	switch n := c.unique(); c.IntN(4) {
	case 0:
		c.do("set", n, func() int { return status(v.Set(k.encode(n))) })
	case 1:
		c.do("add", n, func() (old int) {
			if err := v.Update(func(x T) T {
				old = k.decode(x)
				c.maybeYield() // so that updates have to start again
				return k.encode(old + n)
			}); err != nil {
				return refused
			}
			return old
		})
	case 2:
		c.do("get", 0, func() int { return k.decode(v.Get()) })
	default:
		// The first observer changes how the Var is stored, which must lose no set.
		cancel := v.Observe(func(_, _ T) {})
		c.maybeYield()
		cancel()
	}
}

func (k coding[T]) testAlone(t *testing.T) {
	verify(t, register(0), func() (func(*client), func()) {
		v := new(kin.Var[T])
		return func(c *client) {
			for range steps {
				k.step(c, v)
			}
		}, func() {}
	})
}

func TestVar(t *testing.T) {
	t.Run("small", small.testAlone)
	t.Run("word", word.testAlone)
	t.Run("boxed array", wide.testAlone)
	t.Run("boxed string", text.testAlone)
}

// Settings has Vars that start out sharing their default and checks with the class.
type settings struct {
	kin.Object
	Count kin.Var[int16]  `kin:"count" default:"7" range:"0..30000"`
	Label kin.Var[string] `kin:"label" default:"7"`
}

var _ = kin.Define("settings", func(c *kin.Def[settings]) {
	kin.Validate(c, "label", func(s string) error {
		if text.decode(s) < 0 {
			return errors.New("it is negative")
		}
		return nil
	})
})

// testProperty mixes access through the field with access by name.
func (k coding[T]) testProperty(t *testing.T, name string) {
	verify(t, register(7), func() (func(*client), func()) {
		s := kin.New[settings]()
		v, err := kin.FieldOf[kin.Var[T]](s, name)
		must(t, err)
		return func(c *client) {
			for range steps {
				switch n := c.unique(); c.IntN(8) {
				case 0:
					c.do("set", n, func() int { return status(kin.Set(s, name, k.encode(n))) })
				case 1:
					c.do("set", n, func() int { return status(kin.Set[any](s, name, k.encode(n))) })
				case 2:
					c.do("refuse", 0, func() int { return status(v.Set(k.encode(-n))) })
				case 3:
					c.do("get", 0, func() int {
						x, err := kin.Get[T](s, name)
						return k.decode(x) | status(err)
					})
				default:
					k.step(c, v)
				}
			}
		}, s.Release
	})
}

func TestVarProperty(t *testing.T) {
	t.Run("small", func(t *testing.T) { small.testProperty(t, "count") })
	t.Run("boxed", func(t *testing.T) { text.testProperty(t, "label") })
}
