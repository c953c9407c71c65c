package qmp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
)

func lookupClass(name string) (*kin.Class, error) {
	c, err := kin.Lookup(name)
	if err != nil {
		return nil, &Error{DeviceNotFound, err.Error()}
	}
	return c, nil
}

func className(c *kin.Class) string {
	if c == nil {
		return ""
	}
	return c.Name()
}

func classNames(classes []*kin.Class) (names []string) {
	for _, c := range classes {
		names = append(names, c.Name())
	}
	return names
}

func ancestry(c *kin.Class) (names []string) {
	for ; c != nil; c = c.Parent() {
		names = append(names, c.Name())
	}
	return names
}

func listTypes(_ context.Context, a ListTypesArgs) (list []TypeInfo, err error) {
	var base *kin.Class
	if a.Implements != nil {
		if base, err = kin.Lookup(*a.Implements); err != nil {
			return nil, nil // nothing implements an unknown type
		}
	}
	for _, c := range kin.Classes() {
		if (a.Abstract || !c.Abstract()) && (base == nil || c.Is(base)) {
			list = append(list, TypeInfo{c.Name(), className(c.Parent()), c.Abstract()})
		}
	}
	return list, nil
}

func propertyInfos(props []kin.Property) (list []PropertyInfo) {
	for _, p := range props {
		info := PropertyInfo{Name: p.Name, Type: p.Label, Description: p.Doc}
		if p.HasDefault && !p.Secret {
			info.DefaultValue, _ = sendable(nodeOf(p.DefaultValue()))
		}
		list = append(list, info)
	}
	return list
}

func listProperties(_ context.Context, a TypeArgs) ([]PropertyInfo, error) {
	c, err := lookupClass(a.Typename)
	if err != nil {
		return nil, err
	}
	if c.IsInterface() {
		return nil, fmt.Errorf("%q is an interface, which has no properties", c.Name())
	}
	return propertyInfos(c.Properties()), nil
}

func listDeviceProperties(_ context.Context, a TypeArgs) ([]PropertyInfo, error) {
	c, err := lookupClass(a.Typename)
	if err != nil {
		return nil, err
	}
	if !isDevice(c) || c.Abstract() {
		return nil, fmt.Errorf("%q is not a concrete class of device", c.Name())
	}
	return propertyInfos(slices.DeleteFunc(c.Properties(), func(p kin.Property) bool {
		return p.Class.Name() == "object" || p.Class.Name() == "device"
	})), nil
}

func summarize(c *kin.Class) ClassSummary {
	s := ClassSummary{
		Name: c.Name(), Parent: className(c.Parent()), Doc: c.Doc(),
		Abstract: c.Abstract(), Interface: c.IsInterface(), UserCreatable: c.UserCreatable(), Instances: c.Instances(),
	}
	if !c.IsInterface() {
		size, align := inspect.Size(c)
		s.Size, s.Align = int(size), int(align)
	}
	if m := c.Module(); !m.LinkedIn() {
		s.Module = m.ID()
	}
	return s
}

func listClasses(context.Context, Empty) (list []ClassSummary, _ error) {
	for _, c := range kin.Classes() {
		list = append(list, summarize(c))
	}
	slices.SortFunc(list, func(a, b ClassSummary) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}

func describeClass(_ context.Context, a TypeArgs) (Class, error) {
	c, err := lookupClass(a.Typename)
	if err != nil {
		return Class{}, err
	}
	d := Class{
		ClassSummary: summarize(c), Ancestry: ancestry(c), Interfaces: classNames(c.Interfaces()),
		Subclasses: classNames(c.Subclasses()), Methods: describeMethods(c, c.Methods()), Signals: describeSignals(c),
		ClassMethods: describeMethods(c.Class(), c.Class().Methods()),
	}
	for _, p := range c.Properties() {
		d.Properties = append(d.Properties, describeProperty(p))
	}
	if c.IsInterface() {
		d.Implementers = classNames(slices.DeleteFunc(kin.Classes(), func(k *kin.Class) bool { return k.IsInterface() || !k.Is(c) }))
		slices.Sort(d.Implementers)
	}
	for _, f := range inspect.Fields(c) {
		d.Fields = append(d.Fields, GoField{f.Name, className(f.Class), f.TypeName, f.Encoding.String(), int(f.Offset), int(f.Size)})
	}
	return d, nil
}
