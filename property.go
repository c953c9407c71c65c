package kin

import (
	"cmp"
	"errors"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/visit"
)

// A property is declared by a tagged field or a PropertyDef (property_def.go), found
// by name (access.go), read and set after its checks
// (property_check.go), and kept in a field (property_storage.go) or a Var
// (observe_var.go). This file has its description, private and public.

// A PropertyKind says where a property's value lives.
type PropertyKind uint8

// The kinds of property.
const (
	PlainProperty    PropertyKind = iota + 1 // an ordinary field: set by the creator, read-only once realize begins
	VarProperty                              // a [Var]
	ComputedProperty                         // a getter and perhaps a setter
	AliasProperty                            // another object's property
	LinkProperty                             // a [Link] or [Links]
	ChildProperty                            // a [Child], [Children], an embedded object, or a child made by [Add]
	SignalProperty                           // a [Signal]
)

func (k PropertyKind) String() string {
	if k < PlainProperty || k > SignalProperty {
		return "PropertyKind(" + strconv.Itoa(int(k)) + ")"
	}
	return [...]string{"plain", "var", "computed", "alias", "link", "child", "signal"}[k-1]
}

// A Property describes a property or signal. A struct field with a kin tag is
// one; its type gives the kind. Beside what [visit.ParseField] lists, the kin
// tag takes these options:
//
//	readonly  cannot be set by name
//	fixed     can be set only before realize, as a plain field can
//	merge     a struct set through a visitor keeps the members left out
//	weak      a link that neither keeps its target nor orders it, and is cleared when it goes
//	parent    a link that Add sets to the object's parent; the object then starts after its parent and stops before it
//	counter   a number that package metrics exports as a counter; see also [Counter]
//	gauge     likewise, as a gauge; see also [Gauge]
//
// The tag class:"name" narrows a link or child to a class or named interface,
// or picks the variant of an embedded child. An empty name in the kin tag is
// the field's name in kebab case. For the tag state, see [StateField].
type Property struct {
	visit.Field // Type is nil for links and children; Label is the QOM type
	Kind        PropertyKind
	Class       *Class       // that declares it; nil if it belongs to one object
	GoField     string       // the struct field, if it is one
	Target      reflect.Type // what a link or child is seen as
	TargetClass *Class       // the class or interface that a link or child must be, if one says so
	ReadOnly    bool
	Live        bool // may be set after realize
	Merge       bool
	Weak        bool
	Parent      bool // a link to the object's parent; it counts as weak
	Counter     bool
	Gauge       bool
	List        bool // of links or children
	Embedded    bool // a child that is part of its parent's struct
	p           *property
}

// A property is the one description that every kind of access works from. It is
// immutable once a class or object has it; a subclass refines a copy.
type property struct {
	// What typed access by name needs comes first.
	entry lockfree.Named[property]
	// valueKey is the type that Get and Set may use directly: that of the value,
	// if a Go copy of it shares nothing. Otherwise it is nil.
	valueKey key
	kind     PropertyKind
	readOnly bool
	fixed    bool
	inStruct bool // else its field, if any, is in objectProperties.storage
	offset   uintptr
	bounds   *bounds // nil unless a range of numbers is its only check

	*visit.Field
	origin    *property // itself, before any refinement; its identity
	owner     *Class    // nil if it belongs to one object
	patch     *patch    // that added it; nil for a struct field or one object's own
	goField   string
	fieldType reflect.Type // nil if it is not stored

	merge, weak, parent, list, embedded bool
	counter, gauge                      bool
	state                               *stateField // or nil

	def        reflect.Value // invalid if it starts as zero
	validators []func(reflect.Value) error
	scratch    *sync.Pool // of pointers to values, so that checks do not allocate; nil without checks

	remote bridge.Remote // for the rules of a shadow's Var; see module_var.go
	field  fieldOps      // for a Var, Signal or slot
	shared any           // see fieldOps.share

	target      reflect.Type // for a link or child
	targetClass string

	computed *computed
	alias    string
	depends  []string

	onInit, onRelease func(*Object)
	onResolve         func(*Object) *Object
}

// anyChild stands for every child that no class declares.
var anyChild = &property{kind: ChildProperty, readOnly: true, Field: new(visit.Field), target: reflect.TypeFor[*Object]()}

// slotted reports whether p's field is a slot: a link, a child, or a list of either.
func (p *property) slotted() bool {
	return (p.kind == LinkProperty || p.kind == ChildProperty) && p.fieldType != nil && !p.embedded
}

