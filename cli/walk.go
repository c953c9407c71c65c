package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

// An object is a copy of an object of the server.
type object struct {
	name, path, class string
	properties        []property // without its children
	children          []*object
	omitted           int  // children beyond the depth that was read
	gone              bool // it was removed during the walk
}

// A property has a value, or a reason why it has none, or was not read.
type property struct {
	name, label string
	value       *visit.Node
	unreadable  string
}

// labelled returns T if label is kind<T>.
func labelled(kind, label string) (string, bool) {
	if len(label) < len(kind)+2 || !strings.HasPrefix(label, kind) || label[len(kind)] != '<' {
		return "", false
	}
	return strings.CutSuffix(label[len(kind)+1:], ">")
}

// refersTo reports whether label is kind<T> or a list of those.
func refersTo(kind, label string) bool {
	if item, ok := labelled("list", label); ok {
		label = item
	}
	_, ok := labelled(kind, label)
	return ok
}

// telling reports whether p says more than the object's class and children do.
func (p *property) telling() bool { return p.name != "type" && !refersTo("child", p.label) }

// targets returns the paths that p links to.
func (p *property) targets() (paths []string) {
	if p.value != nil && refersTo("link", p.label) {
		for _, n := range append([]visit.Node{*p.value}, p.value.Items...) {
			if n.Text != "" {
				paths = append(paths, n.Text)
			}
		}
	}
	return paths
}

func joinPath(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }

// all yields o and its descendants, each before its children.
func (o *object) all() iter.Seq[*object] { return func(yield func(*object) bool) { o.walk(yield) } }

func (o *object) walk(yield func(*object) bool) bool {
	return yield(o) && !slices.ContainsFunc(o.children, func(c *object) bool { return !c.walk(yield) })
}

// A reading says which values a walk reads.
type reading int

const (
	noValues reading = iota
	linkValues
	allValues
)

const anyDepth = -1

type walker struct {
	pipeline
	reading reading
}

// readTree copies the object at a canonical path and that many levels below it.
// The tree may change meanwhile: what has gone is left out.
func (r *remote) readTree(ctx context.Context, path string, depth int, values reading) (*object, error) {
	w := &walker{pipeline{remote: r}, values}
	top := &object{name: cmp.Or(path[strings.LastIndexByte(path, '/')+1:], "/"), path: path}
	enqueue(&w.pipeline, qmp.QOMGet, qmp.PropertyArgs{Path: path, Property: "type"}, func(class visit.Node, refusal *qmp.Error) error {
		if top.class = class.Text; refusal != nil {
			return refusal
		}
		return nil
	})
	w.visit(top, depth)
	if err := w.drain(ctx); err != nil {
		return nil, err
	}
	for o := range top.all() {
		o.children = slices.DeleteFunc(o.children, func(c *object) bool { return c.gone })
		if !r.isKin() { // QEMU lists in the order of a hash table
			slices.SortFunc(o.children, func(a, b *object) int { return compareNames(a.name, b.name) })
			slices.SortFunc(o.properties, func(a, b property) int { return compareNames(a.name, b.name) })
		}
	}
	return top, nil
}

func (w *walker) visit(o *object, depth int) {
	if w.reading == allValues && w.remote.isKin() {
		enqueue(&w.pipeline, qmp.QOMListGet, qmp.ListGetArgs{Paths: []string{o.path}}, func(lists []qmp.PropertyValues, refusal *qmp.Error) error {
			for _, list := range lists {
				for _, p := range list.Properties {
					w.found(o, depth, property{name: p.Name, label: p.Type, value: p.Value})
				}
			}
			return w.listed(o, refusal)
		})
		return
	}
	enqueue(&w.pipeline, qmp.QOMList, qmp.PathArgs{Path: o.path}, func(list []qmp.PropertyInfo, refusal *qmp.Error) error {
		for _, p := range list {
			w.found(o, depth, property{name: p.Name, label: p.Type})
		}
		return w.listed(o, refusal)
	})
}

func (w *walker) found(o *object, depth int, p property) {
	switch class, isChild := labelled("child", p.label); {
	case !isChild:
		o.properties = append(o.properties, p)
	case depth == 0:
		o.omitted++
	default:
		child := &object{name: p.name, path: joinPath(o.path, p.name), class: class}
		o.children = append(o.children, child)
		w.visit(child, depth-1)
	}
}

// listed asks for the values that the list lacks. From qom-list-get those are
// the unreadable ones, and the refusal gives the reason.
func (w *walker) listed(o *object, refusal *qmp.Error) error {
	if refusal != nil {
		if o.gone = errors.Is(refusal, qmp.DeviceNotFound); !o.gone {
			return refusal
		}
	}
	for i := range o.properties {
		p := &o.properties[i]
		if p.value != nil || w.reading == noValues || w.reading == linkValues && !refersTo("link", p.label) {
			continue
		}
		enqueue(&w.pipeline, qmp.QOMGet, qmp.PropertyArgs{Path: o.path, Property: p.name}, func(value visit.Node, refusal *qmp.Error) error {
			if refusal != nil {
				p.unreadable = reason(refusal.Desc, o.path, p.name)
			} else {
				p.value = &value
			}
			return nil
		})
	}
	return nil
}

// reason drops from an error the path and property that its place makes plain.
func reason(desc, path, name string) string {
	for _, prefix := range []string{path + ": ", "property \"" + name + "\": ", name + ": "} {
		desc = strings.TrimPrefix(desc, prefix)
	}
	return cmp.Or(desc, "no reason given")
}

// compareNames orders device[2] before device[10].
func compareNames(a, b string) int {
	stemA, indexA, _ := strings.Cut(a, "[")
	stemB, indexB, _ := strings.Cut(b, "[")
	return cmp.Or(
		cmp.Compare(strings.ToLower(stemA), strings.ToLower(stemB)),
		cmp.Compare(len(indexA), len(indexB)),
		cmp.Compare(a, b),
	)
}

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
		holder := joinPath(start, strings.Join(names[:last], "/"))
		found, err := ask(ctx, r, qmp.QOMGet, qmp.PropertyArgs{Path: holder, Property: names[last]})
		if found.Text != "" || err != nil && !refused(err) {
			return found.Text, err
		}
	}
	return path, nil // a link to an object that is in no tree
}

// readPath is readTree for a path as a user gives it.
func (r *remote) readPath(ctx context.Context, path string, depth int, values reading) (*object, error) {
	defer progress(r.cmd.ErrOrStderr(), "reading "+path)()
	path, err := r.canonical(ctx, path)
	if err != nil {
		return nil, err
	}
	return r.readTree(ctx, path, depth, values)
}

func refused(err error) bool {
	_, ok := errors.AsType[*qmp.Error](err)
	return ok
}
