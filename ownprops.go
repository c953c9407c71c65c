package kin

import (
	"slices"
)

// AddProperty gives one object a property. One that a realize hook adds is
// removed again if the change fails.
func AddProperty(obj Instance, def PropertyDef) error {
	o := handle(obj)
	if err := o.own(); err != nil {
		return err
	}
	defer o.Release()
	p := new(property)
	if err := def.build(o.Class(), p); err != nil {
		return &Error{Path: o.label(), Err: err}
	}
	p.owner = nil
	if err := o.declare(p); err != nil {
		return err
	}
	if o.state() == Realizing {
		o.addCleanup(cleanup{revertOnly: true, f: func() error { o.undeclare(p); return nil }})
	}
	if err := p.runInit(o); err != nil {
		o.undeclare(p)
		return o.propertyError(p.Name, err)
	}
	return nil
}

func (o *Object) declare(p *property) error {
	n := o.ensureNode()
	e := lockTree()
	defer e.unlock()
	if o.declared(p.Name) != nil || n.children[p.Name] != nil || n.staged[p.Name] != nil {
		return o.propertyError(p.Name, ErrExists)
	}
	n.props.insert(&p.entry)
	n.mu.Lock()
	n.propOrder = append(n.propOrder, p)
	n.mu.Unlock()
	if index := o.rootIndex(); index != nil && p.passable() {
		index.add(p.Name, o)
	}
	e.changed(o, p.Name)
	e.post(o, Event{Kind: propertiesChanged})
	return nil
}

// RemoveProperty takes away a property that [AddProperty] gave. A link must
// not own its target.
func RemoveProperty(obj Instance, name string) error {
	o := handle(obj)
	p := o.declared(name)
	switch {
	case p == nil:
		return o.noProperty(name)
	case p.owner != nil:
		return o.propertyError(name, errorf(ErrReadOnly, "it belongs to class %q", p.owner.name))
	case p.slotted():
		if s := fieldAt[slot](p.at(o)); len(s.snapshot()) > 0 {
			if err := s.set(nil); err != nil {
				return err
			}
		}
	}
	if !o.undeclare(p) {
		return o.noProperty(name)
	}
	return nil
}

// undeclare reports whether it was the one that removed p.
func (o *Object) undeclare(p *property) bool {
	n := o.ensureNode()
	e := lockTree()
	found := n.props.get(p.Name) == p
	if found {
		n.props.set(p.Name, nil)
		n.mu.Lock()
		n.propOrder = without(n.propOrder, p)
		n.mu.Unlock()
		e.changed(o, p.Name)
		e.post(o, Event{Kind: propertiesChanged})
	}
	e.unlock()
	if found {
		o.releaseProperty(p)
		if p.fieldType != nil {
			n.changeStorage(p, nil)
		}
	}
	return found
}

func (o *Object) releaseProperty(p *property) {
	if p.onRelease != nil {
		o.report(o.propertyError(p.Name, protect(func() error { p.onRelease(o); return nil })))
	}
}

func (n *node) ownProperties() []*property {
	if n.props.slots.Load() == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.propOrder)
}
