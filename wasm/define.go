package wasm

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/wasm/internal/wire"
)

// maxMembers bounds the classes of a manifest, and the properties and the
// methods of each.
const maxMembers = 4096

// register defines the manifest's classes in the host, all or none.
func (m *module) register(ctx context.Context, upgrade bool) error {
	if err := m.checkManifest(ctx); err != nil {
		return err
	}
	load, err := kin.BeginLoad(ctx, kin.ModuleSpec{
		ID: m.manifest.ID, Version: m.manifest.Version, Requires: m.manifest.Requires, AutoUnload: m.manifest.AutoUnload,
		Upgrade: upgrade, Start: m.startRoutine, Stop: m.stopRoutine,
	})
	if err != nil {
		return err
	}
	defer load.Abort()
	m.kin = load.Module()
	b := &builder{module: m, interfaces: map[string]*kin.Class{}, declared: map[string]kin.Selector{}}
	for _, interfaces := range []bool{true, false} {
		for _, i := range m.exportOrder() {
			if c := &m.manifest.Classes[i]; c.Interface == interfaces {
				configure, err := b.class(i)
				if err != nil {
					return fmt.Errorf("module %s: class %q: %w", m.manifest.ID, c.Name, err)
				}
				if c.Interface {
					b.interfaces[c.Name] = load.DefineInterface(c.Name, configure)
				} else {
					load.Define(c.Name, c.Parent, configure)
				}
			}
		}
	}
	_, err = load.Commit(ctx)
	return err
}

// exportOrder lists the exported classes, each interface after those that it adopts.
func (m *module) exportOrder() (order []int) {
	for i, c := range m.manifest.Classes {
		if c.Exported {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return len(m.manifest.Classes[i].Adopts) - len(m.manifest.Classes[j].Adopts) })
	return order
}

// checkManifest holds what the guest believes of the host's classes against
// the truth. It loads the modules of missing parents on demand.
func (m *module) checkManifest(ctx context.Context) (err error) {
	classes := m.manifest.Classes
	for i, c := range classes {
		if _, twice := m.known[c.Name]; twice {
			return fmt.Errorf("bad manifest: class %.128q is listed twice", c.Name)
		}
		if max(len(classes), len(c.Properties), len(c.Methods)) > maxMembers {
			return fmt.Errorf("bad manifest: more than %d classes, or properties or methods in one", maxMembers)
		}
		m.known[c.Name] = i
	}
	if _, ok := m.known["object"]; !ok {
		return errors.New(`bad manifest: class "object" is not listed`)
	}
	for _, c := range classes {
		for _, name := range append(slices.Clip(c.Adopts), c.Parent) {
			if c.Exported && name != "" && !m.exports(name) {
				if _, err := kin.Find(ctx, name); err != nil {
					return fmt.Errorf("class %.128q needs another: %w", c.Name, err)
				}
			}
		}
	}
	for _, c := range classes {
		if ours, _ := kin.Lookup(c.Name); ours != nil && !c.Exported {
			err = errors.Join(err, m.compare(ours, c))
		}
	}
	return err
}

func (m *module) exports(class string) bool {
	i, ok := m.known[class]
	return ok && m.manifest.Classes[i].Exported
}

// compare lets either side have members that the other lacks.
func (m *module) compare(ours *kin.Class, theirs wire.Class) (err error) {
	for _, method := range theirs.Methods {
		if info, _ := ours.Method(method.Name); info.Selector != nil && method.In != nil && method.Out != nil {
			if _, e := matchSignature(info.Selector, wire.Signature(*method.In, *method.Out)); e != nil {
				err = errors.Join(err, fmt.Errorf("class %q: %w", theirs.Name, e))
			}
		}
	}
	for _, p := range theirs.Properties {
		if q, missing := ours.Property(p.Name); missing == nil && p.Declared && m.spell(q) != spellProperty(p) {
			err = errors.Join(err, fmt.Errorf("class %q: %w: property %q is a %s in the host, but a %s in the module",
				theirs.Name, kin.ErrType, p.Name, m.spell(q), spellProperty(p)))
		}
	}
	return err
}

// A signature holds the host's codecs for a method.
type signature struct {
	in, out  *visit.Type
	spelling string
}

