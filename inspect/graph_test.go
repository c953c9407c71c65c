package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kin/kin/inspect"
)

func ExampleGraph() {
	g := inspect.Graph{
		Nodes: []inspect.Node{
			{ID: "/soc", Name: "soc"},
			{ID: "/soc/uart", Name: "uart", Detail: "pl011"},
		},
		Edges: []inspect.Edge{
			{From: "/soc", To: "/soc/uart", Kind: inspect.ChildEdge},
			{From: "/soc/uart", To: "/console", Kind: inspect.LinkEdge, Label: "chardev"},
		},
	}
	fmt.Print(g.Mermaid())
	// Output:
	// flowchart LR
	// 	classDef abstract stroke-dasharray: 4
	// 	n0["soc"]
	// 	n1["uart<br>pl011"]
	// 	n2["/console"]:::abstract
	// 	n0 --- n1
	// 	n1 -.->|"chardev"| n2
}

func TestGraphKeepsNamesText(t *testing.T) {
	g := inspect.Graph{Nodes: []inspect.Node{{ID: `"`, Name: "a\"]\n<b>&lt;\\N", Detail: strings.Repeat("é", 1000)}}}
	for got, want := range map[string]string{
		g.DOT():     `n0 [label="a\"]\\n<b>&amp;lt;\\N\n` + strings.Repeat("é", 200) + `..."]`,
		g.Mermaid(): `n0["a#34;#93;#92;n#60;b#62;#38;lt#59;#92;N<br>`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got\n%s\nwant it to hold %s", got, want)
		}
	}
}
