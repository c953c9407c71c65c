package kin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/internal/version"
)

// A load is one revision of the classes (see class_revise.go), which is tried
// twice: before the module starts, so that a bad one never runs, and for good
// afterwards, since its Start or another goroutine may have changed an ancestor.

// loadLock admits one load at a time.
var loadLock = make(chan struct{}, 1)

// A Load is the loading of one module, as a transaction. It belongs to one
// goroutine, and must end in Commit or Abort.
type Load struct {
	module     *Module
	old        *Module         // the version that it upgrades, or nil
	names      map[string]bool // of its classes and interfaces
	interfaces []*Class
	classes    []loadedClass
	extensions []extension
	err        error
	ended      bool
}

// A loadedClass is a call of Load.Define.
type loadedClass struct {
	name, parent string
	configure    func(*Def[Object])
}

// BeginLoad starts to load a module. It waits for any other load, until ctx ends.
func BeginLoad(ctx context.Context, spec ModuleSpec) (*Load, error) {
	if !version.Valid(spec.Version) || spec.ID == "" {
		return nil, fmt.Errorf("module %.128q: expected an id and a version such as 1.2.0, got version %.64q", spec.ID, spec.Version)
	}
	select {
	case loadLock <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("module %s: waiting for another load: %w", spec.ID, ctx.Err())
	}
	spec.Requires = maps.Clone(spec.Requires)
	l := &Load{module: &Module{id: spec.ID, loaded: true, spec: spec}, names: map[string]bool{}}
	l.module.status.Store(classLoading)
	registry.mu.Lock()
	l.err = l.checkModules()
	registry.mu.Unlock()
	if err := l.Err(); err != nil {
		l.Abort()
		return nil, err
	}
	return l, nil
}

// checkModules finds the version to supersede and the modules that are required.
// It needs registry.mu.
func (l *Load) checkModules() (err error) {
	m := l.module
	l.old = registry.modules[m.id]
	if l.old != nil && !(m.spec.Upgrade && l.old.loaded) {
		return errorf(ErrExists, "version %s is already loaded", l.old.Version())
	}
	for _, id := range slices.Sorted(maps.Keys(m.spec.Requires)) {
		switch other, least := registry.modules[id], m.spec.Requires[id]; {
		case other == nil:
			err = join(err, errorf(ErrNoModule, "it requires module %q%s", id, spell.Hint(id, maps.Keys(registry.modules))))
		case !version.Satisfies(other.Version(), least):
			err = join(err, errorf(ErrNoModule, "it requires version %s of module %s, which is at %s", least, id, other.Version()))
		case !slices.Contains(m.uses, other):
			m.uses = append(m.uses, other)
		}
	}
	return err
}

// Module returns the module that is being loaded.
func (l *Load) Module() *Module { return l.module }

// Define adds a class, as [Subclass] would. Its parent is named, and may be a
// class of this module that is defined later. The function runs in Commit.
func (l *Load) Define(name, parent string, configure func(*Def[Object])) {
	l.claim(name)
	l.classes = append(l.classes, loadedClass{name, parent, configure})
}

// DefineInterface adds a named interface, as the function [DefineInterface]
// would. The module's classes may adopt the result.
func (l *Load) DefineInterface(name string, configure func(*Def[Object])) *Class {
	l.claim(name)
	c, err := newInterface(name, l.module, configure)
	if err == nil {
		err = c.inherit(nil, nil)
	}
	if err == nil {
		registry.mu.Lock()
		_, err = revise(nil, c)
		c.setStatus(classLoading)
		registry.mu.Unlock()
	}
	l.err, l.interfaces = join(l.err, err), append(l.interfaces, c)
	return c
}

// claim notes the name of a class, which must be free.
func (l *Load) claim(name string) {
	if l.names[name] {
		l.err = join(l.err, errorf(ErrExists, "it defines class %q twice", name))
	}
	l.names[name] = true
	registry.mu.Lock()
	defer registry.mu.Unlock()
	l.err = join(l.err, l.nameFree(name))
}

// nameFree lets a new version take the old one's names. It needs registry.mu.
func (l *Load) nameFree(name string) error {
	if c := registry.names.Get(name); c != nil && c.module == l.old {
		return nil
	}
	return nameFree(name)
}

// Extend adds to a class of another module, as the function [Extend] would,
// for as long as this module is loaded.
func (l *Load) Extend(c *Class, configure func(*Def[Object])) {
	x, err := newExtension(c, l.module, configure)
	if err != nil {
		l.err = join(l.err, err)
		return
	}
	l.extensions = append(l.extensions, x)
}

// Err returns what has gone wrong so far. Commit would fail with it.
func (l *Load) Err() error {
	if l.err == nil {
		return nil
	}
	return fmt.Errorf("module %s: %w", l.module.id, l.err)
}

// Commit builds the classes, starts the module, and registers everything at
// once. If it fails, nothing is registered.
func (l *Load) Commit(ctx context.Context) (*Module, error) {
	if l.ended {
		panic("kin: Load used after Commit or Abort")
	}
	defer l.Abort()
	if l.err == nil {
		l.err = protect(func() error { return l.commit(ctx) })
	}
	if l.err != nil {
		return nil, l.Err()
	}
	return l.module, nil
}

