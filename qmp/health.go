package qmp

import (
	"context"
	"time"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
)

var (
	// ListUnhealthy returns a page of the objects at and below a path that are
	// not ok: the failed ones first, and then by path.
	ListUnhealthy = NewCommand[HealthArgs, HealthReport]("kin-health")
	// RestartObject rebuilds an object now, as [config.Manager.Restart] does,
	// and returns its successor. [ServeConfig] answers it.
	RestartObject = NewCommand[PathArgs, ObjectHealth]("kin-restart")
)

// HealthArgs is the arguments of [ListUnhealthy].
type HealthArgs struct {
	Path   string `kin:",optional"` // the root if empty
	Offset int    `kin:",optional" range:"0.."`
	Limit  int    `kin:",optional" range:"0..10000"` // 0 means MaxPage
}

// A HealthReport is the result of [ListUnhealthy].
type HealthReport struct {
	Condition        string `enum:"ok,degraded,failed"` // the worst
	Failed, Degraded int    // in the whole list
	Entries          []ObjectHealth
}

// Health is the condition of one object.
type Health struct {
	Condition   string    `enum:"ok,degraded,failed"`
	Cause       string    `kin:",optional"`
	Since       time.Time `kin:",optional"` // when it was realized, or its condition last changed
	Restarts    int       // attempts to rebuild the objects at its path
	Optional    bool      `kin:",optional"` // the host may go on without it
	NextAttempt time.Time `kin:",optional"` // when it is to be rebuilt, if it is waiting for that
}

// An ObjectHealth is an object, its health, and who suffers from it.
type ObjectHealth struct {
	Path, Type string
	Health

	// Dependents are the objects that link to it or hold it in a property, and
	// those that depend on them: the nearest first, and at most MaxDependents.
	Dependents     []string `kin:",optional"`
	MoreDependents bool     `kin:",optional"`
}

// MaxDependents is the most dependents in an [ObjectHealth].
const MaxDependents = 20

// maxCause keeps a page of causes within a message.
const maxCause = 4 << 10

// healthOf asks the tree's manager, which knows more than the object, if there is one.
func healthOf(o *kin.Object) config.Health {
	if m, ok := kin.Service[*config.Manager](o); ok {
		return m.HealthOf(o)
	}
	return config.Health{Health: kin.HealthOf(o)}
}

func unhealthy(top *kin.Object) []*kin.Object {
	if m, ok := kin.Service[*config.Manager](top); ok {
		return m.Unhealthy(top)
	}
	return kin.Unhealthy(top)
}

func describeHealth(o *kin.Object, h config.Health) Health {
	d := Health{Condition: h.Condition.String(), Since: h.Since, Restarts: h.Restarts, Optional: kin.Optional(o), NextAttempt: h.NextAttempt}
	if h.Cause != nil {
		d.Cause = h.Cause.Error()
	}
	if len(d.Cause) > maxCause {
		d.Cause = d.Cause[:maxCause] + "..."
	}
	d.Cause = printable(d.Cause)
	return d
}

// healthInEvent prefers the health that the event had to the present one, so
// that no step of a quick sequence is lost.
func healthInEvent(e kin.Event) *Health {
	h := config.Health{Health: e.Health}
	if now := healthOf(e.Object); now.Condition > kin.HealthOf(e.Object).Condition && e.Health.Condition != kin.Failed {
		h = now // its replacement is held back
	}
	return new(describeHealth(e.Object, h))
}

func (t tree) health(_ context.Context, a HealthArgs) (HealthReport, error) {
	top, err := t.find(a.Path)
	if err != nil {
		return HealthReport{}, err
	}
	var found []ObjectHealth
	var objects []*kin.Object
	report, worst := HealthReport{}, kin.OK
	for _, o := range unhealthy(top) {
		h := healthOf(o)
		switch h.Condition {
		case kin.OK: // it has just recovered
			continue
		case kin.Failed:
			report.Failed++
		default:
			report.Degraded++
		}
		worst, objects = max(worst, h.Condition), append(objects, o)
		found = append(found, ObjectHealth{Path: kin.Path(o), Type: o.Class().Name(), Health: describeHealth(o, h)})
	}
	report.Condition, report.Entries = worst.String(), window(found, a.Offset, a.Limit)
	users := userCache{}
	for i, o := range window(objects, a.Offset, a.Limit) {
		report.Entries[i].Dependents, report.Entries[i].MoreDependents = users.dependents(o)
	}
	return report, nil
}

// find returns the object at a path, borrowed. Unlike acquire it finds one that
// is being stopped, and does not delay that.
func (t tree) find(path string) (*kin.Object, error) {
	if path == "" {
		return t.root, nil
	}
	o, err := kin.Resolve(t.root, path)
	if err != nil {
		return nil, &Error{DeviceNotFound, err.Error()}
	}
	return o, nil
}

// A userCache remembers who uses each object directly, for one request.
type userCache map[*kin.Object][]*kin.Object

func (c userCache) users(o *kin.Object) []*kin.Object {
	users, known := c[o]
	if known {
		return users
	}
	if parent := kin.Parent(o); parent != nil && !kin.Is(parent, "container") {
		users = append(users, parent)
	}
	for holder := range kin.Holders(o) {
		users = append(users, holder)
	}
	c[o] = users
	return users
}

func (c userCache) dependents(o *kin.Object) (paths []string, more bool) {
	queue, seen := []*kin.Object{o}, map[*kin.Object]bool{o: true}
	for i := 0; i < len(queue); i++ {
		for _, user := range c.users(queue[i]) {
			if seen[user] {
				continue
			}
			if len(paths) == MaxDependents {
				return paths, true
			}
			seen[user], queue, paths = true, append(queue, user), append(paths, kin.Path(user))
		}
	}
	return paths, false
}

// conditions holds the conditions that are not ok.
type conditions struct{ own, below map[*kin.Object]kin.Condition }

// conditionsUnder takes time only for what is not ok at or below top.
func conditionsUnder(top *kin.Object) conditions {
	c := conditions{map[*kin.Object]kin.Condition{}, map[*kin.Object]kin.Condition{}}
	for _, o := range unhealthy(top) {
		condition := healthOf(o).Condition
		c.own[o] = condition
		for p := kin.Parent(o); p != nil && c.below[p] < condition; p = kin.Parent(p) {
			c.below[p] = condition
		}
	}
	return c
}

func (c conditions) mark(o *kin.Object, e *Entry) {
	if own := c.own[o]; own != kin.OK {
		e.Condition = own.String()
	}
	if below := c.below[o]; below != kin.OK {
		e.Below = below.String()
	}
}

func restartWith(m *config.Manager, t tree) func(context.Context, PathArgs) (ObjectHealth, error) {
	return func(ctx context.Context, a PathArgs) (ObjectHealth, error) {
		o, err := t.find(a.Path)
		if err == nil {
			err = m.Restart(ctx, o)
		}
		if err != nil {
			return ObjectHealth{}, err
		}
		if next, err := t.find(kin.Path(o)); err == nil { // else its owner has not made it again
			o = next
		}
		return ObjectHealth{Path: kin.Path(o), Type: o.Class().Name(), Health: describeHealth(o, healthOf(o))}, nil
	}
}
