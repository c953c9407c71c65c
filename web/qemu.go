package web

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/internal/qomtext"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit/jsonvisit"
)

// A qemuSource makes what it can of the commands that QEMU has.
type qemuSource struct {
	c      *qmp.Client
	survey *cached[*survey]
	types  *cached[qom.Classes]
}

func newQEMUSource(c *qmp.Client) *qemuSource {
	return &qemuSource{
		c:      c,
		survey: newCached(surveyLife, func(ctx context.Context) (*survey, error) { return takeSurvey(ctx, c) }),
		types: newCached(time.Minute, func(ctx context.Context) (qom.Classes, error) {
			types, err := qmp.QOMListTypes.Call(ctx, c, qmp.ListTypesArgs{Abstract: true})
			return qom.ClassesOf(types), err
		}),
	}
}

func (q *qemuSource) know(ctx context.Context) (*survey, qom.Classes, error) {
	s, err := q.survey.get(ctx)
	if err != nil {
		return nil, nil, err
	}
	types, err := q.types.get(ctx)
	return s, types, err
}

// A cached value is loaded again once it is older than its life.
type cached[T any] struct {
	life  time.Duration
	load  func(context.Context) (T, error)
	turn  chan struct{}
	value T
	at    time.Time
}

func newCached[T any](life time.Duration, load func(context.Context) (T, error)) *cached[T] {
	return &cached[T]{life: life, load: load, turn: make(chan struct{}, 1)}
}

func (c *cached[T]) get(ctx context.Context) (T, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return *new(T), context.Cause(ctx)
	}
	if time.Since(c.at) > c.life {
		value, err := c.load(ctx)
		if err != nil {
			return value, err
		}
		c.value, c.at = value, time.Now()
	}
	return c.value, nil
}

// counted returns the classes, with their instances in the tree.
func (q *qemuSource) counted(ctx context.Context) (qom.Classes, error) {
	s, types, err := q.know(ctx)
	if err != nil {
		return nil, err
	}
	types = maps.Clone(types)
	for _, o := range s.objects {
		types.Count(o.Type)
	}
	return types, nil
}

func (q *qemuSource) classes(ctx context.Context, _ qmp.Empty) ([]qmp.ClassSummary, error) {
	classes, err := q.counted(ctx)
	return classes.Sorted(), err
}

// class leaves out the properties: to list them QEMU would make an instance
// inside the running machine, and looking must have no side effects.
func (q *qemuSource) class(ctx context.Context, a qmp.TypeArgs) (qmp.Class, error) {
	classes, err := q.counted(ctx)
	if err != nil {
		return qmp.Class{}, err
	}
	return classes.Describe(a.Typename)
}

func (q *qemuSource) object(ctx context.Context, a qmp.PathArgs) (d qmp.Object, _ error) {
	s, types, err := q.know(ctx)
	if err != nil {
		return d, err
	}
	o, err := s.find(a.Path)
	if err != nil {
		return d, err
	}
	list, err := qmp.QOMList.Call(ctx, q.c, qmp.PathArgs{Path: o.Path})
	if err != nil {
		return d, err
	}
	d = qmp.Object{Entry: o.Entry, Ancestry: types.Ancestry(o.Type), LinkedFrom: s.linkedFrom[o.Path]}
	var reads []qmp.PropertyArgs
	for _, info := range sortedByName(list) {
		if _, isChild := qom.Labelled("child", info.Type); !isChild {
			p := describeQEMUProperty(info)
			p.Secret = qom.IsSecret(o.Type, p.Name)
			d.Properties = append(d.Properties, p)
			reads = append(reads, qmp.PropertyArgs{Path: o.Path, Property: p.Name})
		}
	}
	values, err := callAll(ctx, q.c, qmp.QOMGet, reads, func(i int, err error) { d.Properties[i].Error = err.Error() })
	for i := range values {
		if p := &d.Properties[i]; p.Error == "" && !p.Secret {
			p.Value = &values[i]
		}
	}
	return d, err
}

// describeQEMUProperty calls a property live, as only trying tells if it is not.
func describeQEMUProperty(info qmp.PropertyInfo) qmp.Property {
	p := qmp.Property{Field: qmp.Field{Name: info.Name, Type: info.Type, Doc: info.Description, Kind: "any"}, Role: "computed", Live: true}
	if info.DefaultValue != nil {
		text, _ := jsonvisit.Append(nil, info.DefaultValue)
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

func (q *qemuSource) set(ctx context.Context, a qmp.SetTextArgs) (qmp.Empty, error) {
	list, err := qmp.QOMList.Call(ctx, q.c, qmp.PathArgs{Path: a.Path})
	if err != nil {
		return qmp.Empty{}, err
	}
	i := slices.IndexFunc(list, func(p qmp.PropertyInfo) bool { return p.Name == a.Property })
	if i < 0 {
		return qmp.Empty{}, fmt.Errorf("%s has no property %.100q", a.Path, a.Property)
	}
	value, err := qomtext.Parse(list[i].Type, a.Text)
	if err != nil {
		return qmp.Empty{}, err
	}
	return qmp.QOMSet.Call(ctx, q.c, qmp.SetArgs{Path: a.Path, Property: a.Property, Value: value})
}
