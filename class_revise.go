package kin

import (
	"cmp"
	"fmt"
	"slices"
)

// Every change to what classes have goes through a revision: a new class, an
// extension, a load with both, a removed property, an undo. Its steps are:
//
//  1. Record. The caller's function fills a patch through a Def.
//  2. Rehearse. The OnSubclass hooks of a new class's ancestors run, and each
//     refinement is tried on its property. Both run user code, so registry.mu is
//     not held.
//  3. Revise, under registry.mu. The patches are added, and the new shapes are
//     derived and checked. Nobody else sees them yet.
//  4. Commit, or roll back, before the lock is let go.
//
// A patch is judged once, when it is added. If what it refines or requires is
// taken away later, that part of it does nothing, and blocks no other change.

// An extension is a patch for a class that exists already.
type extension struct {
	class *Class
	patch *patch
}

// parts returns x, then the extension of the metaclass if x has one.
func (x extension) parts() []extension {
	if x.patch.meta == nil {
		return []extension{x}
	}
	return []extension{x, {x.class.meta.Load(), x.patch.meta}}
}

// rehearse tries x's refinements on its class, as that will be once the earlier
// extensions of the same revision are in.
func (x extension) rehearse(earlier []extension) error {
	for _, part := range x.parts() {
		if part.patch.refinements == nil {
			continue
		}
		s, err := part.class.shapeAfter(earlier)
		if err != nil {
			return err
		}
		if err := s.props.rehearse(part.patch); err != nil {
			return fmt.Errorf("class %q: %w", x.class.name, err)
		}
	}
	return nil
}

// A subclassHook is a function given to OnSubclass.
type subclassHook struct {
	record func(sub *Class) *patch
}

