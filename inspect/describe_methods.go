package inspect

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kin/kin"
)

// DescribeOwnMethods lists the class methods, properties and instance methods
// that o's class adds, overrides or wraps, and names its ancestors. If o is a
// *kin.Class, it describes that class. Each method shows where it is
// implemented, and what wraps it, outermost first.
func DescribeOwnMethods(o kin.Instance) string { return describeMethods(kin.ObjectOf(o), false) }

// DescribeMethods is [DescribeOwnMethods] for the class and all its ancestors.
func DescribeMethods(o kin.Instance) string { return describeMethods(kin.ObjectOf(o), true) }

func describeMethods(o *kin.Object, inherited bool) string {
	class, isClass := kin.As[*kin.Class](o)
	if !isClass {
		class = o.Class()
	}
	var d description
	d.line(0, "%s:", objectLabel(o))
	for _, c := range ancestry(class) {
		methods := c.Methods()
		if c == class && !isClass {
			methods = kin.Methods(o)
		} else if c != class && !inherited {
			d.line(0, "(%s ...)", c.Name())
			continue
		}
		d.line(0, "in %s%s:", c.Name(), adopted(c))
		if !c.IsMeta() {
			d.methods("Class Methods", "+", c.Class(), c.Class().Methods())
		}
		d.properties(c)
		d.methods("Instance Methods", "-", c, methods)
	}
	return d.String()
}

// ownInterfaces returns the interfaces that c adopts and its parent does not.
func ownInterfaces(c *kin.Class) []*kin.Class {
	return slices.DeleteFunc(slices.Clone(c.Interfaces()), func(i *kin.Class) bool {
		return c.Parent() != nil && c.Parent().Is(i)
	})
}

func adopted(c *kin.Class) string {
	var names []string
	for _, i := range ownInterfaces(c) {
		names = append(names, i.Name())
	}
	if names == nil {
		return ""
	}
	return " <" + strings.Join(names, ", ") + ">"
}

func (d *description) properties(c *kin.Class) {
	own := slices.DeleteFunc(slices.Concat(c.Properties(), c.Signals()), func(p kin.Property) bool { return p.Class != c })
	if len(own) > 0 {
		d.line(1, "Properties:")
	}
	for _, p := range own {
		d.line(2, "@property %s %s; (%s)", propertyTypeName(p), p.Name, clip(PropertyEncoding(p).String()))
	}
}

func (d *description) methods(heading, sign string, c *kin.Class, methods []kin.MethodInfo) {
	methods = slices.DeleteFunc(methods, func(m kin.MethodInfo) bool { return !isOwn(m, c) })
	if len(methods) > 0 {
		d.line(1, "%s:", heading)
	}
	for _, m := range methods {
		d.line(2, "%s %s; (%s)", sign, signature(m), implementation(m, c))
		for _, wrapper := range m.Wrappers {
			d.line(3, "wrapped by %s", site(wrapper, c))
		}
	}
}

// isOwn reports whether c introduces, implements or wraps m.
func isOwn(m kin.MethodInfo, c *kin.Class) bool {
	if c.Parent() == nil || m.Impl.Class == c || slices.ContainsFunc(m.Wrappers, func(s kin.Site) bool { return s.Class == c }) {
		return true
	}
	_, inherited := c.Parent().Method(m.Name)
	return !inherited
}

func signature(m kin.MethodInfo) string {
	if m.Selector == nil {
		return m.Name
	}
	in, out := typeName(m.Selector.In()), typeName(m.Selector.Out())
	if encoding := methodInModule(m.Selector); encoding != nil { // here its types are only stand-ins
		if isObject(m.Selector.Out()) {
			out = objectName(encoding.Result)
		}
		if len(encoding.Args) <= 2 {
			in = "void"
		} else if isObject(m.Selector.In()) {
			in = objectName(encoding.Args[2].Type)
		}
	}
	if in == "void" {
		return fmt.Sprintf("(%s) %s", out, m.Name)
	}
	return fmt.Sprintf("(%s) %s:(%s)arg1", out, m.Name, in)
}

func implementation(m kin.MethodInfo, c *kin.Class) string {
	switch {
	case m.Impl.Class != nil:
		return site(m.Impl, c)
	case m.Selector == nil:
		return "reserved"
	case m.Required:
		return "abstract"
	}
	return "optional"
}

// site says where a function that serves class c comes from.
func site(s kin.Site, c *kin.Class) string {
	where := "module " + s.Module.ID()
	if function, file, line := s.Source(); function != "" {
		where = fmt.Sprintf("%s at %s:%d", path.Base(function), path.Base(file), line)
	}
	switch {
	case s.PerObject:
		return where + ", for this object"
	case s.Class != c:
		return where + ", in " + s.Class.Name()
	}
	return where
}
