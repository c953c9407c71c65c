package device_test

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/kintest"
)

// A master is no device, and reaches a bus through a link.
type master struct {
	kin.Object
	Bus kin.Link[*rack] `kin:"bus"`
}

var _ = kin.Define[master]("master", nil)

// A busyCard uses its bus for as long as it runs, as a CPU does, and must always find it.
type busyCard struct{ card }

var _ = kin.Define("busy-card", func(c *kin.Def[busyCard]) {
	c.OnRealize(func(c *busyCard, _ context.Context) error {
		kin.GoPausable(c, c.run)
		return nil
	})
})

func (c *busyCard) run(ctx context.Context) error {
	for ctx.Err() == nil {
		_, held := c.ParentBus.Acquire()
		if held == nil {
			return kin.ErrNoTarget
		}
		held.Release()
		err := c.ParentBus.Use(ctx, func(bus *kin.Bus) error {
			return as[*rack](&bus.Object).use(ctx, 1, func(*kin.Object) error { return nil })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// renew replaces the named objects in one change, each with a new one that has the same bus.
func (r *rig) renew(names ...string) error {
	var change kin.Change
	defer change.Discard()
	for _, name := range names {
		old := kin.ChildOf(r.root, name)
		next, err := old.Class().New()
		r.must(err)
		if d, ok := kin.As[*kin.Device](old); ok {
			r.must(kin.Set(next, "parent_bus", d.ParentBus.Get()))
		}
		r.must(change.Replace(old, next))
	}
	return change.Commit(r.Context())
}

func (r *rig) object(name string) *kin.Object { return kin.ChildOf(r.root, name) }

func as[T any](o *kin.Object) T {
	t, _ := kin.As[T](o)
	return t
}

// traffic repeats an access on two goroutines. It returns a function that waits for
// some more of them, and one that ends them and counts them.
func (r *rig) traffic(access func(context.Context) error) (progress func(), stop func() uint64) {
	kin.Provide(r.root, kin.Deadlines{Quiet: 20 * time.Second, Drain: 20 * time.Second})
	var count atomic.Uint64
	running, cancel := context.WithCancel(r.Context())
	repeat := func() error {
		defer cancel()
		for ; running.Err() == nil; runtime.Gosched() {
			if err := access(r.Context()); err != nil {
				return err
			}
			count.Add(1)
		}
		return nil
	}
	first, second := start(repeat), start(repeat)
	progress = func() {
		r.must(r.await(start(func() error {
			for n := count.Load(); count.Load() < n+4 && running.Err() == nil; {
				runtime.Gosched()
			}
			return nil
		})))
	}
	return progress, func() uint64 {
		r.Helper()
		cancel()
		r.must(errors.Join(r.await(first), r.await(second)))
		return count.Load()
	}
}

// use calls f with the card in a slot. It lingers, so that a change meets it inside the bus.
func (b *rack) use(ctx context.Context, slot uint64, f func(*kin.Object) error) error {
	time.Sleep(50 * time.Microsecond)
	return b.slots.Use(ctx, slot, 1, func(d *kin.Object, _ uint64) error { return f(d) })
}

func increment(d *kin.Object) error {
	as[*memoryCard](d).Word.Add(1)
	return nil
}

func TestBusIsReplacedUnderTraffic(t *testing.T) {
	for _, class := range []string{"rack", "exclusive-rack", "counting-rack"} {
		t.Run(class, func(t *testing.T) {
			r := newRig(t)
			bus, err := kin.NewByName(class)
			r.must(errors.Join(err, kin.Add(t.Context(), r.root, "bus", bus)))
			kintest.Add[memoryCard](r.tree, "memory", kintest.Props{"parent_bus": "/bus"})
			kintest.Add[card](r.tree, "stateless", kintest.Props{"parent_bus": "/bus"})
			r.plug("stays", as[*rack](bus))
			kintest.Add[busyCard](r.tree, "busy", kintest.Props{"parent_bus": "/bus"})
			r.on("stateless:down", func(ctx context.Context) error { // a device uses its bus to the last
				return as[*card](r.object("stateless")).ParentBus.Use(ctx, func(*kin.Bus) error { return nil })
			})
			m := kintest.Add[master](r.tree, "master", kintest.Props{"bus": "/bus"})

			// The card that stays answers with an access of its own, as for DMA.
			copyOn := func(d *kin.Object) error {
				return as[*card](d).ParentBus.Use(t.Context(), func(bus *kin.Bus) error {
					return as[*rack](&bus.Object).use(t.Context(), 1, increment)
				})
			}
			progress, stop := r.traffic(func(ctx context.Context) error {
				return m.Bus.Use(ctx, func(bus *rack) error {
					return errors.Join(bus.use(ctx, 1, increment), bus.use(ctx, 2, func(*kin.Object) error { return nil }), bus.use(ctx, 3, copyOn))
				})
			})
			for i := range 12 {
				progress()
				if i%3 == 0 {
					r.on("stateless:up", func(context.Context) error { r.on("stateless:up", nil); return errBroken })
					r.refused(r.renew("bus", "memory", "stateless", "busy"), errBroken, "/stateless")
					r.must(kin.SaveState(t.Context(), r.root, io.Discard))
				}
				r.must(r.renew("bus", "memory", "stateless", "busy"))
				r.wantSlots(as[*rack](r.object("bus")), "1=memory 2=stateless 3=stays 4=busy")
			}
			r.on("stateless:down", nil)
			if accesses, word := stop(), as[*memoryCard](r.object("memory")).Word.Get(); word != 2*accesses {
				t.Errorf("the card has counted %d of %d", word, 2*accesses)
			}
		})
	}
}

func TestBridgesAreReplacedUnderTraffic(t *testing.T) {
	r := newRig(t)
	top := r.rack("top")
	kintest.Add[memoryBridge](r.tree, "outer", kintest.Props{"parent_bus": "/top"})
	kintest.Add[memoryBridge](r.tree, "inner", kintest.Props{"parent_bus": "/outer/down"})
	kintest.Add[memoryCard](r.tree, "far", kintest.Props{"parent_bus": "/inner/down"})
	var follow func(*kin.Object) error
	follow = func(d *kin.Object) error {
		if b, ok := kin.As[*memoryBridge](d); ok {
			return b.Down.use(t.Context(), 1, follow)
		}
		return increment(d)
	}
	progress, stop := r.traffic(func(ctx context.Context) error { return top.use(ctx, 1, follow) })
	for range 10 {
		progress()
		r.must(r.renew("far", "inner", "outer"))
		progress()
		r.must(kin.SaveState(t.Context(), r.root, io.Discard))
	}
	if accesses, word := stop(), as[*memoryCard](r.object("far")).Word.Get(); word != accesses {
		t.Errorf("the card has counted %d of %d", word, accesses)
	}
}

func TestNewBusMayRefuseADeviceThatStays(t *testing.T) {
	r := newRig(t)
	bus := r.rack("bus")
	r.must(device.Plug(t.Context(), r.root, "c", newCard(bus, 3)))
	var change kin.Change
	defer change.Discard()
	r.must(change.Replace(bus, kin.New[rail]()))
	r.refused(change.Commit(t.Context()), kin.ErrType, "a card goes on a rack")
	r.wantSlots(bus, "3=c")
}

// A realize hook that adds a bus adds another when a failed change brings its object back.
func TestBusIsMadeAgain(t *testing.T) {
	r := newRig(t)
	r.rack("top")
	maker := kin.New[exclusiveCard]()
	r.on("maker:up", func(ctx context.Context) error {
		r.on("maker:up", func(context.Context) error {
			r.on("maker:up", func(ctx context.Context) error { return kin.Add(ctx, maker, "bus", kin.New[rack]()) })
			return errBroken
		})
		return kin.Add(ctx, maker, "bus", kin.New[rack]())
	})
	r.must(device.Plug(t.Context(), r.root, "maker", maker))
	r.must(device.Plug(t.Context(), r.root, "c", newCard(as[*rack](kin.ChildOf(maker, "bus")), 3)))
	r.refused(r.renew("maker"), errBroken, "/maker")
	r.wantSlots(as[*rack](kin.ChildOf(maker, "bus")), "3=c")
}

func TestAccessThatStaysInTheBusFailsTheChange(t *testing.T) {
	r := newRig(t)
	kin.Provide(r.root, kin.Deadlines{Drain: 10 * time.Millisecond})
	bus := kintest.Add[exclusiveRack](r.tree, "bus", nil)
	c := kintest.Add[card](r.tree, "c", kintest.Props{"parent_bus": "/bus"})
	r.take()
	r.must(c.ParentBus.Use(t.Context(), func(*kin.Bus) error {
		r.refused(r.renew("bus", "c"), kin.ErrInUse, "/bus")
		_, err := bus.at(t.Context(), 1)
		return err
	}))
	r.wantNotes("")
	r.must(c.ParentBus.Use(t.Context(), func(*kin.Bus) error { return nil }))
}
