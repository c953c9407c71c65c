package device_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/kintest"
)

// A rig is a tree whose objects write down what happens to them.
type rig struct {
	*testing.T
	tree *kintest.Tree
	root *kin.Object

	mu    sync.Mutex
	notes []string
	hooks map[string]func(context.Context) error // by note
}

func newRig(t *testing.T) *rig {
	tree := kintest.NewTree(t)
	r := &rig{T: t, tree: tree, root: tree.Root, hooks: map[string]func(context.Context) error{}}
	kin.Provide(r.root, r)
	return r
}

func note(ctx context.Context, o kin.Instance, what string) error {
	r, ok := kin.Service[*rig](o)
	if !ok {
		return nil
	}
	line := kin.Name(o) + ":" + what
	r.mu.Lock()
	r.notes = append(r.notes, line)
	hook := r.hooks[line]
	r.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(ctx)
}

func noting[T any](what string) func(*T, context.Context) error {
	return func(t *T, ctx context.Context) error { return note(ctx, kin.ObjectOf(t), what) }
}

// on makes f, which may be nil, the rest of the hook that writes a note.
func (r *rig) on(line string, f func(context.Context) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hooks[line] = f
}

var errBroken = errors.New("broken")

func broken(context.Context) error { return errBroken }

// take returns and forgets the notes so far.
func (r *rig) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := strings.Join(r.notes, " ")
	r.notes = nil
	return notes
}

func (r *rig) wantNotes(want string) {
	r.Helper()
	if got := r.take(); got != want {
		r.Errorf("\n got %s\nwant %s", got, want)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) refused(err, kind error, text string) {
	r.Helper()
	if !errors.Is(err, kind) || !strings.Contains(fmt.Sprint(err), text) {
		r.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func (r *rig) await(done <-chan error) error {
	r.Helper()
	select {
	case err := <-done:
		return err
	case <-time.After(time.Minute):
		r.Fatal("it has not ended")
		return nil
	}
}

func start(f func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	return done
}

func (r *rig) rack(name string) *rack {
	r.Helper()
	bus := kin.New[rack]()
	r.must(kin.Add(r.Context(), r.root, name, bus))
	return bus
}

// newCard returns a card for a rack, which may be nil, and a slot, which may be 0.
func newCard(on *rack, slot uint64) *card {
	c := kin.New[card]()
	if err := errors.Join(c.ParentBus.Set(on), c.Slot.Set(slot)); err != nil {
		panic(err)
	}
	return c
}

func (r *rig) plug(name string, on *rack) *card {
	r.Helper()
	c := newCard(on, 0)
	r.must(device.Plug(r.Context(), r.root, name, c))
	return c
}

func (r *rig) bridge(name string, on *rack) *bridge {
	r.Helper()
	b := kin.New[bridge]()
	r.must(b.ParentBus.Set(on))
	r.must(device.Plug(r.Context(), r.root, name, b))
	return b
}

func (r *rig) wantSlots(bus *rack, want string) {
	r.Helper()
	var slots []string
	for _, w := range bus.slots.Windows() {
		slots = append(slots, fmt.Sprint(w.Addr, "=", kin.Name(w.Device)))
	}
	if got := strings.Join(slots, " "); got != want {
		r.Errorf("the slots are %q, want %q", got, want)
	}
}

type (
	// A rack has the slots 1 to 4.
	rack struct {
		kin.Bus
		slots device.Space
	}
	politeRack struct{ rack } // asks before an unplug
	rail       struct{ kin.Bus }

	exclusiveRack struct{ rack }
	countingRack  struct {
		rack
		Accesses kin.Counter `kin:"accesses" state:""`
	}

	card struct {
		kin.Device
		Slot   kin.Var[uint64]       `kin:"slot,fixed"`
		Peer   kin.Link[*kin.Object] `kin:"peer"`
		Driver kin.Child[*driver]    `kin:"driver"`
	}
	driver struct {
		kin.Object
		Provider kin.Link[*card] `kin:"provider,parent"`
		Version  int             `kin:"version"`
	}
	fastCard      struct{ card }
	exclusiveCard struct{ card }
	memoryCard    struct {
		card
		Word kin.Counter `kin:"word" state:""`
	}
	bridge struct {
		card
		Down rack `kin:"down"`
	}
	memoryBridge struct {
		memoryCard
		Down rack `kin:"down"`
	}
	plain struct{ kin.Device }
)

func (b *rack) at(ctx context.Context, slot uint64) (found *kin.Object, err error) {
	err = b.slots.Use(ctx, slot, 1, func(d *kin.Object, _ uint64) error {
		found = d
		return nil
	})
	return found, err
}

func (b *rack) plug(_ context.Context, d *kin.Object) error {
	c, ok := kin.As[*card](d)
	if !ok {
		return fmt.Errorf("%w: it is no card", errBroken)
	}
	if slot := c.Slot.Get(); slot != 0 {
		return b.slots.Claim(d, slot, 1)
	}
	slot, err := b.slots.Assign(d, 1, 4, 1)
	if err != nil {
		return err
	}
	return c.Slot.Set(slot)
}

func notePhases[T any](c *kin.Def[T]) {
	device.OnReset(c, device.Enter, noting[T]("enter"))
	device.OnReset(c, device.Hold, noting[T]("hold"))
	device.OnReset(c, device.Exit, noting[T]("exit"))
}

func init() {
	kin.Define("rack", func(c *kin.Def[rack]) {
		c.UserCreatable()
		device.OnPlug(c, (*rack).plug)
		notePhases(c)
	})
	kin.Define("polite-rack", func(c *kin.Def[politeRack]) {
		device.OnUnplugRequest(c, func(_ *politeRack, ctx context.Context, d *kin.Object) error { return note(ctx, d, "asked") })
	})
	kin.Define("driver", func(c *kin.Def[driver]) {
		c.UserCreatable()
		useProvider := func(what string) func(*driver, context.Context) error {
			return func(d *driver, ctx context.Context) error {
				return d.Provider.Use(ctx, func(c *card) error { return note(ctx, d, fmt.Sprint(what, "(", kin.StateOf(c), ")")) })
			}
		}
		c.OnRealize(useProvider("up"))
		c.OnUnrealize(useProvider("down"))
	})
	kin.Define[rail]("rail", nil)
	kin.Define("card", func(c *kin.Def[card]) {
		c.UserCreatable()
		device.Fits(c, "rack")
		notePhases(c)
		c.OnRealize(noting[card]("up"))
		c.OnUnrealize(noting[card]("down"))
	})
	kin.Define("fast-card", func(c *kin.Def[fastCard]) {
		device.OnReset(c, device.Enter, noting[fastCard]("fast"))
		device.OnReset(c, device.Enter, noting[fastCard]("faster"))
	})
	kin.Define("exclusive-card", (*kin.Def[exclusiveCard]).Exclusive)
	kin.Define("exclusive-rack", (*kin.Def[exclusiveRack]).Exclusive)
	kin.Define[countingRack]("counting-rack", nil)
	kin.Define("memory-card", func(c *kin.Def[memoryCard]) { c.OnAfterLoad(noting[memoryCard]("loaded")) })
	kin.Define[memoryBridge]("memory-bridge", nil)
	kin.Define[bridge]("bridge", nil)
	kin.Define[plain]("plain", nil)
}
