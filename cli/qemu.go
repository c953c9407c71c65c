package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
)

// This file pieces kin's descriptions together from QEMU's commands.

// listTypes returns what qom-list-types knows of every class.
func (r *remote) listTypes(ctx context.Context) (qom.Classes, error) {
	types, err := ask(ctx, r, qmp.QOMListTypes, qmp.ListTypesArgs{Abstract: true})
	return qom.ClassesOf(types), err
}

// qemuClasses counts the instances in the tree, as QEMU keeps no count.
func (r *remote) qemuClasses(ctx context.Context) (qom.Classes, error) {
	x, err := r.listTypes(ctx)
	if err != nil {
		return nil, err
	}
	root, err := r.readTree(ctx, "/", anyDepth, noValues)
	if err != nil {
		return nil, err
	}
	for o := range root.all() {
		x.Count(o.class)
	}
	return x, nil
}

func (r *remote) qemuInterfaces(ctx context.Context, x qom.Classes, class string) (names []string, _ error) {
	p := &pipeline{remote: r}
	for _, c := range x.Sorted() {
		if c.Interface && c.Parent != "" && !x[class].Interface {
			enqueue(p, qmp.QOMListTypes, qmp.ListTypesArgs{Implements: &c.Name, Abstract: true}, func(types []qmp.TypeInfo, _ *qmp.Error) error {
				if slices.ContainsFunc(types, func(t qmp.TypeInfo) bool { return t.Name == class }) {
					names = append(names, c.Name)
				}
				return nil
			})
		}
	}
	err := p.drain(ctx)
	return names, err
}

func qemuProperties(list []qmp.PropertyInfo) (properties []qmp.Property) {
	for _, p := range list {
		if refersTo("child", p.Type) {
			continue
		}
		f := qmp.Field{Name: p.Name, Type: p.Type, Doc: p.Description}
		if p.DefaultValue != nil {
			f.Default = new(strings.Trim(compactJSON(p.DefaultValue), `"`))
		}
		properties = append(properties, qmp.Property{Field: f})
	}
	slices.SortFunc(properties, func(a, b qmp.Property) int { return qom.CompareNames(a.Name, b.Name) })
	return properties
}

func (r *remote) qemuClass(ctx context.Context, name string) (c qmp.Class, err error) {
	x, err := r.qemuClasses(ctx)
	if err != nil {
		return c, err
	}
	if c, err = x.Describe(name); err != nil {
		return c, err
	}
	if c.Interfaces, err = r.qemuInterfaces(ctx, x, name); err != nil || c.Interface {
		return c, err
	}
	command := qmp.QOMListProperties
	if slices.Contains(c.Ancestry, "device") && !c.Abstract {
		command = qmp.DeviceListProperties // which gives the defaults
	}
	c.UserCreatable = slices.Contains(c.Interfaces, "user-creatable")
	list, err := ask(ctx, r, command, qmp.TypeArgs{Typename: name})
	c.Properties = qemuProperties(list)
	return c, err
}

func (r *remote) qemuObject(ctx context.Context, path string) (d qmp.Object, err error) {
	o, err := r.readPath(ctx, path, 0, allValues)
	if err != nil {
		return d, err
	}
	x, err := r.listTypes(ctx)
	if err != nil {
		return d, err
	}
	d.Entry = qmp.Entry{Name: o.name, Path: o.path, Type: o.class, Children: o.omitted}
	d.Ancestry = x.Ancestry(o.class)
	if d.Interfaces, err = r.qemuInterfaces(ctx, x, o.class); err != nil {
		return d, err
	}
	list, err := ask(ctx, r, qmp.QOMList, qmp.PathArgs{Path: o.path})
	if err != nil {
		return d, err
	}
	d.Properties = qemuProperties(list)
	for i := range d.Properties {
		p := &d.Properties[i]
		p.Secret = qom.IsSecret(o.class, p.Name)
		if j, ok := slices.BinarySearchFunc(o.properties, p.Name, func(p property, name string) int { return qom.CompareNames(p.name, name) }); ok {
			p.Value, p.Error = o.properties[j].value, o.properties[j].unreadable
		}
	}
	root, err := r.readTree(ctx, "/", anyDepth, linkValues)
	if err != nil {
		return d, err
	}
	for holder := range root.all() {
		for _, p := range holder.properties {
			for _, target := range p.targets() {
				link := qmp.Link{From: holder.path, Property: p.name, To: target}
				if link.From == o.path {
					d.Links = append(d.Links, link)
				}
				if link.To == o.path {
					d.LinkedFrom = append(d.LinkedFrom, link)
				}
			}
		}
	}
	return d, nil
}
