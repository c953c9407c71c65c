package device_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
	"github.com/kin/kin/kintest"
)

func inPhases(names ...string) string {
	var notes []string
	for _, phase := range []string{"enter", "hold", "exit"} {
		for _, name := range names {
			notes = append(notes, name+":"+phase)
		}
	}
	return strings.Join(notes, " ")
}

func TestResetFollowsBuses(t *testing.T) {
	r := newRig(t)
	top := r.rack("top")
	br := r.bridge("br", top)
	r.plug("far", &br.Down)
	r.plug("near", top)
	r.plug("apart", r.rack("other"))
	r.take()

	r.must(device.Reset(t.Context(), top))
	r.wantNotes(inPhases("far", "down", "br", "near", "top"))
	r.must(device.Reset(t.Context(), br))
	r.wantNotes(inPhases("far", "down", "br"))
	r.must(device.Reset(t.Context(), r.root)) // reaches each in two ways
	r.wantNotes(inPhases("far", "down", "br", "near", "top", "apart", "other"))
}

func TestResetHooksChain(t *testing.T) {
	r := newRig(t)
	r.rack("top")
	c := kin.New[fastCard]()
	r.must(device.Plug(t.Context(), r.root, "c", c))
	r.wantNotes("c:up c:enter c:fast c:faster c:hold c:exit")

	r.on("c:enter", func(context.Context) error { return kin.ErrNoMethod })
	r.refused(device.Reset(t.Context(), c), kin.ErrNoMethod, "/c: reset-enter")
	r.wantNotes("c:enter c:hold c:exit")
}

func TestResetRunsToItsEnd(t *testing.T) {
	r := newRig(t)
	top := r.rack("top")
	r.plug("a", top)
	r.plug("b", top)
	r.take()
	ctx, cancel := context.WithCancel(t.Context())
	r.on("a:enter", func(context.Context) error { cancel(); panic("boom") })
	r.on("b:hold", broken)
	r.on("b:exit", context.Context.Err)
	err := device.Reset(ctx, top)
	r.refused(err, errBroken, "boom")
	if errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	r.wantNotes(inPhases("a", "b", "top"))
}

func TestResetWithinAReset(t *testing.T) {
	r := newRig(t)
	br := r.bridge("br", r.rack("top"))
	other := r.rack("other")
	r.take()
	r.on("br:hold", func(ctx context.Context) error {
		return errors.Join(device.Reset(ctx, &br.Down), device.Reset(ctx, other))
	})
	r.must(device.Reset(t.Context(), br))
	r.wantNotes("down:enter br:enter down:hold br:hold " + inPhases("other") + " down:exit br:exit")
}

func TestResetsTakeTurns(t *testing.T) {
	r := newRig(t)
	a, b := r.rack("a"), r.rack("b")
	r.on("a:hold", func(context.Context) error {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		r.refused(device.Reset(ctx, b), context.Canceled, "another reset")
		return nil
	})
	r.must(device.Reset(t.Context(), a))
	r.wantNotes(inPhases("a"))
}

func TestResetNeedsAnObjectInService(t *testing.T) {
	r := newRig(t)
	c := kin.New[card]()
	defer c.Release()
	r.refused(device.Reset(t.Context(), c), kin.ErrState, "not in service")
}

// A core asks for one reset of its tree, as a guest does.
type core struct {
	kin.Object
	runs  int
	reset chan error
}

func (c *core) run(ctx context.Context) error {
	c.runs++
	if c.runs == 1 {
		c.reset <- device.Reset(ctx, kin.Root(c))
	}
	<-ctx.Done()
	return nil
}

func init() {
	kin.Define("core", func(c *kin.Def[core]) {
		c.OnRealize(func(c *core, _ context.Context) error {
			kin.GoPausable(c, c.run)
			return nil
		})
		c.OnPause(noting[core]("pause"))
		c.OnResume(noting[core]("resume"))
		notePhases(c)
	})
}

func TestResetPauses(t *testing.T) {
	r := newRig(t)
	c := kin.New[core]()
	c.reset = make(chan error, 1)
	r.must(kin.Add(t.Context(), r.root, "c", c))
	r.must(r.await(c.reset))
	r.wantNotes("c:pause " + inPhases("c") + " c:resume")

	resume, err := kin.Pause(t.Context(), r.root)
	r.must(err)
	r.must(device.Reset(t.Context(), c))
	r.wantNotes("c:pause " + inPhases("c"))
	r.must(resume(t.Context()))
	r.wantNotes("c:resume")
}

// TestResetAndSnapshotsTakeTurns saves while resets run, and so needs the race detector.
func TestResetAndSnapshotsTakeTurns(t *testing.T) {
	r := newRig(t)
	c := kintest.Add[tally](r.tree, "c", nil)
	const rounds = 50
	saves := start(func() (err error) {
		for range rounds {
			err = errors.Join(err, kin.SaveState(t.Context(), r.root, io.Discard))
		}
		return err
	})
	for range rounds {
		r.must(device.Reset(t.Context(), r.root))
	}
	r.must(r.await(saves))
	if c.resets != rounds {
		t.Errorf("%d of %d resets reached it", c.resets, rounds)
	}
}

type tally struct {
	kin.Object
	resets int `state:""`
}

func init() {
	kin.Define("tally", func(c *kin.Def[tally]) {
		device.OnReset(c, device.Enter, func(t *tally, _ context.Context) error {
			t.resets++
			return nil
		})
	})
}