// inherit puts a new class under its parent, which may be nil, and rehearses it
// against the parent as that will be once the extensions are in. A load calls it
// twice; no OnSubclass hook runs twice for that.
func (c *Class) inherit(parent *Class, extensions []extension) error {
	if err := c.checkParent(parent); err != nil {
		return err
	}
	patches := c.patches // until c is published, only this goroutine changes them
	if parent != nil && !c.duplicate {
		s, err := parent.shapeAfter(extensions)
		if err != nil {
			return err
		}
		patches, err = c.withSubclassHooks(s.subclass)
		if err == nil {
			err = s.props.rehearse(patches...)
		}
		if err == nil {
			err = parent.rehearseMeta(metaPatches(patches), extensions)
		}
		if err != nil {
			return fmt.Errorf("class %q: %w", c.name, err)
		}
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if c.chain == nil {
		c.chain = []*Class{c}
		if parent != nil {
			c.chain = append(slices.Clip(parent.chain), c)
		}
	}
	c.setPatches(patches)
	return nil
}

func (c *Class) checkParent(parent *Class) error {
	switch {
	case parent == nil:
	case parent.isInterface || parent.isMeta:
		return errorf(ErrType, "class %q cannot descend from the interface or metaclass %q", c.name, parent.name)
	case parent.final && parent.module.id != c.module.id:
		return fmt.Errorf("class %q cannot descend from %q, which is final in module %s", c.name, parent.name, parent.module.id)
	}
	return nil
}

// withSubclassHooks returns a patch for each hook, then c's own, which may override them.
func (c *Class) withSubclassHooks(hooks []*subclassHook) ([]*patch, error) {
	var patches []*patch
	for _, h := range hooks {
		var p *patch
		if i := slices.IndexFunc(c.patches, func(p *patch) bool { return p.hook == h }); i >= 0 {
			p = c.patches[i]
		} else {
			p = h.record(c)
			p.hook = h
		}
		if p.err != nil {
			return nil, p.err
		}
		patches = append(patches, p)
	}
	return append(patches, c.ownPatches()...), nil
}

// ownPatches leaves out what the OnSubclass hooks of c's ancestors recorded.
func (c *Class) ownPatches() []*patch {
	patches := c.patches
	for len(patches) > 0 && patches[0].hook != nil && !c.duplicate {
		patches = patches[1:]
	}
	return patches
}

// rehearseMeta tries the patches of a new subclass's metaclass.
func (c *Class) rehearseMeta(patches []*patch, extensions []extension) error {
	if !slices.ContainsFunc(patches, (*patch).refines) {
		return nil
	}
	s, err := c.metaclass().shapeAfter(extensions)
	if err != nil {
		return err
	}
	return s.props.rehearse(patches...)
}

// shapeAfter returns the shape that c will have once the extensions are in.
func (c *Class) shapeAfter(extensions []extension) (*shape, error) {
	if !c.isMeta && (len(extensions) == 0 || c.status.Load() == classLoading) {
		return c.shape.Load(), nil // Load.rehearse has given a loading class its future shape
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	s := emptyShape
	for _, k := range c.chain {
		patches := slices.Clip(k.patches)
		for _, x := range extensions {
			for _, part := range x.parts() {
				if part.class == k {
					patches = append(patches, part.patch)
				}
			}
		}
		var err error
		if s, err = k.derive(s, patches); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// The rest of this file needs registry.mu.

// A revision is a set of changes that takes effect whole or not at all.
type revision struct {
	edits  []extension       // the patches that came or went
	shapes map[*Class]*shape // the new shapes of classes that are in use
}

// revise adds the extensions and then builds the new classes, which have been
// through inherit and are ordered parents first. Unless it fails, the caller
// must commit or roll back.
func revise(extensions []extension, classes ...*Class) (revision, error) {
	var r revision
	err := r.extend(extensions)
	for i := 0; err == nil && i < len(classes); i++ {
		err = r.build(classes[i])
	}
	if err != nil {
		r.rollBack()
	}
	return r, err
}

func (r *revision) extend(extensions []extension) error {
	for _, x := range extensions {
		if x.class.isInterface {
			return errorf(ErrType, "interface %q cannot be changed", x.class.name)
		}
		if err := cmp.Or(x.class.usable(), checkAdopted(x.patch, x.patch.module)); err != nil {
			return err
		}
		for _, part := range x.parts() {
			r.edits = append(r.edits, part)
			part.class.patches = append(part.class.patches, part.patch)
			if err := cmp.Or(part.class.addLayers(part.patch.layers), r.reshape(part)); err != nil {
				return err
			}
		}
	}
	for _, x := range extensions { // last, as one may implement what another requires
		if err := x.checkRequired(); err != nil {
			return err
		}
	}
	return nil
}

// checkRequired makes sure that x's class and its subclasses have what x requires.
func (x extension) checkRequired() (err error) {
	methods, classMethods := x.patch.requires(), x.patch.meta.requires()
	if methods != nil || classMethods != nil {
		x.class.descend(func(k *Class) { err = cmp.Or(err, k.checkRequired(methods, classMethods)) })
	}
	return err
}

func (c *Class) checkRequired(methods, classMethods []*selector) error {
	if c.abstract {
		return nil
	}
	for _, s := range methods {
		if c.implementer(s) == nil {
			return errorf(ErrNoMethod, "class %q is not abstract, so it must implement %s", c.name, s)
		}
	}
	for _, s := range classMethods {
		if c.nearestMeta().implementer(s) == nil {
			return errorf(ErrNoMethod, "class %q is not abstract, so it must implement the class method %s", c.name, s)
		}
	}
	return nil
}

// checkAdopted makes sure that module m can build on the interfaces of a patch.
func checkAdopted(p *patch, m *Module) error {
	for _, i := range p.adopts {
		if err := i.usableBy(m); err != nil {
			return err
		}
	}
	return nil
}

// usableBy is usable, except that a module may build on its own classes while it loads.
func (c *Class) usableBy(m *Module) error {
	if c.module == m && m.loaded {
		return nil
	}
	return c.usable()
}

// build derives the methods and shape of a new class and of its metaclass, from scratch.
func (r *revision) build(c *Class) error {
	if parent := c.super(); parent != nil {
		if err := parent.usableBy(c.module); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(c.patches, (*patch).isUnloaded) { // since c was rehearsed
		c.setPatches(slices.DeleteFunc(slices.Clone(c.patches), (*patch).isUnloaded))
	}
	for _, k := range [...]*Class{c, c.meta.Load()} {
		if k == nil {
			continue
		}
		k.methods = nil
		k.shape.Store(emptyShape)
		k.forgetOwn()
		for _, p := range k.patches {
			if err := cmp.Or(checkAdopted(p, c.module), k.addLayers(p.layers)); err != nil {
				return err
			}
		}
		s, err := k.derive(r.shapeOf(k.super()), k.patches)
		if err != nil {
			return err
		}
		k.shape.Store(s)
	}
	return c.checkRequired(c.shape.Load().required, r.shapeOf(c.nearestMeta()).required)
}

// shapeOf returns the shape that c, which may be nil, has in the revision.
func (r *revision) shapeOf(c *Class) *shape {
	if c == nil {
		return emptyShape
	}
	return cmp.Or(r.shapes[c], c.shape.Load())
}

// reshape derives the shapes that follow from a patch that came or went.
func (r *revision) reshape(x extension) (err error) {
	if !x.patch.reshapes() {
		return nil
	}
	if r.shapes == nil {
		r.shapes = map[*Class]*shape{}
	}
	x.class.descend(func(k *Class) {
		if err == nil {
			r.shapes[k], err = k.derive(r.shapeOf(k.super()), k.patches)
		}
	})
	return err
}

// commit publishes the shapes, and empties the caches that the revision outdates.
func (r *revision) commit() {
	for c, s := range r.shapes {
		c.shape.Store(s)
		c.eachIsa(func(i *isa) { i.casts.Clear() })
	}
	if r.shapes != nil {
		shapeEpoch.Add(1)
	}
	for _, x := range r.edits {
		if len(x.patch.layers) > 0 || len(x.patch.adopts) > 0 {
			x.class.forget()
		}
	}
}

func (r *revision) rollBack() {
	for _, x := range slices.Backward(r.edits) {
		x.remove()
	}
}

func (x extension) remove() {
	x.class.patches = without(x.class.patches, x.patch)
	x.class.removeLayers(x.patch.layers)
}

// undo takes back a committed extension, and all that came of it: what its
// OnSubclass hooks added, and the removals of its properties. That of a loaded
// module leaves duplicates too, since its code is about to stop.
func (x extension) undo() {
	top := x.class
	if x.patch.module != nil && top.super() != nil {
		top = top.super() // duplicates are siblings
	}
	if top.status.Load() == classGone {
		return
	}
	var r revision
	for _, root := range [...]*Class{top, top.meta.Load()} {
		if root == nil {
			continue
		}
		root.descend(func(k *Class) {
			for _, p := range k.patches {
				if p.root() == x.patch {
					r.edits = append(r.edits, extension{k, p})
				}
			}
		})
	}
	r.rollBack()
	for _, edit := range r.edits {
		must(r.reshape(edit)) // only a property that is added can clash
	}
	r.commit()
}