// matchSignature returns the codecs of s, if the guest spells them the same.
func matchSignature(s kin.Selector, theirs string) (*signature, error) {
	in, inShape, inErr := wire.Crossing(s.In())
	out, outShape, outErr := wire.Crossing(s.Out())
	ours, problem := wire.Signature(inShape, outShape), errors.Join(inErr, outErr)
	if problem != nil {
		ours = fmt.Sprintf("(%v) %v, which cannot cross (%v),", s.In(), s.Out(), problem)
	}
	if ours != theirs {
		return nil, fmt.Errorf("%w: method %q is %s in the host, but %s in the module", kin.ErrType, s.Name(), ours, theirs)
	}
	return &signature{in, out, ours}, nil
}

// spell and spellProperty give the same text for properties that can mirror each other.
func (m *module) spell(p kin.Property) string {
	if p.Type == nil {
		return spellProperty(wire.Property{Kind: p.Kind.String(), List: p.List})
	}
	if _, ok := m.spellings[p.Type]; !ok {
		m.spellings[p.Type] = p.Type.Go().String()
		if shape, err := wire.ShapeOf(p.Type); err == nil {
			m.spellings[p.Type] = shape.String()
		}
	}
	return p.Kind.String() + " " + m.spellings[p.Type]
}

func spellProperty(p wire.Property) string {
	switch {
	case p.Shape != nil:
		return p.Kind + " " + p.Shape.String()
	case p.List:
		return p.Kind + " list"
	}
	return p.Kind
}

// A builder turns a manifest into definitions.
type builder struct {
	*module
	interfaces map[string]*kin.Class   // the module's own
	declared   map[string]kin.Selector // the methods that are new to the host, by name and signature
}

type definition = func(*kin.Def[kin.Object])

func (b *builder) class(index int) (definition, error) {
	described := &b.manifest.Classes[index]
	c := class{b.module, index, !b.exports(described.Parent)}
	var adopts []*kin.Class
	for _, name := range described.Adopts {
		i := b.interfaces[name]
		if i == nil {
			var err error
			if i, err = kin.Lookup(name); err != nil {
				return nil, err
			}
		}
		adopts = append(adopts, i)
	}
	var parts []definition
	for i := range described.Methods {
		part, err := b.method(c, i, append(b.base(described), adopts...))
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	for i, p := range described.Properties {
		part, err := b.property(c, i)
		if err != nil {
			return nil, fmt.Errorf("property %.128q: %w", p.Name, err)
		}
		parts = append(parts, part)
	}
	return func(d *kin.Def[kin.Object]) {
		d.Doc(described.Doc)
		d.Adopt(adopts...)
		if described.Abstract {
			d.Abstract()
		}
		if described.Final {
			d.Final()
		}
		if described.Exclusive {
			d.Exclusive()
		}
		if !described.Interface {
			b.exported[d.Class()] = index
			c.addHooks(d)
		}
		for _, part := range parts {
			part(d)
		}
	}, nil
}

// base returns the nearest ancestor of c that the host has, if it finds one.
func (b *builder) base(c *wire.Class) []*kin.Class {
	for range b.manifest.Classes { // parents may form a loop, which Commit reports
		if !b.exports(c.Parent) {
			break
		}
		c = &b.manifest.Classes[b.known[c.Parent]]
	}
	if base, err := kin.Lookup(c.Parent); err == nil && !b.exports(c.Parent) {
		return []*kin.Class{base}
	}
	return nil
}

var handleType = reflect.TypeFor[*kin.Object]()

func (b *builder) method(c class, index int, inherited []*kin.Class) (definition, error) {
	described := b.manifest.Classes[c.index].Methods[index]
	if described.In == nil || described.Out == nil {
		return func(d *kin.Def[kin.Object]) { d.Reserve(described.Name) }, nil
	}
	spelling := wire.Signature(*described.In, *described.Out)
	selector, err := b.selector(described, spelling, inherited)
	if err != nil {
		return nil, err
	}
	sig, err := matchSignature(selector, spelling)
	return func(d *kin.Def[kin.Object]) {
		if described.Required {
			d.Require(selector)
		} else {
			d.Optional(selector)
		}
		if described.Remote {
			d.Remote(selector, described.Doc)
		}
		if described.Implemented {
			d.Intercept(selector, c.implementation(index, sig))
		}
	}, err
}

// selector returns the host's method of that name, or declares one with types
// made to measure.
func (b *builder) selector(m wire.Method, spelling string, inherited []*kin.Class) (_ kin.Selector, err error) {
	for _, c := range inherited {
		if info, _ := c.Method(m.Name); info.Selector != nil {
			return info.Selector, nil
		}
	}
	if s := b.declared[m.Name+spelling]; s != nil {
		return s, nil
	}
	defer func() {
		if p := recover(); p != nil { // a bad name
			err = fmt.Errorf("%v", p)
		}
	}()
	in, inErr := m.In.GoType(handleType)
	out, outErr := m.Out.GoType(handleType)
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, fmt.Errorf("method %.128q: %w", m.Name, err)
	}
	b.declared[m.Name+spelling] = kin.NewMethodOf(m.Name, in, out)
	return b.declared[m.Name+spelling], nil
}

