package linearizability

import (
	"testing"

	"github.com/kin/kin"
)

// counted models a reference count. An acquire returns 1 just while it is above zero.
func counted(start int) model[int] {
	return model[int]{start, func(refs int, c call) (int, int) {
		switch {
		case c.op == "release":
			return 0, refs - 1
		case refs > 0:
			return 1, refs + 1
		}
		return 0, 0
	}}
}

// Each client starts with one reference and tends to give them up, so that the
// last release falls amid the others' attempts to get a new one.
func TestWeakReferences(t *testing.T) {
	verify(t, counted(clients), func() (func(*client), func()) {
		h, x := kin.New[holder](), newTarget(1)
		must(t, h.Weak.Set(x))
		weak := kin.MakeWeak(x)
		for range clients - 1 {
			x.Retain()
		}
		ways := []func() *target{
			weak.Acquire,
			func() *target { got, _ := h.Weak.Acquire(); return got },
			func() *target {
				if kin.TryRetain(x) {
					return x
				}
				return nil
			},
		}
		run := func(c *client) {
			owned := 1
			for i := 0; i < steps || owned > 0; i++ {
				if owned > 0 && (i >= steps || c.IntN(4) > 0) {
					checkHeld(t, c, x)
					c.do("release", 0, func() int { x.Release(); return 0 })
					owned--
					continue
				}
				way := c.IntN(len(ways))
				c.do("acquire", way, func() int {
					id := idOf(ways[way]())
					owned += id
					return id
				})
			}
		}
		return run, func() {
			if n := x.finalized.Load(); n != 1 || weak.Acquire() != nil || h.Weak.Get() != nil {
				t.Errorf("the target was finalized %d times, or a weak reference still leads to it", n)
			}
			h.Release()
			checkNoTargets(t)
		}
	})
}
