package web

import (
	"context"
	"time"

	"github.com/kin/kin/qmp"
)

// Watching a tree slows its setters. So it ends when nobody has looked for a
// while, and takes a rest whenever changes come faster than anyone can read.
const (
	followFor  = 10 * time.Minute
	burstLimit = 5000 // changes in a second
	burstRest  = time.Second
)

// changeEvent is the kind of a record that stands for one of QEMU's events.
const changeEvent qmp.ChangeKind = "event"

type stream struct {
	next  func(context.Context) (qmp.Change, error)
	close func()
}

// follow makes sure that the journal is being fed. If the feeding ends, the
// next poll starts it again.
func (s session) follow(ctx context.Context) error {
	j := &s.inspector.journal
	j.began.CompareAndSwap(0, time.Now().UnixMilli())
	resumed := j.lastPoll.Swap(time.Now().UnixNano()) != 0
	if !s.feeding.TryLock() {
		return nil
	}
	changes, err := s.changes(ctx)
	if err != nil {
		s.feeding.Unlock()
		return err
	}
	if resumed {
		j.add(qmp.Change{Kind: qmp.ChangeGap, Time: time.Now()})
	}
	go func() {
		defer s.feeding.Unlock()
		flooded := j.feed(s.inspector.life, changes)
		if changes.close(); flooded {
			select {
			case <-time.After(burstRest):
			case <-s.inspector.life.Done():
			}
		}
	}()
	return nil
}

// feed adds changes to j until they end or flood it, or nobody is looking.
func (j *journal) feed(ctx context.Context, changes stream) (flooded bool) {
	for ctx.Err() == nil && time.Since(time.Unix(0, j.lastPoll.Load())) < followFor {
		second, cancel := context.WithTimeout(ctx, time.Second)
		var n int
		var err error
		for ; err == nil && n < burstLimit; n++ {
			var c qmp.Change
			if c, err = changes.next(second); err == nil {
				j.add(c)
			}
		}
		over := second.Err() != nil
		if cancel(); !over {
			return err == nil
		}
	}
	return false
}

// changes starts a stream of the tree's changes or, as QEMU reports none, of
// the server's events.
func (s session) changes(ctx context.Context) (stream, error) {
	if !s.isKin {
		events := s.client.Subscribe()
		return stream{func(ctx context.Context) (qmp.Change, error) {
			n, err := events.Next(ctx)
			return qmp.Change{Kind: changeEvent, Name: n.Name, Value: &n.Data, Time: n.Time}, err
		}, events.Close}, nil
	}
	// On a connection of its own, a flood delays no reply and ends at once.
	client, err := s.inspector.dial(ctx)
	if err != nil {
		return stream{}, err
	}
	w, err := client.Watch(ctx, qmp.WatchArgs{Path: "/", Subtree: true})
	if err != nil {
		client.Close()
		return stream{}, err
	}
	return stream{w.Next, func() { client.Close() }}, nil
}
