// Package query matches the words of a search against names and values.
package query

import (
	"slices"
	"strings"

	"github.com/kin/kin/visit"
)

// Words are those of a search that are still to be found, in lower case.
type Words []string

// Parse splits a search at white space.
func Parse(text string) Words { return strings.Fields(strings.ToLower(text)) }

// Without returns the words that are not part of text, in any case.
func (w Words) Without(text string) Words {
	if len(w) == 0 {
		return w
	}
	text = strings.ToLower(text)
	found := func(word string) bool { return strings.Contains(text, word) }
	if !slices.ContainsFunc(w, found) {
		return w
	}
	return slices.DeleteFunc(slices.Clone(w), found)
}

// WithoutValue returns the words that are in none of the scalars and keys of n,
// and an excerpt of the first of those that holds any.
func (w Words) WithoutValue(n *visit.Node) (rest Words, excerpt string) {
	s := scan{rest: w}
	s.value(n)
	return s.rest, s.excerpt
}

type scan struct {
	rest    Words
	excerpt string
}

func (s *scan) value(n *visit.Node) {
	s.text(n.Text)
	for i := range n.Items {
		s.value(&n.Items[i])
	}
	for i := range n.Members {
		s.text(n.Members[i].Name)
		s.value(&n.Members[i].Value)
	}
}

func (s *scan) text(text string) {
	rest := s.rest.Without(text)
	if len(rest) < len(s.rest) && s.excerpt == "" {
		i := slices.IndexFunc(s.rest, func(word string) bool { return !slices.Contains(rest, word) })
		s.excerpt = around(text, s.rest[i])
	}
	s.rest = rest
}

// around cuts a long text down to the neighbourhood of a word in it.
func around(text, word string) string {
	const lead, length = 12, 80 // in characters
	lower, _, _ := strings.Cut(strings.ToLower(text), word)
	runes := []rune(text) // ToLower keeps the number of characters, though not of bytes
	if len(runes) <= length {
		return text
	}
	start := max(0, len([]rune(lower))-lead)
	end := min(len(runes), start+length)
	excerpt := string(runes[start:end])
	if start > 0 {
		excerpt = "…" + excerpt
	}
	if end < len(runes) {
		excerpt += "…"
	}
	return excerpt
}
