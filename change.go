package kin

import (
	"context"
	"reflect"
	"slices"
	"strconv"
)

// A Change is a transaction on one tree. Add, Remove, Replace and Set stage
// edits, and Commit makes all of them or none. Edits to objects that are not yet
// realized take effect at once, which is how a new subtree is put together.
//
// The zero value is ready. A Change belongs to one goroutine, must not be
// copied, and must end in Commit or Discard, since it reserves names.
type Change struct {
	adds    []*Object // the tops of the new subtrees
	removes []*Object // the tops of the old ones
	links   []linkEdit
	linked  map[*slot]int // the positions in links
	values  []valueEdit
	held    []*Object // references that last until it ends
	closing *Object   // a root whose creator's reference goes with the commit

	// Guarded by treeMu, since hooks add to them.
	removing map[*Object]bool // the members of removes
	arriving []*Object
	leaving  []*Object
	realized []*Object // in order
	joinable bool      // hooks may add children

	stopped   []*Object // exclusive objects, in order
	ended     bool
	committed bool
	drain     *drain
}

type linkEdit struct {
	slot    *slot
	targets []*Object
}

type valueEdit struct {
	o     *Object
	prop  *property
	value reflect.Value
}

func (c *Change) checkOpen() {
	if c.ended {
		panic("kin: Change used after Commit or Discard")
	}
}

func (c *Change) hold(o *Object) error {
	if o.peer() != nil {
		return notInModule("change the tree")
	}
	c.checkOpen()
	if err := o.own(); err != nil {
		return err
	}
	o.ensureNode()
	c.held = append(c.held, o)
	return nil
}

// Add stages what the function [Add] does, and takes over the caller's
// reference likewise. From now on child has its path, so its links can be set
// by path, but nothing else in the tree can see it. To add under a name that
// the change has removed is to replace.
func (c *Change) Add(parent Instance, name string, child Instance) error {
	_, err := c.add(handle(parent), name, handle(child), false)
	return err
}

// Replace stages the replacement of old, with its descendants, by successor,
// and takes over the caller's reference to that. Links to an old object move to
// the new one at the same path, without their holders being rebuilt.
func (c *Change) Replace(old, successor Instance) error {
	at, before := handle(old).where(), len(c.removes)
	if err := c.Remove(old); err != nil {
		handle(successor).releaseIfNew(handle(old))
		return err
	}
	err := c.Add(at.parent, at.name, successor)
	if err != nil && len(c.removes) > before {
		delete(c.removing, c.removes[before])
		c.removes = c.removes[:before]
	}
	return err
}

// Set stages what the function [Set] does. The value is converted and checked
// now. The inline children that a link or list no longer names are removed, and
// staged ones that a list does not name come last.
func (c *Change) Set(o Instance, name string, value any) error {
	c.checkOpen()
	return handle(o).set(name, value, c)
}

func (c *Change) stageValue(o *Object, p *property, v reflect.Value) error {
	c.values = append(c.values, valueEdit{o, p, v})
	return c.hold(o)
}

// valueOf returns the value that p will have, by what is staged so far. C may be nil.
func (c *Change) valueOf(o *Object, p *property) (reflect.Value, error) {
	for i := 0; c != nil && i < len(c.values); i++ {
		if v := c.values[len(c.values)-1-i]; v.o == o && v.prop.origin == p.origin {
			return p.Type.Clone(v.value), nil
		}
	}
	return p.load(o)
}

func (c *Change) stageLink(s *slot, targets []*Object) error {
	held, err := s.retainTargets(targets)
	if err != nil {
		return err
	}
	if c.held = append(c.held, held...); c.linked == nil {
		c.linked = map[*slot]int{}
	}
	if _, ok := c.linked[s]; !ok {
		c.linked[s], c.links = len(c.links), append(c.links, linkEdit{slot: s})
	}
	c.links[c.linked[s]].targets = targets
	return nil
}

// Remove stages what the function [Remove] does.
func (c *Change) Remove(obj Instance) error {
	o := handle(obj)
	if err := c.hold(o); err != nil {
		return err
	}
	at := o.where()
	if at.parent != nil && at.parent.state() == Created {
		if err := at.parent.veto("detach", at.parent.shape().detach, at.name, o); err != nil {
			return err
		}
	}
	e := lockTree()
	defer e.unlock()
	switch n := o.node.Load(); {
	case n.change != nil || n.stagedBy != nil:
		return o.errorf(ErrBusy, "another change is adding or removing it")
	case n.embedded:
		return o.errorf(ErrInUse, "it is embedded in its parent")
	case !n.owned.Load() || n.drain.Load() != nil:
		return o.errorf(ErrNoObject, "it is not a child in any tree")
	case o.state() != Created:
		c.markRemoved(o)
		return nil
	}
	return e.removeUnrealized(o)
}

func (o *Object) veto(phase string, hooks []func(*Object, string, *Object) error, name string, child *Object) error {
	for _, f := range hooks {
		if err := protect(func() error { return f(o, name, child) }); err != nil {
			return o.phaseError(phase+" "+strconv.Quote(name), err)
		}
	}
	return nil
}

// Discard abandons what is staged and releases the new objects. After Commit,
// or a second time, it does nothing.
func (c *Change) Discard() {
	if c.ended {
		return
	}
	c.ended = true
	if len(c.adds)+len(c.leaving) > 0 {
		e := lockTree()
		c.unclaim()
		for _, o := range slices.Backward(c.adds) {
			if c.unstage(o) {
				o.node.Load().slot = nil
				c.held = append(c.held, o)
			}
		}
		e.unlock()
	}
	c.releaseHeld(context.Background())
}

// unstage gives up o's reservation, and reports whether it has a parent.
func (c *Change) unstage(o *Object) bool {
	at := o.where()
	if o.node.Load().stagedBy = nil; at.parent == nil {
		return false
	}
	p := at.parent.node.Load()
	if delete(p.staged, at.name); len(p.staged) == 0 {
		p.staged = nil
	}
	return true
}

// Committed reports whether Commit took effect. If it did, Commit's error comes
// from the objects that went.
func (c *Change) Committed() bool { return c.committed }
