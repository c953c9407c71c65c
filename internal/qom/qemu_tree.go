package qom

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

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
	below      []*surveyed
	valueNames []string // of the properties that are neither children nor links
}

// takeSurvey reads the tree with one round trip a level, and one for the links.
func (q *qemuSource) takeSurvey(ctx context.Context) (*survey, error) {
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
		lists, err := callAll(ctx, q.c, qmp.QOMList, paths, nil)
		if err != nil {
			return nil, err
		}
		var next []*surveyed
		for i, o := range level {
			for _, p := range sortedByName(lists[i]) {
				if class, ok := Labelled("child", p.Type); ok {
					o.below = append(o.below, &surveyed{Entry: qmp.Entry{Name: p.Name, Path: JoinPath(o.Path, p.Name), Type: class}})
				} else if _, ok := Labelled("link", p.Type); ok {
					links = append(links, qmp.PropertyArgs{Path: o.Path, Property: p.Name})
				} else {
					o.valueNames = append(o.valueNames, p.Name)
				}
			}
			o.Children, next = len(o.below), append(next, o.below...)
		}
		level = next
	}
	targets, err := callAll(ctx, q.c, qmp.QOMGet, links, nil)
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
	slices.SortFunc(props, func(a, b qmp.PropertyInfo) int { return CompareNames(a.Name, b.Name) })
	return props
}

// Canonical leaves the rules for paths to QEMU. It has no command that gives a
// canonical path, but that is the value of a child or link, so this reads the
// last name of the path from its holder.
func (q *qemuSource) Canonical(ctx context.Context, path string) (string, error) {
	if path == "/" {
		return path, nil
	}
	if _, err := call(ctx, q.c, qmp.QOMList, qmp.PathArgs{Path: path}); err != nil {
		return "", err
	}
	names := strings.FieldsFunc(path, func(c rune) bool { return c == '/' })
	if len(names) == 0 {
		return "/", nil
	}
	starts := []string{"/"}
	if path[0] != '/' {
		s, err := q.survey.Get(ctx)
		if err != nil {
			return "", err
		}
		starts = s.holdersOf(names[0])
	}
	last := len(names) - 1
	for _, start := range starts {
		holder := JoinPath(start, strings.Join(names[:last], "/"))
		found, err := call(ctx, q.c, qmp.QOMGet, qmp.PropertyArgs{Path: holder, Property: names[last]})
		if found.Text != "" || err != nil && !IsRefusal(err) {
			return found.Text, err
		}
	}
	return path, nil // a link to an object that is in no tree
}

// holdersOf returns the paths of the objects that have a child or link of that name.
func (s *survey) holdersOf(name string) (paths []string) {
	for _, o := range s.objects {
		if s.byPath[JoinPath(o.Path, name)] != nil || slices.ContainsFunc(o.Links, func(l qmp.Link) bool { return l.Property == name }) {
			paths = append(paths, o.Path)
		}
	}
	return paths
}

func pageOf(objects []*surveyed, offset, limit int) qmp.Page {
	page := qmp.Page{Offset: min(offset, len(objects)), Total: len(objects)}
	for _, o := range objects[page.Offset:min(page.Offset+cmp.Or(limit, qmp.MaxPage), len(objects))] {
		page.Entries = append(page.Entries, o.Entry)
	}
	return page
}

func (q *qemuSource) Children(ctx context.Context, args []qmp.ChildrenArgs) ([]qmp.Page, error) {
	s, err := q.survey.Get(ctx)
	if err != nil {
		return nil, err
	}
	pages := make([]qmp.Page, len(args))
	for i, a := range args {
		o := s.byPath[a.Path]
		if o != nil && a.From != "" {
			a.Offset = slices.Index(o.below, s.byPath[JoinPath(a.Path, a.From)])
		}
		if o != nil && a.Offset >= 0 {
			pages[i] = pageOf(o.below, a.Offset, a.Limit)
		}
	}
	return pages, nil
}
