package cli

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/kin/kin/visit"
)

// An object is a copy of an object of the server.
type object struct {
	name, path, class string
	properties        []property // without its children
	children          []*object
	omitted           int  // children beyond the depth that was read
	gone              bool // it was removed during the walk
}

// A property has a value, or a reason why it has none, or was not read.
type property struct {
	name, label string
	value       *visit.Node
	unreadable  string
}

// labelled returns T if label is kind<T>.
func labelled(kind, label string) (string, bool) {
	if len(label) < len(kind)+2 || !strings.HasPrefix(label, kind) || label[len(kind)] != '<' {
		return "", false
	}
	return strings.CutSuffix(label[len(kind)+1:], ">")
}

// refersTo reports whether label is kind<T> or a list of those.
func refersTo(kind, label string) bool {
	if item, ok := labelled("list", label); ok {
		label = item
	}
	_, ok := labelled(kind, label)
	return ok
}

// targets returns the paths that p links to.
func (p *property) targets() (paths []string) {
	if p.value != nil && refersTo("link", p.label) {
		for _, n := range append([]visit.Node{*p.value}, p.value.Items...) {
			if n.Text != "" {
				paths = append(paths, n.Text)
			}
		}
	}
	return paths
}

func joinPath(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }

// all yields o and its descendants, each before its children.
func (o *object) all() iter.Seq[*object] { return func(yield func(*object) bool) { o.walk(yield) } }

func (o *object) walk(yield func(*object) bool) bool {
	return yield(o) && !slices.ContainsFunc(o.children, func(c *object) bool { return !c.walk(yield) })
}

// reason drops from an error the path and property that its place makes plain.
func reason(desc, path, name string) string {
	for _, prefix := range []string{path + ": ", "property \"" + name + "\": ", name + ": "} {
		desc = strings.TrimPrefix(desc, prefix)
	}
	return cmp.Or(desc, "no reason given")
}

// compareNames orders device[2] before device[10].
func compareNames(a, b string) int {
	stemA, indexA, _ := strings.Cut(a, "[")
	stemB, indexB, _ := strings.Cut(b, "[")
	return cmp.Or(
		cmp.Compare(strings.ToLower(stemA), strings.ToLower(stemB)),
		cmp.Compare(len(indexA), len(indexB)),
		cmp.Compare(a, b),
	)
}

