package wasm

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
)

// root has the powers over objects that users lack.
var root = kin.Seam(bridge.Key{})

// A shadow is the host's record of an object that the guest has a stand-in for.
// It holds no reference but those that the guest has taken.
type shadow struct {
	handle  uint32
	object  *kin.Object
	class   int        // in the manifest
	base    *kin.Class // for an object of the module's own, its nearest ancestor that is not
	mirrors []*mirror
	held    int

	state   kin.State // as the guest was last told
	path    string
	settled bool  // it is realized, and the guest has its plain fields
	err     error // from a hook that has no way to fail
}

// header starts a request about s.
func (s *shadow) header(op wire.Op, member int) wire.Header {
	return wire.Header{Op: op, Handle: s.handle, Class: uint32(s.class), Member: uint32(member)}
}

func (s *shadow) own() bool { return s.base != nil }

// An objectTable holds the objects that a guest may name. It is the host's wire.Refs.
type objectTable struct {
	module    *module
	byObject  map[*kin.Object]*shadow
	byHandle  []*shadow
	free      []uint32
	strangers []*shadow // that the guest has yet to be told of
	sweepAt   int
}

// add gives o a handle. The guest sees it as the nearest class that it knows.
func (t *objectTable) add(o *kin.Object) *shadow {
	s := &shadow{object: o, handle: uint32(len(t.byHandle))}
	for c, known := o.Class(), false; c != nil && !known; c = c.Parent() {
		s.class, known = t.module.known[c.Name()]
	}
	if last := len(t.free) - 1; last >= 0 {
		s.handle, t.free = t.free[last], t.free[:last]
	} else {
		t.byHandle = append(t.byHandle, nil)
	}
	t.byObject[o], t.byHandle[s.handle], t.strangers = s, s, append(t.strangers, s)
	return s
}

func (t *objectTable) handleOf(o *kin.Object) (uint64, error) {
	switch s := t.byObject[o]; {
	case o == nil:
		return 0, nil
	case o.Class().IsMeta():
		return 0, fmt.Errorf("%w: a class cannot be handed to a module", kin.ErrType)
	case s == nil:
		return uint64(t.add(o).handle), nil
	default:
		if !s.settled && !s.own() {
			t.strangers = append(t.strangers, s)
		}
		return uint64(s.handle), nil
	}
}

func (t *objectTable) Handle(p reflect.Value) (uint64, error) {
	return t.handleOf(kin.ObjectOf(p.Interface()))
}

func (t *objectTable) lookup(handle uint64) (*shadow, error) {
	if handle >= uint64(len(t.byHandle)) || t.byHandle[handle] == nil {
		return nil, fmt.Errorf("%w: the module has no handle %d", kin.ErrNoObject, handle)
	}
	return t.byHandle[handle], nil
}

func (t *objectTable) Resolve(handle uint64, p reflect.Value) error {
	if handle == 0 {
		p.SetZero()
		return nil
	}
	s, err := t.lookup(handle)
	if err != nil {
		return err
	}
	return root.Cast(s.object, p)
}

func (t *objectTable) clear() {
	shadows := t.byHandle
	t.byObject, t.byHandle, t.free, t.strangers = nil, nil, nil, nil
	for _, s := range shadows {
		if s != nil {
			s.unwatch()
			for range s.held {
				s.object.Release()
			}
		}
	}
}

// introduce tells the guest of the objects that have just been given handles.
func (t turn) introduce() {
	table := &t.objects
	strangers := table.strangers
	table.strangers = nil
	// An object's mirrors may refer to the others.
	for _, s := range strangers {
		if s.path == "" {
			s.path = "/"
			t.report(s, t.bind(s))
		}
	}
	for _, s := range strangers {
		t.report(s, t.refresh(s, true))
	}
}

func (t turn) bind(s *shadow) error {
	s.mirrors = t.watch(s)
	return t.ask(s.header(wire.OpBind, 0), func(e *wire.Encoder) error {
		e.PutBool(s.own())
		e.PutUint(uint64(len(s.mirrors)))
		for _, m := range s.mirrors {
			e.PutUint(uint64(m.index))
		}
		return nil
	}, nil)
}

// refresh sends what no observer reports: the object's place, state and plain
// fields. With all, it sends the other values too.
func (t turn) refresh(s *shadow, all bool) (err error) {
	path, state := kin.Path(s.object), kin.StateOf(s.object)
	wasFrozen := s.state >= kin.Realized
	if s.settled = state == kin.Realized; path != s.path || state != s.state {
		s.path, s.state = path, state
		err = t.ask(s.header(wire.OpPlace, 0), func(e *wire.Encoder) error {
			e.PutString(path)
			e.PutUint(uint64(state))
			return nil
		}, nil)
	}
	for _, m := range s.mirrors {
		if m.Kind == kin.PlainProperty && !wasFrozen || all && m.Kind != kin.SignalProperty {
			t.update(m)
		}
	}
	return err
}

// drop ends the shadow of a finalized object.
func (t turn) drop(s *shadow) error {
	table := &t.objects
	s.unwatch()
	if table.byHandle[s.handle] = nil; table.byObject[s.object] == s {
		delete(table.byObject, s.object)
	}
	err := t.ask(s.header(wire.OpDrop, 0), nil, nil)
	table.free = append(table.free, s.handle)
	return err
}

// sweep drops the shadows of other modules' finalized objects. Doing so whenever
// the table has doubled costs their objects nothing, and a constant time each.
func (t turn) sweep() {
	table := &t.objects
	for _, s := range slices.Clone(table.byHandle) {
		if s != nil && table.byHandle[s.handle] == s && kin.StateOf(s.object) == kin.Finalized {
			t.report(s, t.drop(s))
		}
	}
	table.sweepAt = 2*len(table.byObject) + 64
}

// report logs an error that has no caller to return to.
func (t turn) report(s *shadow, err error) {
	if err != nil && t.instance.Err() == nil {
		t.Out(func(context.Context) {
			kin.Logger(s.object).Error("updating a module", "module", t.manifest.ID, "err", err)
		})
	}
}
