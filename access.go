package kin

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin/visit"
)

// Get and Set have a quick path for a property of the class whose type is the
// caller's: one look-up, then the field or accessor itself. All else (aliases,
// links, conversions, an object's own properties) goes through reflection.

// Get returns a copy of a property's value. V is the property's type, any, or
// a type that the value converts to without loss. A link or child gives its
// target, borrowed, as anything that [As] allows, or its path as a string; a
// list of them gives []*Object or []string.
func Get[V any](obj Instance, name string) (V, error) {
	o := unchecked(obj)
	if p := o.shape().props.names.Get(name); p != nil && p.valueKey == typeKey[V]() {
		switch p.kind {
		case VarProperty:
			return fieldAt[Var[V]](p.at(o)).Get(), nil
		case PlainProperty:
			field := fieldAt[V](p.at(o))
			locked := o.lockFields()
			v := *field
			if locked {
				o.unlockFields()
			}
			return v, nil
		default:
			if !o.isa.Load().dead {
				v, err := p.computed.typed.(accessors[V]).get(o)
				return v, o.propertyError(name, err)
			}
		}
	}
	value, err := o.get(name, reflect.TypeFor[V]())
	if err != nil {
		return *new(V), err
	}
	v, _ := reflect.TypeAssert[V](value) // fails only for a nil interface
	return v, nil
}

func (o *Object) get(name string, t reflect.Type) (reflect.Value, error) {
	if peer := o.peerFor(name); peer != nil {
		return o.getFrom(peer, name, t)
	}
	o, p, name, err := o.property(name)
	if err != nil {
		return reflect.Value{}, err
	}
	var v reflect.Value
	if p.target != nil {
		v, err = o.targetsAs(p, name, t)
	} else if v, err = p.load(o); err == nil && !v.Type().AssignableTo(t) {
		v, err = convert(v.Interface(), t)
		err = p.discreet(err)
	}
	return v, o.propertyError(name, err)
}

// targetsAs returns what a link or child property holds as a t.
func (o *Object) targetsAs(p *property, name string, t reflect.Type) (reflect.Value, error) {
	targets := o.targets(p, name)
	switch {
	case p.list && t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String:
		return convert(pathsOf(targets), t)
	case p.list:
		return convert(append([]*Object{}, targets...), t)
	case len(targets) == 0:
		return reflect.Zero(t), nil
	case t.Kind() == reflect.String:
		return convert(Path(targets[0]), t)
	}
	return convert(targets[0], t)
}

func (o *Object) targets(p *property, name string) []*Object {
	if p.slotted() {
		return fieldAt[slot](p.at(o)).snapshot()
	}
	if child := ChildOf(o, name); child != nil {
		return []*Object{child}
	}
	return nil
}

func pathsOf(objects []*Object) []string {
	paths := make([]string, len(objects))
	for i, o := range objects {
		paths[i] = Path(o)
	}
	return paths
}

// Set checks a value and stores a copy of it. A refused value leaves the old
// one. The value has the property's type or converts to it without loss, or is
// a [visit.Node] or a reading [visit.Visitor]. A link takes an object, a path,
// or nil or "" for none; a list of links takes a slice of objects or of paths.
func Set[V any](obj Instance, name string, v V) error {
	o := unchecked(obj)
	p := o.shape().props.names.Get(name)
	if p == nil || p.valueKey != typeKey[V]() {
		return o.set(name, v, nil)
	}
	if err := p.settable(o); err != nil {
		return o.propertyError(name, err)
	}
	if p.scratch != nil {
		if err := check(p, v); err != nil {
			return o.propertyError(name, err)
		}
	}
	switch p.kind {
	case VarProperty:
		if err := fieldAt[Var[V]](p.at(o)).store(v, false); err != nil || !p.Required {
			return err
		}
	case PlainProperty:
		field := fieldAt[V](p.at(o))
		if !o.lockFields() {
			return o.propertyError(name, errFixed)
		}
		*field = v
		o.unlockFields()
	default:
		if err := p.computed.typed.(accessors[V]).set(o, v); err != nil {
			return o.propertyError(name, err)
		}
	}
	p.stored(o)
	return nil
}

