package kin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kin/kin/internal/timed"
)

// Departures are waited for in two sets. A drain is those that one change
// began, and a tree has all its drains. A drain belongs to the tree, so the next
// change does not wait for it, and Close does.

// leastTeardown is how long a caller that has no time left still waits for
// objects to go down, since that cannot be refused.
const leastTeardown = time.Second

// A tree is what the objects under one root have in common.
type tree struct {
	// Guarded by treeMu.
	changes   []*Change             // that are being committed
	drains    []*drain              // that have objects left, in no order
	occupied  map[string]*departure // of exclusive objects that were removed in service, by path
	unhealthy map[*Object]struct{}
	repairs   map[*Object]repairWait
	running   int           // steps, but for those that have overrun
	progress  chan struct{} // closed, if not nil, when a wait may be over
	closing   bool          // it takes no more changes
	closed    bool          // all its objects have a departure
	budget    time.Time     // when the time for closing ends, if not zero
	desperate bool          // see walk.yield

	pauses atomic.Pointer[[]*pause] // replaced under treeMu

	sharesMu sync.Mutex
	shares   map[shareKey]*share
}

// tree returns the tree that o is or was in.
func (o *Object) tree() *tree {
	p := &o.root().ensureNode().tree
	if p.Load() == nil {
		p.CompareAndSwap(nil, &tree{
			occupied:  map[string]*departure{},
			unhealthy: map[*Object]struct{}{},
			shares:    map[shareKey]*share{},
		})
	}
	return p.Load()
}

// stepDeadline says when a step of o that begins now must end, and whether it
// begins in the extra time after the budget. It needs treeMu, as does signal.
func (t *tree) stepDeadline(o *Object) (end time.Time, extra bool) {
	now := time.Now()
	end, limit := now.Add(o.deadlines().Hook), t.budget
	if limit.IsZero() {
		return end, false
	}
	if extra = !now.Before(limit); extra {
		limit = limit.Add(leastTeardown - timed.Grace)
	}
	if limit.Before(end) {
		return limit, extra
	}
	return end, extra
}

func (t *tree) signal() {
	if t.progress != nil {
		close(t.progress)
		t.progress = nil
	}
}

// await waits until done, which is called under treeMu, reports true, or until
// ctx ends. It reports whether the wait is over.
func (t *tree) await(ctx context.Context, done func() bool) bool {
	for {
		treeMu.Lock()
		if done() {
			treeMu.Unlock()
			return true
		}
		if t.progress == nil {
			t.progress = make(chan struct{})
		}
		progress := t.progress
		treeMu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
			return false
		}
	}
}

// awaitFor is await with a time limit as well.
func (t *tree) awaitFor(ctx context.Context, limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return t.await(ctx, done)
}

// awaitTeardown is await for what cannot be refused, and so gets a little longer than ctx.
func (t *tree) awaitTeardown(ctx context.Context, done func() bool) bool {
	return t.await(ctx, done) || t.awaitFor(context.Background(), leastTeardown, done)
}

// A drain is a set of departures that began together.
type drain struct {
	tree  *tree
	ctx   context.Context // of the change; steps get its values
	limit time.Duration   // for waiting on users
	began time.Time

	// Guarded by treeMu.
	departures  []*departure  // some may have moved to a later drain
	room        [1]*departure // for the first of them
	index       int           // in tree.drains, while any are left
	begun       bool
	left        int
	overlapping int // of those, the stops that their change does not wait for
	running     int
	steps       int // that have begun or ended, as a measure of progress
	unpinning   *time.Timer

	mu       sync.Mutex
	attended bool  // a caller will return the failures, so they need no logging
	failures error // of steps, until a caller takes them
	reported error // of clean-ups and goroutines, which are logged in any case
}

func newDrain(ctx context.Context, t *tree, top *Object) *drain {
	dr := &drain{tree: t, ctx: ctx, limit: top.deadlines().Drain, began: time.Now()}
	dr.departures = dr.room[:0]
	return dr
}

