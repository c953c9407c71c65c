package inspect

import (
	"cmp"

	"github.com/kin/kin"
)

// ClassGraph returns the hierarchy of top and the classes below it, with the
// interfaces that they adopt. A nil top stands for the root class, and an
// interface for its adopters.
func ClassGraph(top *kin.Class) *Graph {
	var g Graph
	classes := kin.Classes()
	drawn := make(map[*kin.Class]bool)
	draw := func(c *kin.Class) {
		if drawn[c] {
			return
		}
		drawn[c] = true
		node := Node{ID: c.Name(), Name: c.Name(), Abstract: c.Abstract()}
		if c.IsInterface() {
			node.Detail = "interface"
		}
		g.Nodes = append(g.Nodes, node)
	}
	for _, c := range classes {
		if top != nil && !c.Is(top) {
			continue
		}
		draw(c)
		if parent := c.Parent(); parent != nil && (top == nil || parent.Is(top)) {
			g.Edges = append(g.Edges, Edge{From: parent.Name(), To: c.Name(), Kind: SubclassEdge})
		}
		for _, i := range ownInterfaces(c) {
			draw(i)
			g.Edges = append(g.Edges, Edge{From: i.Name(), To: c.Name(), Kind: InterfaceEdge})
		}
	}
	return &g
}

// TreeGraph returns top, its descendants and their links.
func TreeGraph(top kin.Instance) *Graph {
	var g Graph
	for o := range kin.Walk(top) {
		id := kin.Path(o)
		g.Nodes = append(g.Nodes, Node{ID: id, Name: cmp.Or(kin.Name(o), id), Detail: o.Class().Name()})
		if parent := kin.Parent(o); parent != nil && o != kin.ObjectOf(top) {
			g.Edges = append(g.Edges, Edge{From: kin.Path(parent), To: id, Kind: ChildEdge})
		}
		for _, p := range kin.Properties(o) {
			for _, target := range linkTargets(o, p) {
				g.Edges = append(g.Edges, Edge{From: id, To: kin.Path(target), Kind: LinkEdge, Label: p.Name})
			}
		}
	}
	return &g
}

// linkTargets returns nothing for a property that is not a link, or has gone.
func linkTargets(o *kin.Object, p kin.Property) []*kin.Object {
	if p.Kind != kin.LinkProperty {
		return nil
	}
	value, _ := propertyValue(o, p)
	if target, ok := value.(*kin.Object); ok && target != nil {
		return []*kin.Object{target}
	}
	targets, _ := value.([]*kin.Object)
	return targets
}
