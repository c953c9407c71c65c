package kin

import "context"

// A stage is one class's part in realizing and unrealizing an object.
type stage struct {
	up, down []func(*Object, context.Context) error
}

// Exclusive declares that an object cannot run beside its successor, as when
// both need one device. A [Change] that replaces it first unrealizes it, waits
// for its users and runs its clean-ups, and realizes it again if the change fails.
func (d *Def[T]) Exclusive() { d.open().exclusive = true }

func (d *Def[T]) addToStage(f func(*T, context.Context) error, side func(*stage) *[]func(*Object, context.Context) error) {
	p := d.open()
	if p.stages == nil {
		p.stages = []*stage{{}}
	}
	hooks := side(p.stages[0])
	*hooks = append(*hooks, func(o *Object, ctx context.Context) error { return f(instance[T](o), ctx) })
}

// OnRealize adds a hook that brings an object into service. The object has its
// name and properties, and its children and link targets are realized. The hook
// may call [Defer], [Go] and [Add]. The context ends when it returns.
func (d *Def[T]) OnRealize(f func(*T, context.Context) error) {
	d.addToStage(f, func(s *stage) *[]func(*Object, context.Context) error { return &s.up })
}

// OnUnrealize adds a hook that stops new work. It runs once if this class's
// realize hooks succeeded. Its error is reported but changes nothing. Callers
// may still be using the object, so resources are best closed by [Defer].
func (d *Def[T]) OnUnrealize(f func(*T, context.Context) error) {
	d.addToStage(f, func(s *stage) *[]func(*Object, context.Context) error { return &s.down })
}

// OnHandOver adds a hook that runs before the realize hooks of an object that
// replaces another T. The old one is still in service and must stay whole, since
// the change may yet fail: share or duplicate what it has, and take the rest in
// a function given to [Go].
func (d *Def[T]) OnHandOver(f func(t *T, ctx context.Context, old *T) error) {
	p := d.open()
	p.handOver = append(p.handOver, func(o *Object, ctx context.Context, old *Object) error {
		if old, ok := As[*T](old); ok {
			return f(instance[T](o), ctx, old)
		}
		return nil
	})
}

func vetoHook[T any](f func(*T, string, *Object) error) func(*Object, string, *Object) error {
	return func(o *Object, name string, child *Object) error { return f(instance[T](o), name, child) }
}

// OnAttach adds a hook that may refuse a new child. The child may still fail
// to realize afterwards.
func (d *Def[T]) OnAttach(f func(parent *T, name string, child *Object) error) {
	p := d.open()
	p.attach = append(p.attach, vetoHook(f))
}

// OnDetach adds a hook that may refuse the removal or replacement of a child.
// It is not asked when the parent itself goes.
func (d *Def[T]) OnDetach(f func(parent *T, name string, child *Object) error) {
	p := d.open()
	p.detach = append(p.detach, vetoHook(f))
}
