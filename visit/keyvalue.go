package visit

import (
	"fmt"
	"strconv"
	"strings"
)

// maxKeyPart is QEMU's limit on each part of a dotted key.
const maxKeyPart = 127

// ParseKeyValue parses QEMU's dotted syntax, such as
//
//	ram,id=a,size=64M,rules.0.match=x,,y
//
// to a map whose scalars are text in the [KeyValue] dialect. If implied is not
// empty the first item may be a bare value, which is given to that key. Two
// commas in a value are one comma. Of repeated keys the last wins. The indexes
// of a list may come in any order but must run from 0 without a gap.
// Errors quote neither values nor keys, which may be the rest of a secret whose
// comma was not doubled.
func ParseKeyValue(s, implied string) (Node, error) { return parseKeyValue(s, implied, KeyValue) }

func parseKeyValue(s, implied string, d Dialect) (Node, error) {
	var root keyTree
	parts := 0
	for item := 1; s != ""; item++ {
		if d == Person {
			s = strings.TrimLeft(s, " ")
		}
		var key, value string
		switch end := strings.IndexAny(s, "=,"); {
		case end >= 0 && s[end] == '=':
			key = s[:end]
			value, s = cutValue(s[end+1:])
		case item == 1 && implied != "" && end != 0:
			key = implied
			value, s, _ = strings.Cut(s, ",")
		default:
			return Node{}, fmt.Errorf("item %d is not KEY=VALUE (a comma in a value is written twice)", item)
		}
		if err := root.set(key, value, item); err != nil {
			return Node{}, fmt.Errorf("item %d: %w", item, err)
		}
		if parts += strings.Count(key, ".") + 1; parts > MaxTextValues {
			return Node{}, errTextValues
		}
	}
	return root.node(d)
}

// cutValue splits s at the first comma that is not doubled.
func cutValue(s string) (value, rest string) {
	end := 0
	for end < len(s) && (s[end] != ',' || strings.HasPrefix(s[end:], ",,")) {
		if s[end] == ',' {
			end++
		}
		end++
	}
	return strings.ReplaceAll(s[:end], ",,", ","), s[min(end+1, len(s)):]
}

// A keyTree gathers the values under one key.
type keyTree struct {
	item     int // the first that has this key
	scalar   bool
	value    string
	names    []string
	children map[string]*keyTree
}

func (t *keyTree) set(key, value string, item int) error {
	depth := 0
	for part := range strings.SplitSeq(key, ".") {
		if t.scalar {
			return t.errMixed()
		}
		if depth++; depth > MaxDepth {
			return ErrDepth
		}
		if digits, rest := cutDigits(part); digits != "" && rest == "" && depth > 1 {
			if part = strings.TrimLeft(part, "0"); part == "" {
				part = "0"
			}
		} else if !isKeyName(part) {
			return fmt.Errorf("a key is names of up to %d letters, digits, '-' and '_', or indexes, joined by dots", maxKeyPart)
		}
		if t.children == nil {
			t.children = map[string]*keyTree{}
		}
		if t.children[part] == nil {
			t.children[part] = &keyTree{item: item}
			t.names = append(t.names, part)
		}
		t = t.children[part]
	}
	if t.children != nil {
		return t.errMixed()
	}
	t.scalar, t.value = true, value
	return nil
}

func (t *keyTree) errMixed() error {
	return fmt.Errorf("with item %d, it gives one key both a value and members", t.item)
}

func isKeyName(s string) bool {
	for i, c := range []byte(s) {
		if letter := 'a' <= c|0x20 && c|0x20 <= 'z'; !letter && (i == 0 || !isDigit(c) && c != '-' && c != '_') {
			return false
		}
	}
	return s != "" && len(s) <= maxKeyPart
}

func (t *keyTree) node(d Dialect) (Node, error) {
	if t.scalar {
		return Node{Kind: NodeText, Dialect: d, Text: t.value}, nil
	}
	n := Node{Kind: NodeMap, Dialect: d}
	if len(t.names) > 0 && isDigit(t.names[0][0]) {
		n.Kind = NodeList
	}
	for _, key := range t.names {
		if isDigit(key[0]) != (n.Kind == NodeList) {
			return Node{}, fmt.Errorf("item %d: its key has both indexes and names", t.children[key].item)
		}
	}
	for i, key := range t.names {
		if n.Kind == NodeList {
			if key = strconv.Itoa(i); t.children[key] == nil {
				return Node{}, fmt.Errorf("item %d: its list lacks index %d", t.item, i)
			}
		}
		child, err := t.children[key].node(d)
		if err != nil {
			return Node{}, err
		}
		if n.Kind == NodeList {
			n.Items = append(n.Items, child)
		} else {
			n.Members = append(n.Members, Member{Name: key, Value: child})
		}
	}
	return n, nil
}
