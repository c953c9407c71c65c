package kin

import (
	"cmp"
	"context"
	"slices"

	"github.com/kin/kin/internal/bridge"
)

// A bus calls its devices, and a provider its drivers, against the direction of their
// links. A call that is inside such a carrier would wait for a device that had stopped,
// and keep the carrier from ever stopping. So a stop or a lull first lets the calls inside
// carriers end, and keeps new ones out, except through the links that a passage admits.

// buses is package device, or nil in a program without it.
var buses bridge.Buses[*Object]

// SetBuses is called by package device as it initializes.
func (seam) SetBuses(b bridge.Buses[*Object]) { buses = b }

// busOf returns the bus that o is on, or nil.
func busOf(o *Object) *Object {
	if d, ok := As[*Device](o); ok {
		return d.ParentBus.one.Load()
	}
	return nil
}

func isBus(o *Object) bool {
	_, ok := As[*Bus](o)
	return ok
}

// isCarrier reports whether o is a bus or a bridge, or has a driver in a field. It needs treeMu.
func (o *Object) isCarrier() bool {
	for child := o.node.Load().first; child != nil; child = child.node.Load().next {
		if child.usesParent() && child.node.Load().slot != nil {
			return true
		}
	}
	return buses != nil && (isBus(o) || busOf(o) != nil && slices.ContainsFunc(o.subtree(), isBus))
}

// carriers returns those among the objects, in the order in which a call enters
// them. It needs treeMu.
func carriers(objects []*Object) (found []*Object) {
	depth := map[*Object]int{}
	for _, o := range objects {
		if !o.isCarrier() {
			continue
		}
		var above []*Object
		for at := o; at != nil && !slices.Contains(above, at); at = cmp.Or(busOf(at), at.where().parent) {
			above = append(above, at)
		}
		found, depth[o] = append(found, o), len(above)
	}
	slices.SortStableFunc(found, func(a, b *Object) int { return depth[a] - depth[b] })
	return found
}

// A passage is the gates that a change has closed before their turn. It is guarded by treeMu.
type passage struct {
	gates []*Object
	ours  map[*Object]int // the references that are the change's, and no calls
}

// admits reports whether a call may follow s to t although its gate is closed: that
// is before its turn, and the call comes from inside another or from an object on its
// way down. It needs treeMu.
func (s *slot) admits(t *Object) bool {
	if d := t.node.Load().departure; t.state() != Realized || d != nil && d.drain.begun && d.fedBy == 0 {
		return false
	}
	for _, c := range t.tree().changes {
		if !slices.Contains(c.passage.gates, t) {
			continue
		}
		if d := s.owner.node.Load().departure; d != nil {
			return d.drain.begun || d.users() > 0
		}
		return s.owner.users() > c.passage.ours[s.owner]
	}
	return false
}

// awaitsStop reports whether o is to stop as soon as the carriers are quiet.
func (o *Object) awaitsStop() bool {
	treeMu.Lock()
	defer treeMu.Unlock()
	d := o.node.Load().departure
	return d != nil && d.course == stop && !d.drain.begun
}

// startStop begins the stop dr once no call is inside the carriers that it
// takes down. It reports false if one stays there.
func (c *Change) startStop(ctx context.Context, dr *drain) (started bool) {
	// Those who wait meanwhile look again afterwards, as the passage then admits more.
	gates, over := c.passage.gates, make(chan struct{})
	defer func() {
		w := lockWalk()
		defer w.unlock()
		for _, o := range gates {
			o.node.Load().swapped = c.swapped
		}
		close(over)
		if started {
			w.begin(dr)
		}
	}()
	for _, o := range gates {
		n := o.node.Load()
		treeMu.Lock()
		n.swapped = over
		o.flags.Or(flagStopped)
		for _, d := range dr.departures { // a call inside o may be waiting for one
			d.o.endRepairWait()
		}
		treeMu.Unlock()
		if !c.tree.awaitFor(ctx, dr.limit, func() bool { return n.departure == nil || n.departure.users() <= 0 }) {
			return false
		}
	}
	return true
}

// moveDevices plugs the devices that stay on old into its successor, which is realized.
// So they answer there from the switch on, and a refusal fails the change.
func (c *Change) moveDevices(ctx context.Context, old, successor *Object) error {
	if buses == nil || old == nil || !isBus(successor) {
		return nil
	}
	var staying []*Object
	treeMu.Lock()
	for s := range old.node.Load().holders {
		if d := s.owner; busOf(d) == old && d.inService() && d.node.Load().change == nil && !slices.Contains(staying, d) {
			d.Retain()
			staying = append(staying, d)
		}
	}
	treeMu.Unlock()
	defer releaseAll(staying)
	slices.SortFunc(staying, comparePaths)
	for _, d := range staying {
		if err := d.await(ctx, func(ctx context.Context) error { return buses.Join(ctx, d, successor) }); err != nil {
			return d.phaseError("move to its new bus", err)
		}
	}
	return nil
}
