package kin

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// Every way of going down is one walk of the dependency graph. Each object that
// is to go gets a departure, which passes through three steps:
//
//	unrealize  once its dependents no longer need it in service
//	flush      once they are done, and nobody holds it
//	clean up   once they are cleaned up, and its descendants are unrealized
//
// Nothing polls. Whatever may let a departure go on wakes it: a release, the end
// of a step, or a dependent that lets go. Steps that run user code get a
// goroutine each (life_step.go), so unrelated objects go down side by side.
// Departures wait for each other whichever changes began them.
//
// Everything here needs treeMu.

// A progress is the part of a node that says how far the object is on its way up or down.
type progress struct {
	tree   atomic.Pointer[tree]   // of a root
	health atomic.Pointer[Health] // replaced under treeMu

	departure   *departure
	inHooks     bool // its realize hooks have not returned
	creatorRefs int  // its users when realize began
}

// A course is the reason for a departure, and decides how it ends.
type course uint8

const (
	removal  course = iota // it is finalized
	stop                   // it makes way for a successor, and may yet be realized again
	rollback               // its change has failed, and it is as it was before realize
)

// A phase is what a departure waits for next.
type phase uint8

const (
	beforeUnrealize phase = iota
	beforeFlush
	beforeCleanUp
	beforeFinalize // cleaned up, but a goroutine of its own still runs
	burying        // being finalized by a walk, without a step
	ending         // in its last step
	ended
)

// A departure takes one object down. It owns a reference to the object, whose
// count is watched meanwhile.
type departure struct {
	o      *Object
	drain  *drain
	step   *step // that is running, or nil
	course course
	phase  phase

	realized bool // its realize hooks have at least begun
	flushes  bool // it has a last flush, for which its targets stay in service
	overlaps bool // its change builds the successor meanwhile; see change_overlap.go
	occupies bool // it is in tree.occupied
	handOver *handOver
	excused  int     // references that belong to the change or the creator, not to users
	excuser  *Change // that change, until it lets go of them

	// Dependents count themselves here, and list this departure in their keeps and feeds.
	keeps         []*departure // stay in service until this one no longer needs them
	feeds         []*departure // do not flush until this one is done
	keptBy, fedBy int32
	keeping, done bool

	// What is not removed has no count to order its clean-ups.
	outlives int32
	outlived []*departure

	// A child's goroutines may use what its parent opened, so the parent's
	// clean-ups wait until its whole subtree is unrealized; see outwait.
	parent    *departure // that counts this subtree
	patience  *time.Timer
	inService int32 // itself and its children's subtrees, as long as they are
	stopped   bool  // it no longer counts itself

	pins     []*departure // targets of weak links and drivers, which are not finalized before this one is done
	pinnedBy int32

	drivers  int32      // those that have it as their provider
	provider *departure // of its parent, if it is a driver and is not done

	// Its places in the lists of a walk.
	woken                 bool
	nextWoken, nextBuried *departure
}

// A walk is an edit that also moves departures on.
type walk struct {
	edit
	first, last     *departure // of those that are woken
	burials         *departure // whose finalizing runs no user code, and so needs no goroutine
	steps, lastStep *step      // that have yet to get their goroutines
}

func lockWalk() *walk {
	treeMu.Lock()
	return new(walk)
}

// wake makes unlock look at d, which may be nil.
func (w *walk) wake(d *departure) {
	if d == nil || d.woken {
		return
	}
	if w.first == nil {
		w.first = d
	} else {
		w.last.nextWoken = d
	}
	w.last, d.woken = d, true
}

// unlock takes every woken departure as far as it can go.
func (w *walk) unlock() {
	for {
		for w.first != nil {
			d := w.first
			w.first, d.nextWoken, d.woken = d.nextWoken, nil, false
			w.advance(d)
		}
		if w.steps != nil {
			go w.steps.run()
		}
		burials := w.burials
		w.edit.unlock()
		if burials == nil {
			return
		}
		for d := burials; d != nil; d = d.nextBuried {
			d.o.finalizeNow()
		}
		*w = walk{}
		treeMu.Lock()
		for d := burials; d != nil; d = d.nextBuried {
			d.phase = ending
			w.wake(d)
			d.drain.addRunning(-1)
		}
	}
}

