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

// loadLock admits one load at a time.
var loadLock = make(chan struct{}, 1)

// A Load is the loading of one module, as a transaction. It belongs to one
// goroutine, and must end in Commit or Abort.
type Load struct {
	module     *Module
	old        *Module
	names      map[string]bool
	interfaces []*Class
	classes    []loadedClass
	extensions []extension
	err        error
	ended      bool
}

type loadedClass struct {
	name, parent string
	configure    func(*Def[Object])
}

type extension struct {
	class *Class
	patch *patch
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

// checkModules needs registry.mu.
func (l *Load) checkModules() (err error) {
	m := l.module
	if l.old = registry.modules[m.id]; l.old != nil && !(m.spec.Upgrade && l.old.loaded) {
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
		err = c.buildLoading(nil)
	}
	l.err, l.interfaces = join(l.err, err), append(l.interfaces, c)
	return c
}

func newInterface(name string, m *Module, configure func(*Def[Object])) (*Class, error) {
	c := newClass(name, layoutFor[Object](), m)
	c.isInterface = true
	p := record(c, &patch{abstract: true}, configure).patch
	others := p.hooks
	others.required = nil
	if new(hooks).add(&others) || len(p.props) > 0 || slices.ContainsFunc(p.layers, (*layer).runs) {
		p.fail(errors.New("an interface has no hooks, properties or implementations"))
	}
	return c, c.configure(p)
}

func (l *Load) claim(name string) {
	if l.names[name] {
		l.err = join(l.err, errorf(ErrExists, "it defines class %q twice", name))
	}
	l.names[name] = true
	registry.mu.Lock()
	defer registry.mu.Unlock()
	l.err = join(l.err, l.nameFree(name))
}

func (l *Load) nameFree(name string) error {
	if c := registry.names.Get(name); c != nil && c.module == l.old {
		return nil
	}
	return nameFree(name)
}

// Extend adds to a class of another module, as the function [Extend] would,
// for as long as this module is loaded.
func (l *Load) Extend(c *Class, configure func(*Def[Object])) {
	p := record(c, &patch{module: l.module}, configure).patch
	l.err, l.extensions = join(l.err, p.err), append(l.extensions, extension{c, p})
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
	m := l.module
	var classes []*Class
	if l.err == nil {
		l.err = protect(func() (err error) { classes, err = l.build(); return err })
	}
	if l.err == nil && m.spec.Start != nil {
		if err := protect(func() error { return m.spec.Start(ctx) }); err != nil {
			l.err = fmt.Errorf("start: %w", err)
		}
	}
	if l.err != nil {
		return nil, l.Err()
	}
	if m.spec.Stop != nil {
		registry.mu.Lock()
		m.cleanups = slices.Insert(m.cleanups, 0, m.spec.Stop)
		registry.mu.Unlock()
	}
	if l.err = l.publish(append(l.interfaces, classes...)); l.err != nil {
		return nil, l.Err()
	}
	return m, nil
}

// build makes the classes, parents first.
func (l *Load) build() (classes []*Class, err error) {
	waiting, built := map[string]loadedClass{}, map[string]*Class{}
	for _, c := range l.classes {
		waiting[c.name] = c
	}
	var find func(name string) (*Class, error)
	find = func(name string) (*Class, error) {
		def, ours := waiting[name]
		if c, seen := built[name]; seen && c == nil {
			return nil, errorf(ErrCycle, "class %q descends from itself", name)
		} else if seen {
			return c, nil
		} else if !ours {
			return Lookup(name)
		}
		built[name] = nil
		parent, err := find(def.parent)
		if err != nil {
			return nil, fmt.Errorf("parent of class %q: %w", name, err)
		}
		c, err := l.buildClass(parent, def)
		built[name], classes = c, append(classes, c)
		return c, err
	}
	for _, c := range l.classes {
		if _, err := find(c.name); err != nil {
			return nil, err
		}
	}
	return classes, nil
}

func (l *Load) buildClass(parent *Class, def loadedClass) (*Class, error) {
	if parent.module == l.old {
		return nil, errorf(ErrNoClass, "the parent of class %q is %q, which only the old version has", def.name, def.parent)
	}
	c := newClass(def.name, parent.layout, l.module)
	d := record(c, new(patch), def.configure)
	if d.variants != nil {
		d.patch.fail(errors.New("a loaded module defines its variants with Load.Define"))
	}
	if err := join(c.configure(d.patch), c.inherit(parent)); err != nil {
		return nil, err
	}
	return c, c.buildLoading(parent)
}

func (c *Class) buildLoading(parent *Class) error {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if err := c.build(parent); err != nil {
		return err
	}
	c.setStatus(classLoading)
	return nil
}

func (l *Load) publish(classes []*Class) error {
	m := l.module
	registry.mu.Lock()
	defer registry.mu.Unlock()
	err := l.checkModules() // much may have happened while Start ran
	for _, c := range classes {
		err = join(err, l.nameFree(c.name))
		for _, base := range append(c.Interfaces(), c.Parent()) {
			if base != nil && base.module != m {
				err = join(err, base.usable())
			}
		}
	}
	for i := 0; err == nil && i < len(l.extensions); i++ {
		x := l.extensions[i]
		if err = x.class.usable(); err == nil {
			m.extensions = append(m.extensions, x)
			err = x.class.addPatch(x.patch)
		}
	}
	if err != nil {
		m.retract()
		return err
	}
	if m.previous = l.old; l.old != nil {
		l.old.setNames(false)
		registry.retired = append(registry.retired, l.old)
	}
	for _, c := range classes {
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
			registry.names.Set(c.name, nil)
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
	if m := l.module; m.status.CompareAndSwap(classLoading, classGone) {
		m.runCleanups()
	}
}