// module returns the loaded module that added p to another's class, or nil.
func (p *property) module() *Module {
	if p.patch == nil {
		return nil
	}
	return p.patch.module
}

// secret reports whether p's value is or holds a secret.
func (p *property) secret() bool { return p.Secret || p.Type != nil && p.Type.HasSecret() }

// holdsValue reports whether p has a value of its own, and so may have a default.
func (p *property) holdsValue() bool {
	return p.Type != nil && p.kind != AliasProperty && p.kind != SignalProperty
}

// hasSetterDefault reports whether a new object gives p's default to a setter.
func (p *property) hasSetterDefault() bool {
	return p.computed != nil && p.computed.store != nil && p.def.IsValid()
}

// constrained reports whether p has a range, an enum or validators.
func (p *property) constrained() bool {
	return p.validators != nil || p.Type != nil && p.Constrained()
}

func (p *property) describe() Property {
	d := Property{
		Field: *p.Field, Kind: p.kind, Class: p.owner, GoField: p.goField, Target: p.target,
		ReadOnly: p.readOnly, Live: !p.readOnly && !p.fixed, Merge: p.merge, Weak: p.weak, Parent: p.parent, List: p.list, Embedded: p.embedded,
		Counter: p.counter, Gauge: p.gauge, p: p,
	}
	d.Enum, d.Options = slices.Clone(d.Enum), nil
	if p.target == nil {
		return d
	}
	d.TargetClass = registry.names.Get(p.targetClass)
	if d.TargetClass == nil {
		d.TargetClass = ClassFor(p.target)
	}
	if name := p.target.String(); d.Label == "" {
		if d.TargetClass != nil {
			name = cmp.Or(p.targetClass, d.TargetClass.name)
		}
		d.Label = "link<" + name + ">"
		if p.kind == ChildProperty {
			d.Label = "child<" + name + ">"
		}
		if p.list {
			d.Label = "list<" + d.Label + ">"
		}
	}
	return d
}

// Accepts reports whether an object of class c may be the target of a link or
// fill a child's place.
func (p Property) Accepts(c *Class) bool { return p.p.accepts(c) }

func (p *property) accepts(c *Class) bool {
	return p.target != nil && c.AssignableTo(p.target) && (p.targetClass == "" || c.isNamed(p.targetClass))
}

// DefaultValue returns a copy of the value that a new object starts with,
// before its init hooks, or nil if the property holds no value.
func (p Property) DefaultValue() any {
	if p.Type == nil {
		return nil
	}
	return p.p.initial().Interface()
}

// Decode converts and checks a value as [Set] would, without an object. A
// property that merges starts from its default.
func (p Property) Decode(value any) (any, error) {
	if p.Type == nil {
		return nil, errorf(ErrType, "a %v property holds no value", p.Kind)
	}
	v, err := p.p.decode(value, func() (reflect.Value, error) { return p.p.initial(), nil })
	if err != nil {
		return nil, err
	}
	return v.Interface(), nil
}

func describeAll(props []*property, signals bool) (list []Property) {
	for i, p := range props {
		if (p.kind == SignalProperty) == signals {
			list = append(slices.Grow(list, len(props)-i), p.describe())
		}
	}
	return list
}

func namesOf(props []*property) (names []string) {
	for _, p := range props {
		names = append(names, p.Name)
	}
	return names
}

// A propertySet is the properties of a class. It is immutable.
type propertySet struct {
	names lockfree.Names[property]
	order []*property

	// Those with work to do at each step of an object's life.
	started  []*property // fields that New prepares, with those that have lost their names
	hooked   []*property // for which New runs user code or notes a Release
	checked  []*property // before realize
	released []*property // with a Release

	parentLink *property     // or nil
	state      []*stateField // nil if there is none
}

// fill gives a new set its properties. It fails if two have one name.
func (s *propertySet) fill(order []*property) error {
	s.order = order
	s.names.Reserve(len(order))
	for _, p := range order {
		other := s.names.Preload(&p.entry)
		if other != nil {
			return errorf(ErrExists, "property %q is already declared by class %q", p.Name, other.owner.name)
		}
		if p.inStruct && p.needsStart() {
			s.started = append(s.started, p)
		}
		if p.onInit != nil || p.onRelease != nil || p.hasSetterDefault() {
			s.hooked = append(s.hooked, p)
		}
		if p.Required || p.kind == PlainProperty && p.constrained() || p.shared != nil {
			s.checked = append(s.checked, p)
		}
		if p.parent && s.parentLink != nil {
			return errorf(ErrExists, "property %q: %q already leads to the parent", p.Name, s.parentLink.Name)
		}
		if p.parent {
			s.parentLink = p
		}
		if p.onRelease != nil {
			s.released = append(s.released, p)
		}
	}
	return nil
}

