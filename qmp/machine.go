package qmp

import (
	"context"
	"errors"
	"fmt"

	"github.com/kin/kin"
	"github.com/kin/kin/device"
)

// QEMU's commands for the machine as a whole, which to kin is the tree. A program
// may handle any of these itself.
var (
	SystemReset = NewCommand[Empty, Empty]("system_reset")
	Stop        = NewCommand[Empty, Empty]("stop")
	Cont        = NewCommand[Empty, Empty]("cont")
	QueryStatus = NewCommand[Empty, StatusInfo]("query-status")
)

// The events that mark the ends of [SystemReset], [Stop] and [Cont].
var (
	WasReset = NewEvent[ResetData]("RESET")
	Stopped  = NewEvent[Empty]("STOP")
	Resumed  = NewEvent[Empty]("RESUME")
)

// StatusInfo is the result of [QueryStatus].
type StatusInfo struct {
	Status     string `kin:",required"` // from kin: running, paused, or prelaunch after a reset while stopped
	Singlestep bool   // always false from kin
	Running    bool   `kin:",required"`
}

// ResetData is the data of [WasReset].
type ResetData struct {
	Guest  bool   `kin:",required"`
	Reason string `kin:",required"`
}

// A machine is what the servers of one tree share, so that a client of one can
// continue what a client of another has stopped.
type machine struct {
	root   *kin.Object
	turn   chan struct{}               // full while a command runs
	resume func(context.Context) error // ends the pause of stop; nil if there is none

	unstarted kin.Var[bool] // it has been reset since stop
	events    kin.Signal[func(*Server)]
}

func (t tree) machine() (*machine, error) {
	return kin.Share(t.root, struct{}{}, func() (*machine, error) {
		return &machine{root: t.root, turn: make(chan struct{}, 1)}, nil
	})
}

func (s *Server) handleMachine(t tree) {
	SystemReset.handleByDefault(s, t.inTurn((*machine).reset))
	Stop.handleByDefault(s, t.inTurn((*machine).stop))
	Cont.handleByDefault(s, t.inTurn((*machine).cont))
	QueryStatus.handleByDefault(s, t.status)
	WasReset.Declare(s)
	Stopped.Declare(s)
	Resumed.Declare(s)
}

// announceMachine passes the events of the tree's machine on to the clients of s.
func (t tree) announceMachine(s *Server) (cancel func()) {
	m, err := t.machine()
	if err != nil { // the tree is not in service, as its commands will say
		return func() {}
	}
	return m.events.Connect(func(emit func(*Server)) { emit(s) })
}

func announce[Data any](m *machine, e Event[Data], data Data) {
	m.events.Emit(func(s *Server) { e.Emit(s, data) })
}

func (t tree) inTurn(command func(*machine, context.Context) error) func(context.Context, Empty) (Empty, error) {
	return func(ctx context.Context, _ Empty) (Empty, error) {
		m, err := t.machine()
		if err != nil {
			return Empty{}, err
		}
		select {
		case m.turn <- struct{}{}:
			defer func() { <-m.turn }()
			return Empty{}, command(m, ctx)
		case <-ctx.Done():
			return Empty{}, fmt.Errorf("waiting for another stop, cont or reset: %w", ctx.Err())
		}
	}
}

func (m *machine) stop(ctx context.Context) (err error) {
	if m.resume != nil {
		return nil
	}
	m.resume, err = kin.Pause(ctx, m.root)
	if err == nil {
		announce(m, Stopped, Empty{})
	}
	return err
}

func (m *machine) cont(ctx context.Context) error {
	if m.resume == nil {
		return nil
	}
	err := errors.Join(m.unstarted.Set(false), m.resume(ctx))
	m.resume = nil
	announce(m, Resumed, Empty{})
	return err
}

func (m *machine) reset(ctx context.Context) error {
	if err := device.Reset(ctx, m.root); err != nil {
		return err
	}
	announce(m, WasReset, ResetData{Reason: "host-qmp-system-reset"})
	return m.unstarted.Set(m.resume != nil)
}

func (t tree) status(context.Context, Empty) (StatusInfo, error) {
	m, err := t.machine()
	switch {
	case err != nil:
		return StatusInfo{}, err
	case !kin.Paused(t.root):
		return StatusInfo{Status: "running", Running: true}, nil
	case m.unstarted.Get():
		return StatusInfo{Status: "prelaunch"}, nil
	}
	return StatusInfo{Status: "paused"}, nil
}
