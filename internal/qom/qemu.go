package qom

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kin/kin/internal/qomtext"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// A qemuSource pieces kin's descriptions together from QEMU's commands.
type qemuSource struct {
	c            Conn
	survey       *Cached[*survey]
	values       *Cached[map[string][]value] // by path
	types        *Cached[Classes]
	implementers *Cached[map[string][]string] // by interface
}

func newQEMUSource(c Conn) *qemuSource {
	q := &qemuSource{c: c}
	q.survey = NewCached(surveyLife, q.takeSurvey)
	q.values = NewCached(valuesLife, q.readValues)
	q.types = NewCached(time.Minute, c.Types)
	q.implementers = NewCached(time.Minute, q.listImplementers)
	return q
}

// Types returns what qom-list-types knows of every class.
func (c Conn) Types(ctx context.Context) (Classes, error) {
	types, err := call(ctx, c, qmp.QOMListTypes, qmp.ListTypesArgs{Abstract: true})
	return ClassesOf(types), err
}

func (q *qemuSource) listImplementers(ctx context.Context) (map[string][]string, error) {
	types, err := q.types.Get(ctx)
	if err != nil {
		return nil, err
	}
	var asks []qmp.ListTypesArgs
	for _, c := range types {
		if c.Interface && c.Parent != "" {
			asks = append(asks, qmp.ListTypesArgs{Implements: &c.Name, Abstract: true})
		}
	}
	lists, err := callAll(ctx, q.c, qmp.QOMListTypes, asks, nil)
	implementers := map[string][]string{}
	for i, list := range lists {
		name := *asks[i].Implements
		for _, t := range list {
			if !types[t.Name].Interface {
				implementers[name] = append(implementers[name], t.Name)
			}
		}
		slices.SortFunc(implementers[name], CompareNames)
	}
	return implementers, err
}

func interfacesOf(class string, implementers map[string][]string) (names []string) {
	for name, classes := range implementers {
		if slices.Contains(classes, class) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, CompareNames)
	return names
}

// counted returns the classes with their instances in the tree, as QEMU keeps no count.
func (q *qemuSource) counted(ctx context.Context) (Classes, error) {
	s, err := q.survey.Get(ctx)
	if err != nil {
		return nil, err
	}
	types, err := q.types.Get(ctx)
	types = maps.Clone(types)
	for _, o := range s.objects {
		types.Count(o.Type)
	}
	return types, err
}

func (q *qemuSource) Classes(ctx context.Context, _ qmp.Empty) ([]qmp.ClassSummary, error) {
	classes, err := q.counted(ctx)
	return classes.Sorted(), err
}

func (q *qemuSource) Class(ctx context.Context, a qmp.TypeArgs) (qmp.Class, error) {
	classes, err := q.counted(ctx)
	if err != nil {
		return qmp.Class{}, err
	}
	c, err := classes.Describe(a.Typename)
	if err != nil {
		return c, err
	}
	implementers, err := q.implementers.Get(ctx)
	c.Interfaces, c.Implementers = interfacesOf(c.Name, implementers), implementers[c.Name]
	c.UserCreatable = slices.Contains(c.Interfaces, "user-creatable")
	return c, err
}

func (q *qemuSource) Object(ctx context.Context, a qmp.PathArgs) (qmp.Object, error) {
	path, err := q.Canonical(ctx, cmp.Or(a.Path, "/"))
	if err != nil {
		return qmp.Object{}, err
	}
	d, err := q.readObject(ctx, path)
	if err != nil {
		return d, err
	}
	s, err := q.survey.Get(ctx)
	if err != nil {
		return d, err
	}
	types, err := q.types.Get(ctx)
	if err != nil {
		return d, err
	}
	implementers, err := q.implementers.Get(ctx)
	d.LinkedFrom, d.Ancestry, d.Interfaces = s.linkedFrom[path], types.Ancestry(d.Type), interfacesOf(d.Type, implementers)
	return d, err
}

