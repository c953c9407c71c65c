package kin

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kin/kin/internal/bridge"
)

// This package records health, and knows that a failed object must stop before
// its successor starts. Deciding to rebuild it is for whoever knows how it was
// declared; package config does that.

// A Condition is how well an object works. A worse one is greater.
type Condition uint8

// The conditions.
const (
	OK       Condition = iota
	Degraded           // it runs, but cannot do all its work; see [Degrade]
	Failed             // it needs to be rebuilt; see [Fail]
)

func (c Condition) String() string {
	if c > Failed {
		return "Condition(" + strconv.Itoa(int(c)) + ")"
	}
	return [...]string{"ok", "degraded", "failed"}[c]
}

// Health is the condition of one object. [Watch] reports its changes.
type Health struct {
	Condition Condition
	Cause     error     // nil if it is OK
	Since     time.Time // when it was realized, or its condition last changed
	Restarts  int       // attempts to rebuild the objects at its path
}

// HealthOf returns the health of o itself. [Unhealthy] looks below it.
func HealthOf(o Instance) Health {
	if p := handle(o).peer(); p != nil {
		return o.object().healthInPeer(p)
	}
	if n := handle(o).node.Load(); n != nil {
		if h := n.health.Load(); h != nil {
			return *h
		}
	}
	return Health{}
}

func (o *Object) healthInPeer(p peer) Health {
	h, err := p.Health(o)
	must(err)
	return h
}

func (o *Object) failed() bool { return HealthOf(o).Condition == Failed }

// Degrade says why o, though it runs, cannot do all its work: its destination is
// down, say. With nil it says that all is well again, so the outcome of each
// attempt can be passed as it is; that costs almost nothing while nothing changes.
// It has no effect on a failed object.
func Degrade(obj Instance, cause error) {
	o, condition := handle(obj), Degraded
	if cause == nil {
		condition = OK
	}
	if p := o.peer(); p != nil {
		p.SetHealth(o, condition, cause)
		return
	}
	if h := HealthOf(o); h.Condition == Failed || h.Condition == condition && sameCause(h.Cause, cause) {
		return
	}
	switch was, changed := o.setCondition(condition, cause); {
	case !changed || was == condition:
	case cause == nil:
		Logger(o).Info("recovered")
	default:
		Logger(o).Warn("degraded", "err", cause)
	}
}

func sameCause(a, b error) bool { return a == nil || b == nil || a.Error() == b.Error() }

// Fail marks o as failed, as an error or panic of one of its goroutines does. It
// stays so, and in service, until it is replaced; a [Change] then stops it as
// [Change.Restart] does, and does not bring it back.
// If a host is about to do that, [Link.Use] waits for the successor.
// Fail does nothing with a nil cause, or to an object that has been removed.
func Fail(obj Instance, cause error) {
	if o := handle(obj); cause != nil {
		o.fail(cause)
	}
}

// fail reports whether o was in a state to fail.
func (o *Object) fail(cause error) bool {
	if p := o.peer(); p != nil {
		p.SetHealth(o, Failed, cause)
		return true
	}
	_, changed := o.setCondition(Failed, cause)
	if changed {
		o.log("failed", cause)
	}
	return changed
}

func (o *Object) log(message string, err error) {
	attrs := []any{"err", err}
	if p, ok := errors.AsType[*PanicError](err); ok && len(p.Stack) > 0 { // a module logs its own
		attrs = append(attrs, "stack", string(p.Stack))
	}
	Logger(o).Error(message, attrs...)
}

func (o *Object) setCondition(condition Condition, cause error) (was Condition, changed bool) {
	o.ensureNode()
	repairing := condition == Failed && o.repairIsNear()
	e := lockTree()
	defer e.unlock()
	h := HealthOf(o)
	was = h.Condition
	if o.state() == Created || o.retired() || was == Failed && condition != Failed {
		return was, false
	}
	if was != condition {
		h.Since = time.Now()
		if repairing {
			o.beginRepairWait()
		}
	}
	h.Condition, h.Cause = condition, cause
	e.setHealth(o, h)
	return was, true
}

// setHealth needs treeMu.
func (e *edit) setHealth(o *Object, h Health) {
	o.node.Load().health.Store(&h)
	if t := o.tree(); h.Condition == OK {
		delete(t.unhealthy, o)
	} else {
		t.unhealthy[o] = struct{}{}
	}
	e.post(o, Event{Kind: HealthChanged, Health: h})
}

// Unhealthy returns those of o and its descendants that are not OK, borrowed:
// the failed ones first, and then by path. It takes time for those alone, however
// large the tree. The first tells the worst condition below o.
func Unhealthy(obj Instance) []*Object {
	o := handle(obj)
	if p := o.peer(); p != nil {
		return o.find(p, bridge.Unhealthy, "")
	}
	type entry struct {
		o         *Object
		condition Condition
		path      string
	}
	var found []entry
	t := o.tree()
	treeMu.Lock()
	for u := range t.unhealthy {
		at := u
		for at != o && at.node.Load().shown && at.isListed() {
			at = at.where().parent
		}
		if at == o {
			found = append(found, entry{u, HealthOf(u).Condition, Path(u)})
		}
	}
	treeMu.Unlock()
	slices.SortFunc(found, func(a, b entry) int {
		if a.condition != b.condition {
			return int(b.condition) - int(a.condition)
		}
		return strings.Compare(a.path, b.path)
	})
	objects := make([]*Object, len(found))
	for i, e := range found {
		objects[i] = e.o
	}
	return objects
}

// SetOptional says whether a change may go on without o. If an optional object
// or one of its descendants does not realize, they enter the tree all the same,
// unrealized. The object is failed, and links to them yield nothing. But a change
// that would replace a working object with such a one still fails.
func SetOptional(obj Instance, optional bool) {
	handle(obj).mustBeReal("make an object optional")
	if o := handle(obj); optional {
		o.flags.Or(flagOptional)
	} else {
		o.flags.And(^uint32(flagOptional))
	}
}

// Optional reports what [SetOptional] said of o.
func Optional(o Instance) bool {
	if p := handle(o).peer(); p != nil {
		return o.object().ask(p, bridge.Optional, "") != 0
	}
	return o.object().has(flagOptional)
}
