// Package diagram_test has Graphviz draw the diagrams of package inspect.
package diagram_test

import (
	"encoding/xml"
	"os/exec"
	"strings"
	"testing"

	"github.com/kin/kin/inspect"
)

func TestNamesAreDrawnAsTheyAre(t *testing.T) {
	names := []string{`a"b`, `back\`, `\N\G\l`, "&lt;b&gt;", "<b>x</b>", `"] x -> y ["`, "{a|b}", "größe[0]", "node"}
	var g inspect.Graph
	for i, name := range names {
		g.Nodes = append(g.Nodes, inspect.Node{ID: name, Name: name, Detail: name, Abstract: i%2 == 0})
		g.Edges = append(g.Edges, inspect.Edge{From: names[0], To: name, Kind: inspect.EdgeKind(i % 4), Label: name})
	}
	cmd := exec.CommandContext(t.Context(), "dot", "-Tsvg")
	cmd.Stdin = strings.NewReader(g.DOT())
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("dot: %v\n%s", err, g.DOT())
	}
	var svg struct {
		Texts []string `xml:"g>g>text"`
	}
	if err := xml.Unmarshal(out, &svg); err != nil {
		t.Fatal(err)
	}
	drawn := make(map[string]int)
	for _, text := range svg.Texts {
		drawn[text]++
	}
	for _, name := range names {
		if drawn[name] != 3 {
			t.Errorf("%q is drawn %d times, want 3; the texts are %q", name, drawn[name], svg.Texts)
		}
	}
}
