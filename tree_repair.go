package kin

import (
	"context"
	"time"

	"github.com/kin/kin/internal/bridge"
)

// A failed object stays in service until a change stops it. If that is about to
// happen, a call that goes in meanwhile is likely to be lost, so Use waits instead:
// the object has flagRepair, which closes the quick ways to acquire it. The wait is
// only a courtesy. However it ends, the call goes to whatever the link then has.

// longestRepair bounds the wait, should the change that was promised not come.
const longestRepair = 5 * time.Second

// A repairWait is the time from an object's failure until it begins to go down.
type repairWait struct {
	over  chan struct{}
	limit *time.Timer
}

// repairIsNear reports whether o would soon be rebuilt if it failed now.
func (o *Object) repairIsNear() bool {
	s, ok := Service[bridge.Supervisor[*Object]](o)
	return ok && s.RepairsSoon(o)
}

// beginRepairWait needs treeMu.
func (o *Object) beginRepairWait() {
	if o.state() != Realized || o.node.Load().departure != nil {
		return
	}
	t := o.tree()
	if t.repairs == nil {
		t.repairs = map[*Object]repairWait{}
	}
	t.repairs[o] = repairWait{make(chan struct{}), time.AfterFunc(longestRepair, func() { seam{}.EndRepairWait(o) })}
	o.flags.Or(flagRepair)
	o.gatherCount()
}

// endRepairWait needs treeMu.
func (o *Object) endRepairWait() {
	if !o.has(flagRepair) {
		return
	}
	repairs := o.tree().repairs
	repairs[o].limit.Stop()
	o.flags.And(^uint32(flagRepair))
	close(repairs[o].over)
	delete(repairs, o)
}

// EndRepairWait lets the callers of a failed object go on, as it is to stay for now.
func (seam) EndRepairWait(o *Object) {
	treeMu.Lock()
	defer treeMu.Unlock()
	o.endRepairWait()
}

// outlastRepair waits while t is about to be rebuilt, and reports whether s is then to be read again.
func (s *slot) outlastRepair(ctx context.Context, t *Object) bool {
	if !t.has(flagRepair) {
		return false
	}
	// The change that builds or rebuilds the caller may be what the repair is waiting for.
	if s.owner.state() < Realized || s.owner.failed() {
		return false
	}
	treeMu.Lock()
	wait, waiting := t.tree().repairs[t]
	treeMu.Unlock()
	return !waiting || awaitGate(ctx, wait.over) == nil
}
