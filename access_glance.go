package kin

import (
	"slices"
	"sync"
	"time"

	"github.com/kin/kin/internal/bridge"
)

// A glance is a reading by one who shows many values, and would rather miss one than
// be held up: a scrape, a listing, a search. A getter cannot be cancelled, so it runs
// on a goroutine of its own, and is left behind if it is late. It is not called again
// until it has returned.
//
// Getters that hang mostly share a cause, such as a module that is frozen. So those
// of one loaded module, or else of one class, form a group, and each that is overdue
// shortens the wait for the others. The waits add up to less than twice the first.

const (
	glanceTime = 500 * time.Millisecond
	maxOverdue = 32 // in one group; past this none is tried
)

type glance struct {
	member
	group any // a *Module or a *Class
	err   error
	done  chan struct{} // closed under overdue's lock
}

// overdue has the glances that were left behind and have not ended, by group.
var overdue = struct {
	sync.Mutex
	glances map[any][]*glance
}{glances: map[any][]*glance{}}

// Glance calls read, which reads a property of o, and returns its error or panic. After
// an error the caller must not look at what read stores, since that may still be running.
func (seam) Glance(o *Object, name string, read func() error) error {
	holder, p, last := o, o.declared(name), name
	if p != nil && p.kind == AliasProperty {
		holder, p, last, _ = o.property(name) // read reports the error
	}
	if p == nil || !p.hasUsersGetter() {
		return protect(read)
	}
	g := &glance{member: member{holder, last}, group: holder.Class(), err: bridge.ErrSlowGetter, done: make(chan struct{})}
	if m := holder.Class().Module(); !m.LinkedIn() {
		g.group = m
	}
	patience := g.patience()
	if patience == 0 {
		return o.propertyError(name, bridge.ErrSlowGetter)
	}
	if err := o.own(); err != nil {
		return err
	}
	go g.run(o, read)
	if !g.await(patience) {
		return o.propertyError(name, bridge.ErrSlowGetter)
	}
	return g.err
}

// GlanceAt is Get[any] as a glance.
func (seam) GlanceAt(o *Object, name string) (any, error) {
	var value any
	err := seam{}.Glance(o, name, func() (err error) {
		value, err = Get[any](o, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

// hasUsersGetter is false for a Counter, a Gauge and the property "type".
func (p *property) hasUsersGetter() bool {
	return p.computed != nil && p.fieldType == nil && p.origin != builtin.typeProperty
}

// patience returns how long to wait for g, or 0 if it is not to be tried.
func (g *glance) patience() time.Duration {
	overdue.Lock()
	defer overdue.Unlock()
	late := overdue.glances[g.group]
	if len(late) >= maxOverdue || slices.ContainsFunc(late, func(other *glance) bool { return other.member == g.member }) {
		return 0
	}
	rank := time.Duration(len(late) + 1)
	return glanceTime / (rank * rank)
}

// run releases o.
func (g *glance) run(o *Object, read func() error) {
	defer g.end()
	defer o.Release()
	g.err = protect(read)
}

// await reports whether g has ended in time. If not, it is overdue.
func (g *glance) await(patience time.Duration) bool {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-g.done:
	case <-timer.C:
	}
	overdue.Lock()
	defer overdue.Unlock()
	select {
	case <-g.done:
		return true
	default:
		overdue.glances[g.group] = append(overdue.glances[g.group], g)
		return false
	}
}

func (g *glance) end() {
	overdue.Lock()
	defer overdue.Unlock()
	close(g.done)
	if late := without(overdue.glances[g.group], g); len(late) > 0 {
		overdue.glances[g.group] = late
	} else {
		delete(overdue.glances, g.group)
	}
}