// These need treeMu.

func (dr *drain) enter(d *departure) {
	d.drain = dr
	dr.departures = append(dr.departures, d)
	if t := dr.tree; dr.left == 0 {
		dr.index, t.drains = len(t.drains), append(t.drains, dr)
	}
	dr.left++
	if s := d.step; s != nil && !s.overrun { // of an earlier drain
		s.drain.addRunning(-1)
		s.drain = dr
		dr.addRunning(1)
	}
}

func (dr *drain) letOverlap(d *departure) {
	if !d.overlaps {
		d.overlaps = true
		dr.overlapping++
		dr.tree.signal()
	}
}

func (dr *drain) leave(d *departure) {
	dr.left--
	if d.overlaps {
		d.overlaps = false
		dr.overlapping--
	}
	if dr.outOfTheWay() {
		dr.tree.signal()
	}
	if dr.left > 0 {
		return
	}
	if dr.unpinning != nil {
		dr.unpinning.Stop()
	}
	dr.departures, dr.room[0] = nil, nil
	t, last := dr.tree, len(dr.tree.drains)-1
	t.drains[last].index, t.drains[dr.index] = dr.index, t.drains[last]
	t.drains = slices.Delete(t.drains, last, last+1)
}

func (dr *drain) addRunning(n int) {
	dr.steps++
	dr.running += n
	dr.tree.running += n
	if dr.running == 0 {
		dr.tree.signal()
	}
}

// settled reports whether all that is left waits for somebody else.
func (dr *drain) settled() bool  { return dr.running == 0 }
func (dr *drain) finished() bool { return dr.left == 0 }

// outOfTheWay reports whether a stop has gone far enough for its change to build.
func (dr *drain) outOfTheWay() bool { return dr.left == dr.overlapping }

// remaining returns the departures that have not ended, dependents first as a rule.
func (dr *drain) remaining() []*departure {
	return slices.DeleteFunc(slices.Clone(dr.departures), func(d *departure) bool { return d.drain != dr || d.phase == ended })
}

// unpinLater bounds the time for which weak links keep their targets, since the
// target may be what holds the link's owner.
func (dr *drain) unpinLater() {
	if dr.unpinning != nil {
		return
	}
	dr.unpinning = time.AfterFunc(dr.limit, func() {
		w := lockWalk()
		defer w.unlock()
		for _, d := range dr.departures {
			w.unpin(d)
		}
	})
}

// begin sets the departures of a drain going.
func (w *walk) begin(dr *drain) {
	dr.begun = true
	for _, d := range dr.departures {
		w.wake(d)
	}
}

func (dr *drain) start() {
	w := lockWalk()
	defer w.unlock()
	w.begin(dr)
}

// fail records the error of a step.
func (dr *drain) fail(o *Object, err error) {
	dr.mu.Lock()
	dr.failures = join(dr.failures, err)
	attended := dr.attended
	dr.mu.Unlock()
	if !attended {
		o.log("life cycle", err)
	}
}

// takeFailures ends a caller's attendance.
func (dr *drain) takeFailures() error {
	dr.mu.Lock()
	defer dr.mu.Unlock()
	err := dr.failures
	dr.failures, dr.attended = nil, false
	return err
}

// adoptErrors starts a new drain with the errors of one whose departures have ended or move to it.
func (dr *drain) adoptErrors(earlier *drain) {
	earlier.mu.Lock()
	defer earlier.mu.Unlock()
	dr.failures, dr.reported = earlier.failures, earlier.reported
}

// errors returns what has gone wrong and no caller has taken.
func (dr *drain) errors() error {
	dr.mu.Lock()
	defer dr.mu.Unlock()
	return errors.Join(dr.failures, dr.reported)
}

