package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

// maxHeld keeps a guest from overflowing an object's count.
const maxHeld = 1 << 20

func (r *request) retain() error {
	o, retain := r.shadow.object, func(o *kin.Object) bool { return kin.TryRetain(o) }
	if r.transport.Version() > 1 && r.in.GetBool() {
		retain = root.RetainInFlush
	}
	if !retain(o) {
		return kin.ErrFinalized
	}
	_, err := r.handOver(o)
	return err
}

// taskKey finds the context that the life cycle gave to a goroutine of the guest's.
type taskKey struct{}

// acquire follows a link for the guest, and gives it a reference to each target.
func (r *request) acquire() error {
	m, err := r.mirror()
	if err != nil {
		return err
	}
	var item *kin.Object
	if err := visit.Value(&r.in, &item); err != nil {
		return err
	}
	wait := r.in.GetBool()
	if !wait {
		r.Lifetime = wire.Over
	}
	var held []*kin.Object
	down := r.await(func(ctx context.Context) (err error) {
		// A goroutine that has been cancelled goes on waiting, for as long as its own context says.
		if task, ok := ctx.Value(taskKey{}).(context.Context); ok && wait && (r.Lifetime == wire.Cancellable || r.Lifetime == wire.Over) {
			ctx = task
		}
		held, err = root.Acquire(ctx, r.shadow.object, m.Name, item, wait)
		if item != nil && held == nil { // so that it chooses again from the present items
			_ = r.inTurn(context.WithoutCancel(ctx), func(t turn) error { t.deliver(change{mirror: m}); return nil })
		}
		return err
	})
	if err := r.handOverAll(held); err != nil {
		return err
	}
	r.result = true
	return cmp.Or(visit.Value(&r.reply, &held), down)
}

// successor gives the guest a reference to the object that has taken the place
// of one of its own, if it has that object's memory too.
func (r *request) successor() error {
	var heir *kin.Object
	err := r.await(func(ctx context.Context) error {
		return kin.Successor(ctx, r.shadow.object, func(next *kin.Object) error {
			if next == nil {
				return nil
			}
			if s, ok := r.own.Get(next); ok && s.guest == r.guest {
				heir = next
				heir.Retain()
			}
			return nil
		})
	})
	if err == nil && heir != nil {
		_, err = r.handOver(heir)
	}
	if err != nil {
		return err
	}
	return visit.Value(&r.reply, &heir)
}

// handOverAll is handOver for all of the objects, or none.
func (r *request) handOverAll(objects []*kin.Object) error {
	var given []*shadow
	for i, o := range objects {
		s, err := r.handOver(o)
		if err == nil {
			given = append(given, s)
			continue
		}
		unwanted := slices.Clone(objects[i+1:])
		for _, s := range given {
			if r.takeBack(s) == nil {
				unwanted = append(unwanted, s.object)
			}
		}
		r.Out(func(context.Context) {
			for _, o := range unwanted {
				o.Release()
			}
		})
		return err
	}
	return nil
}

// handOver makes a reference that the caller owns the guest's, or else releases it.
func (r *request) handOver(o *kin.Object) (*shadow, error) {
	r.tables.Lock()
	s, err := r.objects.shadowOf(o)
	if err == nil && s.held >= maxHeld {
		err = fmt.Errorf("%w: a module may hold %d references to one object", kin.ErrState, maxHeld)
	}
	if err == nil {
		s.held++
	}
	r.tables.Unlock()
	if err != nil {
		r.Out(func(context.Context) { o.Release() })
	}
	return s, err
}

// takeBack makes one of the guest's references the caller's.
func (r *request) takeBack(s *shadow) error {
	r.tables.Lock()
	defer r.tables.Unlock()
	if s.held == 0 || r.objects.byObject[s.object] != s {
		return fmt.Errorf("%w: a module can release only the references that it took", kin.ErrState)
	}
	s.held--
	return nil
}

func (r *request) release() error {
	if err := r.in.End(); err != nil {
		return err
	}
	if err := r.takeBack(r.shadow); err != nil {
		return err
	}
	return r.out(func(context.Context) error { r.shadow.object.Release(); return nil })
}