func (o *Object) departing() bool {
	treeMu.Lock()
	defer treeMu.Unlock()
	return o.node.Load().departure != nil
}

// reconsider is called when a reference to o, or a goroutine of it, has gone.
func (o *Object) reconsider() {
	w := lockWalk()
	d := o.node.Load().departure
	// The owner of an unrealized root expects its release to finish the job.
	ownersLast := d != nil && d.course == removal && d.excused > 0 && o.count() == 1 && d.drain.settled()
	w.wake(d)
	if d == nil && o.has(flagQuiet) || d != nil && !d.drain.begun { // a lull or startStop may be waiting
		o.tree().signal()
	}
	w.unlock()
	if ownersLast {
		d.drain.tree.await(context.Background(), d.drain.settled)
	}
}

// depart gives o a departure in a drain, or moves the one that it has there.
// The caller connects the new departures once it has made them all.
func (dr *drain) depart(o *Object, course course) *departure {
	n := o.node.Load()
	d := n.departure
	if d == nil {
		o.gatherCount()
		o.Retain()
		o.setMode(watched)
		state := o.state()
		d = &departure{o: o, keeping: true, inService: 1, realized: state == Realizing || state == Realized}
		d.flushes = d.realized && o.mayFlush()
		n.departure = d
	} else {
		d.drain.leave(d)
	}
	if course != stop {
		o.flags.Or(flagRetired)
		delete(dr.tree.unhealthy, o)
	}
	if course == removal && d.realized && o.shape().exclusive && !o.has(flagStopped) && !n.inHooks && !d.occupies {
		d.occupies = true
		dr.tree.occupied[Path(o)] = d
	}
	d.course, d.excused, d.excuser = course, 0, nil
	dr.enter(d)
	return d
}

// excuse tells d not to wait for n references, which are c's or the creator's.
func (d *departure) excuse(c *Change, n int) { d.excuser, d.excused = c, n }

// unexcuse is for a change that is about to release its references. A departure
// that outlasts it would otherwise overlook as many users.
func (c *Change) unexcuse() {
	var outlasting []*departure // once for each reference
	for _, o := range c.held {
		if d := o.node.Load().departure; d != nil && d.excuser == c {
			outlasting = append(outlasting, d)
		}
	}
	for _, d := range outlasting {
		d.excuse(nil, max(0, d.excused-1))
	}
}

// mayFlush reports whether o has a last flush, or is yet to be handed something.
func (o *Object) mayFlush() bool {
	l := o.life()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owed || slices.ContainsFunc(o.shape().stages, func(s *stage) bool { return s.drained != nil })
}

// structural counts the references of o's parent and of the links to it.
func (o *Object) structural() int {
	n := o.node.Load()
	if n.owned.Load() {
		return n.linked + 1
	}
	return n.linked
}

// users counts all the other references to o.
func (o *Object) users() int { return o.count() - o.structural() }

// standing counts the references that d does not wait for, its own among them.
func (d *departure) standing() int { return d.o.structural() + d.excused + 1 }

// users counts the references that d waits for.
func (d *departure) users() int { return d.o.count() - d.standing() }

// seal bars new users, unless there is one now.
func (d *departure) seal() bool {
	return d.o.swapCount(d.standing(), func(count int32) int32 { return sealed | count })
}

// advance takes d to the next thing that it must wait for.
func (w *walk) advance(d *departure) {
	if !d.drain.begun {
		return
	}
	defer d.o.endRepairWait() // last, so that those who waited find its gate closed
	if d.o.node.Load().inHooks && d.phase == beforeUnrealize {
		w.yield(d, true)
		return
	}
	for next := true; next && d.step == nil; {
		switch d.phase {
		case beforeUnrealize:
			next = w.tryUnrealize(d)
		case beforeFlush:
			next = w.tryFlush(d)
		case beforeCleanUp, beforeFinalize:
			next = w.tryCleanUp(d)
		case ending:
			w.end(d)
		default:
			next = false
		}
	}
}

