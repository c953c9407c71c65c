package config

// The record is what the manager remembers of the last apply: a spec for each
// object that a document created. It tells those objects from others, and the
// document's values from those set by hand.

import (
	"maps"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// A record is the outcome of the last apply. It is immutable.
type record struct {
	revision uint64
	source   Source  // for its references
	files    fileSet // of the document
	specs    []*spec // parents first
	index    map[string]*spec
	modules  []namedModule // that the document names
	loaded   []string      // the ids of those that a document loaded

	heldBack map[string]*setback // by path
	pending  *Document           // that asks for those replacements

	// For the shortcut.
	root  *visit.Node // the document's objects; nil unless specs has them all
	named map[string]*kin.Class
}

// created returns the spec that a document made o from, or nil. Path is o's.
func (r *record) created(o *kin.Object, path string) *spec {
	s := r.index[path]
	if s == nil || s.obj == o {
		return s
	}
	if rebuilt, _ := standsIn.Get(o); rebuilt {
		return s
	}
	return nil
}

// running returns the object that s stands for now, or nil if it has gone.
func (r *record) running(root *kin.Object, s *spec) *kin.Object {
	if parent := kin.Parent(s.obj); parent != nil && !isDown(parent) && !isDown(s.obj) {
		return s.obj
	}
	if o := childAt(root, s.path); o != nil && r.created(o, s.path) != nil {
		return o
	}
	return nil
}

// read returns the value of a running property, in the form of key.value. It
// leaves out inline children that no document created, unless wanted has them.
func (r *record) read(o *kin.Object, p *kin.Property, wanted map[string]*spec) (any, error) {
	if !isSlot(p) {
		return get[any](o, p.Name)
	}
	targets := targetsOf(o, p)
	paths := make([]string, 0, len(targets))
	for _, t := range targets {
		if path := kin.Path(t); r.created(t, path) != nil || wanted[path] != nil || !ownedBy(o, p, t) {
			paths = append(paths, path)
		}
	}
	if kin.StateOf(o) > kin.Realized && o != childAt(o, kin.Path(o)) { // a restart has taken it, and its links
		return nil, kin.ErrFinalized
	}
	return paths, nil
}

// commit turns the specs into the record of what now runs.
func (c *compiler) commit() *record {
	r := &record{index: c.index, named: c.named, specs: c.specs}
	if c.partial {
		r = c.before.patch(c.specs)
	}
	r.root, r.source, r.files = &c.doc.objects, c.doc.source, c.doc.files
	if slices.ContainsFunc(c.specs, func(s *spec) bool { return s.foreign }) {
		maps.DeleteFunc(r.index, func(_ string, s *spec) bool { return s.foreign })
		r.root, r.specs = nil, slices.DeleteFunc(slices.Clone(c.specs), func(s *spec) bool { return s.foreign })
	}
	if len(c.heldBack) > 0 {
		r.heldBack, r.pending = c.heldBack, c.doc
	}
	if len(c.heldBack)+len(c.disabled) > 0 {
		r.root = nil // its specs do not mirror the document
	}
	if c.hints != nil {
		r.root = nil // the next document may have the same nodes, and yet not be a dump; see filemode.go
	}
	for _, s := range c.specs {
		if s.fate == Keep {
			s.policy.enact(s.obj, s.old.policy)
		}
		r.settle(s)
	}
	return r
}

// settle notes the values that hooks, setters and a parent's aliases have left
// in a new or changed object, so that they do not count as set by hand.
func (r *record) settle(s *spec) {
	s.unsettled = s.fate != Keep || s.parent != nil && s.parent.unsettled ||
		slices.ContainsFunc(s.keys, func(k key) bool { return k.update && k.prop.Kind == kin.AliasProperty })
	for i := range s.keys {
		k := &s.keys[i]
		exact := k.given() && k.prop.Kind != kin.ComputedProperty
		if settableByHand(k.prop) && !k.byHand && !exact && (s.unsettled || k.update) {
			if value, err := r.read(s.obj, k.prop, nil); err == nil {
				k.base = value
			}
		}
		k.current, k.byHand, k.update, k.differs = nil, false, false, false
	}
	s.old, s.rebuilt, s.fate, s.reason = nil, nil, Keep, ""
}
