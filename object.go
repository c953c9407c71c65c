package kin

import (
	"cmp"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/internal/ref"
)

// Every instance starts with an Object, a header of four words. Two Go types that
// start with it are related by their layouts, which is what makes casts safe.

// Object is the root class and the untyped handle of every instance. Embed it,
// or another class's struct, by value as the first field of a struct, and give
// that struct to [Define]. Objects come from [New] and must not be copied.
type Object struct {
	isa   atomic.Pointer[isa]
	self  *Object // differs from the object's address in a zero value or a copy
	refs  atomic.Int32
	flags atomic.Uint32 // the State and the flags below
	node  nodeRef       // everything else, made on first use
}

// An Instance is a pointer to any struct that embeds [Object].
type Instance interface{ object() *Object }

func (o *Object) object() *Object { return o }

// ObjectOf returns the handle of v, or nil if v is not an [Instance].
func ObjectOf(v any) *Object {
	if i, ok := v.(Instance); ok && wordsOf(v).data != nil {
		return i.object()
	}
	return nil
}

// handle returns the valid Object of i.
func handle(i Instance) *Object {
	o := unchecked(i)
	o.check()
	return o
}

func unchecked(i Instance) *Object {
	if i == nil {
		return nil
	}
	return i.object()
}

// An isa is what an object dispatches through: its class's own, the failing
// twin that finalized objects get, or a hidden subclass with one object's own methods.
type isa struct {
	methods lockfree.Table // by selector; first, so that its address is the isa's
	casts   lockfree.Table // by Go type
	class   *Class
	dead    bool
	layers  []*layer // of a hidden subclass; immutable
}

func (i *isa) init(c *Class) {
	i.methods.Init()
	i.casts.Init()
	i.class = c
}

// check returns o's isa, or panics if o is not an object that kin made.
func (o *Object) check() *isa {
	if o == nil || o.self != o {
		panic(invalidObject{o})
	}
	return o.isa.Load()
}

// An invalidObject is a panic's value. It finds its words later, so that checks stay small.
type invalidObject struct{ o *Object }

func (e invalidObject) Error() string {
	switch {
	case e.o == nil:
		return "kin: nil object"
	case e.o == withheld:
		return errWithheld.Error()
	case e.o.self == nil:
		return "kin: zero object; make objects with kin.New"
	}
	return "kin: copied object; pass objects by pointer"
}

// Class returns the class of o. The class of a [Class] is its metaclass.
func (o *Object) Class() *Class {
	if c := o.check().class; !c.isMeta {
		return c
	}
	return instance[Class](o).metaclass()
}

func (o *Object) shape() *shape { return o.check().class.shape.Load() }

// A State is a step in an object's life. Objects pass through them in order,
// except that a change that fails takes its objects back to Created.
type State uint32

// The states.
const (
	Created     State = iota // initialized; its creator sets its properties
	Realizing                // its realize hooks are running
	Realized                 // in service
	Unrealizing              // its unrealize hooks are running
	Unrealized               // draining: waiting for its users, or in its last flush
	Finalized
)

func (s State) String() string {
	if s > Finalized {
		return "State(" + strconv.Itoa(int(s)) + ")"
	}
	return [...]string{"created", "realizing", "realized", "unrealizing", "unrealized", "finalized"}[s]
}

const (
	stateMask    = 7
	flagFrozen   = 1 << (iota + 2) // realize has begun, so plain fields are read-only
	flagLocked                     // a plain field is being accessed by name
	flagIndexed                    // indexed storage follows the struct
	flagStopped                    // it makes way for a successor, or is down, and takes no new users
	flagStriped                    // most of its count is in its stripes
	flagOptional                   // see SetOptional
	flagAbsent                     // it is optional and did not realize, so links to it yield nothing
	flagRetired                    // it has been removed, or is being rolled back
	flagForced                     // finalized by ReleaseBelow, so late releases are expected
	flagQuiet                      // it is stopped for the sake of state, and so briefly that even Acquire waits
	flagPlugged                    // see SetPlugged
	flagShadow                     // it stands for an object of its peer's
	flagRepair                     // it has failed and is about to be rebuilt, so Use waits
)

