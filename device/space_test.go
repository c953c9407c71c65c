package device_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/kintest"
)

func TestSlots(t *testing.T) {
	r := newRig(t)
	bus := r.rack("bus")
	r.must(device.Plug(t.Context(), r.root, "a", newCard(bus, 2)))
	r.refused(device.Plug(t.Context(), r.root, "b", newCard(bus, 2)), kin.ErrInUse, "address 0x2 is in use by /a")
	r.plug("b", bus)
	c := r.plug("c", bus)
	r.plug("d", bus)
	r.refused(device.Plug(t.Context(), r.root, "e", newCard(bus, 0)), kin.ErrInUse, "no room")

	c.Retain() // a device that is still draining has given up its slot
	defer c.Release()
	r.must(device.Unplug(t.Context(), c))
	_, err := bus.at(t.Context(), 3)
	r.refused(err, device.ErrUnmapped, "0x3")
	r.plug("e", bus)
	r.wantSlots(bus, "1=b 2=a 3=e 4=d")
}

// replace swaps a card for a new one of its class, with no slot given.
func (r *rig) replace(name string, bus *rack, more func(*kin.Change) error) (*kin.Object, error) {
	old := kin.ChildOf(r.root, name)
	next, err := old.Class().New()
	r.must(err)
	var change kin.Change
	defer change.Discard()
	r.must(more(&change))
	r.must(errors.Join(kin.Set(next, "parent_bus", bus), change.Replace(old, next)))
	return next, change.Commit(r.Context())
}

func nothingMore(*kin.Change) error { return nil }

func TestSuccessorKeepsItsAddress(t *testing.T) {
	r := newRig(t)
	bus := r.rack("bus")
	first, old := r.plug("first", bus), r.plug("c", bus)
	r.must(device.Unplug(t.Context(), first))

	r.on("c:up", func(ctx context.Context) error {
		if got, err := bus.at(ctx, 2); got != &old.Object {
			t.Errorf("before the switch, got %v, %v", got, err)
		}
		r.refused(device.Plug(t.Context(), r.root, "thief", newCard(bus, 2)), kin.ErrInUse, "/c")
		return errBroken
	})
	_, err := r.replace("c", bus, nothingMore)
	r.refused(err, errBroken, "/c")
	r.wantSlots(bus, "2=c")

	r.on("c:up", nil)
	next, err := r.replace("c", bus, func(c *kin.Change) error {
		return errors.Join(c.Add(r.root, "x", newCard(bus, 0)), c.Add(r.root, "y", newCard(bus, 0)))
	})
	r.must(err)
	r.wantSlots(bus, "1=x 2=c 3=y")
	if got, err := bus.at(t.Context(), 2); got != next {
		t.Error(got, err)
	}
}

func TestAddressSurvivesANewBus(t *testing.T) {
	r := newRig(t)
	bus := r.rack("bus")
	first := r.plug("first", bus)
	r.plug("c", bus)
	r.must(device.Unplug(t.Context(), first))
	next := kin.New[rack]()
	_, err := r.replace("c", bus, func(c *kin.Change) error { return c.Replace(bus, next) })
	r.must(err)
	r.wantSlots(next, "2=c")
}

func TestAccessWaitsForASwap(t *testing.T) {
	r := newRig(t)
	bus := r.rack("bus")
	r.must(device.Plug(t.Context(), r.root, "c", kin.New[exclusiveCard]()))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	accesses := start(func() error {
		for ctx.Err() == nil {
			if _, err := bus.at(t.Context(), 1); err != nil {
				return err
			}
		}
		return nil
	})
	for i := range 20 {
		failing := i%2 == 1
		r.on("c:up", func(context.Context) error {
			if failing {
				failing = false // the old one comes back
				return errBroken
			}
			return nil
		})
		if _, err := r.replace("c", bus, nothingMore); (err != nil) != (i%2 == 1) {
			t.Fatal(i, err)
		}
		r.wantSlots(bus, "1=c")
	}
	stop()
	r.must(r.await(accesses))
}

func TestEndsOfTheSpace(t *testing.T) {
	r := newRig(t)
	d := kintest.Add[plain](r.tree, "d", nil)
	var s device.Space
	const top = math.MaxUint64
	if s.Claim(d, top, 2) == nil || s.Claim(d, 0, 0) == nil {
		t.Error("an impossible window was taken")
	}
	r.must(s.Claim(d, top-1, 2))
	for _, size := range []uint64{1, 2, 7} {
		_, err := s.Assign(d, top-1, top, size)
		r.refused(err, kin.ErrInUse, "no room")
	}
	use := func(*kin.Object, uint64) error { return nil }
	r.must(s.Use(t.Context(), top, 1, use))
	r.refused(s.Use(t.Context(), top, 2, use), device.ErrUnmapped, "")
}

// TestSpaceAgainstAnArray keeps the owner of each address beside the space.
func TestSpaceAgainstAnArray(t *testing.T) {
	r, random := newRig(t), rand.New(rand.NewPCG(1, 2))
	var s device.Space
	var owners [64]*kin.Object
	free := func(addr, size uint64) bool {
		for a := addr; a < addr+size; a++ {
			if a >= uint64(len(owners)) || owners[a] != nil {
				return false
			}
		}
		return true
	}
	for i := range 400 {
		addr, size := random.Uint64N(56), 1+random.Uint64N(8)
		if old := owners[addr]; old != nil && i%3 == 0 {
			r.must(device.Unplug(t.Context(), old))
			for a := range owners {
				if owners[a] == old {
					owners[a] = nil
				}
			}
		}
		d := &kintest.Add[plain](r.tree, fmt.Sprint("d", i), nil).Object
		want, err := addr, error(nil)
		if i%2 == 0 {
			err = s.Claim(d, addr, size)
		} else {
			for want < 64 && (want%size != 0 || !free(want, size)) {
				want++
			}
			addr, err = s.Assign(d, addr, 63, size)
		}
		if (err == nil) != free(want, size) || err == nil && addr != want {
			t.Fatalf("step %d: got %d, %v; want %d", i, addr, err, want)
		}
		for a := addr; err == nil && a < addr+size; a++ {
			owners[a] = d
		}
		for a, owner := range owners {
			var got *kin.Object
			s.Use(t.Context(), uint64(a), 1, func(d *kin.Object, _ uint64) error { got = d; return nil })
			if got != owner {
				t.Fatalf("step %d: address %d has the wrong device", i, a)
			}
		}
	}
}
