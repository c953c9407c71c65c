package qmp

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kin/kin/visit"
)

// A Subscription receives a client's events in order. One goroutine calls
// Next; any may call Close. A slow one never holds up the client: it loses
// events and is sent a [Gap].
type Subscription struct {
	client  *Client
	wants   func(Notice) bool
	backlog *backlog[Notice]
	taken   []Notice
	closed  chan struct{}
	closing sync.Once
}

// Subscribe begins to collect the named events, or all if none is named, and
// every [Gap]. Subscribe before sending the command that causes an event.
func (c *Client) Subscribe(names ...string) *Subscription {
	names = slices.Clone(names)
	return c.subscribe(func(n Notice) bool { return len(names) == 0 || slices.Contains(names, n.Name) })
}

func (c *Client) subscribe(wants func(Notice) bool) *Subscription {
	s := &Subscription{client: c, wants: wants, backlog: newBacklog[Notice](), closed: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscriptions[s] = true
	return s
}

func (c *Client) notify(event *visit.Node, size int) {
	n := Notice{Name: event.Get("event").Text, Data: visit.Node{Kind: visit.NodeMap}}
	if data := event.Get("data"); data != nil {
		n.Data = *data
	}
	if at := event.Get("timestamp"); at != nil {
		t, _ := decode[timestamp](at)
		n.Time = time.Unix(t.Seconds, t.Microseconds*1000)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.subscriptions {
		if n.Name == Gap.name || s.wants(n) {
			s.backlog.push(n, size)
		}
	}
}

// Next waits for an event. After the last one of a connection, or after Close,
// the error wraps [ErrClosed].
func (s *Subscription) Next(ctx context.Context) (Notice, error) {
	for len(s.taken) == 0 {
		ended := s.client.Err() // before taking, so that no last event is lost
		var dropped uint64
		if s.taken, dropped = s.backlog.take(); dropped > 0 {
			data, _ := visit.NodeOf(GapData{dropped})
			s.taken = append(s.taken, Notice{Gap.name, data, time.Now()})
		}
		if len(s.taken) > 0 {
			break
		}
		if ended != nil {
			return Notice{}, ended
		}
		select {
		case <-s.backlog.ready:
		case <-s.client.done:
		case <-s.closed:
			return Notice{}, ErrClosed
		case <-ctx.Done():
			return Notice{}, context.Cause(ctx)
		}
	}
	n := s.taken[0]
	s.taken = s.taken[1:]
	return n, nil
}

// Close stops collecting events. It is safe to call twice.
func (s *Subscription) Close() {
	s.closing.Do(func() {
		s.client.mu.Lock()
		defer s.client.mu.Unlock()
		delete(s.client.subscriptions, s)
		close(s.closed)
	})
}
