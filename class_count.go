package kin

import "sync/atomic"

// Each class counts its instances, so that it is not taken away while it has any.

// A counter counts the instances of a class. It is striped by the object's
// page, so that processors that create objects at once rarely share a cache
// line, and an object leaves the stripe that it entered.
type counter struct {
	atomic.Pointer[population] // made for the first instance
}

type population struct {
	stripes [16]struct {
		n atomic.Int64
		_ [56]byte
	}
	dead isa // what finalized objects dispatch through: every method fails
}

func (p *population) add(o *Object, delta int64) {
	p.stripes[o.page()%uintptr(len(p.stripes))].n.Add(delta)
}

// populate returns the population of c, making it if need be.
func (c *Class) populate() *population {
	if p := c.count.Load(); p != nil {
		return p
	}
	p := &population{dead: isa{dead: true}}
	p.dead.init(c)
	c.count.CompareAndSwap(nil, p)
	return c.count.Load()
}

func (c *counter) sum() (n int) {
	if p := c.Load(); p != nil {
		for i := range p.stripes {
			n += int(p.stripes[i].n.Load())
		}
	}
	return n
}

// Instances returns the number of objects of exactly this class that are not
// yet finalized.
func (c *Class) Instances() int { return c.count.sum() }

// UseCount returns [Class.Instances] plus one for each direct subclass whose
// own UseCount is not zero. It is OSMetaClass's instance count.
func (c *Class) UseCount() int {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return c.useCount()
}

func (c *Class) useCount() int {
	n := c.count.sum()
	for _, sub := range c.subclasses {
		n += min(1, sub.useCount())
	}
	return n
}

// admit counts o as an instance, unless c can have none. It counts before it
// reads the status, and a removal marks the class as closing before it reads the
// count. So a concurrent New is either counted by the removal or refused.
func (c *Class) admit(o *Object) error {
	p := c.count.Load()
	if p == nil {
		p = c.populate()
	}
	p.add(o, 1)
	if c.status.Load() == classOpen && !c.abstract {
		return nil
	}
	return c.admitSlow(o)
}

func (c *Class) admitSlow(o *Object) error {
	registry.mu.Lock() // waits for the verdict of a removal under way
	defer registry.mu.Unlock()
	err := c.usable()
	if err == nil && c.abstract {
		err = errorf(ErrAbstract, "class %q is abstract", c.name)
	}
	if err != nil {
		c.count.Load().add(o, -1)
	}
	return err
}
