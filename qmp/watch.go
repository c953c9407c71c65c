package qmp

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/kin/kin/visit"
)

// MaxWatches is how many watches one client may have.
const MaxWatches = 1024

var (
	startWatch = NewCommand[watchArgs, Empty]("kin-watch")
	endWatch   = NewCommand[IDArgs, Empty]("kin-unwatch")
	changed    = NewEvent[changeData]("KIN_CHANGE")
)

// WatchArgs says what to watch. With a path alone it is the object's
// properties, state and children, and health at and below it.
type WatchArgs struct {
	Path     string `kin:",required"`
	Property string `kin:",optional"` // only this property
	Signal   string `kin:",optional"` // only this signal
	Subtree  bool   `kin:",optional"` // also everything below the object
	Health   bool   `kin:",optional"` // only health, of the object and everything below it
	Initial  bool   `kin:",optional"` // begin with the value of Property
}

// The client picks the id, since events may come before the reply.
type watchArgs struct {
	ID string `kin:",required"`
	WatchArgs
}

// A ChangeKind says what a [Change] reports.
type ChangeKind string

// The kinds of change.
const (
	ChangeValue   ChangeKind = "value"
	ChangeAdded   ChangeKind = "added"
	ChangeRemoved ChangeKind = "removed"
	ChangeState   ChangeKind = "state"
	ChangeHealth  ChangeKind = "health"
	ChangeSignal  ChangeKind = "signal"
	ChangeGap     ChangeKind = "gap" // changes may have been lost: read the state again
)

// A Change is something that a [Watch] saw.
type Change struct {
	Kind    ChangeKind
	Path    string
	Name    string      `kin:",optional"` // of the property or signal
	Value   *visit.Node // the new value or the signal's data; nil if secret or unreadable
	Old     *visit.Node // the value before, likewise; only a watch of a subtree gives it
	Length  int         `kin:",optional"` // in place of Value, of a list that is too long for a subtree's watch
	Splice  *Splice     // how that list changed, if that is known and short to say
	Type    string      `kin:",optional"` // of an added or removed object
	State   string      `kin:",optional"`
	Health  *Health
	Dropped uint64    `kin:",optional"` // events in a gap, of all the client's watches
	Time    time.Time `kin:"-"`
}

// A Splice says that a list lost Removed items at the index At, and got the
// objects with the paths Added in their place.
type Splice struct {
	At, Removed int
	Added       []string
}

type changeData struct {
	ID string
	Change
}

// A Watch is a stream of changes. One goroutine calls Next; any may call Close.
type Watch struct {
	id     string
	events *Subscription
}

var lastWatch atomic.Uint64

// Watch begins to watch. ctx bounds only the beginning. A slow watcher never
// holds up the server: it loses changes and is sent a [ChangeGap].
func (c *Client) Watch(ctx context.Context, args WatchArgs) (*Watch, error) {
	w := &Watch{id: strconv.FormatUint(lastWatch.Add(1), 10)}
	w.events = c.subscribe(func(n Notice) bool {
		id := n.Data.Get("id")
		return n.Name == changed.name && id != nil && id.Text == w.id
	})
	if _, err := startWatch.Call(ctx, c, watchArgs{w.id, args}); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Next waits for a change. Its errors are those of [Subscription.Next].
func (w *Watch) Next(ctx context.Context) (Change, error) {
	n, err := w.events.Next(ctx)
	if err != nil {
		return Change{}, err
	}
	if gap, ok := Gap.Decode(n); ok {
		return Change{Kind: ChangeGap, Dropped: gap.Dropped, Time: n.Time}, nil
	}
	data, err := decode[changeData](&n.Data)
	data.Time = n.Time
	return data.Change, err
}

// Close ends the watch without waiting for the server. It is safe to call twice.
func (w *Watch) Close() {
	w.events.Close()
	endWatch.Start(w.events.client, IDArgs{w.id})
}
