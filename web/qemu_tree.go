package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
)

const (
	surveyLife = 3 * time.Second
	maxSurvey  = 200_000 // objects
)

// A survey is the shape of QEMU's tree at one moment. Plain QMP has no way to
// search, to count or to follow a link backwards but to read it all.
type survey struct {
	objects    []*surveyed // parents before their children
	byPath     map[string]*surveyed
	linkedFrom map[string][]qmp.Link
}

type surveyed struct {
	qmp.Entry
	below []*surveyed
}

// takeSurvey reads the tree with one round trip a level, and one for the links.
func takeSurvey(ctx context.Context, c *qmp.Client) (*survey, error) {
	s := &survey{byPath: map[string]*surveyed{}, linkedFrom: map[string][]qmp.Link{}}
	root := &surveyed{Entry: qmp.Entry{Path: "/", Type: "container"}}
	var links []qmp.PropertyArgs
	for level := []*surveyed{root}; len(level) > 0; {
		var paths []qmp.PathArgs
		for _, o := range level {
			s.byPath[o.Path], paths = o, append(paths, qmp.PathArgs{Path: o.Path})
		}
		if len(s.byPath) > maxSurvey {
			return nil, fmt.Errorf("the tree has more than %d objects", maxSurvey)
		}
		lists, err := callAll(ctx, c, qmp.QOMList, paths, nil)
		if err != nil {
			return nil, err
		}
		var next []*surveyed
		for i, o := range level {
			for _, p := range sortedByName(lists[i]) {
				if class, ok := qom.Labelled("child", p.Type); ok {
					o.below = append(o.below, &surveyed{Entry: qmp.Entry{Name: p.Name, Path: qom.JoinPath(o.Path, p.Name), Type: class}})
				} else if _, ok := qom.Labelled("link", p.Type); ok {
					links = append(links, qmp.PropertyArgs{Path: o.Path, Property: p.Name})
				}
			}
			o.Children, next = len(o.below), append(next, o.below...)
		}
		level = next
	}
	targets, err := callAll(ctx, c, qmp.QOMGet, links, nil)
	if err != nil {
		return nil, err
	}
	for i, to := range targets {
		if to.Text != "" {
			link, from := qmp.Link{From: links[i].Path, Property: links[i].Property, To: to.Text}, s.byPath[links[i].Path]
			from.Links, s.linkedFrom[link.To] = append(from.Links, link), append(s.linkedFrom[link.To], link)
		}
	}
	s.list(root)
	return s, nil
}

func (s *survey) list(o *surveyed) {
	s.objects = append(s.objects, o)
	for _, child := range o.below {
		s.list(child)
	}
}

// sortedByName orders what QEMU lists in hash order.
func sortedByName(props []qmp.PropertyInfo) []qmp.PropertyInfo {
	slices.SortFunc(props, func(a, b qmp.PropertyInfo) int { return qom.CompareNames(a.Name, b.Name) })
	return props
}

// find returns the object at an absolute path, or the only one that a partial
// path ends.
func (s *survey) find(path string) (found *surveyed, _ error) {
	if found = s.byPath[cmp.Or(path, "/")]; found == nil && path[0] != '/' {
		for _, o := range s.objects {
			if strings.HasSuffix(o.Path, "/"+path) {
				if found != nil {
					return nil, fmt.Errorf("path %.200q is ambiguous: %s, %s", path, found.Path, o.Path)
				}
				found = o
			}
		}
	}
	if found == nil {
		return nil, fmt.Errorf("no object at %.200q", path)
	}
	return found, nil
}

func pageOf(objects []*surveyed, offset, limit int) qmp.Page {
	page := qmp.Page{Offset: min(offset, len(objects)), Total: len(objects)}
	for _, o := range objects[page.Offset:min(page.Offset+cmp.Or(limit, qmp.MaxPage), len(objects))] {
		page.Entries = append(page.Entries, o.Entry)
	}
	return page
}

func (q *qemuSource) children(ctx context.Context, args []qmp.ChildrenArgs) ([]qmp.Page, error) {
	s, err := q.survey.get(ctx)
	if err != nil {
		return nil, err
	}
	pages := make([]qmp.Page, len(args))
	for i, a := range args {
		o := s.byPath[a.Path]
		if o != nil && a.From != "" {
			a.Offset = slices.Index(o.below, s.byPath[qom.JoinPath(a.Path, a.From)])
		}
		if o != nil && a.Offset >= 0 {
			pages[i] = pageOf(o.below, a.Offset, a.Limit)
		}
	}
	return pages, nil
}

func (q *qemuSource) search(ctx context.Context, a qmp.SearchArgs) (qmp.Page, error) {
	s, types, err := q.know(ctx)
	if err != nil {
		return qmp.Page{}, err
	}
	top, err := s.find(a.Path)
	if err != nil {
		return qmp.Page{}, err
	}
	text, prefix := strings.ToLower(a.Text), qom.JoinPath(top.Path, "")
	var found []*surveyed
	for _, o := range s.objects {
		if (o == top || strings.HasPrefix(o.Path, prefix)) && (!a.Links || o.Links != nil) &&
			strings.Contains(strings.ToLower(o.Path+"\x00"+o.Type), text) && (a.Type == "" || slices.Contains(types.Ancestry(o.Type), a.Type)) {
			found = append(found, o)
		}
	}
	return pageOf(found, a.Offset, a.Limit), nil
}
