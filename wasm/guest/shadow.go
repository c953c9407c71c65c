package guest

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
)

// A shadow stands for an object of the host: one of this module's classes, or
// one that the module was handed.
type shadow struct {
	handle   uint32
	object   *kin.Object
	own      bool
	frozen   atomic.Bool // its plain fields are no longer the module's to change
	degraded atomic.Bool // by this module
	mirrors  []*mirror   // by the index of the property; nil where the host sends no values

	mu           sync.Mutex
	callbacks    map[uint32]callback
	lastCallback uint32
}

// A callback is a function that the host's object has been given.
type callback struct {
	f    func(context.Context) error
	once bool
}

var shadows struct {
	sync.RWMutex
	byHandle []*shadow
	byObject map[*kin.Object]*shadow
}

// shadowAt and shadowOf return nil if there is no such shadow, or no longer.

func shadowAt(handle uint32) (s *shadow) {
	if parallel { // WebAssembly has one thread, and pays a call for each atomic operation
		shadows.RLock()
		defer shadows.RUnlock()
	}
	if handle < uint32(len(shadows.byHandle)) {
		s = shadows.byHandle[handle]
	}
	return s
}

func shadowOf(o *kin.Object) *shadow {
	shadows.RLock()
	defer shadows.RUnlock()
	return shadows.byObject[o]
}

func bind(handle uint32, c *class, in *wire.Decoder) {
	s := &shadow{handle: handle, object: root.NewShadow(c.Class), own: in.GetBool(), mirrors: make([]*mirror, len(c.properties))}
	s.frozen.Store(!s.own)
	kin.Provide(s.object, slog.New(logHandler{of: s.object}))
	for range in.GetCount() {
		i := in.GetUint()
		s.mirrors[i] = newMirror(s, &c.properties[i])
	}
	for i := range c.properties {
		if s.mirrors[i] == nil {
			s.unmirrored(&c.properties[i])
		}
	}
	shadows.Lock()
	defer shadows.Unlock()
	for uint32(len(shadows.byHandle)) <= handle {
		shadows.byHandle = append(shadows.byHandle, nil)
	}
	if shadows.byObject == nil {
		shadows.byObject = map[*kin.Object]*shadow{}
	}
	shadows.byHandle[handle], shadows.byObject[s.object] = s, s
}

// unmirrored keeps a field for which the host sends no values from passing for the real one.
func (s *shadow) unmirrored(p *kin.Property) {
	switch p.Kind {
	case kin.VarProperty:
		newMirror(s, p) // so that a set goes to the host, to be refused
	case kin.ComputedProperty:
		if !s.own || !exported(p.Class) {
			root.DelegateMetric(s.object, p.Name)
		}
	case kin.LinkProperty, kin.ChildProperty:
		if !s.own && !parallel { // else the host's class lacks it
			root.Withhold(s.object, p.Name)
		}
	}
}

func (s *shadow) place(path string, state kin.State, gone bool) {
	if state > kin.Created {
		s.frozen.Store(true)
	}
	root.Place(s.object, path, state, gone)
}

func (s *shadow) drop() {
	defer func() {
		shadows.Lock()
		defer shadows.Unlock()
		shadows.byHandle[s.handle] = nil
		delete(shadows.byObject, s.object)
	}()
	root.Bury(s.object)
}

// mirror returns nil if s is, or has no copy of the property.
func (s *shadow) mirror(name string) *mirror {
	if s != nil {
		if i := slices.IndexFunc(s.mirrors, func(m *mirror) bool { return m != nil && m.Name == name }); i >= 0 {
			return s.mirrors[i]
		}
	}
	return nil
}

func (s *shadow) addCallback(c callback) (id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.callbacks == nil {
		s.callbacks = map[uint32]callback{}
	}
	for s.lastCallback++; s.callbacks[s.lastCallback].f != nil; {
		s.lastCallback++
	}
	s.callbacks[s.lastCallback] = c
	return s.lastCallback
}

// callback returns a function that is about to run.
func (s *shadow) callback(id uint32) func(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.callbacks[id]
	if c.once {
		delete(s.callbacks, id)
	}
	return c.f
}

// handles is the wire.Refs of a guest.
type handles struct{}

func handleOf(o *kin.Object) (uint64, error) {
	if o == nil {
		return 0, nil
	}
	switch s := shadowOf(o); {
	case s != nil:
		return uint64(s.handle), nil
	case kin.StateOf(o) == kin.Finalized:
		return 0, kin.ErrFinalized
	}
	return 0, fmt.Errorf("%w: the host did not hand this %s to the module", kin.ErrNoObject, o.Class().Name())
}

func (handles) Handle(p reflect.Value) (uint64, error) { return handleOf(kin.ObjectOf(p.Interface())) }

func (handles) Resolve(handle uint64, p reflect.Value) error {
	if handle == 0 {
		p.SetZero()
		return nil
	}
	s := shadowAt(uint32(handle))
	if s == nil {
		return kin.ErrFinalized
	}
	return root.Cast(s.object, p)
}
