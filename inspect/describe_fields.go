package inspect

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin"
)

// DescribeFields lists the fields of o with their types and values, grouped by
// the class that declares them. Stored properties that are not struct fields
// are listed by their names. A nil field still shows its declared class.
//
// Properties are read as [kin.Get] reads them. Other fields are read without
// synchronization, as fmt's %+v reads them, and may have their String methods
// called: do not describe an object while other goroutines change those. Other
// objects are only named, and long, deep or cyclic values are cut short.
//
// Secrets are hidden. In an object that has one, so are the untagged fields that
// could hold a copy.
func DescribeFields(o kin.Instance) string {
	obj := kin.ObjectOf(o)
	d := fieldDescriber{obj: obj, properties: append(kin.Properties(obj), obj.Class().Signals()...)}
	d.secretive = slices.ContainsFunc(d.properties, func(p kin.Property) bool {
		return p.Secret || p.Type != nil && p.Type.HasSecret()
	}) || slices.ContainsFunc(obj.Class().State(), func(f kin.StateField) bool { return f.Secret })
	d.line(0, "%s:", objectLabel(obj))
	if slices.ContainsFunc(d.properties, func(p kin.Property) bool { return isStoredBy(p, nil) }) {
		d.line(0, "in this object:")
		d.stored(nil)
	}
	for _, c := range ancestry(obj.Class()) {
		if c.IsMeta() && c.Parent() != nil {
			continue // what a class is made of is kin's own affair
		}
		d.line(0, "in %s:", c.Name())
		if c.Parent() == nil {
			d.line(1, "isa (Class): %s", obj.Class().Name())
		} else {
			d.fields(c)
		}
		d.stored(c)
	}
	return d.String()
}

// A description is lines of text that hold no control characters.
type description struct{ strings.Builder }

func (d *description) line(indent int, format string, args ...any) {
	d.WriteString(strings.Repeat("    ", indent) + printable(fmt.Sprintf(format, args...)) + "\n")
}

// objectLabel names an object by its path, or outside a tree by its address.
func objectLabel(o *kin.Object) string {
	switch {
	case o == nil:
		return "nil"
	case o.Class().IsMeta():
		return "<class " + o.Class().Name() + ">"
	case kin.Name(o) == "" && kin.StateOf(o) != kin.Realized:
		return fmt.Sprintf("<%s: %p>", o.Class().Name(), o)
	}
	return fmt.Sprintf("<%s: %s>", o.Class().Name(), kin.Path(o))
}

type fieldDescriber struct {
	description
	obj        *kin.Object
	properties []kin.Property
	secretive  bool
}

func (d *fieldDescriber) fields(c *kin.Class) {
	for _, f := range ownFields(c) {
		i := slices.IndexFunc(d.properties, func(p kin.Property) bool { return p.Class == c && p.GoField == f.Name })
		if i >= 0 && tagged(f) {
			d.property(f.Name, d.properties[i])
			continue
		}
		w := valueWriter{home: c.Type().PkgPath(), secretive: d.secretive}
		d.line(1, "%s (%s): %s", f.Name, typeName(f.Type), w.text(func() {
			w.field(structOf(d.obj, c).FieldByIndex(f.Index), f, 0)
		}))
	}
}

// isStoredBy reports whether p is a property of c whose value kin keeps outside
// the struct.
func isStoredBy(p kin.Property, c *kin.Class) bool {
	return p.Class == c && p.GoField == "" && p.Kind != kin.ComputedProperty && p.Kind != kin.AliasProperty &&
		(p.Kind != kin.ChildProperty || c != nil)
}

func (d *fieldDescriber) stored(c *kin.Class) {
	for _, p := range d.properties {
		if isStoredBy(p, c) {
			d.property(p.Name, p)
		}
	}
}

func (d *fieldDescriber) property(name string, p kin.Property) {
	if p.Kind == kin.SignalProperty {
		d.line(1, "%s (%s)", name, propertyTypeName(p))
		return
	}
	var w valueWriter
	d.line(1, "%s (%s): %s", name, propertyTypeName(p), w.text(func() {
		if p.Secret {
			w.write(hiddenSecret)
		} else if value, err := propertyValue(d.obj, p); err != nil {
			w.write("<" + err.Error() + ">")
		} else {
			w.value(reflect.ValueOf(value), 0)
		}
	}))
}

// propertyValue returns the targets of a link as handles, even those that stand
// in for other values.
func propertyValue(o *kin.Object, p kin.Property) (any, error) {
	switch {
	case p.Type != nil:
		return kin.Get[any](o, p.Name)
	case p.List:
		return kin.Get[[]*kin.Object](o, p.Name)
	}
	return kin.Get[*kin.Object](o, p.Name)
}
