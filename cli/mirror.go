package cli

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/visit"
)

// An object is a copy of an object of the server.
type object struct {
	name, path, class string
	condition, below  string     // its own and the worst of its descendants, unless they are ok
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

// targets returns the paths that p links to.
func (p *property) targets() (paths []string) {
	if p.value != nil && qom.RefersTo("link", p.label) {
		for _, n := range append([]visit.Node{*p.value}, p.value.Items...) {
			if n.Text != "" {
				paths = append(paths, n.Text)
			}
		}
	}
	return paths
}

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