func (w *walk) tryUnrealize(d *departure) bool {
	o := d.o
	if d.keptBy > 0 {
		return false
	}
	if d.course == stop {
		// Users go first, so that one that stays leaves the object untouched.
		if d.fedBy > 0 {
			return false
		}
		o.flags.Or(flagStopped)
		if d.users() > 0 {
			return false
		}
	}
	d.phase = beforeFlush
	if !o.advance(Realized, Unrealizing) && !o.advance(Realizing, Unrealizing) {
		d.realized = false
	}
	tasks := o.life().stopServing()
	if len(tasks) > 0 || !o.unrealizesQuietly() {
		course := d.course
		w.start(d, "unrealize", func(ctx context.Context) error { return o.unrealize(ctx, course, tasks) })
	} else {
		o.advance(Unrealizing, Unrealized)
	}
	return true
}

func (w *walk) tryFlush(d *departure) bool {
	w.leaveService(d)
	// An object that is removed and has nothing to flush takes users to the last.
	final := d.flushes || d.course != removal
	if d.fedBy > 0 || d.users() > 0 || final && !d.seal() {
		w.yield(d, false)
		return false
	}
	d.phase = beforeCleanUp
	if d.flushes {
		h := d.handOver
		d.handOver = nil
		w.start(d, "last flush", func(ctx context.Context) error { return d.o.flush(ctx, h) })
	}
	return true
}

func (w *walk) tryCleanUp(d *departure) bool {
	o := d.o
	if d.handOver != nil { // it came during the last flush
		d.phase = beforeFlush
		return true
	}
	awaitsChildren := d.inService > 0 && o.hasFinalizers()
	if awaitsChildren && d.patience == nil {
		d.patience = time.AfterFunc(leastTeardown, d.outwait)
	}
	if awaitsChildren || d.outlives > 0 {
		w.letGo(d)
		return false
	}
	if d.course != removal {
		d.phase = ending
		course, realized := d.course, d.realized
		w.start(d, "clean-up", func(ctx context.Context) error { return d.undo(ctx, course, realized) })
		return true
	}
	d.serveProvider()
	overstayed := o.life().running()
	switch {
	case d.pinnedBy > 0 || o.count() > 1 || overstayed != nil && d.phase == beforeFinalize:
		w.letGo(d) // what remains to do is no reason to hold up a flush
		return false
	case overstayed != nil:
		if !o.swapCount(1, func(count int32) int32 { return sealed | count }) {
			return true
		}
		d.phase = beforeFinalize
		w.start(d, "clean-up", func(context.Context) error { return o.cleanUpUnder(overstayed) })
	case o.swapCount(1, func(int32) int32 { return 0 }):
		d.phase = ending
		if o.finalizesQuietly() {
			d.phase, d.nextBuried, w.burials = burying, w.burials, d
			d.drain.addRunning(1)
		} else {
			w.start(d, "finalize", func(context.Context) error { o.finalizeNow(); return nil })
		}
	}
	return true
}

// end closes a departure whose last step has ended, or that is called off.
func (w *walk) end(d *departure) {
	o, n := d.o, d.o.node.Load()
	if d.course == removal && o.count() > 0 { // it was stopping when it came to be removed
		d.phase = beforeCleanUp
		return
	}
	d.phase = ended
	if d.patience != nil {
		d.patience.Stop()
	}
	w.letGo(d)
	w.leaveService(d)
	for _, t := range d.outlived {
		t.outlives--
		w.wake(t)
	}
	d.drain.leave(d)
	if t := d.drain.tree; d.occupies && t.occupied[Path(o)] == d {
		delete(t.occupied, Path(o))
	}
	if d.course == rollback || d.occupies {
		d.drain.tree.signal() // another object may be waiting for its place
	}
	if n.departure != d {
		return
	}
	n.departure = nil
	if d.course == stop {
		o.setMode(watched)
		w.release(o)
	}
}

// callOff ends a stop that has not begun, so that the object takes users again.
func (w *walk) callOff(d *departure) {
	w.end(d)
	d.o.reopen()
}

// reopen lets a stopped object take users again.
func (o *Object) reopen() {
	o.flags.And(^uint32(flagStopped | flagQuiet))
	o.setMode(0)
}
