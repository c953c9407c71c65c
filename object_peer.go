package kin

import (
	"context"
	"errors"
	"io/fs"
	"reflect"

	"github.com/kin/kin/internal/bridge"
)

// This package runs on both sides of the module boundary: in the host, and in
// the module's own program. Of all that it knows one thing: a class may have a
// peer, which holds the real objects. The class then supplies only code, and its
// objects are shadows (module_shadow.go). A peer is consulted on slow paths only.

// A peer does for a shadow what this package does for a real object.
type peer interface {
	// Send sends a message to the object that o stands for. With an ancestor,
	// it calls the implementation that that class has.
	Send(ctx context.Context, o *Object, ancestor *Class, m Selector, in any) (any, error)
	// Retain is TryRetain. With inFlush it also works during the last flush.
	Retain(o *Object, inFlush bool) bool
	Release(o *Object)

	// Mirrors reports whether o has a true copy of a property. Get and Set reach the others.
	Mirrors(o *Object, name string) bool
	// Follows reports whether o hears of the changes of a property.
	Follows(o *Object, name string) bool
	Get(o *Object, name string) (any, error)
	Set(o *Object, name string, value any) error
	SetLink(o *Object, name string, targets []*Object) error
	Changed(o *Object, name string) error
	// Count adds n to a Counter or Gauge, or with set makes it a Gauge's value.
	Count(o *Object, name string, n int64, set bool) error

	// Register has the real object call f at the time that c says.
	Register(o *Object, c bridge.Callback, f func(context.Context) error) error
	// Acquire holds the targets of a link or child, or only item if that is not nil
	// and still among them. It returns an error with them for those that are down.
	Acquire(ctx context.Context, o *Object, name string, item *Object, wait bool) (held []*Object, err error)
	// Successor returns a held one, or nil.
	Successor(ctx context.Context, o *Object) (*Object, error)
	Draining(o *Object) ([]Straggler, error)
	Health(o *Object) (Health, error)
	SetHealth(o *Object, c Condition, cause error)
	New(c *Class) (*Object, error)
	Add(ctx context.Context, parent *Object, name string, child *Object) error
	Remove(ctx context.Context, o *Object) error
	Find(o *Object, r bridge.Relation, name string) ([]*Object, error)
	Ask(o *Object, q bridge.Question, name string) (int, error)
	// Service returns the shadows from o up to the real provider of a service of
	// type t, and that one's value or why it cannot be had. With no provider the
	// value is not valid.
	Service(o *Object, t reflect.Type) (nearer []*Object, value reflect.Value, err error)
}

// peer returns the holder of the object that o stands for, or nil if o is real.
func (o *Object) peer() peer {
	if !o.has(flagShadow) {
		return nil
	}
	return o.isa.Load().class.peer
}

// withheld is in the links and children of a shadow that is not told of their targets.
// As it is no valid object, reading them panics, at no cost to other readers.
var withheld = func() *Object {
	o := new(Object)
	o.flags.Store(flagShadow)
	return o
}()

var errWithheld = errorf(fs.ErrPermission, "a sandboxed module cannot follow the links or children of an object that is not its own")

// Unwrap lets the panic of a withheld link match as other refusals do.
func (e invalidObject) Unwrap() error {
	if e.o == withheld {
		return errWithheld
	}
	return nil
}

// A realMetric leads from a shadow's Counter or Gauge to that of the real object.
type realMetric struct {
	shadow *Object
	name   string
}

func (m *realMetric) add(n int64) { must(m.shadow.peer().Count(m.shadow, m.name, n, false)) }
func (m *realMetric) set(n int64) { must(m.shadow.peer().Count(m.shadow, m.name, n, true)) }

func readReal[N int64 | uint64](m *realMetric) N {
	n, err := Get[N](m.shadow, m.name)
	must(err)
	return n
}

func notInModule(what string) error {
	return errorf(errors.ErrUnsupported, "a module cannot %s", what)
}

// mustBeReal refuses to do something to a shadow.
func (o *Object) mustBeReal(what string) {
	if o.peer() != nil {
		panic(notInModule(what))
	}
}

func (o *Object) ask(p peer, q bridge.Question, name string) int {
	n, err := p.Ask(o, q, name)
	must(err)
	return n
}

func (o *Object) find(p peer, r bridge.Relation, name string) []*Object {
	found, err := p.Find(o, r, name)
	must(err)
	return found
}

func (o *Object) findOne(p peer, r bridge.Relation, name string) *Object {
	if found := o.find(p, r, name); len(found) > 0 {
		return found[0]
	}
	return nil
}

// retainInPeer reports whether o is a shadow, and its object could be retained.
func (o *Object) retainInPeer(inFlush bool) bool {
	p := o.peer()
	return p != nil && p.Retain(o, inFlush)
}

// peerFor returns the peer that access to a property by name must go to, or nil.
func (o *Object) peerFor(name string) peer {
	if p := o.peer(); p != nil && !p.Mirrors(o, name) {
		return p
	}
	return nil
}

// serviceInPeer is Service for a shadow that does not itself provide an S.
func serviceInPeer[S any](p peer, o *Object) (s S, ok bool) {
	nearer, value, err := p.Service(o, reflect.TypeFor[S]())
	for _, provider := range nearer {
		if s, ok := ownService[S](provider); ok {
			return s, true
		}
	}
	must(err)
	if !value.IsValid() {
		return s, false
	}
	return reflect.TypeAssert[S](value)
}
