package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kin/kin/internal/boundary"
	"github.com/kin/kin/internal/boundary/wire"
)

// One timer ages all the calls, and runs only while there are some. It counts
// its own ticks and not the clock, so a host that was suspended blames no guest.
//
// A limited call that reaches the timeout is cancelled, and fails. If it has not
// returned after a grace, the other end has stopped answering. A patient call
// has a limited ping sent for it instead. No call ages while it waits for this end.

// ErrSilent is in the reason of a break for which the other end's silence is to blame.
var ErrSilent = errors.New("it stopped answering")

func (c *Conn) tick() time.Duration {
	return min(max(c.cfg.Timeout/10, time.Millisecond), 250*time.Millisecond)
}

func (c *Conn) grace() time.Duration {
	return min(max(c.cfg.Timeout/2, 250*time.Millisecond), time.Second)
}

func (c *Conn) tooLate() error {
	return fmt.Errorf("a call ran past the time limit of %v", c.cfg.Timeout)
}

func (c *Conn) watch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var watched, ping bool
	for id, k := range c.calls {
		if k.wait == boundary.Endless {
			continue
		}
		watched = true
		if k.nested == 0 {
			k.age += c.tick()
		}
		switch {
		case k.wait == boundary.Patient:
			if k.age > c.grace() {
				k.age, ping = 0, true
			}
		case k.age-c.grace() > c.cfg.Timeout:
			go c.Break(fmt.Errorf("%w: %w", ErrSilent, c.tooLate()))
			return
		case k.age > c.cfg.Timeout && !k.late:
			k.late = true
			go c.out.send(frame{kind: kindCancel, id: id}, wire.Message{}, now)
		}
	}
	if ping {
		go c.call(context.Background(), kindPing, wire.Message{}, boundary.Limited)
	}
	if watched {
		c.watchdog.Reset(c.tick())
	} else {
		c.watchdog = nil
	}
}
