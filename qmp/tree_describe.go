package qmp

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/inspect"
	"github.com/kin/kin/visit"
)

func (t tree) describe(_ context.Context, a PathArgs) (Object, error) {
	o, err := t.acquire(a.Path, GenericError)
	if err != nil {
		return Object{}, err
	}
	defer o.Release()
	c := o.Class()
	d := Object{
		Entry: entryOf(o), Doc: c.Doc(), Ancestry: ancestry(c), Interfaces: classNames(c.Interfaces()),
		Methods: describeMethods(c, kin.Methods(o)), Signals: describeSignals(c),
	}
	d.Health = new(describeHealth(o, healthOf(o)))
	conditionsUnder(o).mark(o, &d.Entry)
	props := kin.Properties(o)
	d.Links = linksOf(o, props)
	for _, p := range props {
		if p.Kind == kin.ChildProperty {
			continue
		}
		described := describeProperty(p)
		if described.Value, err = peekProperty(o, p.Name); err != nil {
			described.Error = printable(err.Error())
		}
		d.Properties = append(d.Properties, described)
	}
	for holder, name := range kin.Holders(o) {
		if d.LinkedFrom = append(d.LinkedFrom, Link{kin.Path(holder), name, d.Path}); len(d.LinkedFrom) == MaxPage {
			break
		}
	}
	return d, nil
}

func entryOf(o *kin.Object) Entry {
	return Entry{Name: kin.Name(o), Path: kin.Path(o), Type: o.Class().Name(), State: kin.StateOf(o).String(), Children: kin.NumChildren(o)}
}

func linksOf(o *kin.Object, props []kin.Property) (links []Link) {
	for _, p := range props {
		if p.Kind != kin.LinkProperty {
			continue
		}
		var targets []string
		if p.List {
			targets, _ = kin.Get[[]string](o, p.Name)
		} else if target, _ := kin.Get[string](o, p.Name); target != "" {
			targets = []string{target}
		}
		for _, target := range targets {
			links = append(links, Link{kin.Path(o), p.Name, target})
		}
	}
	return links
}

// window returns the part of a list that a page holds.
func window[T any](list []T, offset, limit int) []T {
	list = list[min(offset, len(list)):]
	return list[:min(cmp.Or(limit, MaxPage), len(list))]
}

// pageOf describes some of the objects, which are at or below top. Unless it is
// nil, more adds to each entry.
func pageOf(top *kin.Object, objects []*kin.Object, offset, limit int, more func(*kin.Object, *Entry)) Page {
	page := Page{Offset: min(offset, len(objects)), Total: len(objects)}
	conditions := conditionsUnder(top)
	for _, o := range window(objects, offset, limit) {
		if kin.TryRetain(o) {
			e := entryOf(o)
			conditions.mark(o, &e)
			if more != nil {
				more(o, &e)
			}
			page.Entries = append(page.Entries, e)
			o.Release()
		}
	}
	return page
}

func (t tree) children(_ context.Context, a ChildrenArgs) (Page, error) {
	o, err := t.acquire(a.Path, GenericError)
	if err != nil {
		return Page{}, err
	}
	defer o.Release()
	children := kin.ChildrenOf(o)
	if a.From != "" {
		if a.Offset = slices.Index(children, kin.ChildOf(o, a.From)); a.Offset < 0 {
			return Page{}, errorf(DeviceNotFound, "%s has no child %.128q", kin.Path(o), a.From)
		}
	}
	return pageOf(o, children, a.Offset, a.Limit, nil), nil
}

func (t tree) draining(_ context.Context, a DrainingArgs) (Draining, error) {
	all := kin.Draining(t.root)
	page := Draining{Total: len(all)}
	for _, s := range window(all, a.Offset, a.Limit) {
		page.Entries = append(page.Entries, Straggler{s.Path, s.Object.Class().Name(), s.Since, printable(s.Reason)})
	}
	return page, nil
}

func describeProperty(p kin.Property) Property {
	d := Property{
		Field: describeField(&p.Field, nil), Role: p.Kind.String(), Declarer: className(p.Class),
		Live: p.Live, ReadOnly: p.ReadOnly, Encoding: inspect.PropertyEncoding(p).String(),
	}
	switch {
	case p.Kind == kin.LinkProperty && strings.HasPrefix(p.Label, "child<"):
		d.Live = false // it holds an inline child, which no set displaces
	case p.Kind == kin.VarProperty:
		d.Role = "live"
	case p.List:
		d.Role = "links"
		if p.Kind == kin.ChildProperty {
			d.Role = "children"
		}
		d.Kind, d.Elem = visit.KindList.String(), &Field{Type: strings.TrimSuffix(strings.TrimPrefix(p.Label, "list<"), ">"), Kind: d.Kind}
	}
	return d
}

// describeField describes f, which lies within the types in outer.
func describeField(f *visit.Field, outer []*visit.Type) Field {
	d := Field{Kind: visit.KindRef.String()}
	if f.Type != nil {
		d = describeType(f.Type, f, outer)
	}
	d.Name, d.Type, d.Doc, d.Required, d.Secret = f.Name, f.Label, f.Doc, f.Required, f.Secret
	if f.HasDefault && !f.Secret && !f.Type.HasSecret() {
		d.Default = new(printable(f.Default))
	}
	return d
}

// describeType gives the range and enum of rules to t and to its elements.
func describeType(t *visit.Type, rules *visit.Field, outer []*visit.Type) Field {
	d := Field{Type: t.Name(), Kind: t.Kind().String(), Bits: t.Bits(), Min: rules.Min, Max: rules.Max, Enum: rules.Enum}
	if t.Kind() == visit.KindEnum {
		d.Enum = t.Enum()
	}
	if slices.Contains(outer, t) {
		return d
	}
	outer = append(slices.Clip(outer), t)
	if t.Elem() != nil {
		d.Elem = new(describeType(t.Elem(), rules, outer))
	}
	for f := range t.Fields() {
		d.Members = append(d.Members, describeField(f, outer))
	}
	return d
}

// describeValue describes a method's input or output, or a signal's data.
func describeValue(goType reflect.Type) *Field {
	if goType == reflect.TypeFor[kin.Void]() {
		return nil
	}
	t, err := visit.TypeOf(goType)
	if err != nil {
		return &Field{Type: goType.String(), Kind: visit.Kind(0).String()}
	}
	return new(describeType(t, new(visit.Field), nil))
}

// describeMethods leaves out the optional methods that c could implement and
// does not, unless c is the class or interface that declares them.
func describeMethods(c *kin.Class, methods []kin.MethodInfo) (list []Method) {
	for _, m := range methods {
		optional := !m.Required && m.Impl.Class == nil && len(m.Wrappers) == 0
		if m.Selector == nil || optional && m.Declarer != c && !c.IsInterface() {
			continue
		}
		list = append(list, Method{
			Name: m.Name, Doc: m.Doc, Declarer: className(m.Declarer), Remote: m.Remote, Optional: optional,
			In: describeValue(m.Selector.In()), Out: describeValue(m.Selector.Out()), Wrappers: len(m.Wrappers),
			Encoding: inspect.MethodEncoding(m.Selector).String(),
		})
	}
	return list
}

func describeSignals(c *kin.Class) (list []Signal) {
	for _, s := range c.Signals() {
		list = append(list, Signal{s.Name, s.Doc, describeValue(s.Type.Go()), inspect.PropertyEncoding(s).String()})
	}
	return list
}
