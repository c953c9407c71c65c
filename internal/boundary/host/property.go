package host

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/visit"
)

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
		if initial, err = (&wire.Decoder{Buf: p.Default}).GetValue(wire.PlanOf(t)); err != nil {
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
		return root.AsField(kin.Stored[kin.Link[*kin.Object]](spec)), nil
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
		def = kin.Computed(spec, get, set)
		def.DependsOn = p.DependsOn
	default:
		return def, fmt.Errorf("bad manifest: unknown kind %.64q", kind)
	}
	return def.Of(t.Go()), nil
}

func (c class) readOnly(property int) bool {
	return slices.Contains(c.manifest.Classes[c.index].Properties[property].Options, "readonly")
}
