package config

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
)

// builders holds what was given to Supervise.
var builders = kin.NewKey[func() (kin.Instance, error)](kin.Assigned)

// Supervise has o, which Go code made, rebuilt when it fails, as a document's
// objects are. That goes for its successors too.
//
// Build returns a successor that is not yet added, with the children and untagged
// fields that it needs. It must not use the manager. If it is nil, the successor is a
// new object of the same class, with the user-creatable children that o has in its
// properties. Either way it then gets the values and links that o has.
//
// Reach o by its path or through a link, since a pointer stays with the old object.
func (m *Manager) Supervise(o kin.Instance, build func() (kin.Instance, error)) {
	builders.Set(o, build)
	if kin.Root(o) == kin.Root(m.root) {
		m.supervisor.survey(kin.ObjectOf(o))
	}
}

// Restart rebuilds o now, whatever its health; a caller that holds o delays that.
// It stops o, its children and the holders of fixed links to them, and realizes
// successors with the same values. A child that its owner made is restarted with
// that owner. Restart reads no document and makes no revision.
//
// If the successor does not realize, a working object comes back, and a failed
// one stays down. The error is [ErrUnmanaged] unless o is a document's, is
// supervised, or is of a user-creatable class. As an apply does, Restart also
// returns the errors that the old objects have within a second, such as a last flush's.
func (m *Manager) Restart(ctx context.Context, o kin.Instance) error {
	if kin.Root(o) != kin.Root(m.root) || kin.Path(o) == "/" {
		return notRestartable(kin.Path(o))
	}
	return m.restart(ctx, kin.Path(o), onRequest)
}

func notRestartable(path string) error {
	return &kin.Error{Path: path, Err: kindf(ErrUnmanaged, "it cannot be restarted, as the program made it and does not supervise it")}
}

// unitOf returns the object to rebuild so that o is made anew, or nil, and whether
// that is to be done unasked.
func (r *record) unitOf(o *kin.Object) (unit *kin.Object, automatic bool) {
	var creatable *kin.Object
	for parent := kin.Parent(o); parent != nil; o, parent = parent, kin.Parent(parent) {
		s := r.created(o, kin.Path(o))
		_, supervised := builders.Get(o)
		switch {
		case isDown(parent), isEmbedded(parent, o): // it can only come up with its parent
		case s != nil || supervised:
			return o, s == nil || !s.policy.manual
		case o.Class().UserCreatable():
			creatable = o
		}
	}
	// The failure of a module takes all its objects with it, whoever made them.
	return creatable, creatable != nil && !creatable.Class().Module().LinkedIn()
}

// failure returns the failed object that unit is to be rebuilt for, or nil.
func (r *record) failure(unit *kin.Object) *kin.Object {
	if isFailed(unit) {
		return unit
	}
	for _, o := range kin.Unhealthy(unit) {
		if u, _ := r.unitOf(o); u == unit && isFailed(o) {
			return o
		}
	}
	return nil
}

// rebuiltWith returns unit and the holders of fixed links into it, near and far,
// leaving out those that lie within another.
func (r *record) rebuiltWith(unit *kin.Object) ([]*kin.Object, error) {
	tops, covered := []*kin.Object{unit}, map[*kin.Object]bool{}
	for i := 0; i < len(tops); i++ {
		members := slices.Collect(kin.Walk(tops[i]))
		for _, o := range members {
			covered[o] = true
		}
		for _, o := range members {
			for holder, name := range kin.Holders(o) {
				if p, _ := kin.PropertyOf(holder, name); covered[holder] || p.Live || p.ReadOnly || p.Weak {
					continue
				}
				top, _ := r.unitOf(holder)
				if top == nil {
					return nil, fmt.Errorf("%s has a fixed link to %s: %w", kin.Path(holder), kin.Path(o), notRestartable(kin.Path(holder)))
				}
				if !covered[top] {
					covered[top], tops = true, append(tops, top)
				}
			}
		}
	}
	return slices.DeleteFunc(tops, func(o *kin.Object) bool { return covered[kin.Parent(o)] }), nil
}

// An occasion is the reason for a restart.
type occasion int

const (
	onFailure occasion = iota // if it has failed and its policy allows; it yields to others
	onApply                   // if it has failed; it yields too
	onRequest
)

// A restart is one attempt to rebuild an object.
type restart struct {
	record *record
	unit   *kin.Object
	tops   []*kin.Object

	objects, classes *lease
}

