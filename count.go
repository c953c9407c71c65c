package kin

import "sync/atomic"

// A counter counts the instances of a class. It is striped by the object's
// page, so that processors that create objects at once rarely share a cache
// line, and an object leaves the stripe that it entered.
type counter struct {
	stripes atomic.Pointer[[16]stripe]
}

type stripe struct {
	n atomic.Int64
	_ [56]byte
}

func (c *counter) add(o *Object, delta int64) {
	s := c.stripes.Load()
	if s == nil {
		s = ensure(&c.stripes)
	}
	s[o.page()%uintptr(len(s))].n.Add(delta)
}

func (c *counter) sum() (n int) {
	if s := c.stripes.Load(); s != nil {
		for i := range s {
			n += int(s[i].n.Load())
		}
	}
	return n
}

// ensure returns what p points to, making a zero one if there is none.
func ensure[T any](p *atomic.Pointer[T]) *T {
	if p.Load() == nil {
		p.CompareAndSwap(nil, new(T))
	}
	return p.Load()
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

// admit counts o as an instance. Counting comes before the look at the status,
// and removal does the reverse, so of the two at least one sees the other.
func (c *Class) admit(o *Object) error {
	c.count.add(o, 1)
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
		c.count.add(o, -1)
	}
	return err
}