// set is Set for any value. With a change, a realized object's value is staged in it.
func (o *Object) set(name string, x any, c *Change) error {
	if peer := o.peerFor(name); peer != nil {
		return peer.Set(o, name, x)
	}
	o, p, name, err := o.property(name)
	if err != nil {
		return err
	}
	if err := p.settable(o); err != nil {
		return o.propertyError(name, err)
	}
	if p.slotted() {
		return fieldAt[slot](p.at(o)).setFrom(x, c)
	}
	if c == nil && p.merge && p.kind == VarProperty && o.state() == Realized {
		return o.propertyError(name, p.mergeInto(o, x))
	}
	if c != nil {
		return o.propertyError(name, c.setValue(o, p, x))
	}
	v, err := p.decode(x, func() (reflect.Value, error) { return p.load(o) })
	if err == nil {
		err = p.store(o, v)
	}
	return o.propertyError(name, err)
}

// Visit sets a property from a reading visitor, as [Set] does, or shows its
// value to a writing one. Links and children appear as paths. A secret is
// refused with [visit.ErrSecret], unless the visitor asks for secrets.
func Visit(obj Instance, name string, v visit.Visitor) error {
	if v.Reading() {
		return handle(obj).set(name, v, nil)
	}
	o, p, name, err := handle(obj).property(name)
	if err != nil {
		return err
	}
	if p.target == nil {
		value, err := o.load(p)
		if err == nil {
			err = p.Visit(v, value)
		}
		return o.propertyError(name, err)
	}
	paths := pathsOf(o.targets(p, name))
	if p.list {
		return o.propertyError(name, visit.Value(v, &paths))
	}
	return o.propertyError(name, v.String(new(strings.Join(paths, ""))))
}

// property finds a property, following aliases to the object that has it. It
// returns that object, the property with the rules of the aliases added, and the
// name that it has there.
func (o *Object) property(name string) (*Object, *property, string, error) {
	var aliases []*property
	for range maxAliases {
		p := o.declared(name)
		if p == nil {
			p = o.releasingProperty(name)
		}
		switch {
		case p == nil && ChildOf(o, name) != nil:
			return o, anyChild, name, nil
		case p == nil:
			return nil, nil, "", o.noProperty(name)
		case p.kind != AliasProperty:
			return o, p.through(aliases), name, nil
		}
		if p.readOnly || p.Secret || p.constrained() {
			aliases = append(aliases, p)
		}
		holder, last := o.followKeyPath(p.alias, nil)
		if holder == nil {
			return nil, nil, "", o.propertyError(name, errorf(ErrNoObject, "it is an alias of %q, which leads nowhere", p.alias))
		}
		o, name = holder, last
	}
	return nil, nil, "", o.propertyError(name, errorf(ErrCycle, "aliases form a loop"))
}

// through returns p as it is reached through aliases, which can only make it stricter.
func (p *property) through(aliases []*property) *property {
	if aliases == nil {
		return p
	}
	stricter := *p
	stricter.Field = new(*p.Field)
	for _, alias := range aliases {
		stricter.readOnly = stricter.readOnly || alias.readOnly
		stricter.Secret = stricter.Secret || alias.Secret
		if alias.constrained() {
			stricter.validators = append(slices.Clip(stricter.validators), alias.checkConverted)
		}
	}
	return &stricter
}

// setFrom sets a link from what Set takes, now or as part of a change.
func (s *slot) setFrom(x any, c *Change) error {
	targets, err := s.targetsFrom(x, c)
	if err != nil {
		return s.error(err)
	}
	if c != nil && s.owner.state() != Created {
		return c.stageLink(s, targets)
	}
	if err = s.set(targets); c != nil && errors.Is(err, ErrCycle) && s.owner.stagedIn() == c {
		return c.stageLink(s, targets) // the change may remove another link of the cycle
	}
	return err
}

