package kin

import (
	"context"
	"errors"
	"reflect"

	"github.com/kin/kin/internal/bridge"
)

// This package runs on both sides of the module boundary: in the host, and in
// the module's own program, the guest. Of all that it knows one thing: a class
// may have a peer, which holds the real objects. The class then supplies only
// code, and its objects are shadows (module_shadow.go). A peer is consulted on
// slow paths only. In the other direction, the boundary's packages reach what
// users must not through the methods of seam.

// Seam is for the packages that implement modules. Programs cannot call it.
func Seam(bridge.Key) seam { return seam{} }

type seam struct{}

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

	// Register has the real object call f at the time that c says.
	Register(o *Object, c bridge.Callback, f func(context.Context) error) error
	// Acquire holds the targets of a link or child, or only item if that is not nil
	// and still among them. It returns an error with them for those that are down.
	Acquire(ctx context.Context, o *Object, name string, item *Object, wait bool) (held []*Object, err error)
	// Successor returns a held one, or nil.
	Successor(ctx context.Context, o *Object) (*Object, error)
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

func notInModule(what string) error {
	return errorf(errors.ErrUnsupported, "a module cannot %s", what)
}
