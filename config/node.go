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

// A memberSet builds a map's members and finds them by name.
type memberSet struct {
	list  []visit.Member
	index map[string]int // made once a search would be slow
}

func (s *memberSet) find(name string) *visit.Member {
	if s.index != nil {
		if i, ok := s.index[name]; ok {
			return &s.list[i]
		}
		return nil
	}
	for i := range s.list {
		if s.list[i].Name == name {
			return &s.list[i]
		}
	}
	return nil
}

func (s *memberSet) add(m visit.Member) {
	s.list = append(s.list, m)
	if s.index == nil && len(s.list) > 16 {
		s.index = make(map[string]int, cap(s.list))
	}
	for i := len(s.index); s.index != nil && i < len(s.list); i++ {
		s.index[s.list[i].Name] = i
	}
}

func (s *memberSet) names(yield func(string) bool) {
	for i := range s.list {
		if !yield(s.list[i].Name) {
			return
		}
	}
}

// mentions reports whether n has a member of that name at any depth.
func mentions(n *visit.Node, key string) bool {
	return !each(n, func(n *visit.Node) bool { return n.Get(key) == nil })
}

// indexOf returns the members of n, which may be nil, for lookup.
func indexOf(n *visit.Node) (set memberSet) {
	if n != nil {
		for _, m := range n.Members {
			set.add(m)
		}
	}
	return set
}

func (s *memberSet) value(name string) *visit.Node {
	if m := s.find(name); m != nil {
		return &m.Value
	}
	return nil
}

// each calls f for n and for every value within it, until f returns false.
func each(n *visit.Node, f func(*visit.Node) bool) bool {
	ok := f(n)
	for i := 0; ok && i < len(n.Items); i++ {
		ok = each(&n.Items[i], f)
	}
	for i := 0; ok && i < len(n.Members); i++ {
		ok = each(&n.Members[i].Value, f)
	}
	return ok
}
