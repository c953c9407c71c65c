package host

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

// These bound the host's memory that a sandboxed guest's timers, clean-ups and new objects take.
const (
	maxCharges = 1 << 16
	maxSite    = 4096
)

// callback registers a function of the guest's with the real object, which then
// decides when it runs, as for any other.
func (r *request) callback() error {
	s, id := r.shadow, r.Member
	var c bridge.Callback
	if err := visit.Value(&r.in, &c); err != nil {
		return err
	}
	switch {
	case c.Kind >= bridge.CallbackKinds, c.Kind == bridge.Every && c.Interval <= 0, len(c.Site) > maxSite:
		return wire.ErrMalformed
	case (c.Kind == bridge.Go || c.Kind == bridge.GoPausable) && !r.transport.Parallel():
		return fmt.Errorf("%w: a sandboxed module cannot use kin.Go, since it runs only while it is being called; kin.Every works", errors.ErrUnsupported)
	case !s.open():
		return denied("give functions to an object that is not its own")
	}
	settle, err := r.charge()
	if err != nil {
		return err
	}
	cleanUp := func() error {
		defer settle()
		return s.run(context.Background(), id, boundary.Limited)
	}
	return r.out(func(ctx context.Context) (err error) {
		switch c.Kind {
		case bridge.Defer:
			kin.Defer(s.object, cleanUp)
		case bridge.Share, bridge.Unshare: // share a dummy, which is closed when the object lets go of its shared values
			key := new(int)
			_, err = kin.Share(s.object, key, func() (closer, error) { return cleanUp, nil })
			if c.Kind == bridge.Unshare {
				kin.Unshare[closer](s.object, key)
			}
		case bridge.Go, bridge.GoPausable:
			settle()
			root.Go(s.object, c, func(ctx context.Context) error { return s.runTask(ctx, id, boundary.Endless) })
		case bridge.Every:
			kin.Defer(s.object, func() error { settle(); return nil })
			root.Go(s.object, c, func(ctx context.Context) error { return s.runTask(ctx, id, boundary.Patient) })
		case bridge.Batch:
			defer settle()
			kin.Batch(s.object, func() { err = s.run(ctx, id, boundary.Patient) })
		}
		return err
	})
}

type closer func() error

func (f closer) Close() error { return f() }

// charge counts something that the host keeps at the guest's request, until it is settled.
func (g *guest) charge() (settle func(), err error) {
	if g.charges.Add(1) > maxCharges && !g.cfg.Trusted {
		g.charges.Add(-1)
		return nil, denied("have more than %d timers, clean-ups and objects of its making", maxCharges)
	}
	return sync.OnceFunc(func() { g.charges.Add(-1) }), nil
}

// run calls a function that the guest has registered.
func (s *shadow) run(ctx context.Context, id uint32, wait boundary.Wait) error {
	h := s.header(wire.OpRun, int(id))
	h.Lifetime = wire.LifetimeOf(ctx)
	return s.whileRunning(ctx, func(t turn) error { return t.ask(h, wait, nil, nil) })
}

// runTask is run for a goroutine or timer. A tick that gets no turn is skipped,
// and the failure of the guest is told to its objects by other means.
func (s *shadow) runTask(ctx context.Context, id uint32, wait boundary.Wait) error {
	err := s.run(context.WithValue(ctx, taskKey{}, ctx), id, wait)
	if s.guest.transport.Err() != nil || wait != boundary.Endless && errors.Is(err, boundary.ErrBusy) {
		return nil
	}
	return err
}

func (r *request) health() error {
	h := kin.HealthOf(r.shadow.object)
	if err := visit.Value(&r.reply, &wire.Health{Condition: uint8(h.Condition), Since: h.Since, Restarts: h.Restarts}); err != nil {
		return err
	}
	if h.Cause != nil {
		r.reply.PutError(h.Cause, r.lent.lend(h.Cause))
	}
	return nil
}

func (r *request) setHealth() error {
	if !r.shadow.open() {
		return denied("set the health of an object that is not its own")
	}
	var cause error
	condition := kin.Condition(r.in.GetBelow(int(kin.Failed) + 1))
	if condition != kin.OK {
		cause = r.lent.reclaim(r.in.GetError())
	}
	return r.out(func(context.Context) error {
		if condition == kin.Failed {
			kin.Fail(r.shadow.object, cause)
		} else {
			kin.Degrade(r.shadow.object, cause)
		}
		return nil
	})
}

func (r *request) draining() error {
	if !r.cfg.Trusted {
		return denied("list what is draining")
	}
	var list []wire.Straggler[*kin.Object]
	for _, s := range kin.Draining(r.shadow.object) {
		list = append(list, wire.Straggler[*kin.Object]{Object: s.Object, Path: s.Path, Since: s.Since, Reason: s.Reason})
	}
	return visit.Value(&r.reply, &list)
}
