//go:build linux

package main

import (
	"context"

	"github.com/kin/kin"
)

type (
	Level1 struct{ kin.Object }
	Level2 struct{ Level1 }
	Level3 struct{ Level2 }
	Level4 struct{ Level3 }
	Level5 struct{ Level4 }
	Other  struct{ kin.Object }
	Sized  interface{ Size() int }

	Leaf struct {
		Level5
		Count   kin.Var[int32] `kin:"count"`
		Width   int32          `kin:"width"`
		Height  int32          `kin:"height"`
		Depth   int32          `kin:"depth"`
		Weight  int32          `kin:"weight"`
		Level   int32          `kin:"level"`
		Enabled bool           `kin:"enabled"`
		Title   string         `kin:"title"`
		Fired   kin.Signal[int]
	}

	Sibling1 struct {
		Level5
		count int32
	}
	Sibling2 Sibling1
	Sibling3 Sibling1

	Forwarder struct {
		kin.Object
		target *Leaf
	}
)

var (
	step   = kin.NewMethod[Level1, int, int]("step")
	chain  = kin.NewMethod[Level1, int, int]("chain")
	third  = kin.NewMethod[Level1, int, int]("third")
	fourth = kin.NewMethod[Level1, int, int]("fourth")

	overridable = []*kin.Method[Level1, int, int]{step, chain, third, fourth}

	// anyStep is step for a receiver that is no Level1.
	anyStep = kin.NewMethod[kin.Object, int, int]("step")

	leafClass, level5Class, objectClass *kin.Class
)

func (l *Level1) plusOne(_ context.Context, x int) (int, error) { return x + 1, nil }
func (l *Level5) plusOne(_ context.Context, x int) (int, error) { return x + 1, nil }

func (l *Leaf) step(_ context.Context, x int) (int, error) { return x + int(l.Count.Get()), nil }

func (l *Leaf) chain(ctx context.Context, x int) (int, error) {
	y, err := kin.Super(ctx, chain, l, x)
	return y + 1, err
}

func (l *Leaf) Size() int { return int(l.Count.Get()) }

//go:noinline
func (l *Leaf) SetCount(v int32) error { return l.Count.Set(v) }

//go:noinline
func (l *Leaf) Fire(x int) { l.Fired.Emit(x) }

func (s *Sibling1) step(_ context.Context, x int) (int, error) { return x + int(s.count), nil }
func (s *Sibling2) step(_ context.Context, x int) (int, error) { return x + int(s.count), nil }
func (s *Sibling3) step(_ context.Context, x int) (int, error) { return x + int(s.count), nil }

func init() {
	objectClass = kin.Define("Level1", func(c *kin.Def[Level1]) {
		for _, m := range overridable {
			kin.Implement(c, m, (*Level1).plusOne)
		}
	}).Parent()
	kin.Define[Level2]("Level2", nil)
	kin.Define[Level3]("Level3", nil)
	kin.Define[Level4]("Level4", nil)
	kin.Define[Other]("Other", nil)
	level5Class = kin.Define("Level5", func(c *kin.Def[Level5]) { kin.Implement(c, chain, (*Level5).plusOne) })
	leafClass = kin.Define("Leaf", func(c *kin.Def[Leaf]) {
		kin.Implement(c, step, (*Leaf).step)
		kin.Implement(c, chain, (*Leaf).chain)
	})
	kin.Define("Sibling1", func(c *kin.Def[Sibling1]) { kin.Implement(c, step, (*Sibling1).step) })
	kin.Define("Sibling2", func(c *kin.Def[Sibling2]) { kin.Implement(c, step, (*Sibling2).step) })
	kin.Define("Sibling3", func(c *kin.Def[Sibling3]) { kin.Implement(c, step, (*Sibling3).step) })
	kin.Define("Forwarder", func(c *kin.Def[Forwarder]) {
		c.OnForward(func(f *Forwarder, ctx context.Context, inv *kin.Invocation) error { return inv.Invoke(ctx, f.target) })
	})
}

// defineLeafLike describes a class with Leaf's eight properties and four overrides.
func defineLeafLike(c *kin.Def[Level5]) {
	c.Property(
		kin.Stored[int32]("width"), kin.Stored[int32]("height"), kin.Stored[int32]("depth"), kin.Stored[kin.Var[int32]]("count"),
		kin.Stored[int32]("weight"), kin.Stored[int32]("level"), kin.Stored[bool]("enabled"), kin.Stored[string]("title"))
	for _, m := range overridable {
		kin.Implement(c, m, (*Level5).plusOne)
	}
}
