package config

// These functions read the running tree, whose objects may go down at any moment.

import (
	"fmt"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
)

// parentPath returns "" for a child of the root.
func parentPath(path string) string { return path[:max(0, strings.LastIndex(path, "/"))] }

// childAt returns the object with a canonical path, or nil. It follows no link.
func childAt(root *kin.Object, path string) *kin.Object {
	o := kin.Root(root)
	for name := range strings.SplitSeq(path[1:], "/") {
		if o = kin.ChildOf(o, name); o == nil {
			break
		}
	}
	return o
}

func ownedBy(holder *kin.Object, p *kin.Property, t *kin.Object) bool {
	return kin.Parent(t) == holder && slotOf(kin.Name(t)) == p.Name
}

// get reads a property of a borrowed object. Of one that is being stopped it runs no getter.
func get[V any](o *kin.Object, name string) (v V, err error) {
	if kin.TryRetain(o) {
		defer o.Release()
	} else if p, _ := kin.PropertyOf(o, name); p.Kind == kin.ComputedProperty || kin.StateOf(o) == kin.Finalized {
		return v, fmt.Errorf("%s: %w", kin.Path(o), kin.ErrFinalized)
	}
	err = errs.Protect(func() (err error) {
		v, err = kin.Get[V](o, name)
		return err
	})
	return v, err
}

// targetsOf returns what a link, child or list holds.
func targetsOf(o *kin.Object, p *kin.Property) []*kin.Object {
	if p.List {
		targets, _ := get[[]*kin.Object](o, p.Name)
		return targets
	}
	if t, _ := get[*kin.Object](o, p.Name); t != nil {
		return []*kin.Object{t}
	}
	return nil
}

func isDown(o *kin.Object) bool { return kin.StateOf(o) != kin.Realized }

func isFailed(o *kin.Object) bool { return kin.HealthOf(o).Condition == kin.Failed }

func isEmbedded(parent, o *kin.Object) bool {
	p, err := kin.PropertyOf(parent, kin.Name(o))
	return err == nil && p.Embedded
}
