package kin

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"reflect"
	"slices"
	"sync"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/track"
)

// An object is counted by its class before it exists, which keeps the class and
// its module from going. Then come its defaults, the init hooks, each property's
// Init, and the post-init hooks. Each Init is paired with one Release.

// New returns an object of the class that [Define] gave to T. It has its
// defaults, its init hooks have run, and the caller owns its one reference.
// New panics if there is no such class, or if it is abstract.
func New[T any]() *T {
	p := new(T)
	c := classFor[T]()
	if err := c.construct(objectAt(p)); err != nil {
		o, err := c.newInPeer(err)
		must(err)
		return instance[T](o)
	}
	return p
}

func classFor[T any]() *Class {
	return fillWith(&registry.classCache, &registry.mu, typeKey[T](), func() *Class {
		l := knownLayout(reflect.TypeFor[T]())
		if l == nil || l.class == nil {
			must(errorf(ErrNoClass, "no class is defined for %v", reflect.TypeFor[T]()))
		}
		if l.class.peer == nil {
			must(l.class.usable())
		}
		return l.class
	})
}

// NewByName is [Class.New] for the class of that name, which [Find] looks for.
func NewByName(name string) (*Object, error) {
	c := registry.names.Get(name)
	if c == nil {
		var err error
		if c, err = Find(context.Background(), name); err != nil {
			return nil, err
		}
	}
	return c.New()
}

// New is like the function [New], for a class known at run time.
func (c *Class) New() (*Object, error) {
	c.check()
	if c.layout.memory == nil {
		return nil, c.allocatable()
	}
	o := c.layout.memory.alloc()
	if err := c.construct(o); err != nil {
		return c.newInPeer(err)
	}
	return o, nil
}

// newInPeer returns a new object of c, if having a peer is why it could not be made here.
func (c *Class) newInPeer(refusal error) (*Object, error) {
	if c.peer == nil {
		return nil, refusal
	}
	o, err := c.peer.New(c)
	if err == nil && o.Class() != c {
		o.Release()
		return nil, errorf(ErrType, "the host made a %s for class %q", o.Class().name, c.name)
	}
	return o, err
}

// allocatable says why objects of c's Go type cannot be made at all.
func (c *Class) allocatable() error {
	c.check()
	if c.layout.memory == nil {
		return errorf(ErrAbstract, "metaclass %q is abstract", c.name)
	}
	return nil
}

// construct makes an object of zeroed memory of c's Go type.
func (c *Class) construct(o *Object) error {
	if err := c.admit(o); err != nil {
		return err
	}
	s := c.shape.Load()
	var start *template
	if len(s.props.started) > 0 {
		start = c.templateFor(s.props)
		start.copyTo(o, c.layout)
	}
	o.self = o
	lockfree.Preset(&o.isa, &c.own)
	presetInt(&o.refs, int32(1))
	if t := track.Current.Load(); t != nil {
		t.Created(o)
	}
	var rest []*property
	if start != nil {
		rest = start.rest
	}
	if len(rest)+len(s.props.hooked)+len(s.init)+len(s.postInit) > 0 {
		return o.initialize(s, rest)
	}
	return nil
}

func (c *Class) templateFor(props *propertySet) *template {
	if t := c.template.Load(); t != nil && t.props == props {
		return t
	}
	t := &template{props: props, fields: c.layout.memory.alloc()}
	for _, p := range props.started {
		if p.slotted() {
			t.slots = append(t.slots, p.offset)
		}
		if p.slotted() || p.kind == VarProperty || p.kind == PlainProperty && p.Type.Flat() {
			p.startAt(t.fields, p.at(t.fields))
		} else {
			t.rest = append(t.rest, p)
		}
	}
	c.template.Store(t)
	return t
}

func (t *template) copyTo(o *Object, l *layout) {
	flags := o.flags.Load()
	l.memory.assign(o, t.fields)
	if flags != 0 {
		o.flags.Store(flags)
	}
	for _, offset := range t.slots {
		fieldAt[slot](o.plus(offset)).owner = o
	}
}

