package device_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/kintest"
)

// machine returns a rack with cards that it gives slots in the order of their
// names. Those that start with "p" are plugged, and "gap" is removed again.
func machine(t *testing.T, names string) (*rig, *rack) {
	r := newRig(t)
	bus := r.rack("bus")
	for _, name := range strings.Fields(names) {
		switch name[0] {
		case 'p':
			r.must(device.Plug(t.Context(), r.root, name, kin.New[memoryCard]()))
		case 's':
			kintest.Add[card](r.tree, name, kintest.Props{"parent_bus": "/bus"})
		default:
			kintest.Add[memoryCard](r.tree, name, kintest.Props{"parent_bus": "/bus"})
		}
	}
	if gap := r.object("gap"); gap != nil {
		r.must(device.Unplug(t.Context(), gap))
	}
	return r, bus
}

func (r *rig) save() *bytes.Buffer {
	r.Helper()
	var file bytes.Buffer
	r.must(kin.SaveState(r.Context(), r.root, &file))
	return &file
}

func TestLoadRestoresAssignedAddresses(t *testing.T) {
	for _, test := range []struct{ saved, loading, want string }{
		{"a b", "b a", "1=a 2=b"},
		{"gap a", "a", "2=a"},
		{"a stateless", "stateless a", "1=a 2=stateless"},
		{"p a", "a", "1=p 2=a"},
		{"a", "p a", "1=a"},
		{"p1 a p2 b", "b p2 a p1", "1=p1 2=a 3=p2 4=b"},
	} {
		t.Run(test.saved+" into "+test.loading, func(t *testing.T) {
			from, _ := machine(t, test.saved)
			as[*memoryCard](from.object("a")).Word.Add(7)
			to, bus := machine(t, test.loading)
			to.must(kin.LoadState(t.Context(), to.root, from.save()))
			to.wantSlots(bus, test.want)
			a := as[*memoryCard](to.object("a"))
			if got, err := bus.at(t.Context(), a.Slot.Get()); got != &a.Object || a.Word.Get() != 7 {
				t.Errorf("slot %d has %v, %v; the word is %d", a.Slot.Get(), got, err, a.Word.Get())
			}
		})
	}
}

func TestFailedLoadMovesNothing(t *testing.T) {
	from, _ := machine(t, "p a b")
	to, bus := machine(t, "b a")
	var seen []string
	to.on("a:loaded", func(ctx context.Context) error {
		d, err := bus.at(ctx, as[*card](to.object("b")).Slot.Get())
		if err != nil {
			return err
		}
		seen = append(seen, kin.Name(d))
		if len(seen) == 1 {
			return errBroken
		}
		return nil
	})
	to.refused(kin.LoadState(t.Context(), to.root, from.save()), errBroken, "/a")
	to.wantSlots(bus, "1=b 2=a")
	if slot := as[*card](to.object("b")).Slot.Get(); slot != 1 || strings.Join(seen, " ") != "b b" {
		t.Errorf("b has slot %d, and the hook saw %v", slot, seen)
	}
	to.must(kin.LoadState(t.Context(), to.root, from.save()))
	to.wantSlots(bus, "1=p 2=a 3=b")
}

// A twinCard adds a second card under itself, which takes a slot of its own.
type twinCard struct{ card }

var _ = kin.Define("twin-card", func(c *kin.Def[twinCard]) {
	c.OnRealize(func(c *twinCard, ctx context.Context) error {
		twin := kin.New[memoryCard]()
		if err := twin.ParentBus.Set(c.ParentBus.Get()); err != nil {
			return err
		}
		return kin.Add(ctx, c, "twin", twin)
	})
})

func TestLoadRestoresTheAddressesOfParts(t *testing.T) {
	from, bus := machine(t, "")
	from.plug("first", bus)
	c := kin.New[twinCard]()
	from.must(device.Plug(t.Context(), from.root, "c", c))
	from.must(device.Unplug(t.Context(), from.object("first")))
	to, bus := machine(t, "")
	to.must(kin.LoadState(t.Context(), to.root, from.save()))
	to.wantSlots(bus, "2=c 3=twin")
}