func (l *Load) commit(ctx context.Context) error {
	classes, err := l.record()
	if err != nil {
		return err
	}
	if err := l.rehearse(classes); err != nil {
		return err
	}
	if err := l.try(classes); err != nil {
		return err
	}
	if err := l.module.start(ctx); err != nil {
		return fmt.Errorf("start: %w", err)
	}
	if err := l.rehearse(classes); err != nil {
		return err
	}
	return l.publish(classes)
}

// A lineage is a new class and its parent.
type lineage struct{ class, parent *Class }

func classesOf(lineages []lineage) (classes []*Class) {
	for _, l := range lineages {
		classes = append(classes, l.class)
	}
	return classes
}

// record runs the functions given to Define, and returns the classes, parents first.
func (l *Load) record() (classes []lineage, err error) {
	defs := map[string]loadedClass{}
	for _, def := range l.classes {
		defs[def.name] = def
	}
	recorded := map[string]*Class{} // nil while its ancestors are being recorded
	var find func(name string) (*Class, error)
	find = func(name string) (*Class, error) {
		def, ours := defs[name]
		c, seen := recorded[name]
		switch {
		case !ours:
			return Lookup(name)
		case seen && c == nil:
			return nil, errorf(ErrCycle, "class %q descends from itself", name)
		case seen:
			return c, nil
		}
		recorded[name] = nil
		parent, err := find(def.parent)
		if err != nil {
			return nil, fmt.Errorf("parent of class %q: %w", name, err)
		}
		c, err = l.recordClass(parent, def)
		recorded[name], classes = c, append(classes, lineage{c, parent})
		return c, err
	}
	for _, def := range l.classes {
		if _, err := find(def.name); err != nil {
			return nil, err
		}
	}
	return classes, nil
}

func (l *Load) recordClass(parent *Class, def loadedClass) (*Class, error) {
	if parent.module == l.old {
		return nil, errorf(ErrNoClass, "the parent of class %q is %q, which only the old version has", def.name, def.parent)
	}
	c := newClass(def.name, parent.layout, l.module)
	p := record(c, new(patch), def.configure)
	if p.variants != nil {
		p.fail(errors.New("a loaded module defines its variants with Load.Define"))
	}
	return c, c.configure(p)
}

// rehearse runs the user code that the extensions and classes need. It leaves
// each class with the shape that it is going to have, for its subclasses' sake.
func (l *Load) rehearse(classes []lineage) error {
	for i, x := range l.extensions {
		if err := x.rehearse(l.extensions[:i]); err != nil {
			return err
		}
	}
	for _, next := range classes {
		c := next.class
		if err := c.inherit(next.parent, l.extensions); err != nil {
			return err
		}
		s, err := next.parent.shapeAfter(l.extensions)
		if err == nil {
			s, err = c.derive(s, c.patches)
		}
		if err != nil {
			return err
		}
		registry.mu.Lock()
		c.shape.Store(s)
		c.setStatus(classLoading)
		registry.mu.Unlock()
	}
	return nil
}

// try makes the load's revision and takes it back.
func (l *Load) try(classes []lineage) error {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	r, err := revise(l.extensions, classesOf(classes)...)
	if err == nil {
		r.rollBack()
	}
	return err
}

// start runs the module's Start, and arranges for its Stop to run last.
func (m *Module) start(ctx context.Context) error {
	if m.spec.Start != nil {
		if err := protect(func() error { return m.spec.Start(ctx) }); err != nil {
			return err
		}
	}
	if m.spec.Stop != nil {
		registry.mu.Lock()
		defer registry.mu.Unlock()
		m.cleanups = slices.Insert(m.cleanups, 0, m.spec.Stop)
	}
	return nil
}

// publish registers the module, unless a name or requirement has gone while it started.
func (l *Load) publish(lineages []lineage) error {
	m, classes := l.module, classesOf(lineages)
	all := slices.Concat(l.interfaces, classes)
	registry.mu.Lock()
	defer registry.mu.Unlock()
	err := l.checkModules()
	for _, c := range all {
		err = join(err, l.nameFree(c.name))
	}
	for _, i := range l.interfaces {
		for _, p := range i.patches {
			err = join(err, checkAdopted(p, m))
		}
	}
	if err != nil {
		return err
	}
	r, err := revise(l.extensions, classes...)
	if err != nil {
		return err
	}
	r.commit()
	m.extensions, m.previous = l.extensions, l.old
	if l.old != nil {
		l.old.setNames(false)
		registry.retired = append(registry.retired, l.old)
	}
	for _, c := range all {
		c.publish()
	}
	registry.modules[m.id] = m
	m.status.Store(classOpen)
	return nil
}

// setNames gives or takes the names of m's classes. It needs registry.mu.
func (m *Module) setNames(give bool) {
	for _, c := range m.classes {
		if holder := registry.names.Get(c.name); give && holder == nil {
			registry.names.Set(c.name, c)
		} else if !give && holder == c {
			registry.names.Delete(c.name)
		}
	}
}

// Abort ends the load with nothing registered. After Commit it does nothing.
func (l *Load) Abort() {
	if l.ended {
		return
	}
	l.ended = true
	defer func() { <-loadLock }()
	m := l.module
	if m.status.Load() == classLoading {
		m.status.Store(classGone)
		m.runCleanups()
	}
}
