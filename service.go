package kin

import (
	"cmp"
	"time"
)

// Provide makes s the service of type S for o and its descendants, unless a
// nearer one provides another. Kin itself uses a *slog.Logger and [Deadlines].
func Provide[S any](o Instance, s S) {
	swapKeyed(&handle(o).ensureNode().services, keyed{key: typeKey[S](), value: addrOf(&s)})
}

// Service returns the service of type S that o or its nearest ancestor
// provides. An object that is draining keeps its former ancestors' services.
func Service[S any](obj Instance) (s S, ok bool) {
	for o := handle(obj); o != nil; o = o.where().parent {
		if s, ok := ownService[S](o); ok {
			return s, true
		}
		if p := o.peer(); p != nil {
			return serviceInPeer[S](p, o)
		}
	}
	return s, false
}

func ownService[S any](o *Object) (S, bool) {
	return valueOrZero[S](valueIn(o.services(), typeKey[S]()))
}

// services returns those that o itself provides.
func (o *Object) services() []keyed {
	if n := o.node.Load(); n != nil {
		if p := n.services.Load(); p != nil {
			return *p
		}
	}
	return nil
}

// Deadlines is a service that bounds the life-cycle steps of the objects
// under its provider. A zero field means 30 seconds.
type Deadlines struct {
	Hook  time.Duration // for each step of one object, such as its realize or last flush, and for a veto, setter or observer
	Drain time.Duration // for users to let go, in Change.Drain, Close and the stop of an exclusive object
}

func (o *Object) deadlines() Deadlines {
	const standard = 30 * time.Second
	d, _ := Service[Deadlines](o)
	return Deadlines{cmp.Or(d.Hook, standard), cmp.Or(d.Drain, standard)}
}
