package wasm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
)

// A class is one of a module's, by its position in the manifest.
type class struct {
	*module
	index int
	first bool // its parent is not the module's
}

// addHooks runs the guest's hooks at each step of an object's life.
func (c class) addHooks(d *kin.Def[kin.Object]) {
	background := context.Background()
	d.OnInit(func(o *kin.Object) { c.initialize(o, bridge.Init) })
	d.OnPostInit(func(o *kin.Object) { c.initialize(o, bridge.PostInit) })
	if c.manifest.Classes[c.index].HandsOver {
		d.OnHandOver(func(o *kin.Object, ctx context.Context, old *kin.Object) error {
			return c.goUp(ctx, o, bridge.HandOver, old)
		})
	}
	d.OnRealize(func(o *kin.Object, ctx context.Context) error { return c.goUp(ctx, o, bridge.Realize, nil) })
	d.OnUnrealize(func(o *kin.Object, ctx context.Context) error { return c.goDown(ctx, o, bridge.Unrealize) })
	d.OnFinalize(func(o *kin.Object) {
		if err := c.goDown(background, o, bridge.Finalize); err != nil {
			kin.Logger(o).Error("life cycle", "phase", "finalize", "err", err)
		}
		c.considerUnload()
	})
}

// initialize keeps a failure for realize and for calls to return, since New
// could only panic with it.
func (c class) initialize(o *kin.Object, phase bridge.Phase) {
	_ = c.call(context.Background(), func(t turn) error { // without a turn the object has no shadow, which says as much
		if phase == bridge.Init && c.first {
			t.adopt(o)
		}
		if s := t.objects.byObject[o]; s != nil && s.own() && s.err == nil {
			s.err = c.runHooks(context.Background(), t, s, phase, nil)
		}
		return nil
	})
}

// adopt gives a new object of the module its shadow.
func (t turn) adopt(o *kin.Object) {
	s := t.objects.add(o)
	found := false
	for k := o.Class(); k != nil; k = k.Parent() {
		if i, ours := t.exported[k]; ours {
			if s.base = k.Parent(); !found {
				s.class, found = i, true
			}
		}
	}
	t.introduce()
}

// self returns the shadow of one of the module's objects, up to date.
func (t turn) self(o *kin.Object) (*shadow, error) {
	if len(t.objects.byObject) > t.objects.sweepAt {
		t.sweep()
	}
	s := t.objects.byObject[o]
	switch {
	case s == nil || !s.own():
		return nil, t.blame(fmt.Errorf("%w: the module was too busy to initialize this %s, or it has changed class", kin.ErrState, o.Class().Name()))
	case s.err != nil:
		return s, fmt.Errorf("init: %w", s.err)
	case !s.settled:
		return s, t.refresh(s, false)
	}
	return s, nil
}

func (c class) goUp(ctx context.Context, o *kin.Object, phase bridge.Phase, old *kin.Object) error {
	return c.call(ctx, func(t turn) error {
		s, err := t.self(o)
		if err != nil {
			return err
		}
		for _, m := range s.mirrors {
			if m.err != nil {
				return m.err
			}
		}
		return c.runHooks(ctx, t, s, phase, old)
	})
}

// goDown has nothing to do in a module that has failed.
func (c class) goDown(ctx context.Context, o *kin.Object, phase bridge.Phase) error {
	err := c.call(ctx, func(t turn) (err error) {
		s := t.objects.byObject[o]
		if s == nil || !s.own() {
			return nil
		}
		if err = t.refresh(s, false); s.err == nil || phase == bridge.CleanUp {
			err = cmp.Or(err, c.runHooks(ctx, t, s, phase, nil))
		}
		if phase == bridge.Finalize && c.first {
			err = errors.Join(err, t.drop(s))
		}
		return err
	})
	if c.instance.Err() != nil && errors.Is(err, ErrFailed) {
		return nil
	}
	return err
}

func (c class) runHooks(ctx context.Context, t turn, s *shadow, phase bridge.Phase, old *kin.Object) error {
	if o := s.object; phase == bridge.Init || phase == bridge.HandOver || phase == bridge.Realize {
		// The guest marks its stack of clean-ups here, and this runs it down to the mark.
		kin.Defer(o, func() error { return c.goDown(context.Background(), o, bridge.CleanUp) })
	}
	h := wire.Header{Op: wire.OpHook, Handle: s.handle, Class: uint32(c.index), Member: uint32(phase), Lifetime: wire.LifetimeOf(ctx)}
	return t.ask(h, func(e *wire.Encoder) error {
		predecessor, err := t.objects.handleOf(old)
		e.PutUint(predecessor)
		return err
	}, nil)
}
