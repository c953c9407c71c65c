package kin

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/ordered"
)

// Events about a subtree are queued for its watchers while treeMu is held, which
// gives them their order, and delivered after it is let go. A watcher of values
// observes every live property of each object, from its Added to its Removed.

// An EventKind is a kind of change in a subtree, or with | a set of them.
type EventKind uint8

// The kinds of event.
const (
	Added         EventKind = 1 << iota // for each object that joins, parents first
	Removed                             // for each object that leaves, children first
	StateChanged                        // to Realized, Unrealized or Finalized
	ValueChanged                        // of a live property or link
	HealthChanged                       // see [HealthOf]

	propertiesChanged // an object gained or lost one of its own
	watchBegan        // for each object that was there before the watch

	briefLists EventKind = bridge.BriefLists // no event, but how a watch reports values
)

// An Event is a change that [Watch] reports.
type Event struct {
	Kind     EventKind
	Object   *Object // borrowed
	Path     string
	State    State  // for StateChanged
	Health   Health // for HealthChanged
	Property string // for ValueChanged
	Old, Now any    // as for [Observe]; nil if the property is or holds a secret
}

// Watch calls f for changes of the given kinds in obj and its descendants. It
// hears of a change only once it is committed. Values are reported as by
// [Observe], and those of different properties may overlap. All other events
// come one at a time, in order. Values are followed from an object's Added on, so
// read them then. Watching them costs an observer for each live
// property in the subtree. Of the options only [Until] applies.
func Watch(obj Instance, kinds EventKind, f func(Event), opts ...ObserveOption) (cancel func()) {
	o := handle(obj)
	o.mustBeReal("watch a subtree")
	w := &watcher{top: o, kinds: kinds, f: f, observed: map[*Object][]func(){}}
	w.Source = w
	obs := o.ensureObservations()
	e := lockTree()
	obs.watchers = append(obs.watchers, w)
	counted := w.countedIn()
	for _, c := range counted {
		c.Add(1)
	}
	if kinds&ValueChanged != 0 {
		for _, d := range o.subtree() {
			e.tell(w, Event{Kind: watchBegan, Object: d})
		}
	}
	e.unlock()
	return endWith(opts, func() {
		if w.closed.Swap(true) {
			return
		}
		treeMu.Lock()
		obs.watchers = without(obs.watchers, w)
		treeMu.Unlock()
		for _, c := range counted {
			c.Add(-1)
		}
		w.Kick()
	})
}

// These count the watches in the process, so that events cost only what is needed.
var (
	watchers      atomic.Int32 // all; while there are none, no event is made
	stateWatchers atomic.Int32 // those that hear of states
	innerWatchers atomic.Int32 // those below a root; while there are none, events go straight to it
)

func (w *watcher) countedIn() []*atomic.Int32 {
	counts := []*atomic.Int32{&watchers}
	if w.kinds&StateChanged != 0 {
		counts = append(counts, &stateWatchers)
	}
	if w.top.node.Load().home.Load() != w.top {
		counts = append(counts, &innerWatchers)
	}
	return counts
}

type watcher struct {
	ordered.Turnstile
	top    *Object
	kinds  EventKind
	f      func(Event)
	closed atomic.Bool

	mu    sync.Mutex
	queue []Event

	observed map[*Object][]func() // belongs to the goroutine that delivers
}

// post queues an event about o for the watchers at and above it.
func (e *edit) post(o *Object, ev Event) {
	if watchers.Load() == 0 {
		return
	}
	ev.Object = o
	for at := o; at != nil; at = at.where().parent {
		n := at.node.Load()
		if n == nil {
			return
		}
		if home := n.home.Load(); home != nil && innerWatchers.Load() == 0 {
			at, n = home, home.node.Load()
		}
		for _, w := range n.watchers() {
			if w.kinds&(ev.Kind|ValueChanged) == 0 {
				continue
			}
			if ev.Path == "" {
				ev.Path = Path(o)
			}
			e.tell(w, ev)
		}
		if !n.shown {
			return
		}
	}
}

// watchers needs treeMu.
func (n *node) watchers() []*watcher {
	if obs := n.observations.Load(); obs != nil {
		return obs.watchers
	}
	return nil
}

func (e *edit) tell(w *watcher, ev Event) {
	w.mu.Lock()
	w.queue = append(w.queue, ev)
	w.mu.Unlock()
	if !slices.Contains(e.watchers, w) {
		e.watchers = append(e.watchers, w)
	}
}

// announce reports a new state.
func (o *Object) announce(s State) {
	if stateWatchers.Load() > 0 {
		e := lockTree()
		defer e.unlock()
		e.post(o, Event{Kind: StateChanged, State: s})
	}
}

func (w *watcher) next() (ev Event, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queue) == 0 || w.closed.Load() {
		w.queue = nil
		return ev, false
	}
	ev, w.queue[0], w.queue = w.queue[0], Event{}, w.queue[1:]
	return ev, true
}

func (w *watcher) Panicked(p *PanicError) { logObserverPanic(w.top, "", false, p) }

func (w *watcher) Deliver() {
	for ev, ok := w.next(); ok; ev, ok = w.next() {
		if w.kinds&ValueChanged != 0 && ev.Kind&(StateChanged|HealthChanged) == 0 {
			w.forget(ev.Object)
			if ev.Kind != Removed {
				w.observeValues(ev.Object, ev.Kind == watchBegan)
			}
		}
		if ev.Kind&w.kinds&(Added|Removed|StateChanged|HealthChanged) != 0 {
			w.f(ev)
		}
	}
	if w.closed.Load() {
		for o := range w.observed {
			w.forget(o)
		}
	}
}

func (w *watcher) forget(o *Object) {
	for _, cancel := range w.observed[o] {
		cancel()
	}
	delete(w.observed, o)
}

func (w *watcher) observeValues(o *Object, atStart bool) {
	brief := w.kinds&briefLists != 0
	for _, p := range o.allProperties() {
		// An alias is reported under its target's name, and a constant not at all.
		if p.kind != VarProperty && p.kind != ComputedProperty && !p.slotted() || p.origin == builtin.typeProperty {
			continue
		}
		secret := p.secret()
		cancel, err := o.observe(p.Name, shortcuts{brief, brief && atStart}, func(old, now any) {
			if secret {
				old, now = nil, nil
			}
			if !w.closed.Load() {
				w.f(Event{Kind: ValueChanged, Object: o, Path: Path(o), Property: p.Name, Old: old, Now: now})
			}
		}, nil)
		if err == nil { // else it has just been removed
			w.observed[o] = append(w.observed[o], cancel)
		}
	}
}

// involvesObservers reports whether a change of o's state could run an observer, or end one.
func (o *Object) involvesObservers() bool {
	return stateWatchers.Load() > 0 || o.node.Load().observations.Load() != nil
}
