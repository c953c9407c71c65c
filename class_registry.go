package kin

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/spell"
)

// Classes may be defined in any order. A class is pending from the moment its
// name is claimed until its parent is complete. Then it is built (see
// class_revise.go) and published, and can be found without a lock.

// registry holds the descriptions that are process-wide. Its lock guards every
// change to a class and every cache fill; no user code runs under it.
var registry = func() *classRegistry {
	r := &classRegistry{
		waiting: map[*Class][]*Class{},
		pending: map[string]*Class{},
		modules: map[string]*Module{},
	}
	r.classCache.Init()
	return r
}()

type classRegistry struct {
	names      lockfree.Names[Class] // complete classes
	classCache lockfree.Table        // what New makes, by Go type

	mu      sync.Mutex
	waiting map[*Class][]*Class // for a pending class, its subclasses
	pending map[string]*Class
	supers  []*selector // those that have cached a Super
	modules map[string]*Module
	retired []*Module // superseded versions that are still loaded
}

// newClass makes a pending class. Until it has a metaclass of its own, it answers
// messages as its nearest ancestor's does.
func newClass(name string, l *layout, m *Module) *Class {
	c := &Class{name: name, layout: l, module: m}
	c.self = &c.Object
	c.own.init(c)
	lockfree.Preset(&c.shape, emptyShape)
	presetInt(&c.refs, int32(immortal))
	lockfree.Preset(&c.isa, &rootMeta.own)
	return c
}

// configure gives a new class its first patch.
func (c *Class) configure(p *patch) error {
	c.doc, c.abstract, c.final = p.doc, p.abstract, p.final
	if p.reshapes() || p.layers != nil || p.meta != nil {
		c.patches = []*patch{p}
	}
	if p.err != nil {
		return fmt.Errorf("class %q: %w", c.name, p.err)
	}
	return checkName("class", c.name)
}

// nameFree says which module has a class of that name, if any. It needs registry.mu.
func nameFree(name string) error {
	if other := cmp.Or(registry.names.Get(name), registry.pending[name]); other != nil {
		return errorf(ErrExists, "class %q is already defined, by %s", name, other.module.id)
	}
	return nil
}

// register claims the name of c, and completes it now or as soon as its parent
// is complete. For a class that [Define] makes, mem allocates its Go type, and
// the parent is found by that type instead.
func (c *Class) register(parent *Class, mem memory) error {
	parent, waits, err := c.enrol(parent, mem)
	if err != nil || waits {
		return err
	}
	return c.complete(parent)
}

// enrol is the part of register that needs the lock.
func (c *Class) enrol(parent *Class, mem memory) (_ *Class, waits bool, err error) {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if err := nameFree(c.name); err != nil {
		return nil, false, err
	}
	l := c.layout
	if mem != nil && l.class != nil {
		return nil, false, errorf(ErrExists, "%v is already class %q; use Variant or Subclass to share a Go type", l.goType, l.class.name)
	}
	registry.pending[c.name] = c
	if mem != nil {
		l.memory, l.class = mem, c
		if l.waiting != nil {
			registry.waiting[c], l.waiting = l.waiting, nil
		}
		if n := len(l.chain); n > 1 {
			embedded := l.chain[n-2]
			if embedded.class == nil {
				embedded.waiting = append(embedded.waiting, c)
				return nil, true, nil
			}
			parent = embedded.class
		}
	}
	if parent != nil && parent.status.Load() == classPending {
		registry.waiting[parent] = append(registry.waiting[parent], c)
		return nil, true, nil
	}
	return parent, false, nil
}

// complete builds and publishes a registered class, then those that waited for it.
func (c *Class) complete(parent *Class) error {
	if c.status.Load() == classGone { // it was unregistered while it waited
		return nil
	}
	err := protect(func() error { return c.inherit(parent, nil) })
	registry.mu.Lock()
	delete(registry.pending, c.name)
	if err == nil {
		_, err = revise(nil, c) // with no extensions there is nothing to commit
	}
	if err != nil {
		if c.layout.class == c {
			c.layout.class = nil
		}
		c.setStatus(classGone)
		registry.mu.Unlock()
		return err
	}
	c.publish()
	waiting := registry.waiting[c]
	delete(registry.waiting, c)
	registry.mu.Unlock()
	for _, sub := range waiting {
		err = join(err, sub.complete(c))
	}
	return err
}

