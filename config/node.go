package config

import (
	"fmt"

	"go.yaml.in/yaml/v4"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

func text(s string) visit.Node            { return visit.Node{Kind: visit.NodeString, Text: s} }
func boolean(b bool) visit.Node           { return visit.Node{Kind: visit.NodeBool, Bool: b} }
func list(items ...visit.Node) visit.Node { return visit.Node{Kind: visit.NodeList, Items: items} }

func number[T int | int64 | uint64](n T) visit.Node {
	return visit.Node{Kind: visit.NodeNumber, Text: fmt.Sprint(n)}
}

func texts(names ...string) visit.Node {
	n := list()
	for _, name := range names {
		n.Items = append(n.Items, text(name))
	}
	return n
}

func object(members ...visit.Member) visit.Node {
	return visit.Node{Kind: visit.NodeMap, Members: members}
}

func member(name string, value visit.Node) visit.Member {
	return visit.Member{Name: name, Value: value}
}

func put(n *visit.Node, name string, value visit.Node) {
	n.Members = append(n.Members, member(name, value))
}

func marshalJSON(n *visit.Node) ([]byte, error) {
	data, err := jsonvisit.Append(nil, n)
	if err == nil {
		data, err = jsonvisit.Indent(data)
	}
	return append(data, '\n'), err
}

func marshalYAML(n *visit.Node) ([]byte, error) {
	return yaml.Dump(yamlNode(n), yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
}

func yamlNode(n *visit.Node) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch n.Kind {
	case visit.NodeNull:
		y.Value = "null"
	case visit.NodeBool:
		y.Value = fmt.Sprint(n.Bool)
	case visit.NodeString:
		// The library quotes what it would itself read as something else.
		y.Tag = "!!str"
		if plain := (visit.Node{Kind: visit.NodeText, Text: n.Text}); plain.Typed().Kind != visit.NodeString || n.Text == "<<" || printable(n.Text) != n.Text {
			y.Style = yaml.DoubleQuotedStyle
		}
	case visit.NodeList:
		y.Kind = yaml.SequenceNode
		for i := range n.Items {
			y.Content = append(y.Content, yamlNode(&n.Items[i]))
		}
	case visit.NodeMap:
		if y.Kind = yaml.MappingNode; referenceIn(n) != nil {
			y.Style = yaml.FlowStyle
		}
		for _, m := range n.Members {
			y.Content = append(y.Content, yamlNode(new(text(m.Name))), yamlNode(&m.Value))
		}
	}
	return y
}
