package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/internal/graph"
	"github.com/kin/kin/visit"
)

// objectsPath is where a document's objects live.
const objectsPath = "/objects"

// A spec is what a document says about one object. Once applied it is the
// immutable record of that object, which the next document is compared with.
type spec struct {
	parent   *spec         // nil at the top
	slot     *kin.Property // of the parent, which owns it
	name     string
	path     string
	pos      position
	class    *class // nil if the document names none that will do
	keys     []key
	children []*spec
	policy   policy

	obj     *kin.Object // borrowed; the running object, until a successor is built
	foreign bool        // it runs, and no document created it

	pinned bool // the holder of a fixed link shares its fate

	// These last for one plan.
	old       *spec // the record of the object that runs at path, if any does
	fate      Action
	reason    string
	rebuilt   []*spec // those holders
	mark      graph.Mark
	unsettled bool // see commit
}

// A key is a property that the document gives, or that can be set by hand.
type key struct {
	prop    *kin.Property
	written *visit.Node // nil if the document leaves it out
	node    *visit.Node // written, with its references followed
	items   []item      // of a link, child or list of them

	// For links and children these hold canonical paths, as a []string.
	value   any // what the document gives
	initial any // what the object had before that
	base    any // what it has unless someone sets it by hand

	// These last for one plan.
	current any
	byHand  bool // current differs from base, and stays
	update  bool // it is to be set in place
	differs bool // the document changes it to other than current
}

// An item is an inline child, or a link and what it leads to.
type item struct {
	target
	inline    bool
	disabled  bool // link is the disabled object that it leads to or through
	link      string
	pos       position
	resolving bool
}

// A target is an object of the document or, failing that, of the running tree.
type target struct {
	spec *spec
	live *kin.Object
}

func (t target) found() bool { return t != target{} }

func (t target) object() *kin.Object {
	if t.spec != nil {
		return t.spec.obj
	}
	return t.live
}

func (t target) path() string {
	if t.spec != nil {
		return t.spec.path
	}
	return kin.Path(t.live)
}

// class returns nil for a spec whose class is already reported as wrong.
func (t target) class() *kin.Class {
	switch {
	case t.spec == nil:
		return t.live.Class()
	case t.spec.class == nil:
		return nil
	}
	return t.spec.class.Class
}

// key returns nil if s is nil or has no such key.
func (s *spec) key(name string) *key {
	for i := 0; s != nil && i < len(s.keys); i++ {
		if s.keys[i].prop.Name == name {
			return &s.keys[i]
		}
	}
	return nil
}

func (s *spec) embedded() bool { return s.slot != nil && s.slot.Embedded }

// updates reports whether the plan sets any key of s in place.
func (s *spec) updates() bool {
	return slices.ContainsFunc(s.keys, func(k key) bool { return k.update })
}

// changes reports whether the plan does anything to s.
func (s *spec) changes() bool { return s.fate != Keep || s.updates() || s.policy != s.old.policy }

func (k *key) given() bool { return k != nil && k.written != nil }

// A class is a kin class as documents see it.
type class struct {
	*kin.Class
	byName  map[string]*kin.Property
	keys    []*kin.Property // those that a document may give
	unasked []*kin.Property // those that matter even if it does not

	usesParent bool
}

func describeClass(c *kin.Class) *class {
	d := &class{Class: c, byName: map[string]*kin.Property{}}
	for _, p := range c.Properties() {
		d.usesParent = d.usesParent || p.Parent
		if d.byName[p.Name] = &p; p.ReadOnly && !p.Embedded {
			continue
		}
		if d.keys = append(d.keys, &p); p.Embedded || required(&p) || settableByHand(&p) {
			d.unasked = append(d.unasked, &p)
		}
	}
	return d
}

// countKeys returns the most keys that the spec of the mapping n will have.
// Those that n leaves out matter only to a running tree.
func (c *class) countKeys(n *visit.Node, running bool) int {
	count := 0
	for i := range n.Members {
		if c.byName[n.Members[i].Name] != nil {
			count++
		}
	}
	for _, p := range c.unasked {
		if running && n.Get(p.Name) == nil {
			count++
		}
	}
	return count
}

func (c *class) holdsSecret() bool {
	return slices.ContainsFunc(c.keys, func(p *kin.Property) bool { return !isSlot(p) && partOf(&p.Field).holdsSecret() })
}

// classes remembers descriptions for one operation, as classes change at run time.
type classes map[*kin.Class]*class

func (cs classes) describe(c *kin.Class) *class {
	if cs[c] == nil {
		cs[c] = describeClass(c)
	}
	return cs[c]
}

func required(p *kin.Property) bool { return p.Required && !p.HasDefault }

// settableByHand leaves out aliases, whose targets speak for them.
func settableByHand(p *kin.Property) bool { return p.Live && p.Kind != kin.AliasProperty }

func isSlot(p *kin.Property) bool { return p.Target != nil }

// slotOf returns the name of the property that a child of this name would fill.
func slotOf(child string) string {
	name, _, _ := strings.Cut(child, "[")
	return name
}

// parentPath returns "" for a child of the root.
func parentPath(path string) string { return path[:max(0, strings.LastIndex(path, "/"))] }

// within reports whether path is top or lies below it.
func within(path, top string) bool {
	return path == top || strings.HasPrefix(path, strings.TrimSuffix(top, "/")+"/")
}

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

// same reports whether two values of a property mean the same. They may differ
// in Go type, across an upgrade of their module.
func same(a, b any) bool {
	if a, ok := a.([]string); ok {
		if b, ok := b.([]string); ok {
			return slices.Equal(a, b)
		}
	}
	if reflect.DeepEqual(a, b) {
		return true
	}
	x, errX := encodeAny(a)
	y, errY := encodeAny(b)
	return errX == nil && errY == nil && x.Equal(y)
}

// encodeAny is encode for a value that tells its own type.
func encodeAny(value any) (visit.Node, error) {
	if value == nil {
		return visit.Node{}, nil
	}
	t, err := visit.TypeOf(reflect.TypeOf(value))
	if err != nil {
		return visit.Node{}, err
	}
	return encode(&visit.Field{Type: t}, reflect.ValueOf(value))
}
