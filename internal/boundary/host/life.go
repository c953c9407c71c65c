package host

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

// A class is one of a module's, by its position in the manifest.
type class struct {
	*Module
	index int
	first bool // its parent is not the module's
}

// addHooks runs the guest's hooks at each step of an object's life.
func (c class) addHooks(d *kin.Def[kin.Object]) {
	d.OnInit(func(o *kin.Object) {
		if c.first {
			c.adopt(o)
		}
		c.initialize(o, bridge.Init)
	})
	d.OnPostInit(func(o *kin.Object) { c.initialize(o, bridge.PostInit) })
	if c.manifest.Classes[c.index].HandsOver {
		d.OnHandOver(c.handOver)
	}
	d.OnRealize(func(o *kin.Object, ctx context.Context) error { return c.goUp(ctx, o, bridge.Realize, nil) })
	d.OnUnrealize(func(o *kin.Object, ctx context.Context) error { return c.goDown(ctx, o, bridge.Unrealize) })
	if c.details != nil && c.details[c.index].Drains {
		d.OnDrained(func(o *kin.Object, ctx context.Context) error { return c.goDown(ctx, o, bridge.Drained) })
	}
	d.OnFinalize(c.finalize)
}

// adopt gives a new object of the module its shadow. If the guest cannot be
// reached the shadow only keeps the reason, since New could only panic with it.
func (m *Module) adopt(o *kin.Object) {
	g := m.running()
	var s *shadow
	err := g.call(boundary.Step(context.Background()), func(t turn) (err error) {
		if m.cfg.Trial {
			return m.blame(fmt.Errorf("%w: it is loaded only to be checked", kin.ErrBusy))
		}
		t.edit(func(e *edit) {
			if old := e.objects.byObject[o]; old != nil { // an earlier init hook has handed it over
				e.objects.remove(old)
			}
			if s, err = e.objects.add(o); err == nil {
				s.class, s.base = m.classesOf(o)
			}
		})
		return err
	})
	if err != nil {
		s = &shadow{guest: g, object: o}
		s.initErr.Store(&err)
	}
	m.own.Set(o, s)
	root.EndWith(o, func() { s.gone.Store(true) })
}

// classesOf returns the nearest of the module's classes that o belongs to, and
// the parent of the farthest.
func (m *Module) classesOf(o *kin.Object) (nearest int, base *kin.Class) {
	for k := o.Class(); k != nil; k = k.Parent() {
		if i, ours := m.exported[k]; ours {
			if base == nil {
				nearest = i
			}
			base = k.Parent()
		}
	}
	return nearest, base
}

// initialize keeps a failure for realize and for calls to return.
func (c class) initialize(o *kin.Object, phase bridge.Phase) {
	background := context.Background()
	s, ok := c.own.Get(o)
	if !ok || s.failure() != nil {
		return
	}
	err := s.guest.call(boundary.Step(background), func(t turn) error { return c.runHooks(background, t, s, phase, nil) })
	if err != nil {
		s.initErr.Store(&err)
	}
}

// about runs f with the shadow of one of the module's objects, up to date.
func (m *Module) about(ctx context.Context, o *kin.Object, f func(turn, *shadow) error) error {
	s, ok := m.own.Get(o)
	if !ok {
		return m.blame(fmt.Errorf("%w: this object was not made as a %s", kin.ErrState, o.Class().Name()))
	}
	if err := s.failure(); err != nil {
		return fmt.Errorf("init: %w", err)
	}
	err := s.guest.call(ctx, func(t turn) error {
		if !s.settled.Load() || slices.ContainsFunc(s.mirrors, (*mirror).stale) {
			t.edit(func(e *edit) { e.refresh(s, true) })
		}
		return f(t, s)
	})
	if err != nil {
		// The caller may hear of a crash before Stopped does. Its next call must find o failed, and so wait.
		if cause := s.guest.transport.Err(); errors.Is(cause, boundary.ErrFailed) {
			s.fail(cause)
		}
	}
	return err
}

func (c class) goUp(ctx context.Context, o *kin.Object, phase bridge.Phase, old *kin.Object) error {
	return c.about(boundary.Step(ctx), o, func(t turn, s *shadow) error {
		if err := s.refusal(); err != nil {
			return err
		}
		return c.runHooks(ctx, t, s, phase, old)
	})
}

// refusal returns why the guest lacks the value of a property, or nil.
func (s *shadow) refusal() error {
	s.guest.tables.Lock()
	defer s.guest.tables.Unlock()
	for _, m := range s.mirrors {
		if m.err != nil {
			return m.err
		}
	}
	return nil
}

// whileRunning runs f with an up-to-date shadow. There is nothing to take down
// in a guest that has stopped.
func (s *shadow) whileRunning(ctx context.Context, f func(turn) error) error {
	if s.guest.transport.Err() != nil {
		return nil
	}
	return s.guest.call(boundary.Step(ctx), func(t turn) error {
		t.edit(func(e *edit) { e.refresh(s, true) })
		return f(t)
	})
}

func (c class) goDown(ctx context.Context, o *kin.Object, phase bridge.Phase) error {
	s, ok := c.own.Get(o)
	if !ok || !s.own() || s.failure() != nil && phase != bridge.CleanUp {
		return nil
	}
	return s.whileRunning(ctx, func(t turn) error { return c.runHooks(ctx, t, s, phase, nil) })
}

func (c class) finalize(o *kin.Object) {
	background := context.Background()
	err := c.goDown(background, o, bridge.Finalize)
	if s, ok := c.own.Get(o); ok && s.own() && c.first {
		err = errors.Join(err, s.whileRunning(background, func(t turn) error { return t.drop(s) }))
	}
	if err != nil {
		kin.Logger(o).Error("life cycle", "phase", "finalize", "err", err)
	}
	c.cfg.Finalized()
}

func (c class) runHooks(ctx context.Context, t turn, s *shadow, phase bridge.Phase, old *kin.Object) error {
	starts := phase == bridge.Init || phase == bridge.HandOver || phase == bridge.Realize
	if phase == bridge.Realize || starts && t.transport.Version() == 1 {
		// A guest of version 1 keeps its own stack of clean-ups, and at this phase runs those
		// added since the hook began. It also tells any guest that a realize is undone.
		kin.Defer(s.object, func() error { return c.goDown(context.Background(), s.object, bridge.CleanUp) })
	}
	h := wire.Header{Op: wire.OpHook, Handle: s.handle, Class: uint32(c.index), Member: uint32(phase), Lifetime: wire.LifetimeOf(ctx)}
	wait := boundary.Limited
	if _, bounded := ctx.Deadline(); bounded { // by the life cycle, whose deadlines are the user's choice
		wait = boundary.Patient
	}
	return t.ask(h, wait, func(e *wire.Encoder) error { return visit.Value(e, &old) }, nil)
}
