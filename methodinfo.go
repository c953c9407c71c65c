package kin

import (
	"cmp"
	"maps"
	"runtime"
	"slices"
)

// A MethodInfo describes a method as one class or object has it.
type MethodInfo struct {
	Name     string
	Selector Selector // nil for a reserved name that is not in use
	Declarer *Class   // the first class or interface that names it
	Doc      string
	Remote   bool
	Required bool
	Impl     Site   // its Class is nil if there is no implementation
	Wrappers []Site // those that a send passes before Impl, outermost first
}

// A Site says where an implementation or wrapper comes from.
type Site struct {
	Class     *Class
	PerObject bool // it belongs to one object of Class
	Module    *Module
	pc        uintptr
}

// Source returns the function's name and position. They are empty for a
// function of a loaded module.
func (s Site) Source() (function, file string, line int) {
	f := runtime.FuncForPC(s.pc)
	if f == nil || s.Module.loaded {
		return "", "", 0
	}
	file, line = f.FileLine(s.pc)
	return f.Name(), file, line
}

// Methods lists the methods that the class declares, implements or inherits,
// ordered by name. Its class methods are c.Class().Methods().
func (c *Class) Methods() []MethodInfo { return c.own.describeAll() }

// Method describes one method, and reports whether the class knows of it.
func (c *Class) Method(name string) (MethodInfo, bool) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	info := c.own.describe(name)
	return info, info.Declarer != nil
}

// Methods is [Class.Methods] with the object's own wrappers and replacements.
func Methods(o Instance) []MethodInfo { return handle(o).check().describeAll() }

func (i *isa) describeAll() []MethodInfo {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	var infos []MethodInfo
	for _, name := range i.class.methodNames() {
		infos = append(infos, i.describe(name))
	}
	return infos
}

// methodNames and describe need registry.mu.
func (c *Class) methodNames() (names []string) {
	for _, k := range slices.Concat(c.chain, c.shape.Load().interfaces) {
		names = slices.AppendSeq(names, maps.Keys(k.methods))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (i *isa) describe(name string) MethodInfo {
	info := MethodInfo{Name: name}
	note := func(k *Class, l *layer, perObject bool) {
		site := Site{k, perObject, cmp.Or(l.module, k.module), l.pc}
		if l.foreign {
			pkg := packageOf(l.pc)
			site.Module = cmp.Or(registry.modules[pkg], &Module{id: pkg})
		}
		impl := info.Impl
		switch {
		case l.wrapper && (impl.Class == nil || impl.Class == k && impl.PerObject == perObject):
			info.Wrappers = append(info.Wrappers, site)
		case !l.wrapper && l.runs() && impl.Class == nil:
			info.Impl = site
		}
		if info.Selector == nil && l.sel != nil {
			info.Selector = l.sel.ops
		}
		info.Declarer, info.Doc = k, cmp.Or(info.Doc, l.doc)
		info.Remote, info.Required = info.Remote || l.remote, info.Required || l.required
	}
	for _, l := range slices.Backward(i.layers) {
		if l.name == name {
			note(i.class, l, true)
		}
	}
	for k, l := range i.class.layersNamed(name) {
		note(k, l, false)
	}
	return info
}
