package guest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/visit"
)

// A class has its properties and methods in the manifest's order.
type class struct {
	*kin.Class
	properties []kin.Property
	methods    []*method
}

var classes []*class

// A method is a selector whose values can cross.
type method struct {
	in, out           *wire.Plan
	inShape, outShape wire.Shape
	signature         string
	serve             func(*kin.Object, context.Context, bridge.Values) error
}

func methodOf(s kin.Selector) (*method, error) {
	in, inShape, inErr := wire.Crossing(s.In())
	out, outShape, outErr := wire.Crossing(s.Out())
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, fmt.Errorf("method %s(%v) %v cannot cross between host and module: %w", s.Name(), s.In(), s.Out(), err)
	}
	return &method{in: wire.PlanOf(in), out: wire.PlanOf(out), inShape: inShape, outShape: outShape, signature: wire.Signature(inShape, outShape)}, nil
}

// exported reports whether the module supplies a class.
func exported(c *kin.Class) bool {
	id := c.Module().ID()
	return id == "main" || slices.Contains(module.Packages, id)
}

// describe writes the manifest, and hands the guest over to the host.
func describe(out *wire.Encoder) error {
	if module == nil {
		return errors.New("its main package must call guest.Export from an init function")
	}
	err := kin.Check()
	for _, path := range module.Packages {
		if _, missing := kin.LookupModule(path); missing != nil {
			err = errors.Join(err, fmt.Errorf("package %q defines no class; is it imported? (%w)", path, missing))
		}
	}
	manifest := wire.Manifest{ID: module.ID, Version: module.Version, Requires: module.Requires, AutoUnload: module.AutoUnload}
	var details []wire.ClassDetails
	for _, k := range kin.Classes() {
		c := &class{Class: k}
		described, problem := c.describe(exported(k))
		if problem != nil {
			err = errors.Join(err, fmt.Errorf("class %q: %w", k.Name(), problem))
		}
		classes, manifest.Classes = append(classes, c), append(manifest.Classes, described)
		details = append(details, c.details(described))
	}
	if err != nil {
		return err
	}
	if err := root.Seal(host{}, append(slices.Clip(module.Packages), "main")); err != nil {
		return err
	}
	for i, c := range classes {
		for j, m := range manifest.Classes[i].Methods {
			if info, _ := c.Method(m.Name); m.Implemented {
				c.methods[j].serve = root.Serve(c.Class, info.Selector)
			}
		}
	}
	kin.SetForwardHandler(forward)
	slog.SetDefault(slog.New(logHandler{}))
	return errors.Join(visit.Value(out, &manifest), visit.Value(out, &details))
}

// details tells of an exported class what the host could not know from its
// proxy, which has the Go type of its parent.
func (c *class) details(described wire.Class) (d wire.ClassDetails) {
	if !described.Exported {
		return d
	}
	d.Drains = root.Details(c.Class).Drains
	d.State, d.PrivateField = root.DescribeState(c.Class), root.PrivateField(c.Class)
	d.Layout = bridge.Layout{Size: int32(c.Type().Size()), Align: int32(c.Type().Align()), Methods: map[string]string{}, Properties: map[string]string{}}
	for _, f := range inspect.Fields(c.Class) {
		if f.Class == c.Class {
			d.Layout.Fields = append(d.Layout.Fields, bridge.Field{
				Name: f.Name, GoType: f.TypeName, Encoding: f.Encoding.String(), Offset: int32(f.Offset), Size: int32(f.Size),
			})
		}
	}
	for _, m := range described.Methods {
		if info, _ := c.Method(m.Name); info.Selector != nil {
			d.Layout.Methods[m.Name] = inspect.MethodEncoding(info.Selector).String()
		}
	}
	for _, p := range c.properties {
		if p.Class == c.Class {
			d.Layout.Properties[p.Name] = inspect.PropertyEncoding(p).String()
		}
	}
	return d
}

// describe leaves out what cannot cross, which in an exported class is an error.
func (c *class) describe(exported bool) (wire.Class, error) {
	details := root.Details(c.Class)
	d := wire.Class{Name: c.Name(), Exported: exported, Interface: c.IsInterface()}
	var problems []error
	if len(details.Unsupported) > 0 {
		problems = append(problems, fmt.Errorf("a module cannot use %s", strings.Join(details.Unsupported, ", ")))
	}
	if parent := c.Parent(); parent != nil {
		d.Parent = parent.Name()
	}
	if exported {
		d.Doc, d.Abstract, d.Final, d.Exclusive, d.HandsOver = c.Doc(), c.Abstract(), c.Final(), c.Exclusive(), details.HandsOver
		for _, i := range c.Interfaces() {
			d.Adopts = append(d.Adopts, i.Name())
		}
	}
	for _, p := range append(c.Properties(), c.Signals()...) {
		own, said := details.Properties[p.Name]
		if p.Kind == kin.AliasProperty || p.Embedded {
			continue
		} else if described, err := describeProperty(p, own); err == nil {
			c.properties, d.Properties = append(c.properties, p), append(d.Properties, described)
		} else if said {
			problems = append(problems, fmt.Errorf("property %q cannot cross between host and module: %w", p.Name, err))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(details.Methods)) {
		info, _ := c.Method(name)
		described := wire.Method{Name: name, Doc: info.Doc, Implemented: exported && details.Methods[name], Required: info.Required, Remote: info.Remote}
		var m *method
		if info.Selector != nil {
			var err error
			if m, err = methodOf(info.Selector); err != nil {
				problems = append(problems, err)
				continue
			}
			described.In, described.Out = &m.inShape, &m.outShape
		}
		c.methods, d.Methods = append(c.methods, m), append(d.Methods, described)
	}
	if !exported {
		return d, nil
	}
	return d, errors.Join(problems...)
}

func describeProperty(p kin.Property, own bridge.PropertyDetails) (wire.Property, error) {
	d := wire.Property{
		Name: p.Name, Kind: p.Kind.String(), Declared: own.Declared, Rules: wire.RulesOf(&p.Field),
		List: p.List, Target: own.TargetClass, DependsOn: own.DependsOn, Validated: own.Validated,
	}
	option := func(name string, set bool) {
		if set {
			d.Options = append(d.Options, name)
		}
	}
	option("readonly", p.ReadOnly)
	option("fixed", !p.ReadOnly && !p.Live)
	option("merge", p.Merge)
	option("weak", p.Weak)
	option("parent", p.Parent)
	option("counter", p.Counter)
	option("gauge", p.Gauge)
	if p.Type == nil {
		if p.TargetClass != nil {
			d.Target = p.TargetClass.Name()
		}
		return d, nil
	}
	shape, err := wire.ShapeOf(p.Type)
	if err != nil {
		return d, err
	}
	d.Shape = &shape
	// Only this side can parse a text type.
	d.Validated = d.Validated || own.Declared && p.Kind != kin.SignalProperty && shape.HasText()
	if own.Refined && p.HasDefault {
		d.Default, err = wire.Canonical(p.Type, p.DefaultValue(), nil)
		d.Rules.Default = nil
	}
	return d, err
}
