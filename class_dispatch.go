package kin

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/kin/kin/internal/lockfree"
)

// A class keeps a list of layers for each method name. On a miss in its cache, the
// layers of the class and its ancestors are composed into one function: the
// nearest whole implementation, the overrides around that, and the wrappers
// outermost. A change to a class empties the caches of it and its subclasses.
//
// The functions that fill a cache or are exported take registry.mu. The rest need it.

// find returns the code that a send of s runs.
func (i *isa) find(s *selector) code {
	if e := i.methods.At(lockfree.Home(keyOf(s))); e.Key == keyOf(s) {
		return codeIn(e)
	}
	return codeIn(i.entryFor(s))
}

// findMethod is Send when the first slot of the cache does not answer.
//
//go:noinline
func findMethod(o *Object, s *selector) *lockfree.Entry { return o.check().entryFor(s) }

// entryFor returns the cache's entry for s, composing it on a miss.
func (i *isa) entryFor(s *selector) *lockfree.Entry {
	if e := i.methods.Find(keyOf(s)); e != nil {
		return e
	}
	if i.dead {
		return codeEntry(s.ops.failing(func(o *Object) error { return o.finalizedError(s.name) }))
	}
	return fillCode(&i.methods, &registry.mu, keyOf(s), func() code {
		if p := i.class.peer; p != nil {
			return s.sendTo(p, nil)
		}
		f := i.class.compose(s)
		if i.layers != nil {
			f = i.class.stack(i.layers, true, s, i.unwrapped(s))
		}
		if f == nil && i.class.implemented(s.name) != nil { // with other types
			return s.ops.converting()
		}
		return cmp.Or(f, s.forward)
	})
}

func (s *selector) sendTo(p peer, ancestor *Class) code {
	return s.ops.intercepting(func(o *Object, ctx context.Context, in any, _ Func[Object, any, any]) (any, error) {
		return p.Send(ctx, o, ancestor, s.ops, in)
	}, nil)
}

// findSuper returns the entry for Super with a receiver of r's type.
func findSuper(s *selector, r any) *lockfree.Entry {
	if e := s.supers.Find(typeWord(r)); e != nil {
		return e
	}
	l := layoutBehind(r)
	return fillCode(&s.supers, &registry.mu, typeWord(r), func() code {
		if !l.extends(s.receiver) || l.class == nil || l.class.Parent() == nil {
			must(fmt.Errorf("Super of %q needs a subclass of %v made by Define, not %v", s.name, s.receiver.goType, l.goType))
		}
		if s.supers.Len() == 0 {
			registry.supers = append(registry.supers, s)
		}
		return cmp.Or(l.class.Parent().compose(s), s.nothingInherited())
	})
}

func (s *selector) nothingInherited() code {
	return s.ops.failing(func(o *Object) error { return o.errorf(ErrNoMethod, "no ancestor implements %q", s.name) })
}

// compose builds the whole chain that c has for s, or returns nil. A call holds
// on to one chain, so it is unaffected by later changes.
func (c *Class) compose(s *selector) code {
	if c == nil {
		return nil
	}
	return c.stack(c.methods[s.name], true, s, c.own.unwrapped(s))
}

// unwrapped is the chain without the wrappers of this class or hidden subclass.
func (i *isa) unwrapped(s *selector) code { return i.below(nil, s) }

// below is unwrapped as it was before the layer limit was added. Exchange needs
// that, to give each method what the other had.
func (i *isa) below(limit *layer, s *selector) code {
	c, layers, parent := i.class, i.layers, i.class
	if layers == nil {
		layers, parent = c.methods[s.name], c.Parent()
	}
	if limit != nil {
		layers = layers[:slices.Index(layers, limit)]
	}
	for k, l := range slices.Backward(layers) {
		if l.code != nil && l.answers(s) {
			return c.stack(layers[k+1:], false, s, l.code)
		}
		if l.twin != nil && l.answers(s) {
			return c.stack(layers[k+1:], false, s, i.below(l.twin, l.twin.sel))
		}
	}
	return c.stack(layers, false, s, parent.compose(s))
}

// stack puts the wrappers, or the overrides, among layers around f.
func (c *Class) stack(layers []*layer, wrappers bool, s *selector, f code) code {
	for _, l := range layers {
		if l.link == nil || l.wrapper != wrappers || !l.answers(s) {
			continue
		}
		if f == nil {
			f = s.nothingInherited()
		} else if l.receiver != c.layout {
			f = s.ops.guarded(f, c.layout)
		}
		f = l.link(f)
	}
	return f
}

