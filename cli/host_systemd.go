package cli

// A host tells systemd when it is ready, reloading and stopping, and feeds its
// watchdog; see sd_notify(3). Without NOTIFY_SOCKET none of this runs.

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// notifyWait is how long a host that has stopped waits to send its last states.
const notifyWait = time.Second

// A notifier sends states in order, and makes nobody wait for the socket.
type notifier struct {
	mu        sync.Mutex
	states    chan string // nil without systemd, and once the host is stopping
	reloading bool
}

func startNotifying(_ context.Context, h *host) error {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return nil
	}
	patience, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		return fmt.Errorf("systemd's watchdog: %w", err)
	}
	states, closed := make(chan string, 64), make(chan struct{})
	h.systemd.mu.Lock()
	h.systemd.states = states
	h.systemd.mu.Unlock()
	sender := startTask("", func() error {
		h.sendStates(states, patience, closed)
		return nil
	})
	context.AfterFunc(h.running, h.systemd.stopping)
	h.onClosed("notifying systemd", func(ctx context.Context) error {
		h.systemd.stopping()
		close(closed)
		ctx, cancel := context.WithTimeout(ctx, notifyWait)
		defer cancel()
		sender.await(ctx)
		return nil
	})
	return nil
}

// sendStates runs until closed is. The watchdog is off if its patience is 0.
func (h *host) sendStates(states <-chan string, patience time.Duration, closed <-chan struct{}) {
	var feed <-chan time.Time
	if patience > 0 {
		feed = time.Tick(max(patience/3, time.Millisecond)) // so that one late tick does no harm
	}
	failing := false
	send := func(state string) {
		_, err := daemon.SdNotify(false, state)
		if err != nil && !failing {
			h.logger().Warn("cannot notify systemd", "err", err)
		}
		failing = err != nil
	}
	for {
		select {
		case state := <-states:
			send(state)
		case <-feed:
			h.touchTree()
			send(daemon.SdNotifyWatchdog)
		case <-closed:
			for len(states) > 0 {
				send(<-states)
			}
			return
		}
	}
}

// post needs n.mu.
func (n *notifier) post(state string) {
	select {
	case n.states <- state:
	default: // nobody is listening
	}
}

// markStarted is the step after which a host may be ready.
func markStarted(_ context.Context, h *host) error {
	h.systemd.mu.Lock()
	defer h.systemd.mu.Unlock()
	h.started.Store(true)
	h.systemd.post(daemon.SdNotifyReady)
	return nil
}

// beginReload answers a SIGHUP. One during start-up is not from systemd, and its
// end must not pass for the end of the start-up.
func (h *host) beginReload() {
	n := &h.systemd
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reloading = h.started.Load()
	if n.reloading {
		n.post(daemon.SdNotifyReloading + "\n" + daemon.SdNotifyMonotonicUsec())
	}
}

// endReload follows every reload, however it began or ended. The status shows in
// "systemctl status", which any user may run, so it has no cause.
func (n *notifier) endReload(applied bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	state := "STATUS="
	if !applied {
		state += "The last reload was not applied; the log says why"
	}
	if n.reloading {
		state = daemon.SdNotifyReady + "\n" + state
	}
	n.reloading = false
	n.post(state)
}

func (n *notifier) stopping() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.post(daemon.SdNotifyStopping)
	n.states = nil
}