func (o *Object) initialize(s *shape, unstarted []*property) (err error) {
	done := false
	defer func() {
		if !done { // finalizers would meet an object that they do not expect
			o.abandon()
		}
	}()
	for _, p := range unstarted {
		if err := p.start(o); err != nil {
			return o.propertyError(p.Name, err)
		}
	}
	for _, f := range s.init {
		f(o)
	}
	for _, p := range s.props.hooked {
		if err := o.initProperty(p); err != nil {
			return err
		}
	}
	for _, f := range s.postInit {
		f(o)
	}
	done = true
	return nil
}

// abandon disposes of an object whose initialization failed. Clean-ups run, and
// the Release of each property whose Init ran; the finalize hooks do not.
func (o *Object) abandon() {
	o.flags.Or(flagForced)
	o.refs.Store(0)
	o.runFinalizers(emptyShape)
}

// SetClass changes the class of a live object to another of the same Go type.
// Its own wrappers stay, and values are not checked again. The only hooks that
// run are the Release of each property that it loses, then the Init of each that
// it gains. If the setter of one of those refuses its default, the object has
// the new class all the same.
func SetClass(obj Instance, c *Class) (err error) {
	o := handle(obj)
	if err := o.own(); err != nil {
		return err
	}
	defer o.Release()
	if old := o.Class(); c.Class() == nil || c.layout != old.layout || old.isMeta {
		return o.errorf(ErrType, "cannot become a %q: it is a %v, not a %v", c.name, old.Type(), c.Type())
	}
	if err := c.admit(o); err != nil {
		return fmt.Errorf("%s: %w", o.label(), err)
	}
	registry.mu.Lock()
	old := o.isa.Load()
	had, has := old.class.shape.Load().props, c.shape.Load().props
	o.setIsa(c, old.layers)
	shapeEpoch.Add(1)
	registry.mu.Unlock()
	defer old.class.count.Load().add(o, -1) // its module must stay while its hooks run

	for _, p := range slices.Backward(o.owedProperties()) {
		if p.owner != nil && !has.contains(p) {
			o.releaseProperty(p)
		}
	}
	owed := o.owedProperties()
	for _, p := range has.hooked {
		if !had.contains(p) && !slices.Contains(owed, p.origin) {
			err = join(err, o.initProperty(p))
		}
	}
	return err
}

// indexedTypes holds a struct type for each indexedShape in use.
var indexedTypes sync.Map

type indexedShape struct {
	object, elem reflect.Type
	capacity     int
}

// NewIndexed is [New] with n more elements in the same allocation, which
// [Indexed] returns. A class method that picks T and n from its arguments makes
// a class cluster.
func NewIndexed[T, E any](n int) *T {
	o, err := classFor[T]().NewIndexed(reflect.TypeFor[E](), n)
	must(err)
	return instance[T](o)
}

// NewIndexed is like the function [NewIndexed], for a class and a type of
// element that are known at run time.
func (c *Class) NewIndexed(elem reflect.Type, n int) (*Object, error) {
	if err := c.allocatable(); err != nil {
		return nil, err
	}
	if n < 0 || uint64(n) > maxIndexedBytes/uint64(max(1, elem.Size())) {
		return nil, fmt.Errorf("class %q: cannot allocate %d elements of %v", c.name, n, elem)
	}
	// Go never frees a type, so n is rounded up to one of four capacities a doubling.
	step := 1 << max(0, bits.Len(uint(n))-3)
	v := reflect.New(indexedType(indexedShape{c.Type(), elem, (n + step - 1) &^ (step - 1)})).Elem()
	object, header, slice, array := v.Field(0), v.Field(1), v.Field(2), v.Field(3)
	slice.Set(array.Slice3(0, n, n))
	header.Set(slice.Addr())
	o := object.Addr().Interface().(Instance).object()
	o.flags.Store(flagIndexed)
	if err := c.construct(o); err != nil {
		return nil, err
	}
	return o, nil
}

// maxIndexedBytes keeps the size of an indexed object from overflowing.
const maxIndexedBytes = min(math.MaxInt/4*3, 1<<40)

