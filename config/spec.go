package config

import (
	"slices"

	"github.com/kin/kin"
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

	pinned bool // a fixed link leads to it, so replacing it replaces the holder too

	// These last for one plan.
	old       *spec // the record of the object that runs at path, if any does
	fate      Action
	reason    string
	rebuilt   []*spec // the holders of those links
	mark      graph.Mark
	unsettled bool // hooks or aliases may have changed its values; see record.settle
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
