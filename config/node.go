package config

import (
	"fmt"

	"github.com/kin/kin/visit"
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