// layersNamed yields what c, its ancestors and its interfaces say about a
// method, nearest and newest first.
func (c *Class) layersNamed(name string) iter.Seq2[*Class, *layer] {
	return func(yield func(*Class, *layer) bool) {
		for _, classes := range [][]*Class{c.chain, c.shape.Load().interfaces} {
			for _, k := range slices.Backward(classes) {
				for _, l := range slices.Backward(k.methods[name]) {
					if !yield(k, l) {
						return
					}
				}
			}
		}
	}
}

// implementer returns the nearest class that implements s, or nil.
func (c *Class) implementer(s *selector) *Class {
	for k, l := range c.layersNamed(s.name) {
		if !l.wrapper && l.answers(s) {
			return k
		}
	}
	return nil
}

// unimplemented stands in the cache for a name that a class lacks.
var unimplemented = new(selector)

// maxUnimplemented bounds what callers who invent names can make a class remember.
const maxUnimplemented = 256

// selectorNamed returns the method of that name that c implements, or nil.
func (c *Class) selectorNamed(name string) *selector {
	if s := c.knownAs(c.byName.Get(name), name); s != unimplemented {
		return s
	}
	return nil
}

// knownAs returns s, which the cache gave for name, or looks the name up if s is
// nil. It is apart from that probe so that both inline.
func (c *Class) knownAs(s *selector, name string) *selector {
	if s == nil {
		return c.learnName(name)
	}
	return s
}

// implemented is selectorNamed without the cache.
func (c *Class) implemented(name string) *selector {
	for _, l := range c.layersNamed(name) {
		if l.runs() && !l.wrapper {
			return l.sel
		}
	}
	return nil
}

// learnName fills the cache of names.
func (c *Class) learnName(name string) *selector {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if s := c.implemented(name); s != nil {
		c.byName.Set(s.name, s)
		return s
	}
	if c.byName.Len() < maxUnimplemented && len(name) <= maxName {
		c.byName.Set(strings.Clone(name), unimplemented)
	}
	return unimplemented
}

func (c *Class) addLayers(layers []*layer) error {
	if c.methods == nil && len(layers) > 0 {
		c.methods = map[string][]*layer{}
	}
	for i, l := range layers {
		if err := c.checkLayer(l); err != nil {
			return fmt.Errorf("class %q: %w", c.name, err)
		}
		if others := c.methods[l.name]; others != nil {
			c.methods[l.name] = append(others, l)
		} else {
			c.methods[l.name] = layers[i : i+1 : i+1] // shared, so removeLayers copies
		}
	}
	return nil
}

// checkLayer refuses a layer whose method c knows with other types, or whose name
// another module has reserved.
func (c *Class) checkLayer(l *layer) error {
	for k, other := range c.layersNamed(l.name) {
		switch {
		case l.sel == nil:
			return nil
		case other.sel != nil && other.sel.sameTypes(l.sel):
			return nil
		case other.sel != nil:
			return errorf(ErrType, "method %s differs from %s of %q", l.sel, other.sel, k.name)
		case k.module.id != cmp.Or(l.module, c.module).id:
			return errorf(ErrExists, "method %q is reserved by class %q", l.name, k.name)
		}
	}
	return nil
}

func (c *Class) removeLayers(layers []*layer) {
	for _, l := range layers {
		if rest := without(slices.Clone(c.methods[l.name]), l); len(rest) > 0 {
			c.methods[l.name] = rest
		} else {
			delete(c.methods, l.name)
		}
	}
}

// forget empties the caches that a change to the methods of c has outdated.
func (c *Class) forget() {
	c.descend((*Class).forgetOwn)
	for _, s := range registry.supers {
		s.supers.Clear()
	}
	registry.supers = nil
}

func (c *Class) forgetOwn() {
	c.eachIsa(func(i *isa) { i.methods.Clear() })
	c.byName.Clear()
}

// eachIsa calls f for c's own isa and for its hidden subclasses.
func (c *Class) eachIsa(f func(*isa)) {
	f(&c.own)
	for i := range c.hidden {
		f(i)
	}
}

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
func Methods(o Instance) []MethodInfo {
	handle(o).mustBeReal("list the methods of an object")
	return handle(o).check().describeAll()
}

func (i *isa) describeAll() []MethodInfo {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	var infos []MethodInfo
	for _, name := range i.class.methodNames() {
		infos = append(infos, i.describe(name))
	}
	return infos
}

// methodNames returns the sorted names of all the methods that c knows of.
func (c *Class) methodNames() (names []string) {
	for _, k := range slices.Concat(c.chain, c.shape.Load().interfaces) {
		names = slices.AppendSeq(names, maps.Keys(k.methods))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// describe sums up the layers of one method, nearest first.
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