// property declares a property, or refines one that the class inherits.
func (b *builder) property(c class, index int) (definition, error) {
	described := &b.manifest.Classes[c.index]
	p := described.Properties[index]
	if !p.Declared && !p.Validated && p.Default == nil {
		return func(*kin.Def[kin.Object]) {}, nil
	}
	t, err := b.valueType(described, p)
	if err != nil {
		return nil, err
	}
	var def kin.PropertyDef
	if p.Declared {
		if def, err = c.declare(index, t); err != nil {
			return nil, err
		}
	}
	var initial any
	if p.Default != nil {
		if initial, err = (&wire.Decoder{Buf: p.Default}).GetValue(t); err != nil {
			return nil, fmt.Errorf("default: %w", err)
		}
	}
	return func(d *kin.Def[kin.Object]) {
		if p.Declared {
			d.Property(def)
		}
		if p.Default != nil {
			d.Default(p.Name, initial)
		}
		if p.Validated {
			kin.Validate(d, p.Name, c.validator(index, t))
		}
	}, nil
}

// valueType returns the codec that the host has or will have for a property, or
// nil for a link or child.
func (b *builder) valueType(c *wire.Class, p wire.Property) (*visit.Type, error) {
	isLink := p.Kind == "link" || p.Kind == "child"
	if isLink != (p.Shape == nil) || isLink && (p.Validated || p.Default != nil) {
		return nil, fmt.Errorf("bad manifest: a %.64s with the wrong parts", p.Kind)
	}
	if isLink {
		return nil, nil
	}
	for _, base := range b.base(c) {
		if ours, err := base.Property(p.Name); err == nil && !p.Declared && b.spell(ours) == spellProperty(p) {
			return ours.Type, nil
		}
	}
	rt, err := p.Shape.GoType(handleType)
	if err != nil {
		return nil, err
	}
	return visit.TypeOf(rt)
}

func (c class) declare(index int, t *visit.Type) (def kin.PropertyDef, err error) {
	p := c.manifest.Classes[c.index].Properties[index]
	if strings.ContainsAny(p.Name+strings.Join(p.Options, ""), ` ,"\`) {
		return def, errors.New("its name has a space, comma, quote or backslash")
	}
	member := wire.Member{Name: p.Name, Rules: p.Rules}
	if p.Shape != nil {
		member.Shape = *p.Shape
	}
	// A spec is a struct tag whose first value is bare.
	tag := member.Tag(p.Options...)
	spec := tag.Get("kin") + strings.TrimPrefix(string(tag), "kin:"+strconv.Quote(tag.Get("kin")))
	if p.Target != "" {
		spec += " class:" + strconv.Quote(p.Target)
	}
	switch kind := p.Kind; {
	case kind == "link" && p.List:
		return kin.Stored[kin.Links[*kin.Object]](spec), nil
	case kind == "link":
		return kin.Stored[kin.Link[*kin.Object]](spec), nil
	case kind == "child" && p.List:
		return kin.Stored[kin.Children[*kin.Object]](spec), nil
	case kind == "child":
		return kin.Stored[kin.Child[*kin.Object]](spec), nil
	case kind == "plain":
		def = kin.Stored[any](spec)
	case kind == "var":
		def = kin.Stored[kin.Var[any]](spec)
	case kind == "signal":
		def = kin.Stored[kin.Signal[any]](spec)
	case kind == "computed":
		get, set := c.accessors(index, t)
		if slices.Contains(p.Options, "readonly") {
			set = nil
		}
		def = kin.Computed(spec, get, set)
		def.DependsOn = p.DependsOn
	default:
		return def, fmt.Errorf("bad manifest: unknown kind %.64q", kind)
	}
	return def.Of(t.Go()), nil
}
