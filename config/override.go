package config

import "github.com/kin/kin"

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
			if !settableByHand(k.prop) || k.atBase(o) {
				continue
			}
			if current, err := r.read(o, k.prop, nil); err == nil && !same(current, k.base) {
				running := &key{prop: k.prop}
				found = append(found, Override{s.path, k.prop.Name, running.show(current, &r.source), k.show(k.base, &r.source)})
			}
		}
	}
	return found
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
