package cli

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kin/kin/inspect"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit/jsonvisit"
)

func newTreeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree [PATH]",
		Short: "Show the objects at and below a path",
		Long: `Show the objects at and below a path, which is the root by default.

A path that starts with / is absolute. Any other is partial, and must match one
object. A property that cannot be read is marked, and the walk goes on.`,
		Example: `  kin tree --connect unix:kin.sock
  kin tree /objects --values --depth 1
  kin tree --class device
  kin tree --dot | dot -Tsvg > tree.svg`,
		Args:              arguments("[PATH]"),
		ValidArgsFunction: completeArguments(completePath),
	}
	values := cmd.Flags().BoolP("values", "v", false, "show the values of properties")
	depth := cmd.Flags().IntP("depth", "d", 0, "show at most `N` levels below PATH (default all)")
	class := cmd.Flags().String("class", "", "show only objects of this `class` or interface, and the way to them")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("class", completeFlag(completeClass)))
	format := addFormatFlags(cmd)
	return remoteCommand(cmd, func(ctx context.Context, r *remote, args []string) error {
		if *depth < 0 {
			return usageErrorf("--depth must not be negative")
		} else if !cmd.Flags().Changed("depth") {
			*depth = anyDepth
		}
		reading := noValues
		if format.diagram() {
			reading = linkValues
		} else if *values {
			reading = allValues
		}
		var wanted map[string]bool
		if *class != "" {
			var err error
			if wanted, err = r.implementers(ctx, *class); err != nil {
				return err
			}
		}
		top, err := r.readPath(ctx, append(args, "/")[0], *depth, reading)
		if err == nil {
			err = r.markHealth(ctx, top)
		}
		if err != nil {
			return err
		}
		if wanted != nil {
			top.prune(wanted)
		}
		switch {
		case format.diagram():
			return format.draw(cmd.OutOrStdout(), top.graph())
		case *format.json:
			return printRawJSON(cmd.OutOrStdout(), top.appendJSON(nil, *values))
		}
		p := newPage(cmd)
		p.object(top, top.path, "", "", *values)
		return p.Flush()
	})
}

// A format is the choice among text, JSON and diagrams.
type format struct{ json, dot, mermaid *bool }

func addFormatFlags(cmd *cobra.Command) format {
	defer cmd.MarkFlagsMutuallyExclusive("json", "dot", "mermaid")
	return format{
		jsonFlag(cmd),
		cmd.Flags().Bool("dot", false, "print a diagram for Graphviz"),
		cmd.Flags().Bool("mermaid", false, "print a Mermaid diagram"),
	}
}

func (f format) diagram() bool { return *f.dot || *f.mermaid }

func (f format) draw(w io.Writer, g *inspect.Graph) error {
	draw := g.DOT
	if *f.mermaid {
		draw = g.Mermaid
	}
	_, err := io.WriteString(w, escapeLines(draw()))
	return err
}

// implementers returns the names of a class and those that derive from it.
func (r *remote) implementers(ctx context.Context, class string) (map[string]bool, error) {
	types, err := ask(ctx, r, qmp.QOMListTypes, qmp.ListTypesArgs{Implements: &class, Abstract: true})
	if err != nil {
		return nil, err
	}
	if len(types) == 0 {
		all, err := r.conn().Types(ctx)
		if err == nil {
			_, err = all.Find(class)
		}
		return map[string]bool{}, err
	}
	names := map[string]bool{}
	for _, t := range types {
		names[t.Name] = true
	}
	return names, nil
}

// prune keeps the objects of the wanted classes and, without their properties,
// their ancestors. It reports whether any is at or below o.
func (o *object) prune(wanted map[string]bool) bool {
	o.children = slices.DeleteFunc(o.children, func(c *object) bool { return !c.prune(wanted) })
	if !wanted[o.class] {
		o.properties, o.omitted = nil, 0
	}
	return wanted[o.class] || len(o.children) > 0
}

func (p *page) object(o *object, title, lead, indent string, values bool) {
	more := ""
	if o.omitted > 0 {
		more = " … " + count(o.omitted, "child", "children")
	}
	heading := []span{{faint, lead}, {bold, title}, {plain, " "}, {cyan, "(" + o.class + ")"}}
	p.line(append(append(heading, healthMarks(o.condition, o.below)...), span{faint, more})...)
	if values {
		rail := indent + "  "
		if len(o.children) > 0 {
			rail = indent + "│ "
		}
		p.values(rail, o.properties)
	}
	for i, child := range o.children {
		lead, below := branch(indent, i == len(o.children)-1)
		p.object(child, child.name, lead, below, values)
	}
}

// values lists properties. On a terminal each is cut to fit its line.
func (p *page) values(indent string, properties []property) {
	for _, prop := range properties {
		if prop.name == "type" {
			continue
		}
		value, sign := prop.show(), " = "
		if strings.HasPrefix(value.text, "→") {
			sign = " "
		}
		if p.columns > 0 {
			value.text = shorten(value.text, max(p.columns-width(indent+prop.name+sign), 20))
		}
		p.line(span{faint, indent}, span{plain, prop.name}, span{faint, sign}, value)
	}
}

// appendJSON does its own nesting, as a tree may be deeper than a visitor allows.
func (o *object) appendJSON(b []byte, values bool) []byte {
	b = append(b, `{"name":`+quoteJSON(o.name)+`,"path":`+quoteJSON(o.path)+`,"type":`+quoteJSON(o.class)...)
	if o.condition != "" {
		b = append(b, `,"condition":`+quoteJSON(o.condition)...)
	}
	if o.below != "" {
		b = append(b, `,"below":`+quoteJSON(o.below)...)
	}
	if values {
		readable, unreadable := o.valueMaps()
		b, _ = jsonvisit.Append(append(b, `,"properties":`...), &readable)
		if unreadable.Members != nil {
			b, _ = jsonvisit.Append(append(b, `,"unreadable":`...), &unreadable)
		}
	}
	if o.omitted > 0 {
		b = append(b, `,"omitted":`+strconv.Itoa(o.omitted)...)
	}
	b = append(b, `,"children":[`...)
	for i, child := range o.children {
		if i > 0 {
			b = append(b, ',')
		}
		b = child.appendJSON(b, values)
	}
	return append(b, "]}"...)
}

func (o *object) graph() *inspect.Graph {
	var g inspect.Graph
	for o := range o.all() {
		g.Nodes = append(g.Nodes, inspect.Node{ID: o.path, Name: o.name, Detail: o.class})
		for _, child := range o.children {
			g.Edges = append(g.Edges, inspect.Edge{From: o.path, To: child.path, Kind: inspect.ChildEdge})
		}
		for _, p := range o.properties {
			for _, target := range p.targets() {
				g.Edges = append(g.Edges, inspect.Edge{From: o.path, To: target, Kind: inspect.LinkEdge, Label: p.name})
			}
		}
	}
	return &g
}
