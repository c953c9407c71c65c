package kin

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kin/kin/internal/lockfree"
	"github.com/kin/kin/visit"
)

// A tagged field and a PropertyDef both become a property in the same way: the Go
// type gives the kind, and the tag the name, default and checks.

// A PropertyDef describes a property that is not a struct field, for
// [Def.Property] and [AddProperty]. Its spec is the text of a kin tag, then any
// other tags:
//
//	size,readonly doc:"bytes in use" type:"int"
type PropertyDef struct {
	// Init runs when an object gets the property: in New, after the class's
	// init hooks, in AddProperty, or in SetClass. Release then runs once: in
	// RemoveProperty, in SetClass, or when the object is finalized, even if its
	// class has lost the property by then. An object that is older than a
	// property of its class runs no Init, and so no Release that follows one.
	Init, Release func(*Object)
	// Resolve lets paths pass through the property, to the object it returns.
	Resolve func(*Object) *Object
	// DependsOn lists the key paths that a computed value follows from, so
	// that its observers hear when they change.
	DependsOn []string

	spec      string
	fieldType reflect.Type
	valueType reflect.Type
	computed  *computed
	alias     string
	asField   bool // it stands for a field of a module's struct
}

// computed holds the getter and setter of a property, both typed and untyped.
type computed struct {
	receiver *layout
	goType   reflect.Type
	typed    any // an accessors[V]
	load     func(*Object) (reflect.Value, error)
	store    func(*Object, reflect.Value) error // nil if there is no setter
}

type accessors[V any] struct {
	get func(*Object) (V, error)
	set func(*Object, V) error
}

// Stored defines a property that kin stores as if it were a field of type F,
// such as int, Var[int] or Link[io.Writer]. [FieldOf] returns that field.
func Stored[F any](spec string) PropertyDef {
	return PropertyDef{spec: spec, fieldType: reflect.TypeFor[F]()}
}

// Computed defines a property by a getter and a setter, which may be nil. They
// may run on any goroutine, at once. The setter sees only values that passed
// the property's checks, and must leave the old value if it fails.
func Computed[T, V any](spec string, get func(*T) (V, error), set func(*T, V) error) PropertyDef {
	a := accessors[V]{get: func(o *Object) (V, error) { return get(instance[T](o)) }}
	c := &computed{receiver: layoutFor[T](), goType: reflect.TypeFor[V](), load: func(o *Object) (reflect.Value, error) {
		v, err := a.get(o)
		return reflect.ValueOf(&v).Elem(), err
	}}
	if set != nil {
		a.set = func(o *Object, v V) error { return set(instance[T](o), v) }
		c.store = func(o *Object, v reflect.Value) error {
			x, _ := reflect.TypeAssert[V](v) // fails only for a nil interface
			return a.set(o, x)
		}
	}
	c.typed = a
	return PropertyDef{spec: spec, valueType: reflect.TypeFor[V](), computed: c}
}

// Alias defines another name for the property of type V at a key path, such as
// "uart0/baud". V is *Object for a link. Its range, enum and validators apply
// on top of the target's. Give it the option fixed if its target cannot be set
// after realize.
func Alias[V any](spec, path string) PropertyDef {
	return PropertyDef{spec: spec, valueType: reflect.TypeFor[V](), alias: path}
}

// Of gives the property a type known only at run time. It applies to
// Stored[any], Stored[Var[any]], Stored[Signal[any]] and to a Computed of any.
func (d PropertyDef) Of(t reflect.Type) PropertyDef {
	if d.fieldType == reflect.TypeFor[any]() {
		d.fieldType = t
	} else {
		d.valueType = t
	}
	return d
}

// build makes p the property, for a class.
func (d *PropertyDef) build(c *Class, p *property) error {
	kin, tags, _ := strings.Cut(d.spec, " ")
	name := kin
	if strings.Contains(kin, ",") {
		name, tags = "", `kin:"`+kin+`" `+tags
	}
	p.owner, p.fieldType, p.computed, p.alias, p.depends = c, d.fieldType, d.computed, d.alias, slices.Clone(d.DependsOn)
	p.onInit, p.onRelease, p.onResolve = d.Init, d.Release, d.Resolve
	err := p.parseProperty(reflect.StructTag(tags), name, d.valueType)
	switch {
	case err != nil:
	case p.embedded:
		err = errors.New("only a struct field can be an embedded child")
	case p.parent && !d.asField:
		err = errors.New("only a Link field can lead to the parent")
	case d.computed != nil && !c.layout.extends(d.computed.receiver):
		err = errorf(ErrType, "its getter is for a %v, which %v is not", d.computed.receiver.goType, c.Type())
	}
	if err != nil {
		return fmt.Errorf("property %q: %w", kin, err)
	}
	return nil
}

// fieldProperties reads the tagged fields of c's struct, beyond its parent.
func fieldProperties(c *Class) (props []*property, state []*stateField, err error) {
	var scan func(t reflect.Type, first int, base uintptr)
	scan = func(t reflect.Type, first int, base uintptr) {
		for i := first; i < t.NumField(); i++ {
			f := t.Field(i)
			name, tagged := f.Tag.Lookup("kin")
			isState := strings.Contains(" "+string(f.Tag), " state:")
			if !tagged && !isState && f.Anonymous && f.Type.Kind() == reflect.Struct && !startsWithObject(f.Type) {
				scan(f.Type, 0, base+f.Offset)
			}
			isProperty := name != "-" && (tagged || strings.Contains(string(f.Tag), "kin:"))
			if !isProperty && !isState {
				continue
			}
			p := &property{owner: c, goField: f.Name, fieldType: f.Type, offset: base + f.Offset, inStruct: true}
			var e error
			if isProperty {
				e = p.parseProperty(f.Tag, visit.Kebab(f.Name), nil)
				props = append(props, p)
			} else if e = p.parseHidden(f.Tag, visit.Kebab(f.Name)); e == nil {
				state = append(state, p.state)
			}
			if e != nil {
				err = errors.Join(err, fmt.Errorf("field %s: %w", f.Name, e))
			}
		}
	}
	if c.Type() != reflect.TypeFor[Object]() {
		scan(c.Type(), 1, 0)
	}
	return props, state, err
}

