// Package qom lets the command line and the inspector treat kin and QEMU alike.
// A [Source] describes the objects and classes of either: kin describes its
// own, and for QEMU the descriptions are pieced together from plain QMP.
package qom

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/qmp"
)

// IsKin reports whether a server has kin's own commands beside QEMU's.
func IsKin(v qmp.Version) bool { return strings.HasPrefix(v.Package, "kin") }

// ServerName returns, say, "QEMU 7.2.22".
func ServerName(v qmp.Version) string {
	if IsKin(v) {
		return v.Package
	}
	return fmt.Sprintf("QEMU %d.%d.%d", v.QEMU.Major, v.QEMU.Minor, v.QEMU.Micro)
}

// IsSecret reports whether a property of one of QEMU's classes is a secret,
// which QEMU hands out like any string.
func IsSecret(class, property string) bool { return class == "secret" && property == "data" }

// Labelled returns T of the label kind<T>, and whether label has that form.
func Labelled(kind, label string) (string, bool) {
	rest, ok := strings.CutPrefix(label, kind+"<")
	return strings.TrimSuffix(rest, ">"), ok
}

// RefersTo reports whether label is kind<T> or a list of those.
func RefersTo(kind, label string) bool {
	if item, ok := Labelled("list", label); ok {
		label = item
	}
	_, ok := Labelled(kind, label)
	return ok
}

// JoinPath returns the path of a child.
func JoinPath(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }

// CompareNames orders device[2] before device[10].
func CompareNames(a, b string) int {
	stemA, indexA, _ := strings.Cut(a, "[")
	stemB, indexB, _ := strings.Cut(b, "[")
	return cmp.Or(
		cmp.Compare(strings.ToLower(stemA), strings.ToLower(stemB)),
		cmp.Compare(len(indexA), len(indexB)),
		cmp.Compare(a, b),
	)
}

// Classes holds classes by name.
type Classes map[string]qmp.ClassSummary

// ClassesOf converts the result of qom-list-types.
func ClassesOf(types []qmp.TypeInfo) Classes {
	x := Classes{}
	for _, t := range types {
		x[t.Name] = qmp.ClassSummary{Name: t.Name, Parent: t.Parent, Abstract: t.Abstract}
	}
	for name, c := range x {
		c.Interface = slices.Contains(x.Ancestry(name), "interface")
		x[name] = c
	}
	return x
}

// Find returns a class, or an error with a near match.
func (x Classes) Find(name string) (qmp.ClassSummary, error) {
	c, ok := x[name]
	if !ok {
		return c, fmt.Errorf("no class %.200q%s", name, spell.Hint(name, maps.Keys(x)))
	}
	return c, nil
}

// Ancestry returns name and its ancestors.
func (x Classes) Ancestry(name string) (names []string) {
	for ; name != "" && len(names) <= len(x); name = x[name].Parent {
		names = append(names, name)
	}
	return names
}

// Sorted returns the classes in order of name.
func (x Classes) Sorted() []qmp.ClassSummary {
	return slices.SortedFunc(maps.Values(x), func(a, b qmp.ClassSummary) int { return CompareNames(a.Name, b.Name) })
}

// Count adds an instance to a class, if it is known.
func (x Classes) Count(name string) {
	if c, ok := x[name]; ok {
		c.Instances++
		x[name] = c
	}
}

// Describe returns a class with its ancestry and subclasses.
func (x Classes) Describe(name string) (c qmp.Class, err error) {
	if c.ClassSummary, err = x.Find(name); err != nil {
		return c, err
	}
	c.Ancestry = x.Ancestry(name)
	for _, sub := range x.Sorted() {
		if sub.Parent == name {
			c.Subclasses = append(c.Subclasses, sub.Name)
		}
	}
	return c, nil
}
