package config

import (
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/visit"
)

// A class is a kin class as documents see it.
type class struct {
	*kin.Class
	byName  map[string]*kin.Property
	keys    []*kin.Property // those that a document may give
	unasked []*kin.Property // those that matter even if it does not

	usesParent bool
}

func describeClass(c *kin.Class) *class {
	d := &class{Class: c, byName: map[string]*kin.Property{}}
	for _, p := range c.Properties() {
		d.usesParent = d.usesParent || p.Parent
		if d.byName[p.Name] = &p; p.ReadOnly && !p.Embedded {
			continue
		}
		if d.keys = append(d.keys, &p); p.Embedded || required(&p) || settableByHand(&p) {
			d.unasked = append(d.unasked, &p)
		}
	}
	return d
}

// countKeys returns the most keys that the spec of the mapping n will have.
// Those that n leaves out matter only to a running tree.
func (c *class) countKeys(n *visit.Node, running bool) int {
	count := 0
	for i := range n.Members {
		if c.byName[n.Members[i].Name] != nil {
			count++
		}
	}
	for _, p := range c.unasked {
		if running && n.Get(p.Name) == nil {
			count++
		}
	}
	return count
}

func (c *class) holdsSecret() bool {
	return slices.ContainsFunc(c.keys, func(p *kin.Property) bool { return !isSlot(p) && partOf(&p.Field).holdsSecret() })
}

// classes remembers descriptions for one operation, as classes change at run time.
type classes map[*kin.Class]*class

func (cs classes) describe(c *kin.Class) *class {
	if cs[c] == nil {
		cs[c] = describeClass(c)
	}
	return cs[c]
}

func required(p *kin.Property) bool { return p.Required && !p.HasDefault }

// settableByHand leaves out aliases, whose targets speak for them.
func settableByHand(p *kin.Property) bool { return p.Live && p.Kind != kin.AliasProperty }

func isSlot(p *kin.Property) bool { return p.Target != nil }

// slotOf returns the name of the property that a child of this name would fill.
func slotOf(child string) string {
	name, _, _ := strings.Cut(child, "[")
	return name
}
