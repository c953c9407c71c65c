package kin

import "slices"

// Most classes have no class methods and are never asked for their metaclass,
// so one is made only then. Until that moment the class object dispatches
// through the metaclass of its nearest ancestor that has one, which answers
// every message in the same way.

// rootMeta is the root of the metaclasses, and the class of each of them.
var rootMeta = func() *Class {
	l := layoutFor[Class]()
	c := &Class{name: "class", layout: l, module: linkedModule(l.goType.PkgPath()), isMeta: true, abstract: true}
	c.self, c.chain = &c.Object, []*Class{c}
	c.own.init(c)
	c.shape.Store(emptyShape)
	c.refs.Store(immortal)
	c.isa.Store(&c.own)
	c.status.Store(classOpen)
	return c
}()

// isClass reports whether o is a Class.
func (o *Object) isClass() bool { return o.check().class.isMeta }

// metaclass returns c's own metaclass.
func (c *Class) metaclass() *Class {
	if c.isMeta {
		return rootMeta
	}
	if meta := c.meta.Load(); meta != nil {
		return meta
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	return c.ensureMeta()
}

// The rest needs registry.mu.

func (c *Class) ensureMeta() *Class {
	if meta := c.meta.Load(); meta != nil {
		return meta
	}
	meta := newClass(c.name, rootMeta.layout, c.module)
	meta.isMeta, meta.abstract = true, true
	if c.chain != nil { // else buildMeta does it
		c.linkMeta(meta)
	}
	meta.status.Store(c.status.Load())
	c.meta.Store(meta)
	if s := c.status.Load(); s == classOpen || s == classSealed {
		c.publishMeta()
	}
	return meta
}

func (c *Class) linkMeta(meta *Class) {
	parent := rootMeta
	if n := len(c.chain); n > 1 {
		parent = c.chain[n-2].ensureMeta()
	}
	meta.chain = append(slices.Clip(parent.chain), meta)
	meta.shape.Store(parent.shape.Load())
}

// buildMeta gives a class that is being built the class methods of its patches.
func (c *Class) buildMeta() error {
	if c.meta.Load() == nil && !slices.ContainsFunc(c.patches, func(p *patch) bool { return p.meta != nil }) {
		if n := len(c.chain); n > 1 && !c.abstract {
			return c.checkClassMethods(c.chain[n-2].isa.Load().class)
		}
		return nil
	}
	meta := c.ensureMeta()
	c.linkMeta(meta)
	for _, p := range c.patches {
		if p.meta != nil {
			meta.patches = append(meta.patches, p.meta)
		}
	}
	if err := meta.derive(); err != nil || c.abstract {
		return err
	}
	return c.checkClassMethods(meta)
}

func (c *Class) checkClassMethods(meta *Class) error {
	for _, s := range meta.shape.Load().required {
		if meta.implementer(s) == nil {
			return errorf(ErrNoMethod, "class %q is not abstract, so it must implement the class method %s", c.name, s)
		}
	}
	return nil
}

// publishMeta points c, and the subclasses that follow it, at the right metaclass.
func (c *Class) publishMeta() {
	if meta := c.meta.Load(); meta != nil {
		meta.Parent().subclasses = append(meta.Parent().subclasses, meta)
	}
	c.descend(func(k *Class) {
		if meta := k.meta.Load(); meta != nil {
			k.isa.Store(&meta.own)
		} else if parent := k.Parent(); parent != nil {
			k.isa.Store(parent.isa.Load())
		}
	})
}
