// Package leak finds kin objects that are never released.
//
// While tracking is on, every new object is recorded with its creation stack and
// the tags of [kin.RetainTagged]. Those not yet finalized form the pprof profile
// "kin.objects", which net/http/pprof serves like any other. Tracking makes
// creation much slower, so it is for tests and diagnosis.
package leak

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/kin/kin"
	_ "github.com/kin/kin/internal/labels" // a program with profiles wants these too
	"github.com/kin/kin/internal/track"
)

// A Record describes an object that has not been finalized.
type Record struct {
	Class string
	Path  string         // empty if it is in no tree, or has been collected
	Refs  int            // 0 if it has been collected
	Tags  map[string]int // tagged retains less tagged releases, where that is not 0
	Stack []uintptr      // of its creation, for [runtime.CallersFrames]
}

// String describes the object and where it was made, on several lines.
func (r Record) String() string {
	var b strings.Builder
	b.WriteString(strings.TrimSpace(r.Class + " " + r.Path))
	for _, tag := range slices.Sorted(maps.Keys(r.Tags)) {
		fmt.Fprintf(&b, ", %d held by %q", r.Tags[tag], tag)
	}
	b.WriteString(", created at:")
	for frames, more := runtime.CallersFrames(r.Stack), len(r.Stack) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		fmt.Fprintf(&b, "\n\t%s\n\t\t%s:%d", f.Function, f.File, f.Line)
	}
	return b.String()
}

var profile = sync.OnceValue(func() *pprof.Profile { return pprof.NewProfile("kin.objects") })

// Profile returns the profile of tracked objects that are not yet finalized.
func Profile() *pprof.Profile { return profile() }

// A Tracker records objects until it is stopped. It is safe for concurrent use.
type Tracker struct {
	hooks     track.Hooks
	collected func(Record)

	mu      sync.Mutex
	objects map[weak.Pointer[kin.Object]]*entry // nil once stopped
	serial  int
}

type entry struct {
	Record
	serial  int
	cleanup runtime.Cleanup
}

// Track starts tracking. If collected is not nil it is called, on a goroutine
// of the runtime's, for each object that the collector frees although its last
// release never came, so that its clean-ups never ran. Track panics if another
// Tracker is running.
func Track(collected func(Record)) *Tracker {
	t := &Tracker{collected: collected, objects: map[weak.Pointer[kin.Object]]*entry{}}
	t.hooks = track.Hooks{Created: t.created, Finalized: t.finalized, Tagged: t.tagged}
	if !track.Current.CompareAndSwap(nil, &t.hooks) {
		panic("leak: already tracking")
	}
	return t
}

// Stop ends the tracking and forgets all records. It may be called twice.
func (t *Tracker) Stop() {
	track.Current.CompareAndSwap(&t.hooks, nil)
	t.mu.Lock()
	defer t.mu.Unlock()
	for w := range t.objects {
		t.forget(w)
	}
	t.objects = nil
}

// Live returns the tracked objects that are not yet finalized, oldest first.
func (t *Tracker) Live() []Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	var records []Record
	for _, w := range slices.SortedFunc(maps.Keys(t.objects), func(a, b weak.Pointer[kin.Object]) int {
		return cmp.Compare(t.objects[a].serial, t.objects[b].serial)
	}) {
		r := t.objects[w].Record
		r.Tags, r.Stack = maps.Clone(r.Tags), slices.Clone(r.Stack)
		if o := w.Value(); o != nil {
			if r.Refs = kin.RetainCount(o); kin.StateOf(kin.Root(o)) != kin.Created {
				r.Path = kin.Path(o)
			}
		}
		records = append(records, r)
	}
	return records
}

func (t *Tracker) created(object any) {
	const depth, skip = 32, 2 // this function, and the one in kin that calls it
	o, stack := object.(*kin.Object), make([]uintptr, depth)
	e := &entry{Record: Record{Class: o.Class().Name(), Stack: stack[:runtime.Callers(skip+1, stack)]}}
	w := weak.Make(o)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.objects != nil {
		t.serial++
		t.objects[w], e.serial, e.cleanup = e, t.serial, runtime.AddCleanup(o, t.freed, w)
		profile().Add(e, skip+1)
	}
}

func (t *Tracker) tagged(object any, tag string, delta int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.objects[weak.Make(object.(*kin.Object))]; e != nil {
		if e.Tags == nil {
			e.Tags = map[string]int{}
		}
		if e.Tags[tag] += delta; e.Tags[tag] == 0 {
			delete(e.Tags, tag)
		}
	}
}

func (t *Tracker) finalized(object any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(weak.Make(object.(*kin.Object)))
}

func (t *Tracker) freed(w weak.Pointer[kin.Object]) {
	t.mu.Lock()
	e := t.forget(w)
	t.mu.Unlock()
	if e != nil && t.collected != nil {
		t.collected(e.Record)
	}
}

func (t *Tracker) forget(w weak.Pointer[kin.Object]) *entry {
	e := t.objects[w]
	if e != nil {
		delete(t.objects, w)
		profile().Remove(e)
		e.cleanup.Stop()
	}
	return e
}