// StateOf returns the current state of o.
func StateOf(o Instance) State { return handle(o).state() }

func (o *Object) state() State {
	if o.isa.Load().dead {
		return Finalized
	}
	return State(o.flags.Load() & stateMask)
}

func (o *Object) has(flag uint32) bool { return o.flags.Load()&flag != 0 }

// advance moves o between two states, and reports whether it was in the first.
func (o *Object) advance(from, to State) bool {
	for {
		f := o.flags.Load()
		if State(f&stateMask) != from {
			return false
		}
		if o.flags.CompareAndSwap(f, f&^stateMask|uint32(to)) {
			return true
		}
	}
}

// lockFields gives the caller the plain fields for the length of one copy. It
// returns false, without the lock, once they are frozen.
func (o *Object) lockFields() bool {
	for {
		switch f := o.flags.Load(); {
		case f&flagFrozen != 0:
			return false
		case f&flagLocked != 0:
			runtime.Gosched()
		case o.flags.CompareAndSwap(f, f|flagLocked):
			return true
		}
	}
}

func (o *Object) unlockFields() { o.flags.Add(^uint32(flagLocked - 1)) }

func (o *Object) freeze() {
	if o.lockFields() {
		o.flags.Add(^uint32(flagLocked - flagFrozen - 1))
	}
}

// A pointer to a class's struct can be treated as a pointer to any ancestor's, and
// to its Object, because each is the first field of the next. A layout records that
// a struct has been checked for this; see base_unsafe.go.

// layouts holds every layout. Its lock is a leaf among the locks.
var layouts = func() *layoutSet {
	s := &layoutSet{byType: map[reflect.Type]*layout{}}
	s.cache.Init()
	return s
}()

type layoutSet struct {
	cache lockfree.Table // by typeKey

	mu     sync.Mutex
	byType map[reflect.Type]*layout
}

// knownLayout returns the layout of t, or nil if none has been asked for.
func knownLayout(t reflect.Type) *layout {
	layouts.mu.Lock()
	defer layouts.mu.Unlock()
	return layouts.byType[t]
}

// A layout is a Go struct that starts, through its first fields, with Object.
// Several classes may share one.
type layout struct {
	goType reflect.Type
	chain  []*layout // from Object to itself

	// Set by Define, under registry.mu.
	memory  memory
	class   *Class
	waiting []*Class // defined before class was
}

// extends reports whether l is ancestor or starts with it.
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

// Package visit has to tell pointers to objects from other pointers.
func init() {
	ref.Is = func(t reflect.Type) bool { return t.Kind() == reflect.Pointer && startsWithObject(t.Elem()) }
}

// layoutFor returns the layout of T, and panics if T can have none.
func layoutFor[T any]() *layout { return layoutBehind((*T)(nil)) }

// layoutBehind returns the layout of the type that p points to.
func layoutBehind(p any) *layout {
	return fillWith(&layouts.cache, &layouts.mu, typeWord(p), func() *layout {
		t := reflect.TypeOf(p).Elem()
		if !startsWithObject(t) {
			must(fmt.Errorf("the first field of %v must be kin.Object or another class's struct, embedded by value", t))
		}
		return layoutOf(t)
	})
}

// layoutOf returns the layout of a t that startsWithObject. It needs layouts.mu.
func layoutOf(t reflect.Type) *layout {
	l := layouts.byType[t]
	if l == nil {
		l = &layout{goType: t}
		if t != reflect.TypeFor[Object]() {
			l.chain = slices.Clip(layoutOf(t.Field(0).Type).chain)
		}
		l.chain = append(l.chain, l)
		layouts.byType[t] = l
	}
	return l
}

func (o *Object) errorf(kind error, format string, args ...any) error {
	return &Error{Path: o.label(), Err: errorf(kind, format, args...)}
}

func (o *Object) propertyError(name string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Path: o.label(), Property: name, Err: err}
}

