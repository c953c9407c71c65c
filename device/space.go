package device

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin"
)

// A space keeps its windows sorted, in a slice that is replaced whole, so that an
// access takes no lock. Windows overlap only while a change hands addresses from a
// device that leaves to one that arrives; the tree then says which of them answers.

// ErrUnmapped is the error of an access to addresses that no one device has.
var ErrUnmapped = errors.New("no device")

// A Space is the addresses of a bus: bytes of memory, ports, or slots, which are
// windows of size 1. The bus hands them out in its [OnPlug] hook. They are free
// again when the device's change fails, or the device is removed.
//
// The zero value is ready. It is safe for concurrent use, and must not be copied.
type Space struct {
	mu      sync.Mutex // for writers
	windows atomic.Pointer[[]*window]
	bus     atomic.Pointer[kin.Object] // of the latest window

	// An access may be inside a bus when that is replaced. It goes on to the new one's space.
	successor atomic.Pointer[Space]
}

// A Window is the addresses that a device has in a [Space].
type Window struct {
	Device     *kin.Object // borrowed
	Addr, Size uint64
}

func (w Window) last() uint64 { return w.Addr + w.Size - 1 }

func (w Window) overlaps(other Window) bool { return w.Addr <= other.last() && other.Addr <= w.last() }

type window struct {
	Window
	space    *Space
	bus      *kin.Object // that handed it out, or nil
	use      atomic.Uint32
	shown    atomic.Bool // its change has been committed, and its first reset is over
	returned bool        // it takes the place of one that was reserved
}

// The values of window.use.
const (
	inUse    uint32 = iota
	reserved        // its device has stopped for a change, and may come back
	vacated         // a load is moving its device, and may fail
)

func (s *Space) load() []*window {
	if p := s.windows.Load(); p != nil {
		return *p
	}
	return nil
}

// Claim gives a device size addresses from addr on. If another has any of them,
// the error is [kin.ErrInUse] and names it. A device may have several windows.
func (s *Space) Claim(d kin.Instance, addr, size uint64) error {
	_, err := s.place(d, size, func(w Window) (uint64, error) {
		w.Addr = addr
		if w.last() < addr {
			return 0, fmt.Errorf("%#x addresses from %#x run past the last address", size, addr)
		}
		for _, other := range s.load() {
			if other.overlaps(w) && other.bars(w.Device) {
				return 0, fmt.Errorf("address %#x is %w by %s", max(addr, other.Addr), kin.ErrInUse, kin.Path(other.Device))
			}
		}
		return addr, nil
	})
	return err
}

// Assign is Claim for the lowest free address that is a multiple of size, with
// the whole window between first and last. A device that replaces another gets the
// address of that. If there is no room, the error is [kin.ErrInUse].
//
// Store the address in an integer Var of the device that is tagged fixed, and Claim
// what that holds once it is set. A load then puts the device where it was saved.
func (s *Space) Assign(d kin.Instance, first, last, size uint64) (addr uint64, err error) {
	return s.place(d, size, func(w Window) (uint64, error) {
		path := kin.Path(w.Device)
		bars := func(other *window) bool { return other.bars(w.Device) }
		former := formerWindows(w.Device, every) // which may be on a bus that is being replaced
		for _, old := range slices.Concat(s.load(), former) {
			if old.Addr >= first && old.last() <= last && old.Size == size && !isRemoved(old.Device) && kin.Path(old.Device) == path {
				if addr, ok := s.lowestFree(old.Addr, old.last(), size, bars); ok {
					return addr, nil
				}
			}
		}
		// Other devices that are leaving may have successors yet to come.
		if addr, ok := s.lowestFree(first, last, size, func(other *window) bool { return !isRemoved(other.Device) }); ok {
			return addr, nil
		}
		if addr, ok := s.lowestFree(first, last, size, bars); ok {
			return addr, nil
		}
		return 0, fmt.Errorf("no room for %#x more from %#x to %#x: the addresses are %w", size, first, last, kin.ErrInUse)
	})
}

func (s *Space) lowestFree(first, last, size uint64, taken func(*window) bool) (addr uint64, ok bool) {
	addr, ok = alignUp(first, size)
	for _, w := range s.load() {
		if ok && w.overlaps(Window{Addr: addr, Size: size}) && taken(w) {
			if w.last() == math.MaxUint64 {
				return 0, false
			}
			addr, ok = alignUp(w.last()+1, size)
		}
	}
	return addr, ok && addr+size-1 <= last
}

// alignUp returns the first multiple of size from addr on, unless a window there would overflow.
func alignUp(addr, size uint64) (aligned uint64, ok bool) {
	aligned = addr + (size-addr%size)%size
	return aligned, aligned >= addr && aligned+size-1 >= aligned
}

// bars reports whether w keeps d from its addresses. A device that is leaving
// makes way for one that its change adds, but not for a hot plug, since the change may fail.
func (w *window) bars(d *kin.Object) bool {
	use := w.use.Load()
	if w.Device == d {
		return use == inUse
	}
	makesWay := use == vacated || kin.Leaving(w.Device)
	return (isArriving(d) || !makesWay) && !isRemoved(w.Device)
}

