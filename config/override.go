package config

import (
	"errors"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/bridge"
)

// An Override is a live value or link that differs from what the document gave
// it. It lasts only as long as the process. It holds no secret.
type Override struct {
	Path     string `kin:"path"`
	Property string `kin:"property"`
	Value    string `kin:"value" doc:"the running value, abridged"`
	Document string `kin:"document" doc:"the document's value, or else the one that the object started with, abridged"`
}

// Overrides returns the values that were set by hand on the objects of
// documents, in the document's order. It does not wait for an apply.
func (m *Manager) Overrides() (found []Override) {
	r := m.record.Load()
	for _, s := range r.specs {
		o := r.running(m.root, s)
		for i := 0; o != nil && i < len(s.keys); i++ {
			k := &s.keys[i]
			runsGetter := k.prop.Kind == kin.ComputedProperty || k.prop.Kind == kin.AliasProperty
			if !settableByHand(k.prop) || !runsGetter && k.atBase(o) {
				continue
			}
			if value, differs := r.override(o, k); differs {
				found = append(found, Override{s.path, k.prop.Name, value, k.show(k.base, &r.source)})
			}
		}
	}
	return found
}

// override shows the running value of k, unless that is known to be the document's.
func (r *record) override(o *kin.Object, k *key) (value string, differs bool) {
	var current any
	err := kin.Seam(bridge.Key{}).Glance(o, k.prop.Name, func() (err error) {
		current, err = r.read(o, k.prop, nil)
		return err
	})
	switch {
	case errors.Is(err, bridge.ErrSlowGetter):
		return "<unknown: " + bridge.ErrSlowGetter.Error() + ">", true
	case err != nil || same(current, k.base):
		return "", false
	}
	return (&key{prop: k.prop}).show(current, &r.source), true
}

// Unset undoes a set by hand: it gives a live property its [Manager.DocumentValue].
func (m *Manager) Unset(o *kin.Object, name string) error {
	value, err := m.DocumentValue(o, name)
	if err != nil {
		return err
	}
	return kin.Set(o, name, value)
}

// DocumentValue returns, for [kin.Set], the value that the last document gave a
// live property or, failing that, the one that the object started with. Do not
// change it. If no document created the object, the error is [ErrUnmanaged].
func (m *Manager) DocumentValue(o *kin.Object, name string) (any, error) {
	r := m.record.Load()
	k := r.created(o, kin.Path(o)).key(name)
	if k == nil {
		if _, err := kin.PropertyOf(o, name); err != nil {
			return nil, err
		}
		return nil, &kin.Error{Path: kin.Path(o), Property: name, Err: ErrUnmanaged}
	}
	paths, ok := k.base.([]string)
	if !ok || !isSlot(k.prop) {
		return k.base, nil
	}
	c := compiler{root: m.root, before: r}
	targets, err := c.targets(&spec{obj: o, fate: Keep}, &key{prop: k.prop}, paths)
	if err != nil {
		return nil, &kin.Error{Path: kin.Path(o), Property: name, Err: err}
	}
	return targets, nil
}
