package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
)

// canonical returns the canonical path of the object that path leads to.
func (r *remote) canonical(ctx context.Context, path string) (string, error) {
	if path == "/" {
		return path, nil
	}
	if r.isKin() {
		page, err := ask(ctx, r, qmp.Search, qmp.SearchArgs{Path: path, Limit: 1})
		if err != nil || len(page.Entries) == 0 {
			return path, err
		}
		return page.Entries[0].Path, nil
	}
	if _, err := ask(ctx, r, qmp.QOMList, qmp.PathArgs{Path: path}); err != nil {
		return "", err
	}
	names := strings.FieldsFunc(path, func(c rune) bool { return c == '/' })
	if len(names) == 0 {
		return "/", nil
	}
	// The value of a child or link is a canonical path, so ask the last holder.
	starts := []string{"/"}
	if path[0] != '/' {
		root, err := r.readTree(ctx, "/", anyDepth, noValues)
		if err != nil {
			return "", err
		}
		starts = nil
		for o := range root.all() {
			if slices.ContainsFunc(o.children, func(c *object) bool { return c.name == names[0] }) ||
				slices.ContainsFunc(o.properties, func(p property) bool { return p.name == names[0] && refersTo("link", p.label) }) {
				starts = append(starts, o.path)
			}
		}
	}
	last := len(names) - 1
	for _, start := range starts {
		holder := qom.JoinPath(start, strings.Join(names[:last], "/"))
		found, err := ask(ctx, r, qmp.QOMGet, qmp.PropertyArgs{Path: holder, Property: names[last]})
		if found.Text != "" || err != nil && !refused(err) {
			return found.Text, err
		}
	}
	return path, nil // a link to an object that is in no tree
}
