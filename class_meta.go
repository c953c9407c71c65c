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

// ensureMeta returns c's own metaclass. If it makes one, it makes its ancestors' too.
func (c *Class) ensureMeta() *Class {
	if meta := c.meta.Load(); meta != nil {
		return meta
	}
	meta := newClass(c.name, rootMeta.layout, c.module)
	meta.isMeta, meta.abstract = true, true
	if c.chain != nil { // else setPatches does it
		c.linkMeta(meta)
	}
	meta.status.Store(c.status.Load())
	c.meta.Store(meta)
	if s := c.status.Load(); s == classOpen || s == classSealed {
		c.publishMeta()
	}
	return meta
}

// linkMeta puts meta under the metaclass of c's parent.
func (c *Class) linkMeta(meta *Class) {
	parent := rootMeta
	if super := c.super(); super != nil {
		parent = super.ensureMeta()
	}
	meta.chain = append(slices.Clip(parent.chain), meta)
	meta.shape.Store(parent.shape.Load())
}

// nearestMeta returns the metaclass that answers for c.
func (c *Class) nearestMeta() *Class {
	for _, k := range slices.Backward(c.chain) {
		if meta := k.meta.Load(); meta != nil {
			return meta
		}
	}
	return rootMeta
}

// setPatches gives a new class its patches, and its metaclass their class methods.
func (c *Class) setPatches(patches []*patch) {
	c.patches = patches
	if forMeta := metaPatches(patches); forMeta != nil || c.meta.Load() != nil {
		meta := c.ensureMeta()
		if meta.chain == nil {
			c.linkMeta(meta)
		}
		meta.patches = forMeta
	}
}

func metaPatches(patches []*patch) (forMeta []*patch) {
	for _, p := range patches {
		if p.meta != nil {
			forMeta = append(forMeta, p.meta)
		}
	}
	return forMeta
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
