// Package qomtext turns what a person typed into JSON values for a server, such
// as QEMU, that describes a property only by a label.
package qomtext

import (
	"slices"
	"strings"

	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// Parse reads text, as [visit.Text] does, for a property with that label.
// Unless the label names a string, text that begins with a bracket or a brace
// is JSON.
func Parse(label, text string) (visit.Node, error) {
	if trimmed := strings.TrimSpace(text); !isString(label) && strings.IndexAny(trimmed, "[{") == 0 {
		return jsonvisit.Parse([]byte(text))
	}
	return Convert(label, visit.Node{Kind: visit.NodeText, Dialect: visit.Person, Text: text})
}

// Convert gives a type to the untyped text in n, such as a value from
// [visit.ParseKeyValue]. A label says nothing of the members of a list or
// struct, so those are taken for what they look like.
func Convert(label string, n visit.Node) (visit.Node, error) {
	switch {
	case n.Kind != visit.NodeText:
		return guess(n), nil
	case label == "bool":
		return read[bool](n)
	case label == "size":
		return read[visit.Size](n)
	case label == "number", label == "double":
		return read[float64](n)
	case isInteger(label):
		return readInteger(n)
	}
	return visit.Node{Kind: visit.NodeString, Text: n.Text}, nil // a string, a path or an enum
}

func isString(label string) bool {
	return label == "str" || label == "string" || strings.HasPrefix(label, "link<")
}

func isInteger(label string) bool {
	bits, ok := strings.CutPrefix(strings.TrimSuffix(strings.TrimPrefix(label, "u"), "_t"), "int")
	return ok && slices.Contains([]string{"", "8", "16", "32", "64"}, bits)
}

// readInteger also takes a size, as QEMU labels some of those "int".
func readInteger(n visit.Node) (visit.Node, error) {
	signed, err := read[int64](n)
	if err == nil {
		return signed, nil
	}
	if unsigned, err := read[uint64](n); err == nil {
		return unsigned, nil
	}
	if size, err := read[visit.Size](n); err == nil {
		return size, nil
	}
	return visit.Node{}, err
}

func read[T any](n visit.Node) (visit.Node, error) {
	var x T
	if err := visit.Value(visit.NewReader(&n), &x); err != nil {
		return visit.Node{}, err
	}
	return visit.NodeOf(x)
}

func guess(n visit.Node) visit.Node {
	if n.Kind == visit.NodeText {
		if number, err := readInteger(n); err == nil {
			return number
		}
		if slices.Contains([]string{"on", "off", "true", "false"}, n.Text) {
			return visit.Node{Kind: visit.NodeBool, Bool: n.Text == "on" || n.Text == "true"}
		}
		return visit.Node{Kind: visit.NodeString, Text: n.Text}
	}
	n.Items, n.Members = slices.Clone(n.Items), slices.Clone(n.Members)
	for i := range n.Items {
		n.Items[i] = guess(n.Items[i])
	}
	for i := range n.Members {
		n.Members[i].Value = guess(n.Members[i].Value)
	}
	return n
}