// The functions from here to lacks need registry.mu.

// unregister takes back the registration of c and of its subclasses, complete or not.
func (c *Class) unregister() {
	for _, sub := range slices.Concat(c.subclasses, registry.waiting[c]) {
		sub.unregister()
	}
	delete(registry.waiting, c)
	if registry.pending[c.name] == c {
		delete(registry.pending, c.name)
		c.setStatus(classGone)
	} else if c.status.Load() != classGone {
		c.withdraw()
	}
}

// setStatus sets the status of c and of its metaclass.
func (c *Class) setStatus(status int32) {
	c.status.Store(status)
	if meta := c.meta.Load(); meta != nil {
		meta.status.Store(status)
	}
}

// publish gives a built class its name and its place under its parent.
func (c *Class) publish() {
	c.setStatus(classOpen)
	if parent := c.Parent(); parent != nil {
		parent.subclasses = append(parent.subclasses, c)
	}
	c.publishMeta()
	c.module.classes = append(c.module.classes, c)
	registry.names.Set(c.name, c)
}

// withdraw undoes publish.
func (c *Class) withdraw() {
	c.setStatus(classGone)
	if parent := c.Parent(); parent != nil {
		parent.subclasses = without(parent.subclasses, c)
	}
	if meta := c.meta.Load(); meta != nil {
		meta.Parent().subclasses = without(meta.Parent().subclasses, meta)
	}
	c.module.classes = without(c.module.classes, c)
	if registry.names.Get(c.name) == c {
		registry.names.Delete(c.name)
	}
}

// lacks says what a pending class waits for.
func (c *Class) lacks() string {
	for _, l := range c.layout.chain {
		if l.class == nil {
			return fmt.Sprintf("no class is defined for its ancestor %v", l.goType)
		}
	}
	return "it is still being defined"
}

// Lookup returns the class or named interface of that name. Unlike
// [NewByName], it never loads a module.
func Lookup(name string) (*Class, error) { return lookupOr(name, classNamed, noClass) }

// lookupOr takes functions as parameters so that Lookup inlines; see call in class_unsafe.go.
func lookupOr(name string, find func(string) *Class, fail func(string) error) (c *Class, err error) {
	c = find(name)
	if c == nil {
		err = fail(name)
	}
	return c, err
}

func classNamed(name string) *Class { return registry.names.Get(name) }

func noClass(name string) error {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if c := registry.pending[name]; c != nil {
		return c.usable()
	}
	return errorf(ErrNoClass, "no class %.128q%s", name, spell.Hint(name, registry.names.Keys()))
}

// Classes returns all classes and named interfaces, ordered by name.
func Classes() []*Class {
	return slices.SortedFunc(registry.names.Values(), func(a, b *Class) int { return cmp.Compare(a.name, b.name) })
}

// Check names every class that still waits for its parent, or for the class of
// an embedded child. Call it once all packages are initialized.
func Check() error {
	var faults []error
	for _, c := range Classes() {
		for _, p := range c.shape.Load().props.order {
			if p.embedded && p.owner == c {
				if _, err := p.embeddedClass(); err != nil {
					faults = append(faults, fmt.Errorf("class %q: property %q: %w", c.name, p.Name, err))
				}
			}
		}
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	for _, c := range registry.pending {
		faults = append(faults, c.usable())
	}
	slices.SortFunc(faults, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return errors.Join(faults...)
}

func (p *property) embeddedClass() (*Class, error) {
	c := definedFor(p.fieldType)
	if p.targetClass != "" {
		c = registry.names.Get(p.targetClass)
	}
	if c == nil || c.Type() != p.fieldType {
		return nil, errorf(ErrNoClass, "no class %s is defined for %v", p.targetClass, p.fieldType)
	}
	return c, nil
}

// definedFor returns the class that Define gave to the struct t, or nil.
func definedFor(t reflect.Type) *Class {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if l := knownLayout(t); l != nil {
		return l.class
	}
	return nil
}

// ClassFor returns the class that [Define] gave to the struct type t, or to
// the one that t points to. It returns nil if there is none.
func ClassFor(t reflect.Type) *Class {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return definedFor(t)
}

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

var builtin struct {
	userCreatable *Class
	typeProperty  *property
}

// shapeEpoch changes when a live object may have gained a property from its class, or may cast differently.
var shapeEpoch atomic.Uint64
