package kin

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/ref"
	"github.com/kin/kin/internal/spell"
)

// registry holds the descriptions that are process-wide. Its lock guards every
// change to a class and every cache fill; no user code runs under it.
var registry = func() *classRegistry {
	r := &classRegistry{
		layouts: map[reflect.Type]*layout{},
		waiting: map[*Class][]*Class{},
		pending: map[string]*Class{},
		modules: map[string]*Module{},
	}
	r.layoutCache.Init()
	r.classCache.Init()
	return r
}()

type classRegistry struct {
	names       lockfree.Names[Class] // complete classes
	layoutCache lockfree.Table        // by Go type
	classCache  lockfree.Table        // by Go type

	mu      sync.Mutex
	layouts map[reflect.Type]*layout
	waiting map[*Class][]*Class // for a pending class, its subclasses
	pending map[string]*Class
	supers  []*selector // those that have cached a Super
	modules map[string]*Module
	retired []*Module // superseded versions that are still loaded
}

// maxName is the longest name of a class, method, property or child, in bytes.
const maxName = 1024

func checkName(kind, name string) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, func(r rune) bool {
		return r == '/' || r == unicode.ReplacementChar || unicode.IsControl(r)
	}) {
		return fmt.Errorf("bad %s name %.64q: expected 1 to %d bytes of text without slashes or control characters", kind, name, maxName)
	}
	return nil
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
	if c.doc, c.abstract, c.final = p.doc, p.abstract, p.final; p.reshapes() || p.layers != nil || p.meta != nil {
		c.patches = []*patch{p}
	}
	if p.err != nil {
		return fmt.Errorf("class %q: %w", c.name, p.err)
	}
	return checkName("class", c.name)
}

// nameFree needs registry.mu.
func nameFree(name string) error {
	if other := cmp.Or(registry.names.Get(name), registry.pending[name]); other != nil {
		return errorf(ErrExists, "class %q is already defined, by %s", name, other.module.id)
	}
	return nil
}

// register records c, and completes it now or as soon as its parent is. The
// parent is found by the layout if it is nil; alloc is then the Go type's.
func (c *Class) register(parent *Class, alloc func() *Object) error {
	registry.mu.Lock()
	err := nameFree(c.name)
	if l := c.layout; err == nil && alloc != nil && l.class != nil {
		err = errorf(ErrExists, "%v is already class %q; use Variant or Subclass to share a Go type", l.goType, l.class.name)
	}
	if err != nil {
		registry.mu.Unlock()
		return err
	}
	registry.pending[c.name] = c
	waits := false
	if l := c.layout; alloc != nil {
		if l.alloc, l.class = alloc, c; l.waiting != nil {
			registry.waiting[c], l.waiting = l.waiting, nil
		}
		if n := len(l.chain); n > 1 {
			if parent = l.chain[n-2].class; parent == nil {
				waits, l.chain[n-2].waiting = true, append(l.chain[n-2].waiting, c)
			}
		}
	}
	if parent != nil && parent.status.Load() == classPending {
		waits, registry.waiting[parent] = true, append(registry.waiting[parent], c)
	}
	registry.mu.Unlock()
	if waits {
		return nil
	}
	return c.complete(parent)
}

// complete opens a registered class, then those that waited for it.
func (c *Class) complete(parent *Class) error {
	err := protect(func() error { return c.inherit(parent) })
	registry.mu.Lock()
	delete(registry.pending, c.name)
	if err == nil && parent != nil {
		err = parent.usable()
	}
	if err == nil {
		err = c.build(parent)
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
		err = errors.Join(err, sub.complete(c))
	}
	return err
}

// inherit runs the OnSubclass hooks of c's ancestors. What they record comes
// before the class's own patch, which may override it.
func (c *Class) inherit(parent *Class) error {
	if parent == nil || c.duplicate {
		return nil
	}
	s := parent.shape.Load()
	var patches []*patch
	for _, f := range s.subclass {
		p := new(patch)
		if f(c, p); p.err != nil {
			return fmt.Errorf("class %q: %w", c.name, p.err)
		}
		patches = append(patches, p)
	}
	if patches != nil {
		registry.mu.Lock()
		c.patches = append(patches, c.patches...)
		registry.mu.Unlock()
	}
	if err := s.props.rehearse(c.patches...); err != nil {
		return fmt.Errorf("class %q: %w", c.name, err)
	}
	return nil
}

