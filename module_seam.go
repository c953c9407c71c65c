package kin

import (
	"context"
	"errors"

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
	Retain(o *Object) bool
	Release(o *Object)
	// Mirrors reports whether o has a true copy of a property. Get and Set reach the others.
	Mirrors(o *Object, name string) bool
	Get(o *Object, name string) (any, error)
	Set(o *Object, name string, value any) error
	SetLink(o *Object, name string, targets []*Object) error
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
