package linearizability

import (
	"sync/atomic"
	"testing"

	"github.com/kin/kin"
)

type target struct {
	kin.Object
	id        int
	finalized atomic.Int32
}

type holder struct {
	kin.Object
	One  kin.Link[*target]  `kin:"one"`
	Weak kin.Link[*target]  `kin:"weak,weak"`
	Many kin.Links[*target] `kin:"many"`
}

var (
	targetClass = kin.Define("target", func(c *kin.Def[target]) {
		c.OnFinalize(func(t *target) { t.finalized.Add(1) })
	})
	_ = kin.Define[holder]("holder", nil)
)

func newTarget(id int) *target {
	t := kin.New[target]()
	t.id = id
	return t
}

// idOf is 0 for no target.
func idOf(t *target) int {
	if t == nil {
		return 0
	}
	return t.id
}

// checkHeld is for a target that the client has a reference to.
func checkHeld(t *testing.T, c *client, held *target) {
	if c.maybeYield(); held.finalized.Load() != 0 {
		t.Errorf("target %d was finalized while it was held", held.id)
	}
}

func checkNoTargets(t *testing.T) {
	if n := targetClass.Instances(); n != 0 {
		t.Errorf("%d targets are left", n)
	}
}

func readLink(t *testing.T, c *client, l *kin.Link[*target]) {
	if c.IntN(2) == 0 {
		c.do("get", 0, func() int { return idOf(l.Get()) })
		return
	}
	c.do("acquire", 0, func() int {
		got, held := l.Acquire()
		// Trying again until the link changes makes it likely that a Set falls inside an Acquire.
		for first, tries := got, 0; held != nil && got == first && tries < 200; tries++ {
			held.Release()
			got, held = l.Acquire()
		}
		if held != nil {
			checkHeld(t, c, got)
			held.Release()
		}
		return idOf(got)
	})
}

// The link has the only lasting reference, so each Set finalizes the target
// that a concurrent Acquire may just have read.
func TestLink(t *testing.T) {
	verify(t, register(0), func() (func(*client), func()) {
		h := kin.New[holder]()
		return func(c *client) {
			for range steps {
				switch c.IntN(8) {
				case 0:
					c.do("set", 0, func() int { return status(h.One.Set(nil)) })
				case 1:
					c.do("refuse", 0, func() int { return status(h.One.Set(h)) })
				case 2, 3, 4:
					next := newTarget(c.unique())
					c.do("set", next.id, func() int { return status(h.One.Set(next)) })
					next.Release()
				default:
					readLink(t, c, &h.One)
				}
			}
		}, func() { h.Release(); checkNoTargets(t) }
	})
}

// In a realized tree a link is also switched by a Change.
func TestLinkInTree(t *testing.T) {
	const targets = 5
	ctx := t.Context()
	verify(t, register(0), func() (func(*client), func()) {
		root, h := kin.NewRoot(), kin.New[holder]()
		must(t, kin.Add(ctx, root, "holder", h))
		var all [targets]*target
		for i := range all {
			all[i] = newTarget(i + 1)
			must(t, kin.Add(ctx, root, "target[*]", all[i]))
		}
		return func(c *client) {
			for range steps {
				switch next := all[c.IntN(targets)]; c.IntN(6) {
				case 0:
					c.do("set", next.id, func() int { return status(h.One.Set(next)) })
				case 1:
					c.do("set", next.id, func() int { return status(kin.Set(h, "one", kin.Path(next))) })
				case 2:
					c.do("set", next.id, func() int {
						var change kin.Change
						return status(change.Set(h, "one", next)) | status(change.Commit(ctx))
					})
				default:
					readLink(t, c, &h.One)
				}
			}
		}, func() { must(t, kin.Close(ctx, root)); checkNoTargets(t) }
	})
}

// Each Set gives the list two targets with one id, so a mixed snapshot is torn.
func TestLinks(t *testing.T) {
	idOfList := func(s kin.Snapshot[*target]) int {
		switch s.Len() {
		case 0:
			return 0
		case 2:
			return agreed(s.At(0).id, s.At(1).id)
		}
		return torn
	}
	verify(t, register(0), func() (func(*client), func()) {
		h := kin.New[holder]()
		return func(c *client) {
			for range steps {
				switch c.IntN(3) {
				case 0:
					a, b := newTarget(c.unique()), newTarget(c.unique())
					c.do("set", a.id, func() int { return status(h.Many.Set(a, b)) })
					a.Release()
					b.Release()
				case 1:
					c.do("get", 0, func() int { return idOfList(h.Many.Get()) })
				default:
					c.do("acquire", 0, func() int {
						s, ok := h.Many.Acquire()
						if !ok {
							return refused
						}
						defer s.Release()
						for item := range s.All() {
							checkHeld(t, c, item)
						}
						return idOfList(s)
					})
				}
			}
		}, func() { h.Release(); checkNoTargets(t) }
	})
}