func (s *slot) targetsFrom(x any, view *Change) (targets []*Object, err error) {
	switch x := x.(type) {
	case nil:
		return nil, nil
	case []*Object:
		return slices.Clone(x), nil
	case Instance:
		if o := ObjectOf(x); o != nil {
			return []*Object{o}, nil
		}
		return nil, nil
	}
	if v := reflect.ValueOf(x); v.Kind() == reflect.Slice && v.Type().Elem().Implements(reflect.TypeFor[Instance]()) {
		for _, item := range v.Seq2() {
			targets = append(targets, ObjectOf(item.Interface()))
		}
		return targets, nil
	}
	var paths []string
	if s.prop.list {
		v, err := convert(x, reflect.TypeOf(paths))
		if err != nil {
			return nil, err
		}
		paths = v.Interface().([]string)
	} else if v, err := convert(x, reflect.TypeFor[string]()); err != nil {
		return nil, err
	} else if v.String() != "" {
		paths = []string{v.String()}
	}
	for _, path := range paths {
		t, err := s.owner.resolve(path, view, s.prop.accepts)
		if err != nil {
			return nil, err
		}
		targets = append(targets, t)
	}
	return targets, nil
}

// mergeInto sets a Var that merges, so that of two such sets neither is lost.
func (p *property) mergeInto(o *Object, x any) error {
	if r, ok := x.(*visit.Reader); ok {
		var n visit.Node
		if err := r.Any(&n); err != nil {
			return err
		}
		x = n
	}
	_, readsOnce := x.(visit.Visitor)
	for {
		swap := p.field.swapper(p.at(o))
		v, err := p.decode(x, func() (reflect.Value, error) { return p.load(o) })
		if err != nil || swap(v) {
			return err
		}
		if readsOnce {
			return p.store(o, v)
		}
	}
}

func (o *Object) getFrom(p peer, name string, t reflect.Type) (reflect.Value, error) {
	x, err := p.Get(o, name)
	if err != nil {
		return reflect.Value{}, err
	}
	v, err := convert(x, t)
	return v, o.propertyError(name, err)
}

// load returns the value of a property that holds one, of a real object or a shadow.
func (o *Object) load(p *property) (reflect.Value, error) {
	if peer := o.peerFor(p.Name); peer != nil && p.kind != SignalProperty {
		return o.getFrom(peer, p.Name, p.Type.Go())
	}
	return p.load(o)
}

// SetIf is [Set] if ok returns true, and reports whether it stored the value.
// ok reads the property, and says whether it is still as the caller expects.
// For a Var or a link no other set comes between that and the store: if one
// does, ok is called again. Any other property is simply set after ok. The value
// cannot be a [visit.Visitor], which could be read only once.
func SetIf(obj Instance, name string, value any, ok func() bool) (stored bool, err error) {
	if _, isVisitor := value.(visit.Visitor); isVisitor {
		panic("kin: SetIf with a visit.Visitor")
	}
	handle(obj).mustBeReal("SetIf")
	o, p, name, err := handle(obj).property(name)
	if err != nil {
		return false, err
	}
	if err := p.settable(o); err != nil {
		return false, o.propertyError(name, err)
	}
	for {
		set := p.conditionalSet(o, name)
		if !ok() {
			return false, nil
		}
		err := set(value)
		if !errors.Is(err, errOvertaken) {
			return err == nil, err
		}
	}
}

// conditionalSet returns a set that fails with errOvertaken if a Var or a link
// has changed since now.
func (p *property) conditionalSet(o *Object, name string) func(value any) error {
	if p.slotted() {
		s := fieldAt[slot](p.at(o))
		seen := s.snapshot()
		return func(value any) error {
			targets, err := s.targetsFrom(value, nil)
			if err != nil {
				return s.error(err)
			}
			return s.setUnless(func(current []*Object) bool { return !slices.Equal(current, seen) }, targets)
		}
	}
	var swap func(reflect.Value) bool
	if p.kind == VarProperty {
		swap = p.field.swapper(p.at(o))
	}
	return func(value any) error {
		v, err := p.decode(value, func() (reflect.Value, error) { return p.load(o) })
		switch {
		case err != nil:
		case swap == nil:
			err = p.store(o, v)
		case swap(v):
			p.stored(o)
		default:
			return errOvertaken
		}
		return o.propertyError(name, err)
	}
}
