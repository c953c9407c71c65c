package qom

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kin/kin/internal/query"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

// valuesLife is long, as reading every value takes a command for each.
const valuesLife = 15 * time.Second

type value struct {
	property string
	node     visit.Node
}

// readValues returns by path the values that can be searched.
func (q *qemuSource) readValues(ctx context.Context) (map[string][]value, error) {
	s, err := q.survey.Get(ctx)
	if err != nil {
		return nil, err
	}
	var reads []qmp.PropertyArgs
	for _, o := range s.objects {
		for _, name := range o.valueNames {
			if name != "type" && !IsSecret(o.Type, name) {
				reads = append(reads, qmp.PropertyArgs{Path: o.Path, Property: name})
			}
		}
	}
	nodes, err := callAll(ctx, q.c, qmp.QOMGet, reads, nil)
	values := map[string][]value{}
	for i, n := range nodes {
		values[reads[i].Path] = append(values[reads[i].Path], value{reads[i].Property, n})
	}
	return values, err
}

// ofType returns a test of whether a class is, derives from or implements another.
func (q *qemuSource) ofType(ctx context.Context, base string) (func(class string) bool, error) {
	if base == "" {
		return func(string) bool { return true }, nil
	}
	types, err := q.types.Get(ctx)
	if err != nil {
		return nil, err
	}
	implementers, err := q.implementers.Get(ctx)
	return func(class string) bool {
		return slices.Contains(types.Ancestry(class), base) || slices.Contains(implementers[base], class)
	}, err
}

func (q *qemuSource) Search(ctx context.Context, a qmp.SearchArgs) (qmp.Page, error) {
	s, err := q.survey.Get(ctx)
	if err != nil {
		return qmp.Page{}, err
	}
	top, err := q.Canonical(ctx, cmp.Or(a.Path, "/"))
	if err != nil {
		return qmp.Page{}, err
	}
	wanted, err := q.ofType(ctx, a.Type)
	if err != nil {
		return qmp.Page{}, err
	}
	words, prefix := query.Parse(a.Text), JoinPath(top, "")
	var values map[string][]value
	if a.Values && len(words) > 0 {
		if values, err = q.values.Get(ctx); err != nil {
			return qmp.Page{}, err
		}
	}
	var found []*surveyed
	for _, o := range s.objects {
		if o.Path != top && !strings.HasPrefix(o.Path, prefix) || a.Links && o.Links == nil || !wanted(o.Type) {
			continue
		}
		e, rest := o.Entry, words.Without(o.Type).Without(o.Path)
		for _, v := range values[o.Path] {
			var excerpt string
			if rest, excerpt = rest.WithoutValue(&v.node); excerpt != "" {
				e.Matches = append(e.Matches, qmp.Match{Property: v.property, Excerpt: excerpt})
			}
		}
		if len(rest) == 0 {
			found = append(found, &surveyed{Entry: e})
		}
	}
	return pageOf(found, a.Offset, a.Limit), nil
}
