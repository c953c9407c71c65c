//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/bench/internal/harness"
)

// The part of the fixture that has defaults, ranges, links, trees and shared objects.

type (
	Route struct {
		kin.Object
		Timeout  kin.Var[time.Duration] `kin:"timeout" default:"30s" range:"1ms..1h"`
		Retries  int32                  `kin:"retries" default:"3" range:"0..10"`
		Prefix   string                 `kin:"prefix" default:"/"`
		Backend  kin.Link[Sized]        `kin:"backend"`
		Fallback kin.Link[Sized]        `kin:"fallback"`
	}
	Chain struct {
		kin.Object
		Stages kin.Links[Sized] `kin:"stages"`
	}
	Holder struct {
		kin.Object
		attached int
	}
)

//go:noinline
func (r *Route) SetTimeout(d time.Duration) error { return r.Timeout.Set(d) }

func init() {
	kin.Define[Route]("Route", nil)
	kin.Define[Chain]("Chain", nil)
	kin.Define("Holder", func(c *kin.Def[Holder]) {
		c.OnAttach(func(h *Holder, _ string, _ *kin.Object) error { h.attached++; return nil })
	})
}

var (
	route          *Route
	stages         *Chain
	holder         *Holder
	roots, deepest [2]*kin.Object
	deepPath       = strings.Clone("/node4/node4/node4")
)

func linkAcquire(n int) {
	sum := 0
	for range n {
		target, held := route.Backend.Acquire()
		sum += target.Size()
		held.Release()
	}
	harness.Check(sum == n)
}

func linkUse(n int) {
	sum := 0
	for range n {
		harness.Check(route.Backend.Use(ctx, func(target Sized) error { sum += target.Size(); return nil }) == nil)
	}
	harness.Check(sum == n)
}

func listAcquire(n int) {
	sum := 0
	for range n {
		list, _ := stages.Stages.Acquire()
		for stage := range list.All() {
			sum += stage.Size()
		}
		list.Release()
	}
	harness.Check(sum == n*harness.Stages)
}

func listUseEach(n int) {
	sum := 0
	for range n {
		harness.Check(stages.Stages.UseEach(ctx, func(stage Sized) error { sum += stage.Size(); return nil }) == nil)
	}
	harness.Check(sum == n*harness.Stages)
}

func setRanged(n int) {
	for i := range n {
		harness.Check(route.SetTimeout(harness.TimeoutFor(i)) == nil)
	}
	harness.Check(route.Timeout.Get() == harness.TimeoutFor(n-1) && route.SetTimeout(0) != nil)
}

func setRangedByName(n int) {
	for i := range n {
		harness.Check(kin.Set(route, "timeout", harness.TimeoutFor(i)) == nil)
	}
	harness.Check(route.Timeout.Get() == harness.TimeoutFor(n-1))
}

func newConfigured(n int) {
	for range n {
		r := kin.New[Route]()
		harness.Check(r.Retries == 3)
		r.Release()
	}
}

func resolvePath(n int) {
	tree := harness.NextTree()
	for range n {
		o, _ := kin.Resolve(roots[tree], deepPath)
		harness.Check(o == deepest[tree])
	}
}

func addRemove(n int) {
	holder.attached = 0
	for range n {
		child := kin.New[Other]()
		harness.Check(kin.Add(ctx, holder, "child", child) == nil && kin.Remove(ctx, child) == nil)
	}
	harness.Check(holder.attached == n)
}

func makeRoute() {
	root := kin.NewRoot()
	leaves := make([]kin.Instance, 1+harness.Stages)
	for k := range leaves {
		leaf := kin.New[Leaf]()
		harness.Check(leaf.SetCount(1) == nil && kin.Add(ctx, root, fmt.Sprint("leaf", k), leaf) == nil)
		leaves[k] = leaf
	}
	route, stages, holder = kin.New[Route](), kin.New[Chain](), kin.New[Holder]()
	harness.Check(route.Backend.Set(leaves[0]) == nil && stages.Stages.Set(leaves[1:]...) == nil)
	for name, o := range map[string]kin.Instance{"route": route, "chain": stages, "holder": holder} {
		harness.Check(kin.Add(ctx, root, name, o) == nil)
	}
	for tree := range roots {
		o := kin.NewRoot()
		roots[tree] = o
		for range 3 {
			for k := range harness.Siblings {
				harness.Check(kin.Add(ctx, o, fmt.Sprint("node", k), kin.New[Other]()) == nil)
			}
			o = kin.ChildOf(o, "node4")
		}
		deepest[tree] = o
	}
}