// readObject returns what the object at a canonical path says of itself.
func (q *qemuSource) readObject(ctx context.Context, path string) (d qmp.Object, _ error) {
	list, err := call(ctx, q.c, qmp.QOMList, qmp.PathArgs{Path: path})
	if err != nil {
		return d, err
	}
	class, err := call(ctx, q.c, qmp.QOMGet, qmp.PropertyArgs{Path: path, Property: "type"})
	if err != nil {
		return d, err
	}
	d.Properties = Properties(list)
	d.Entry = qmp.Entry{Name: path[strings.LastIndexByte(path, '/')+1:], Path: path, Type: class.Text, Children: len(list) - len(d.Properties)}
	var reads []qmp.PropertyArgs
	for _, p := range d.Properties {
		reads = append(reads, qmp.PropertyArgs{Path: path, Property: p.Name})
	}
	values, err := callAll(ctx, q.c, qmp.QOMGet, reads, func(i int, err error) { d.Properties[i].Error = err.Error() })
	for i := range values {
		p := &d.Properties[i]
		if p.Secret = IsSecret(d.Type, p.Name); p.Error == "" && !p.Secret {
			p.Value = &values[i]
		}
		if p.Role == "link" && values[i].Text != "" {
			d.Links = append(d.Links, qmp.Link{From: path, Property: p.Name, To: values[i].Text})
		}
	}
	return d, err
}

// Properties describes, in order of name, the members of a list that are not
// children. Such a list does not say which can be set, so none is called live.
func Properties(list []qmp.PropertyInfo) (properties []qmp.Property) {
	for _, info := range sortedByName(list) {
		if !RefersTo("child", info.Type) {
			properties = append(properties, describeProperty(info))
		}
	}
	return properties
}

func describeProperty(info qmp.PropertyInfo) qmp.Property {
	p := qmp.Property{Field: qmp.Field{Name: info.Name, Type: info.Type, Doc: info.Description, Kind: "any"}, Role: "plain"}
	if v := info.DefaultValue; v != nil && v.Kind == visit.NodeString {
		p.Default = &v.Text
	} else if v != nil {
		text, _ := jsonvisit.Append(nil, v)
		p.Default = new(string(text))
	}
	switch stem := strings.TrimRight(info.Type, "0123456789"); {
	case strings.HasPrefix(stem, "link<"):
		p.Kind, p.Role = "ref", "link"
	case stem == "bool", stem == "size", stem == "int", stem == "uint":
		p.Kind = stem
		p.Bits, _ = strconv.Atoi(info.Type[len(stem):])
	case stem == "str", stem == "string":
		p.Kind = "string"
	}
	p.ReadOnly = info.Name == "type"
	return p
}

// Label returns the type of a property, as qom-list gives it.
func (c Conn) Label(ctx context.Context, path, name string) (string, error) {
	list, err := call(ctx, c, qmp.QOMList, qmp.PathArgs{Path: path})
	if err != nil {
		return "", err
	}
	var names []string
	for _, p := range list {
		if p.Name == name {
			return p.Type, nil
		}
		names = append(names, p.Name)
	}
	return "", fmt.Errorf("%s has no property %.100q%s", path, name, spell.Hint(name, slices.Values(names)))
}

func (q *qemuSource) Set(ctx context.Context, a qmp.SetTextArgs) (qmp.Empty, error) {
	label, err := q.c.Label(ctx, a.Path, a.Property)
	if err != nil {
		return qmp.Empty{}, err
	}
	value, err := qomtext.Parse(label, a.Text)
	if err != nil {
		return qmp.Empty{}, fmt.Errorf("%s: %s: %w", a.Path, a.Property, err)
	}
	return call(ctx, q.c, qmp.QOMSet, qmp.SetArgs{Path: a.Path, Property: a.Property, Value: value})
}
