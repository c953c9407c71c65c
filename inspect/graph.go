package inspect

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A Graph is a diagram as plain data, so that it can be filled from any
// source, such as a tree in another process. Names may hold any text: they are
// drawn as they are, cut at 200 characters.
type Graph struct {
	Nodes []Node
	Edges []Edge
}

// A Node is an object, a class or an interface.
type Node struct {
	ID       string // what edges call it, such as a path
	Name     string // the first line of its label
	Detail   string // the second line, if any
	Abstract bool   // drawn dashed
}

// An Edge joins two nodes. An ID that no node has, such as the target of a
// link that leaves a subtree, is drawn as an abstract node of that name.
type Edge struct {
	From, To string
	Kind     EdgeKind
	Label    string
}

// An EdgeKind says what an edge means.
type EdgeKind uint8

// The kinds of edge.
const (
	ChildEdge     EdgeKind = iota // from an object to its child
	LinkEdge                      // from an object to the target of its link
	SubclassEdge                  // from a class to its subclass
	InterfaceEdge                 // from an interface to a class that adopts it
)

var edgeStyles = map[EdgeKind]struct{ dot, mermaid string }{
	ChildEdge:     {"arrowhead=none", "---"},
	LinkEdge:      {"style=dashed, color=steelblue, fontcolor=steelblue, constraint=false", "-.->"},
	SubclassEdge:  {"dir=back, arrowtail=empty", "-->"},
	InterfaceEdge: {"dir=back, arrowtail=empty, style=dashed", "-.->"},
}

// DOT returns the graph in the language of Graphviz.
func (g *Graph) DOT() string {
	nodes, index := g.numbered()
	var b strings.Builder
	b.WriteString("digraph {\n\trankdir=LR\n\tnode [shape=box, fontname=Helvetica]\n\tedge [fontname=Helvetica]\n")
	for i, n := range nodes {
		style := ""
		if n.Abstract {
			style = ", style=dashed"
		}
		fmt.Fprintf(&b, "\tn%d [label=\"%s\"%s]\n", i, n.label(dotText, `\n`), style)
	}
	for _, e := range g.Edges {
		label := ""
		if e.Label != "" {
			label = `label="` + dotText(e.Label) + `", `
		}
		fmt.Fprintf(&b, "\tn%d -> n%d [%s%s]\n", index[e.From], index[e.To], label, edgeStyles[e.Kind].dot)
	}
	b.WriteString("}\n")
	return b.String()
}

// Mermaid returns the graph as a Mermaid flowchart.
func (g *Graph) Mermaid() string {
	nodes, index := g.numbered()
	var b strings.Builder
	b.WriteString("flowchart LR\n\tclassDef abstract stroke-dasharray: 4\n")
	for i, n := range nodes {
		style := ""
		if n.Abstract {
			style = ":::abstract"
		}
		fmt.Fprintf(&b, "\tn%d[\"%s\"]%s\n", i, n.label(mermaidText, "<br>"), style)
	}
	for _, e := range g.Edges {
		label := ""
		if e.Label != "" {
			label = `|"` + mermaidText(e.Label) + `"|`
		}
		fmt.Fprintf(&b, "\tn%d %s%s n%d\n", index[e.From], edgeStyles[e.Kind].mermaid, label, index[e.To])
	}
	return b.String()
}

// numbered returns the nodes to draw and their positions by ID. Output names
// nodes by position, so that an ID never needs escaping.
func (g *Graph) numbered() (nodes []Node, index map[string]int) {
	index = make(map[string]int, len(g.Nodes))
	add := func(n Node) {
		if _, ok := index[n.ID]; !ok {
			index[n.ID] = len(nodes)
			nodes = append(nodes, n)
		}
	}
	for _, n := range g.Nodes {
		add(n)
	}
	for _, e := range g.Edges {
		add(Node{ID: e.From, Name: e.From, Abstract: true})
		add(Node{ID: e.To, Name: e.To, Abstract: true})
	}
	return nodes, index
}

func (n Node) label(escape func(string) string, newline string) string {
	if n.Detail == "" {
		return escape(n.Name)
	}
	return escape(n.Name) + newline + escape(n.Detail)
}

const maxTextRunes = 200

// clip cuts s to maxTextRunes characters and marks the cut.
func clip(s string) string {
	count := 0
	for i := range s {
		if count++; count > maxTextRunes {
			return s[:i] + "..."
		}
	}
	return s
}

// printable spells out the characters of s that would not show as themselves.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Graphviz reads backslash sequences and HTML entities even inside quotes.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func dotText(s string) string { return dotEscapes.Replace(printable(clip(s))) }

// mermaidText writes punctuation as entity codes, since Mermaid looks for HTML,
// Markdown, icons and mathematics even inside quotes.
func mermaidText(s string) string {
	if s == "" {
		return "#32;" // empty quotes do not parse
	}
	var b strings.Builder
	s = printable(clip(s))
	for i, r := range s {
		midWord := i > 0 && i+1 < len(s) && s[i-1] != ' ' && s[i+1] != ' '
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '/' || midWord && (r == '-' || r == ' ') {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
