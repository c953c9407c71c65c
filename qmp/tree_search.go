package qmp

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/query"
)

func (t tree) search(ctx context.Context, a SearchArgs) (Page, error) {
	top, err := t.acquire(cmp.Or(a.Path, "/"), GenericError)
	if err != nil {
		return Page{}, err
	}
	defer top.Release()
	var class *kin.Class
	if a.Type != "" {
		if class, err = lookupClass(a.Type); err != nil {
			return Page{}, err
		}
	}
	names := nameSearch{words: query.Parse(a.Text)}
	var found []*kin.Object
	matches := map[*kin.Object][]Match{}
	for o := range kin.Walk(top) {
		if err := ctx.Err(); err != nil {
			return Page{}, err
		}
		if class != nil && !o.Class().Is(class) || a.Links && linksOf(o, kin.Properties(o)) == nil {
			continue
		}
		if rest := names.without(o); len(rest) > 0 {
			if !a.Values {
				continue
			}
			inValues := matchValues(o, rest)
			if inValues == nil {
				continue
			}
			matches[o] = inValues
		}
		found = append(found, o)
	}
	return pageOf(top, found, a.Offset, a.Limit, func(o *kin.Object, e *Entry) {
		e.Matches = matches[o]
		if a.Links {
			e.Links = linksOf(o, kin.Properties(o))
		}
	}), nil
}

// A nameSearch looks for words in the paths and classes of objects. Siblings mostly
// come in a row and share a class, so then only each one's own name is read.
type nameSearch struct {
	words query.Words

	parent *kin.Object
	class  *kin.Class
	rest   query.Words // in neither that parent's path nor that class's name
}

// without returns the words that are in neither the path nor the class of o.
func (s *nameSearch) without(o *kin.Object) query.Words {
	if len(s.words) == 0 {
		return nil
	}
	if parent := kin.Parent(o); parent != s.parent || o.Class() != s.class {
		s.parent, s.class, s.rest = parent, o.Class(), s.words.Without(o.Class().Name())
		if parent != nil {
			s.rest = s.rest.Without(kin.Path(parent))
		}
	}
	if slices.ContainsFunc(s.rest, func(word string) bool { return strings.Contains(word, "/") }) {
		return s.rest.Without(kin.Path(o))
	}
	return s.rest.Without(kin.Name(o))
}

// matchValues returns where the values of o hold the words, or nil unless they
// hold them all. It reads them as a client does, and so never sees a secret.
func matchValues(o *kin.Object, words query.Words) (matches []Match) {
	if !kin.TryRetain(o) {
		return nil
	}
	defer o.Release()
	for _, p := range kin.Properties(o) {
		if p.Type == nil || p.Secret { // links and children have no Type
			continue
		}
		value, err := peekProperty(o, p.Name)
		if err != nil {
			continue
		}
		var excerpt string
		if words, excerpt = words.WithoutValue(value); excerpt != "" {
			matches = append(matches, Match{p.Name, excerpt})
		}
		if len(words) == 0 {
			return matches
		}
	}
	return nil
}
