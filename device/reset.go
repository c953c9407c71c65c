package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/kin/kin"
)

// A Phase is a step of a reset. Each ends for all objects before the next begins.
type Phase uint8

// The phases, in order.
const (
	Enter Phase = iota // reset the object's own state, and touch no other object
	Hold               // all have done that: drive outputs, lower interrupts, load memory
	Exit               // leave the reset: start timers, and do what others will react to
)

func (p Phase) String() string {
	if p > Exit {
		return "Phase(" + strconv.Itoa(int(p)) + ")"
	}
	return [...]string{"enter", "hold", "exit"}[p]
}

var phases = [...]*hookMethod[kin.Void]{
	Enter: kin.NewMethod[kin.Object, kin.Void, kin.Void]("reset-enter"),
	Hold:  kin.NewMethod[kin.Object, kin.Void, kin.Void]("reset-hold"),
	Exit:  kin.NewMethod[kin.Object, kin.Void, kin.Void]("reset-exit"),
}

// OnReset adds a hook for one phase of a reset. Any class may have them, not only
// devices and buses. They run parent class first, one at a time, and their context
// has the deadline for hooks.
func OnReset[T any](c *kin.Def[T], phase Phase, f func(*T, context.Context) error) {
	addHook(c, phases[phase], func(t *T, ctx context.Context, _ kin.Void) error { return f(t, ctx) })
}

// Reset resets o, its descendants and the devices on the buses among them, and so
// on behind every bridge. In each phase children come before their parent, and
// devices before their bus. Objects that are not in service are passed over.
//
// They are paused meanwhile, as by [kin.Pause]. The resets of one tree take turns,
// and ctx bounds only the wait to begin. Then every object gets every phase, and the
// errors are joined. A hook may call Reset with its own context, which passes over
// what is being reset already. So may a function of [kin.GoPausable].
func Reset(ctx context.Context, o kin.Instance) error {
	top := kin.ObjectOf(o)
	if state := kin.StateOf(top); state != kin.Realized {
		return &kin.Error{Path: kin.Path(top), Err: fmt.Errorf("%w: it is %v, not in service", kin.ErrState, state)}
	}
	if resetting(ctx) == nil {
		end, err := takeTurn(ctx, kin.Root(top))
		if err != nil {
			return err
		}
		defer end()
	}
	return reset(ctx, top, isArriving(top))
}

// resetNew is the first reset of a device. It takes no turn, since the reset that
// has it may be waiting for a CPU that waits for this device.
func resetNew(ctx context.Context, d *kin.Object) error { return reset(ctx, d, true) }

// A turn holds a token while a reset of its tree is under way.
type turn chan struct{}

func takeTurn(ctx context.Context, root *kin.Object) (end func(), err error) {
	t, err := kin.Share(root, struct{}{}, func() (turn, error) { return make(turn, 1), nil })
	if err != nil {
		return nil, err
	}
	select {
	case t <- struct{}{}:
		return func() { <-t }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for another reset: %w", ctx.Err())
	}
}

type resettingKey struct{}

// resetting returns the objects of the resets that have called, or nil.
func resetting(ctx context.Context) map[*kin.Object]bool {
	objects, _ := ctx.Value(resettingKey{}).(map[*kin.Object]bool)
	return objects
}

// A scope is what one reset reaches.
type scope struct {
	objects  []*kin.Object // in order, and held
	known    map[*kin.Object]bool
	arrivals bool        // it includes devices that are being plugged in
	busy     *kin.Object // that a swap or a snapshot keeps it from holding
}

// holdScope holds none of the objects while it waits for one, as that could hold up what it waits for.
func holdScope(ctx context.Context, top *kin.Object, arrivals bool) (*scope, error) {
	var wait backoff
	for {
		s := &scope{known: map[*kin.Object]bool{}, arrivals: arrivals}
		maps.Copy(s.known, resetting(ctx))
		s.add(ctx, top)
		if s.busy == nil {
			return s, nil
		}
		s.release()
		if err := wait.sleep(ctx); err != nil {
			return nil, fmt.Errorf("waiting to reset %s: %w", kin.Path(s.busy), err)
		}
	}
}

func (s *scope) add(ctx context.Context, o *kin.Object) {
	if s.known[o] || !s.arrivals && isArriving(o) { // that has a reset of its own to come
		return
	}
	s.known[o] = true
	for _, child := range kin.ChildrenOf(o) {
		s.add(ctx, child)
	}
	if is[*kin.Bus](o) {
		for _, d := range On(o) {
			s.add(ctx, d)
		}
	}
	switch {
	case kin.StateOf(o) != kin.Realized:
	case kin.TryAcquire(ctx, o):
		s.objects = append(s.objects, o)
	default:
		s.busy = o
	}
}

func (s *scope) release() {
	for _, o := range s.objects {
		o.Release()
	}
}

func reset(ctx context.Context, top *kin.Object, arrivals bool) (err error) {
	s, err := holdScope(ctx, top, arrivals)
	if err != nil {
		return err
	}
	defer s.release()
	for _, o := range slices.Backward(s.objects) {
		if s.known[kin.Parent(o)] && o != top {
			continue
		}
		resume, failure := kin.Pause(ctx, o)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, resume(ctx)) }()
	}

	ctx = context.WithValue(context.WithoutCancel(ctx), resettingKey{}, s.known)
	var failures []error
	for _, phase := range phases {
		for _, o := range s.objects {
			failures = append(failures, runPhase(ctx, phase, o))
		}
	}
	return errors.Join(failures...)
}

func runPhase(ctx context.Context, phase *hookMethod[kin.Void], o *kin.Object) error {
	if phase.Lookup(o) == nil {
		return nil
	}
	deadlines, _ := kin.Service[kin.Deadlines](o)
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(deadlines.Hook, 30*time.Second))
	defer cancel()
	if err := runHooks(ctx, phase, o, kin.Void{}); err != nil {
		return &kin.Error{Path: kin.Path(o), Phase: phase.Name(), Err: err}
	}
	return nil
}