func (o *Object) phaseError(phase string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Path: o.label(), Phase: phase, Err: err}
}

// retired reports whether o has been removed, or is being finalized.
func (o *Object) retired() bool { return o.has(flagRetired) || o.refs.Load() == 0 }

// isClass reports whether o is a Class.
func (o *Object) isClass() bool { return o.check().class.isMeta }

// A memory allocates and copies the struct of a layout, which only Define knows as a type.
type memory interface {
	alloc() *Object
	assign(to, from *Object)
}

type memoryOf[T any] struct{}

func (memoryOf[T]) alloc() *Object          { return objectAt(new(T)) }
func (memoryOf[T]) assign(to, from *Object) { *instance[T](to) = *instance[T](from) }

// An object's header has one pointer for all that only some objects need. It
// leads to an annex, which is small, and from there to the node, which is not. So
// an object that only has associated values does not pay for a place in a tree.

type annex struct {
	values  atomic.Pointer[[]keyed] // see Key
	node    atomic.Pointer[node]
	stripes atomic.Pointer[lockfree.Stripes]
}

// A nodeRef is that pointer. Neither the annex nor the node changes once it is made.
type nodeRef struct{ annex atomic.Pointer[annex] }

// Load returns the node, or nil.
func (r *nodeRef) Load() *node {
	if a := r.annex.Load(); a != nil {
		return a.node.Load()
	}
	return nil
}

// ensure returns the node, making it if need be.
func (r *nodeRef) ensure() *node {
	if r.annex.Load() == nil {
		both := new(struct { // one allocation, and one cache line for the two pointers
			annex annex
			node  node
		})
		lockfree.Preset(&both.annex.node, &both.node)
		r.annex.CompareAndSwap(nil, &both.annex)
	}
	return ensure(&r.annex.Load().node)
}

// A node has a part for each concern, which that concern owns and locks.
type node struct {
	// These are atomic, and need no lock to read.
	place        atomic.Pointer[placement]
	home         atomic.Pointer[Object] // the root of its tree, once it is committed there
	services     atomic.Pointer[[]keyed]
	weak         atomic.Pointer[atomic.Pointer[Object]]
	properties   atomic.Pointer[objectProperties] // made on first use, with a lock of its own
	observations atomic.Pointer[observations]     // likewise

	position      // under treeMu
	claim         // under treeMu
	progress      // under treeMu
	life     life // under life.mu
}

// A place is where an object is, is staged to be, or was. It outlasts removal,
// so that a draining object keeps its path and services.
type place struct {
	parent *Object
	name   string
}

// A placement is a place with the entry that lists the object there.
type placement struct {
	place
	entry lockfree.Named[Object]
}

func (o *Object) setPlace(parent *Object, name string) {
	o.ensureNode().place.Store(&placement{place{parent, name}, lockfree.Name(name, o)})
}

func (o *Object) ensureNode() *node { return o.node.ensure() }

func (o *Object) where() place {
	if n := o.node.Load(); n != nil {
		if p := n.place.Load(); p != nil {
			return p.place
		}
	}
	return place{}
}

func (o *Object) root() *Object {
	for {
		n := o.node.Load()
		if n == nil {
			return o
		}
		if home := n.home.Load(); home != nil {
			return home
		}
		at := n.place.Load()
		if at == nil {
			return o
		}
		o = at.parent
	}
}

// label names o in a message.
func (o *Object) label() string {
	if root := o.root(); !root.has(flagFrozen) {
		return "<" + root.check().class.name + ">" + strings.TrimSuffix(Path(o), "/")
	}
	return Path(o)
}

// Path returns the canonical path of o, which is "/" for a root. A removed
// object keeps the path that it had.
func Path(o Instance) string {
	var room [8]string
	names := room[:0]
	for at := handle(o).where(); at.parent != nil; at = at.parent.where() {
		names = append(names, at.name)
	}
	names = append(names, "") // for the leading slash
	slices.Reverse(names)
	return cmp.Or(strings.Join(names, "/"), "/")
}