// A specialField is a pointer to one of kin's field types.
type specialField interface {
	// classify fills in the kind of p and returns the type of its values. It
	// returns the field's own type too, to expose a struct that has the method
	// only because it embeds the field.
	classify(p *property) (self, value reflect.Type)
}

// classify finds the kind of a stored property, and the type of its values.
func (p *property) classify() (value reflect.Type, err error) {
	t := p.fieldType
	p.kind = PlainProperty
	if t.Kind() != reflect.Struct {
		if t.Kind() == reflect.Pointer && startsWithObject(t.Elem()) {
			return nil, fmt.Errorf("a pointer to an object must be a kin.Link[%v] or kin.Child[%v]", t, t)
		}
		return t, nil
	}
	if startsWithObject(t) {
		p.kind, p.embedded, p.readOnly, p.target = ChildProperty, true, true, reflect.PointerTo(t)
		return nil, nil
	}
	f, ok := reflect.New(t).Interface().(specialField)
	if !ok {
		return t, nil
	}
	self, value := f.classify(p)
	if self != t {
		return nil, fmt.Errorf("%v embeds %v; use that type itself", t, self)
	}
	if p.target != nil && p.target.Kind() != reflect.Interface && p.target.Kind() != reflect.Pointer {
		return nil, fmt.Errorf("the target of a link or child must be a pointer or interface type, not %v", p.target)
	}
	return value, nil
}

// parse completes p from its tag. The value type is given unless the field's tells it.
func (p *property) parse(tag reflect.StructTag, defaultName string, value reflect.Type) (err error) {
	p.origin = p
	static := value
	switch {
	case p.computed != nil:
		p.kind, p.readOnly, static = ComputedProperty, p.computed.store == nil, p.computed.goType
	case p.alias != "":
		p.kind = AliasProperty
		if value == reflect.TypeFor[*Object]() {
			p.target, value = value, nil
		}
	case p.fieldType == nil:
		return errors.New("a PropertyDef must come from Stored, Computed or Alias")
	default:
		if static, err = p.classify(); err != nil {
			return err
		}
		value = cmp.Or(value, static)
	}
	if value != nil && value != static && static != reflect.TypeFor[any]() {
		return errors.New("only a property of any can be given a type by Of")
	}
	if p.Field, err = visit.ParseField(tag, value, "readonly", "fixed", "merge", "weak", "parent", "counter", "gauge"); err != nil {
		return err
	}
	p.Name = cmp.Or(p.Name, defaultName)
	for _, o := range p.Options {
		p.readOnly, p.fixed = p.readOnly || o == "readonly", p.fixed || o == "fixed"
		p.merge, p.weak = p.merge || o == "merge", p.weak || o == "weak"
		p.counter, p.gauge = p.counter || o == "counter", p.gauge || o == "gauge"
		if o == "parent" {
			p.parent, p.weak, p.readOnly = true, true, true
		}
	}
	if err := p.checkMetric(); err != nil {
		return err
	}
	p.fixed = p.fixed || p.kind == PlainProperty
	switch {
	case p.parent && (p.kind != LinkProperty || p.list):
		return errors.New("only a Link field can lead to the parent")
	case p.weak && p.kind != LinkProperty:
		return errors.New("only a link can be weak")
	case p.merge && (value == nil || p.Type.Kind() != visit.KindStruct):
		return errors.New("only a struct can merge")
	case p.HasDefault && !p.holdsValue():
		return fmt.Errorf("a %v has no value of its own, and so no default", p.kind)
	case value == nil:
		p.targetClass = tag.Get("class")
	case p.holdsValue():
		if value == static && p.Type.Flat() && !(p.computed != nil && p.secret()) { // see guard
			p.valueKey = keyOfType(value)
		}
		if value == static {
			p.bounds = boundsOf(p.Field)
		}
		if p.HasDefault || p.Type.HasDefaults() {
			p.def = reflect.New(value).Elem()
			p.SetDefault(p.def)
		} else if value != static && p.kind == VarProperty {
			p.def = reflect.New(value).Elem()
		}
	}
	p.finish()
	if err := p.parseState(tag); err != nil {
		return err
	}
	return checkName("property", p.Name)
}

// finish derives what depends on the default and the checks.
func (p *property) finish() {
	p.entry = lockfree.Name(p.Name, p)
	if p.validators != nil {
		p.bounds = nil
	}
	if p.constrained() {
		t := p.Type.Go()
		p.scratch = &sync.Pool{New: func() any { return reflect.New(t).Interface() }}
	}
	if p.kind == VarProperty {
		p.shared = p.field.share(p)
	}
}

func (p *property) setDefault(value any) error {
	if !p.holdsValue() {
		return fmt.Errorf("a %v has no default", p.kind)
	}
	text, isText := value.(string)
	if isText {
		value = visit.Text(text)
	} else {
		text = fmt.Sprint(value)
	}
	def, err := p.read(value, reflect.New(p.Type.Go()).Elem())
	if err != nil {
		return fmt.Errorf("default: %w", err)
	}
	p.takeDefault(def, text)
	return nil
}

func (p *property) takeDefault(def reflect.Value, text string) {
	p.def, p.Field = def, new(*p.Field)
	p.Default, p.HasDefault, p.Required = text, true, false
}
