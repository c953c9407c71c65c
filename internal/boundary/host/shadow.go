package host

import (
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
)

// A shadow is the host's record of an object that the guest has a stand-in for.
// It holds no reference but those that the guest has taken.
type shadow struct {
	guest    *guest
	handle   uint32
	object   *kin.Object
	class    int                   // in the manifest
	base     *kin.Class            // for an object of the module's own, its nearest ancestor that is not
	mirrors  []*mirror             // fixed once it is bound
	settled  atomic.Bool           // it is realized, and the guest knows that and its plain fields
	gone     atomic.Bool           // it is the module's, and out of service for good
	orphaned atomic.Bool           // its guest has failed
	initErr  atomic.Pointer[error] // from a hook that has no way to fail

	// Guarded by guest.tables.
	bound bool
	made  bool // by the guest
	held  int
	state kin.State // as the guest was last told
	path  string
}

// header starts a request about s.
func (s *shadow) header(op wire.Op, member int) wire.Header {
	return wire.Header{Op: op, Handle: s.handle, Class: uint32(s.class), Member: uint32(member)}
}

func (s *shadow) failure() error {
	if err := s.initErr.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *shadow) own() bool { return s.base != nil }

// open reports whether the guest may see and do all that the object's own code could.
func (s *shadow) open() bool { return s.own() || s.guest.cfg.Trusted }

// An objectTable holds the objects that a guest may name. It is the wire.Refs
// for those who hold guest.tables, as the guest is for those who do not.
type objectTable struct {
	guest    *guest
	byObject map[*kin.Object]*shadow // nil once the guest has stopped
	byHandle []*shadow
	free     []uint32 // oldest first
	sweepAt  int

	strangers    []*shadow   // that the guest has yet to be told of
	unintroduced atomic.Bool // there are some, or their posts are still being made
}

// quarantine is how many handles rest before the oldest is used again, so that a
// message that was under way when its object went does not reach another.
const quarantine = 1024

// add gives o a handle. The guest sees it as the nearest class that it knows.
func (t *objectTable) add(o *kin.Object) (*shadow, error) {
	if t.byObject == nil {
		return nil, t.guest.transport.Err()
	}
	s := &shadow{guest: t.guest, object: o, handle: uint32(len(t.byHandle))}
	for c, known := o.Class(), false; c != nil && !known; c = c.Parent() {
		s.class, known = t.guest.known[c.Name()]
	}
	if len(t.free) > quarantine {
		s.handle, t.free = t.free[0], t.free[1:]
	} else {
		t.byHandle = append(t.byHandle, nil)
	}
	t.byObject[o], t.byHandle[s.handle] = s, s
	t.outdated(s)
	return s, nil
}

func (t *objectTable) outdated(s *shadow) {
	t.strangers = append(t.strangers, s)
	t.unintroduced.Store(true)
}

// shadowOf returns the shadow of an object that the guest is being handed.
func (t *objectTable) shadowOf(o *kin.Object) (*shadow, error) {
	switch s := t.byObject[o]; {
	case o.Class().IsMeta():
		return nil, fmt.Errorf("%w: a class cannot be handed to a module", kin.ErrType)
	case s == nil:
		return t.add(o)
	default:
		if s.bound && (s.state != kin.StateOf(o) || s.state == kin.Created) {
			t.outdated(s)
		}
		return s, nil
	}
}

func (t *objectTable) Handle(p reflect.Value) (uint64, error) {
	o := kin.ObjectOf(p.Interface())
	if o == nil {
		return 0, nil
	}
	s, err := t.shadowOf(o)
	if err != nil {
		return 0, err
	}
	return uint64(s.handle), nil
}

func (t *objectTable) lookup(handle uint64) (*shadow, error) {
	if handle >= uint64(len(t.byHandle)) || t.byHandle[handle] == nil || !t.byHandle[handle].bound {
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

func (g *guest) Handle(p reflect.Value) (uint64, error) {
	g.tables.Lock()
	defer g.tables.Unlock()
	return g.objects.Handle(p)
}

func (g *guest) Resolve(handle uint64, p reflect.Value) error {
	g.tables.Lock()
	defer g.tables.Unlock()
	return g.objects.Resolve(handle, p)
}

func (g *guest) lookup(handle uint64) (*shadow, error) {
	g.tables.Lock()
	defer g.tables.Unlock()
	return g.objects.lookup(handle)
}

// remove reports whether s was still in the table. Its handle is not yet free.
func (t *objectTable) remove(s *shadow) bool {
	if t.byObject[s.object] != s {
		return false
	}
	s.unwatch()
	delete(t.byObject, s.object)
	t.byHandle[s.handle] = nil
	t.strangers = slices.DeleteFunc(t.strangers, func(other *shadow) bool { return other == s })
	return true
}

// finalized returns the shadows of others' objects that have gone, but only when
// the table has doubled. That costs those objects nothing, and a constant time each.
func (t *objectTable) finalized() (dead []*shadow) {
	if len(t.byObject) <= t.sweepAt {
		return nil
	}
	for _, s := range t.byObject {
		if s.bound && kin.StateOf(s.object) == kin.Finalized {
			dead = append(dead, s)
		}
	}
	t.sweepAt = 2*(len(t.byObject)-len(dead)) + 64
	return dead
}

// clear empties the table for good, and returns what was in it.
func (t *objectTable) clear() (shadows []*shadow) {
	for _, s := range t.byObject {
		s.unwatch()
		shadows = append(shadows, s)
	}
	t.byObject, t.byHandle, t.free, t.strangers = nil, nil, nil, nil
	return shadows
}