// settle waits, for the caller that attends the drain, until no step of it runs.
func (dr *drain) settle(ctx context.Context) error {
	caller, _ := ctx.Value(taskKey{}).(*task)
	waitsForCaller := caller != nil && caller.owner.departing() && slices.Contains(caller.owner.life().running(), caller)
	if waitsForCaller || dr.tree.awaitTeardown(ctx, dr.settled) {
		return dr.takeFailures()
	}
	return join(dr.takeFailures(), unfinished(context.Cause(ctx), dr))
}

// report passes on an error that has no caller to return to.
func (o *Object) report(err error) {
	if err == nil {
		return
	}
	treeMu.Lock()
	var dr *drain
	if n := o.node.Load(); n != nil && n.departure != nil {
		dr = n.departure.drain
	}
	treeMu.Unlock()
	if dr != nil {
		dr.mu.Lock()
		dr.reported = join(dr.reported, err)
		dr.mu.Unlock()
	}
	o.log("life cycle", err)
}

// A Straggler is an object that is on its way down.
type Straggler struct {
	Object *Object // borrowed
	Path   string
	Since  time.Time
	Reason string // what it waits for, in words

	culprit bool // it is not merely waiting for another
}

// Draining lists the objects of a tree that are going down and not yet
// finalized, with what each waits for. Those that hold up the others come first.
func Draining(root Instance) []Straggler {
	if p := handle(root).peer(); p != nil {
		draining, err := p.Draining(root.object())
		must(err)
		return draining
	}
	t := handle(root).tree()
	treeMu.Lock()
	defer treeMu.Unlock()
	return stragglers(t.allDrains()...)
}

// allDrains and stragglers need treeMu.
func (t *tree) allDrains() []*drain {
	return slices.SortedFunc(slices.Values(t.drains), func(a, b *drain) int { return a.began.Compare(b.began) })
}

func stragglers(drains ...*drain) []Straggler {
	var culprits, others []Straggler
	for _, dr := range drains {
		for _, d := range dr.remaining() {
			s := Straggler{Object: d.o, Path: d.o.label(), Since: dr.began}
			if s.Reason, s.culprit = d.reason(); s.culprit {
				culprits = append(culprits, s)
			} else {
				others = append(others, s)
			}
		}
	}
	return append(culprits, others...)
}

// reason says what d waits for, and whether that is something other than a departure.
func (d *departure) reason() (text string, culprit bool) {
	n := d.o.node.Load()
	var goroutines []string
	for _, t := range d.o.life().running() {
		goroutines = append(goroutines, t.goroutine.String())
	}
	slices.Sort(goroutines)
	switch users := d.users(); {
	case n.inHooks:
		return "its realize hook is running", true
	case goroutines != nil && d.phase > beforeUnrealize:
		return "waits for " + abridge(goroutines), true
	case d.step != nil:
		return "its " + d.step.name + " is running", true
	case d.phase == burying:
		return "it is being finalized", true
	case users == 1:
		return "held by 1 user", true
	case users > 1:
		return fmt.Sprintf("held by %d users", users), true
	}
	var holders []string
	for s := range n.holders {
		holders = append(holders, s.owner.label())
	}
	if n.owned.Load() {
		holders = append(holders, d.o.where().parent.label())
	}
	slices.Sort(holders)
	return "waits for " + cmp.Or(abridge(slices.Compact(holders)), "its users"), false
}

// unfinished names what keeps the drains from finishing, or returns nil.
func unfinished(cause error, drains ...*drain) error {
	treeMu.Lock()
	all := stragglers(drains...)
	treeMu.Unlock()
	if all == nil {
		return nil
	}
	var names []string
	for _, s := range all {
		if s.culprit || !all[0].culprit {
			names = append(names, s.Path+" ("+strings.TrimPrefix(s.Reason, "held ")+")")
		}
	}
	return fmt.Errorf("%w: still held: %s: %w", ErrInUse, abridge(names), cause)
}