// build derives the methods and shape of c and of its metaclass. It needs registry.mu.
func (c *Class) build(parent *Class) error {
	if parent != nil {
		switch {
		case parent.isInterface || parent.isMeta:
			return errorf(ErrType, "class %q cannot descend from the interface or metaclass %q", c.name, parent.name)
		case parent.final && parent.module.id != c.module.id:
			return fmt.Errorf("class %q cannot descend from %q, which is final in module %s", c.name, parent.name, parent.module.id)
		}
		c.chain = slices.Clip(parent.chain)
	}
	c.chain = append(c.chain, c)
	if err := c.derive(); err != nil {
		return err
	}
	return c.buildMeta()
}

func (c *Class) derive() error {
	for _, p := range c.patches {
		if err := c.addLayers(p.layers); err != nil {
			return err
		}
	}
	return c.reshape()
}

func (c *Class) setStatus(status int32) {
	if c.status.Store(status); c.meta.Load() != nil {
		c.meta.Load().status.Store(status)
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
		registry.names.Set(c.name, nil)
	}
}

// without removes e from s in place.
func without[E comparable](s []E, e E) []E {
	for i := len(s) - 1; i >= 0; i-- { // the newest go first, as a rule
		if s[i] == e {
			return slices.Delete(s, i, i+1)
		}
	}
	return s
}

// lacks says what a pending class waits for. It needs registry.mu.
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

// lookupOr takes functions as parameters so that Lookup inlines; see unsafe.go.
func lookupOr(name string, find func(string) *Class, fail func(string) error) (c *Class, err error) {
	if c = find(name); c == nil {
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
	var errs []error
	for _, c := range Classes() {
		for _, p := range c.shape.Load().props.order {
			if p.embedded && p.owner == c {
				if _, err := p.embeddedClass(); err != nil {
					errs = append(errs, fmt.Errorf("class %q: property %q: %w", c.name, p.Name, err))
				}
			}
		}
	}
	registry.mu.Lock()
	defer registry.mu.Unlock()
	for _, c := range registry.pending {
		errs = append(errs, c.usable())
	}
	slices.SortFunc(errs, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return errors.Join(errs...)
}

// A layout is a Go struct that starts, through its first fields, with Object.
// Several classes may share one.
type layout struct {
	goType reflect.Type
	chain  []*layout // from Object to itself

	// Set by Define, under registry.mu.
	alloc   func() *Object
	class   *Class
	waiting []*Class // defined before class was
}

func (l *layout) extends(ancestor *layout) bool {
	depth := len(ancestor.chain)
	return depth <= len(l.chain) && l.chain[depth-1] == ancestor
}

// startsWithObject reports whether t is a struct that can be a class.
func startsWithObject(t reflect.Type) bool {
	for t != reflect.TypeFor[Object]() {
		if t.Kind() != reflect.Struct || t.NumField() == 0 || !t.Field(0).Anonymous {
			return false
		}
		t = t.Field(0).Type
	}
	return true
}

func init() {
	ref.Is = func(t reflect.Type) bool { return t.Kind() == reflect.Pointer && startsWithObject(t.Elem()) }
}

// layoutFor returns the layout of T, and panics if T can have none.
func layoutFor[T any]() *layout { return layoutBehind((*T)(nil)) }

// layoutBehind returns the layout of the type that p points to.
func layoutBehind(p any) *layout {
	return fillWith(&registry.layoutCache, typeWord(p), func() *layout {
		t := reflect.TypeOf(p).Elem()
		if !startsWithObject(t) {
			must(fmt.Errorf("the first field of %v must be kin.Object or another class's struct, embedded by value", t))
		}
		return layoutOf(t)
	})
}

// layoutOf needs registry.mu, and a t that startsWithObject.
func layoutOf(t reflect.Type) *layout {
	l := registry.layouts[t]
	if l == nil {
		l = &layout{goType: t}
		if t != reflect.TypeFor[Object]() {
			l.chain = slices.Clip(layoutOf(t.Field(0).Type).chain)
		}
		l.chain = append(l.chain, l)
		registry.layouts[t] = l
	}
	return l
}

// definedFor returns the class that Define gave to the struct t, or nil.
func definedFor(t reflect.Type) *Class {
	registry.mu.Lock()
	defer registry.mu.Unlock()
	if l := registry.layouts[t]; l != nil {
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