// indexedType returns a struct of the object, then a pointer to the slice of its
// elements, where Indexed finds it, then that slice and its array.
func indexedType(s indexedShape) reflect.Type {
	t, ok := indexedTypes.Load(s)
	if !ok {
		t, _ = indexedTypes.LoadOrStore(s, reflect.StructOf([]reflect.StructField{
			{Name: "Object", Type: s.object},
			{Name: "Header", Type: reflect.TypeFor[any]()}, // directly follows, as objects are pointer-aligned
			{Name: "Slice", Type: reflect.SliceOf(s.elem)},
			{Name: "Array", Type: reflect.ArrayOf(s.capacity, s.elem)},
		}))
	}
	return t.(reflect.Type)
}

// Indexed returns the elements that [NewIndexed] gave o, or nil if it has none
// of type E. Like untagged fields, they are for the class to synchronize.
func Indexed[E any](obj Instance) []E {
	if o := handle(obj); o.has(flagIndexed) {
		if elems, ok := (*fieldAt[any](o.plus(o.Class().Type().Size()))).(*[]E); ok {
			return *elems
		}
	}
	return nil
}

// start prepares a field of a new object.
func (p *property) start(o *Object) error {
	if !p.embedded {
		p.startAt(o, p.at(o))
		return nil
	}
	c, err := p.embeddedClass()
	if err != nil {
		return err
	}
	child := fieldAt[Object](p.at(o))
	if err := c.construct(child); err != nil {
		return err
	}
	e := lockTree()
	defer e.unlock()
	return e.embed(o, p.Name, child)
}

// initProperty runs the user code with which o gets p: its Init, then its setter
// with the default.
func (o *Object) initProperty(p *property) error {
	if o.runInit(p) && p.hasSetterDefault() {
		return o.propertyError(p.Name, p.callSetter(o, p.initial()))
	}
	return nil
}

// runInit runs p's Init, if it has one. Once that has returned, o owes p a
// Release, whatever becomes of the class. It reports false, having done nothing,
// if p's module has just been unloaded.
func (o *Object) runInit(p *property) bool {
	if m := p.module(); m != nil {
		if !m.Enter() {
			return false
		}
		defer m.Exit()
	}
	if p.onInit != nil {
		p.onInit(o)
	}
	if p.onRelease != nil {
		o.owe(p.origin)
	}
	return true
}

func (o *Object) owe(p *property) {
	own := o.ensureProperties()
	own.mu.Lock()
	own.owed = append(own.owed, p)
	own.mu.Unlock()
	if m := p.module(); m != nil {
		m.owed.add(p, 1)
	}
}

// releaseProperty runs the Release of the origin p, if o owes it.
func (o *Object) releaseProperty(p *property) {
	own := o.ensureProperties()
	own.mu.Lock()
	before := len(own.owed)
	own.owed = without(own.owed, p)
	owed := len(own.owed) < before
	if owed {
		own.releasing = append(own.releasing, p)
	}
	own.mu.Unlock()
	if !owed {
		return
	}
	defer func() {
		own.mu.Lock()
		own.releasing = without(own.releasing, p)
		own.mu.Unlock()
		if m := p.module(); m != nil {
			m.owed.add(p, -1)
		}
	}()
	o.report(o.propertyError(p.Name, protect(func() error { p.onRelease(o); return nil })))
}

// releaseProperties runs, newest first, every Release that a finalizing object
// owes. That includes those of the shape s that came after the object was made,
// if they have no Init that it missed.
func (o *Object) releaseProperties(s *shape) {
	owed := o.owedProperties()
	for _, p := range s.props.released {
		if p.onInit == nil && !slices.Contains(owed, p.origin) {
			o.runInit(p)
		}
	}
	for _, p := range slices.Backward(o.owedProperties()) {
		o.releaseProperty(p)
	}
}

// owedProperties returns those whose Release is yet to run on o.
func (o *Object) owedProperties() []*property {
	return o.properties().snapshot(func(own *objectProperties) []*property { return own.owed })
}
