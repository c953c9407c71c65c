package device

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/kin/kin"
)

// A device joins its bus in the first of its realize hooks, which this package adds
// to the class "device". So a refusal undoes the change like any failed hook. It
// joins again, in service, when a change replaces the bus or a load moves the device.

// A seat is what a device has on its bus and, during a change, on the successor of that.
type seat struct {
	mu      sync.Mutex
	buses   []*kin.Object // that it has joined, oldest first
	windows []*window
}

var seats = kin.NewKey[*seat](kin.Assigned)

// seatOf returns the seat of a device, or nil if that has never been realized.
func seatOf(d *kin.Object) *seat {
	s, _ := seats.Get(d)
	return s
}

// add notes a new window, which belongs to the bus that the device joined last.
func (s *seat) add(w *window) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.buses) > 0 {
		w.bus = s.buses[len(s.buses)-1]
	}
	s.windows = append(s.windows, w)
}

// find returns the windows that match, in the order in which they were handed out. s may be nil.
func (s *seat) find(match func(*window) bool) []*window {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.windows), func(w *window) bool { return !match(w) })
}

// drop gives up the windows that match.
func (s *seat) drop(match func(*window) bool) {
	for _, w := range s.find(match) {
		w.space.remove(w)
		s.mu.Lock()
		s.windows = slices.DeleteFunc(s.windows, func(other *window) bool { return other == w })
		s.mu.Unlock()
	}
}

func every(*window) bool { return true }

func (s *seat) hasJoined(bus *kin.Object) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.buses, bus)
}

// leave forgets the buses that match, and gives up the windows on them.
func (s *seat) leave(match func(bus *kin.Object) bool) {
	s.drop(func(w *window) bool { return w.bus != nil && match(w.bus) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buses = slices.DeleteFunc(s.buses, match)
}

// takeSeat is the first realize hook of every device.
func takeSeat(d *kin.Device, ctx context.Context) error {
	s := seatOf(&d.Object) // which it has, if a failed change is bringing it back
	if s == nil {
		s = new(seat)
		seats.Set(d, s)
	}
	kin.Defer(d, func() error {
		if !kin.Leaving(d) {
			s.drop(every)
		}
		for _, w := range s.find(every) { // accesses must wait for its successor, not miss
			w.use.Store(reserved)
		}
		return nil
	})
	bus := kin.ObjectOf(d.ParentBus.Get())
	if err := s.join(ctx, d, bus); err != nil || bus == nil {
		return err
	}
	s.drop(func(w *window) bool { return w.use.Load() == reserved })
	_, err := kin.Observe(d, busLink, func(_, _ any) { s.follow(d) }, kin.Until(d))
	return err
}

func leaveSeat(d *kin.Device) { seatOf(&d.Object).drop(every) }

// follow runs when the link to the bus has moved. As a rule the device has joined the
// new one by then, but not one that a hook has added anew while a change was undone.
func (s *seat) follow(d *kin.Device) {
	bus := kin.ObjectOf(d.ParentBus.Get())
	if bus != nil && kin.StateOf(d) == kin.Realized && !s.hasJoined(bus) {
		if err := s.join(context.Background(), d, bus); err != nil {
			kin.Fail(d, err)
		}
	}
	s.leave(isRemoved)
}

// join checks that d fits a bus, which may be nil, and runs the hooks of that.
func (s *seat) join(ctx context.Context, d *kin.Device, bus *kin.Object) error {
	if err := checkFit(ctx, d, bus); err != nil || bus == nil {
		return err
	}
	s.mu.Lock()
	s.buses = append(slices.DeleteFunc(s.buses, func(b *kin.Object) bool { return b == bus }), bus)
	s.mu.Unlock()
	if err := runHooks(ctx, plug, bus, &d.Object); err != nil {
		return fmt.Errorf("%s refuses it: %w", kin.Path(bus), err)
	}
	// The windows at this path, before and after, tell which space succeeds which.
	former := formerWindows(&d.Object, func(w *window) bool {
		return w.bus != nil && w.bus != bus && kin.Path(w.bus) == kin.Path(bus)
	})
	for i, w := range s.find(func(w *window) bool { return w.bus == bus }) {
		if i < len(former) && former[i].space != w.space {
			former[i].space.successor.Store(w.space)
		}
	}
	return nil
}

// formerWindows returns the matching windows of the object that has d's path now:
// its predecessor, or d itself if it stays.
func formerWindows(d *kin.Object, match func(*window) bool) []*window {
	o, err := kin.Resolve(kin.Root(d), kin.Path(d))
	if err != nil {
		return nil
	}
	return seatOf(o).find(match)
}

// seating is this package as the root package's changes and loads see it.
type seating struct{}

func (seating) Join(ctx context.Context, device, bus *kin.Object) error {
	d, err := asDevice(device)
	if err != nil {
		return err
	}
	s := seatOf(device)
	if !s.hasJoined(bus) {
		kin.Defer(bus, func() error { // for the case that its change fails
			s.leave(func(b *kin.Object) bool { return b == bus && !isCommitted(b) })
			return nil
		})
	}
	return s.join(ctx, d, bus)
}

func (seating) HasAddresses(d *kin.Object) bool { return len(seatOf(d).find(every)) > 0 }

func (seating) Vacate(d *kin.Object) (end func(moved bool), err error) {
	s := seatOf(d)
	old := s.find(every)
	if len(old) == 0 || !old[0].use.CompareAndSwap(inUse, vacated) {
		return nil, &kin.Error{Path: kin.Path(d), Err: kin.ErrBusy}
	}
	for _, w := range old {
		w.use.Store(vacated)
	}
	return func(moved bool) {
		if moved {
			s.drop(func(w *window) bool { return slices.Contains(old, w) })
			return
		}
		for _, w := range old {
			w.use.CompareAndSwap(vacated, inUse)
		}
		s.drop(func(w *window) bool { return !slices.Contains(old, w) })
	}, nil
}