// place adds a window at the address that choose returns.
func (s *Space) place(device kin.Instance, size uint64, choose func(Window) (uint64, error)) (uint64, error) {
	d, err := asDevice(device)
	if err != nil {
		return 0, err
	}
	if size == 0 {
		return 0, errors.New("a window needs at least one address")
	}
	seat := seatOf(&d.Object)
	if seat == nil {
		return 0, &kin.Error{Path: kin.Path(d), Err: fmt.Errorf("%w: it has not begun to realize", kin.ErrState)}
	}
	w := &window{Window: Window{Device: &d.Object, Size: size}, space: s}
	w.returned = len(seat.find(func(old *window) bool { return old.use.Load() == reserved })) > 0
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.Addr, err = choose(w.Window); err != nil {
		return 0, err
	}
	seat.add(w)
	s.bus.Store(w.bus)
	windows := slices.Clone(s.load())
	s.windows.Store(new(slices.Insert(windows, firstAbove(windows, w.Addr), w)))
	return w.Addr, nil
}

func firstAbove(windows []*window, addr uint64) int {
	return sort.Search(len(windows), func(i int) bool { return windows[i].Addr > addr })
}

func (s *Space) remove(w *window) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.load(), w); i >= 0 {
		s.windows.Store(new(slices.Delete(slices.Clone(s.load()), i, i+1)))
	}
}

// Windows returns those of the devices that are in service, by address.
func (s *Space) Windows() []Window {
	var windows []Window
	for _, w := range s.load() {
		if w.use.Load() == inUse && w.inService() {
			windows = append(windows, w.Window)
		}
	}
	return windows
}

// Use calls f with the device that has all size addresses from addr on, and with
// the offset of addr in its window. As in [kin.Link.Use], the device is held for
// the call, and Use waits while it is being swapped. With no such device the error
// is [ErrUnmapped], or that of ctx if the caller is going down with the bus.
func (s *Space) Use(ctx context.Context, addr, size uint64, f func(d *kin.Object, offset uint64) error) error {
	w, err := s.acquire(ctx, addr, size)
	if err != nil {
		return err
	}
	defer w.Device.Release()
	return f(w.Device, addr-w.Addr)
}

func (s *Space) acquire(ctx context.Context, addr, size uint64) (*window, error) {
	answers := func(w *window) bool {
		return w.use.Load() == inUse && w.isShown(ctx) && kin.StateOf(w.Device) == kin.Realized && kin.TryAcquire(ctx, w.Device)
	}
	var wait backoff
	for {
		windows := s.load()
		if w := find(windows, addr, size, answers); w != nil {
			return w, nil
		}
		// A change may begin or end between any two of these looks. But it adds a
		// window before it ends, and the old one is swapping until then.
		changing := find(windows, addr, size, (*window).isSwapping) != nil ||
			find(windows, addr, size, (*window).isPresent) != nil ||
			!slices.Equal(windows, s.load())
		if !changing {
			return s.miss(ctx, addr, size)
		}
		if err := wait.sleep(ctx); err != nil {
			return nil, fmt.Errorf("waiting for the device at %#x: %w", addr, err)
		}
	}
}

// miss is acquire for addresses that no device of s has.
func (s *Space) miss(ctx context.Context, addr, size uint64) (*window, error) {
	bus := s.bus.Load()
	if bus == nil {
		return nil, unmapped(addr)
	}
	if next := s.successor.Load(); next != nil && isRemoved(bus) {
		return next.acquire(ctx, addr, size)
	}
	// The devices of a bus that goes stop side by side, so a CPU may outlast its
	// memory by a moment. That is no fault of the guest, and the CPU is about to be cancelled.
	if ctx.Done() != nil && isGoing(bus) {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("the bus of address %#x has gone: %w", addr, ctx.Err())
		case <-time.After(time.Second):
		}
	}
	return nil, unmapped(addr)
}

func unmapped(addr uint64) error { return fmt.Errorf("%w at %#x", ErrUnmapped, addr) }

// find returns a matching window that covers the addresses. Of two at one address it prefers the newer.
func find(windows []*window, addr, size uint64, match func(*window) bool) *window {
	for _, w := range slices.Backward(windows[:firstAbove(windows, addr)]) {
		if offset := addr - w.Addr; offset < w.Size && size <= w.Size-offset && match(w) {
			return w
		}
	}
	return nil
}

// isShown reports whether the device has arrived, as far as an access with ctx is concerned.
func (w *window) isShown(ctx context.Context) bool {
	if w.shown.Load() {
		return true
	}
	if !isCommitted(w.Device) {
		return false
	}
	if isArriving(w.Device) {
		return resetting(ctx)[w.Device] // its own hooks need not wait for themselves
	}
	w.shown.Store(true)
	return true
}

func (w *window) inService() bool {
	return kin.StateOf(w.Device) == kin.Realized && isCommitted(w.Device)
}

func (w *window) isPresent() bool { return w.inService() || w.isSwapping() }

// isSwapping reports whether a change is taking the device away or, having failed, bringing it back.
func (w *window) isSwapping() bool {
	if kin.Leaving(w.Device) {
		return true
	}
	returning := w.use.Load() == reserved || w.returned && kin.StateOf(w.Device) == kin.Realizing
	return returning && isCommitted(w.Device) && kin.HealthOf(w.Device).Condition != kin.Failed
}