// restart rebuilds the object at path, if the occasion still calls for that.
func (m *Manager) restart(caller context.Context, path string, why occasion) error {
	ctx, cancel := context.WithCancelCause(caller)
	defer cancel(nil)
	r, err := m.claimRestart(ctx, func() { cancel(errYielded) }, path, why)
	if r == nil {
		return err
	}
	defer r.objects.release()
	if why == onRequest {
		m.supervisor.resetBackOff(kin.Path(r.unit))
	}
	failed := r.record.failure(r.unit)
	var change kin.Change
	defer change.Discard()
	c := copier{record: r.record, classes: classes{}, change: &change, restart: true}
	err = c.rebuild(r.tops)
	r.classes.release()
	if err == nil {
		err = change.Switch(ctx)
	}
	if !change.Committed() {
		if failed != nil && ctx.Err() == nil && !errors.Is(err, kin.ErrBusy) {
			noteFailedRestart(failed, err)
		}
		_ = change.Drain(caller) // whoever it has yielded to would find the objects busy
		return err
	}
	next := c.successors[r.unit]
	if isDown(next) && isFailed(next) { // it is optional
		return kin.HealthOf(next).Cause
	}
	kin.Logger(next).Info("restarted", "restarts", kin.HealthOf(next).Restarts)
	if why != onRequest {
		return nil
	}
	r.objects.release()
	drainCtx, stop := context.WithTimeout(ctx, drainWait)
	defer stop()
	_ = change.Drain(drainCtx) // being late is no error
	if err := change.Err(); err != nil {
		return fmt.Errorf("restarted, but what it replaced did not stop cleanly: %w", err)
	}
	return nil
}

// claimRestart waits until no other restart or apply concerns what is to be
// rebuilt. It returns nil if there is an error, or nothing to do.
func (m *Manager) claimRestart(ctx context.Context, yield func(), path string, why occasion) (*restart, error) {
	if why == onRequest {
		yield = nil
	}
	// What must be claimed is certain only once it is, so the tree is read again then.
	wanted, usesModules := []claim{{path, true}}, false
	for {
		r := new(restart)
		var rivals []*lease
		r.objects, rivals = m.claims.try(wanted, yield)
		if rivals == nil && usesModules {
			r.classes, rivals = m.claims.try([]claim{{moduleClasses, false}}, nil)
		}
		if rivals != nil {
			r.objects.release()
			var urgent []claim
			if why == onRequest {
				urgent = wanted
			}
			if err := m.claims.await(ctx, rivals, urgent); err != nil {
				return nil, err
			}
			continue
		}
		err := r.find(m, path, why)
		if r.tops != nil {
			wanted, usesModules = classes{}.claimsToRebuild(r.tops), slices.ContainsFunc(r.tops, hasModuleObjects)
			unclaimed := func(c claim) bool { return !r.objects.claims[c] }
			if !slices.ContainsFunc(wanted, unclaimed) && (!usesModules || r.classes != nil) {
				return r, nil
			}
		}
		r.objects.release()
		r.classes.release()
		if r.tops == nil {
			return nil, err
		}
	}
}

// find works out what to rebuild, which may be nothing.
func (r *restart) find(m *Manager, path string, why occasion) (err error) {
	r.record = m.record.Load()
	o := childAt(m.root, path)
	if o == nil && why == onRequest {
		return &kin.Error{Path: path, Err: kin.ErrNoObject}
	} else if o == nil {
		return nil
	}
	unit, automatic := r.record.unitOf(o)
	if unit == nil && why == onRequest {
		return notRestartable(path)
	} else if unit == nil {
		return nil
	}
	failed := r.record.failure(unit)
	if why != onRequest && (failed == nil || unit != o) || why == onFailure && !automatic {
		return nil
	}
	r.unit = unit
	r.tops, err = r.record.rebuiltWith(unit)
	if err != nil && failed != nil {
		noteFailedRestart(failed, err)
	}
	return err
}

func hasModuleObjects(top *kin.Object) bool {
	for o := range kin.Walk(top) {
		if !o.Class().Module().LinkedIn() {
			return true
		}
	}
	return false
}

// A restartError is the cause of a failure that could not be repaired.
type restartError struct{ first, latest error }

func (e restartError) Error() string {
	return fmt.Sprintf("%v; and its restart failed: %v", e.first, e.latest)
}

func (e restartError) Unwrap() []error { return []error{e.first, e.latest} }

func noteFailedRestart(o *kin.Object, err error) {
	first := kin.HealthOf(o).Cause
	if earlier, ok := first.(restartError); ok {
		first = earlier.first
	}
	kin.Fail(o, restartError{first, err})
	kin.Seam(bridge.Key{}).EndRepairWait(o)
}
