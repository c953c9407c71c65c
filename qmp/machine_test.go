package qmp

import (
	"context"
	"testing"

	"github.com/kin/kin"
)

func TestStopContAndReset(t *testing.T) {
	h := newHost(t)
	other := h // a client of another server
	other.client = connect(t, NewServer(h.root))
	events := other.client.Subscribe(Stopped.Name(), Resumed.Name(), WasReset.Name())
	h.add("usb", kin.New[hubBus]())
	h.expect("device_add", `{'driver':'gadget','id':'g'}`, "{}")

	h.expect("cont", `{}`, "{}")
	h.expect("query-status", `{}`, `{'status':'running','singlestep':false,'running':true}`)
	h.expect("stop", `{}`, "{}")
	h.expect("stop", `{}`, "{}")
	h.expect("query-status", `{}`, `{'status':'paused','singlestep':false,'running':false}`)
	h.expect("system_reset", `{}`, "{}")
	h.expect("qom-get", `{'path':'g','property':'resets'}`, "2")
	other.expect("query-status", `{}`, "'prelaunch'")
	other.expect("cont", `{}`, "{}")
	h.expect("query-status", `{}`, "'running':true")

	// Cont ends only the pause of stop.
	resume := must(kin.Pause(t.Context(), h.root))
	h.expect("stop", `{}`, "{}")
	h.expect("cont", `{}`, "{}")
	h.expect("query-status", `{}`, "'paused'")
	if err := resume(t.Context()); err != nil {
		t.Error(err)
	}
	if _, ok := Stopped.Decode(must(events.Next(t.Context()))); !ok {
		t.Error("the first event is not STOP")
	}
	for _, want := range []string{"RESET", "RESUME", "STOP", "RESUME"} {
		if got := must(events.Next(t.Context())); got.Name != want {
			t.Errorf("got %s, want %s", got.Name, want)
		}
	}
}

func TestProgramHandlesStopItself(t *testing.T) {
	h := newHost(t)
	NewCommand[Empty, string]("stop").Handle(h.server, func(context.Context, Empty) (string, error) { return "mine", nil })
	h.expect("stop", `{}`, "mine")
}