// contains reports whether the set has p, refined or not.
func (s *propertySet) contains(p *property) bool {
	other := s.names.Get(p.Name)
	return other != nil && other.origin == p.origin
}

// A metric is a numeric property with the option counter or gauge. This package
// only marks it; package metrics reads it. Counter and Gauge are fields for hot
// paths. Each is an atomic word, and a computed property that reads that word.

// A Counter is a number that only grows, such as the requests served. As a tagged
// field it is a read-only property with the option counter. Unlike a [Var] it
// tells no observer of a change, so readers poll it. It must not be copied.
type Counter struct {
	n    atomic.Uint64
	real *realMetric // nil unless it is a shadow's
}

// Add adds n. It is safe for concurrent use.
func (c *Counter) Add(n uint64) {
	if c.real != nil {
		c.real.add(int64(n))
	} else {
		c.n.Add(n)
	}
}

// Get returns the sum so far.
func (c *Counter) Get() uint64 {
	if c.real != nil {
		return readReal[uint64](c.real)
	}
	return c.n.Load()
}

func (*Counter) classify(p *property) (self, value reflect.Type) {
	p.counter = true
	return reflect.TypeFor[Counter](), readBy(p, (*Counter).Get)
}

// A Gauge is a number that goes up and down, such as the requests in flight. It is
// like a [Counter], but has the option gauge.
type Gauge struct {
	n    atomic.Int64
	real *realMetric
}

// Add adds n, which may be negative. It is safe for concurrent use, as Set is.
func (g *Gauge) Add(n int64) {
	if g.real != nil {
		g.real.add(n)
	} else {
		g.n.Add(n)
	}
}

// Set makes n the value.
func (g *Gauge) Set(n int64) {
	if g.real != nil {
		g.real.set(n)
	} else {
		g.n.Store(n)
	}
}

// Get returns the value.
func (g *Gauge) Get() int64 {
	if g.real != nil {
		return readReal[int64](g.real)
	}
	return g.n.Load()
}

func (*Gauge) classify(p *property) (self, value reflect.Type) {
	p.gauge = true
	return reflect.TypeFor[Gauge](), readBy(p, (*Gauge).Get)
}

// readBy makes p a read-only property whose value is what get makes of its field.
func readBy[F, V any](p *property, get func(*F) V) reflect.Type {
	read := func(o *Object) V { return get(fieldAt[F](p.at(o))) }
	p.kind, p.readOnly = ComputedProperty, true
	p.computed = &computed{
		goType: reflect.TypeFor[V](),
		typed:  accessors[V]{get: func(o *Object) (V, error) { return read(o), nil }},
		load:   func(o *Object) (reflect.Value, error) { return reflect.ValueOf(new(read(o))).Elem(), nil },
	}
	return p.computed.goType
}

// checkMetric refuses the options counter and gauge where they cannot work.
func (p *property) checkMetric() error {
	switch {
	case !p.counter && !p.gauge:
		return nil
	case p.counter && p.gauge:
		return errors.New("a metric is a counter or a gauge, not both")
	case !p.holdsValue():
		return errors.New("only a property with a value of its own can be a counter or gauge")
	case p.secret():
		return errors.New("a secret cannot be a counter or gauge")
	case p.computed != nil && p.fieldType != nil && (p.HasDefault || p.Required || p.Constrained()):
		return errors.New("a kin.Counter or kin.Gauge takes no default, range or required")
	}
	switch k := p.Type.Kind(); k {
	case visit.KindInt, visit.KindUint, visit.KindFloat, visit.KindSize, visit.KindDuration:
		return nil
	default:
		if k == visit.KindBool && p.gauge {
			return nil
		}
		return errors.New("a counter or gauge must be a number, size or duration; a gauge may also be a bool")
	}
}

// Metrics yields those of o's [Properties] that are counters or gauges.
func Metrics(o Instance) iter.Seq[Property] {
	return func(yield func(Property) bool) {
		for _, p := range handle(o).allProperties() {
			if (p.counter || p.gauge) && !yield(p.describe()) {
				return
			}
		}
	}
}
