package host

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

// create makes an object, whose one reference is the guest's.
func (r *request) create() error {
	name := r.in.GetString()
	if !r.registered.Load() || r.current.Load() != r.guest {
		return errNotLoaded
	}
	c, err := r.creatable(name)
	if err != nil {
		return err
	}
	settle, err := r.charge()
	if err != nil {
		return err
	}
	var o *kin.Object
	if err := r.out(func(context.Context) (err error) { o, err = c.New(); return err }); err != nil {
		settle()
		return err
	}
	kin.Defer(o, func() error { settle(); return nil })
	s, err := r.handOver(o)
	if err != nil {
		return err
	}
	r.tables.Lock()
	defer r.tables.Unlock()
	s.made = true
	r.reply.PutUint(uint64(s.handle))
	return nil
}

// creatable finds a class by name, the module's own even if another version has
// that name now. Through a class of the host's that is not abstract, a sandboxed
// guest could have files and sockets, so it gets only those of package kin.
func (r *request) creatable(name string) (*kin.Class, error) {
	c, err := kin.Lookup(name)
	for ours := range r.exported {
		if ours.Name() == name {
			c, err = ours, nil
		}
	}
	if err != nil || r.cfg.Trusted {
		return c, err
	}
	for k := c; k != nil; k = k.Parent() {
		_, ours := r.exported[k]
		builtIn := k.Module().ID() == reflect.TypeFor[kin.Object]().PkgPath()
		if !ours && !builtIn && !k.Abstract() {
			return nil, denied("make a %q, which has the code of the host's class %q", name, k.Name())
		}
	}
	return c, nil
}

// made reports whether the guest made s.
func (r *request) made(s *shadow) bool {
	r.tables.Lock()
	defer r.tables.Unlock()
	return s.made
}

func (r *request) add() error {
	parent, name := r.shadow, r.in.GetString()
	child, err := r.lookup(r.in.GetUint())
	switch {
	case err != nil:
		return err
	case r.in.End() != nil:
		return r.in.Err
	case !r.cfg.Trusted && (!parent.own() && !r.made(parent) || !r.made(child)):
		return denied("add any but the objects that it has made, to any but its own")
	case kin.StateOf(child.object) != kin.Created || kin.Parent(child.object) != nil || kin.Root(parent.object) == child.object:
		return fmt.Errorf("%w: the child %q is not a new object", kin.ErrState, name)
	}
	if err := r.takeBack(child); err != nil { // as Add takes over a reference
		return err
	}
	return r.await(func(ctx context.Context) error { return kin.Add(ctx, parent.object, name, child.object) })
}

func (r *request) remove() error {
	if !r.cfg.Trusted && !r.made(r.shadow) {
		return denied("remove any but the objects that it has made")
	}
	return r.await(func(ctx context.Context) error { return kin.Remove(ctx, r.shadow.object) })
}

// find hands the guest the objects in some relation to one.
func (r *request) find() error {
	o, relation, name := r.shadow.object, bridge.Relation(r.in.GetBelow(int(bridge.Relations))), r.in.GetString()
	if !r.cfg.Trusted {
		if relation == bridge.Root || relation == bridge.Resolved {
			return denied("reach the root or resolve paths")
		}
		if !r.shadow.own() && (relation == bridge.Parent || !r.made(r.shadow)) {
			return denied("reach the parent or children of an object that is not its own")
		}
	}
	var found []*kin.Object
	err := r.out(func(context.Context) (err error) {
		var one *kin.Object
		switch relation {
		case bridge.Parent:
			one = kin.Parent(o)
		case bridge.Root:
			one = kin.Root(o)
		case bridge.Child:
			one = kin.ChildOf(o, name)
		case bridge.Resolved:
			one, err = kin.Resolve(o, name)
		case bridge.Children:
			found = kin.ChildrenOf(o)
		case bridge.Unhealthy:
			found = kin.Unhealthy(o)
		case bridge.Subtree:
			found = slices.Collect(kin.Walk(o))
		}
		if one != nil {
			found = append(found, one)
		}
		return err
	})
	if err != nil {
		return err
	}
	return visit.Value(&r.reply, &found)
}

func (r *request) answer() error {
	o, question, name := r.shadow.object, bridge.Question(r.in.GetBelow(int(bridge.Questions))), r.in.GetString()
	return r.out(func(context.Context) error {
		switch question {
		case bridge.NumChildren:
			r.reply.PutUint(uint64(kin.NumChildren(o)))
		case bridge.RetainCount:
			r.reply.PutUint(uint64(kin.RetainCount(o)))
		case bridge.Leaving:
			r.reply.PutBool(kin.Leaving(o))
		case bridge.Tree:
			r.reply.PutUint(treeNumber(o))
		case bridge.Optional:
			r.reply.PutBool(kin.Optional(o))
		case bridge.Paused:
			r.reply.PutBool(kin.Paused(o))
		case bridge.Is:
			r.reply.PutBool(kin.Is(o, name))
		case bridge.RespondsTo:
			r.reply.PutBool(kin.RespondsTo(o, name))
		}
		return nil
	})
}

var treeNumbers = struct {
	sync.Mutex
	last uint64
	key  *kin.Key[uint64] // of a root
}{key: kin.NewKey[uint64](kin.Assigned)}

func treeNumber(o *kin.Object) uint64 {
	top := kin.Root(o)
	treeNumbers.Lock()
	defer treeNumbers.Unlock()
	n, ok := treeNumbers.key.Get(top)
	if !ok {
		treeNumbers.last++
		n = treeNumbers.last
		treeNumbers.key.Set(top, n)
	}
	return n
}

// service looks for a service by the name and shape of its type. The guest may
// have provided one itself, so the reply first lists the objects that it knows
// on the way up to the host's provider.
func (r *request) service() error {
	name, spelling := r.in.GetString(), r.in.GetString()
	if err := r.in.End(); err != nil {
		return err
	}
	passed, value := root.Service(r.shadow.object, func(t reflect.Type) bool { return wire.TypeName(t) == name })
	var known []uint32
	r.tables.Lock()
	for _, o := range passed {
		if s := r.objects.byObject[o]; s != nil && s.bound {
			known = append(known, s.handle)
		}
	}
	r.tables.Unlock()
	if err := visit.Value(&r.reply, &known); err != nil {
		return err
	}
	r.reply.PutBool(value.IsValid())
	if !value.IsValid() {
		return nil
	}
	r.result = true
	t, shape, err := wire.Crossing(value.Type())
	switch {
	case err != nil || shape.String() != spelling:
		return fmt.Errorf("%w: the host's service %s is not plain data, so it cannot cross to a module", errors.ErrUnsupported, name)
	case !r.cfg.Trusted && value.Type() != reflect.TypeFor[kin.Deadlines]():
		return denied("have the host's service %s", name)
	}
	return t.Visit(&r.reply, value)
}
