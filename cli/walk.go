package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kin/kin/internal/qom"
	"github.com/kin/kin/qmp"
	"github.com/kin/kin/visit"
)

// A reading says which values a walk reads.
type reading int

const (
	noValues reading = iota
	linkValues
	allValues
)

const anyDepth = -1

const (
	batchSize    = 64  // objects in one qom-list-get
	manyChildren = 100 // more than qom-list-get should have to list again
)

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
	if r.isKin() {
		w.listChildren(top, depth, -1)
		w.describe(top)
	} else {
		w.listQEMU(top, depth)
	}
	if err := w.drain(ctx); err != nil {
		return nil, err
	}
	for o := range top.all() {
		o.children = slices.DeleteFunc(o.children, func(c *object) bool { return c.gone })
		if !r.isKin() { // QEMU lists in the order of a hash table
			slices.SortFunc(o.children, func(a, b *object) int { return qom.CompareNames(a.name, b.name) })
			slices.SortFunc(o.properties, func(a, b property) int { return qom.CompareNames(a.name, b.name) })
		}
	}
	return top, nil
}

// listQEMU reads o by qom-list, which gives children among the properties.
func (w *walker) listQEMU(o *object, depth int) {
	enqueue(&w.pipeline, qmp.QOMList, qmp.PathArgs{Path: o.path}, func(list []qmp.PropertyInfo, refusal *qmp.Error) error {
		for _, p := range list {
			switch class, isChild := qom.Labelled("child", p.Type); {
			case !isChild:
				w.found(o, property{name: p.Name, label: p.Type})
			case depth == 0:
				o.omitted++
			default:
				child := &object{name: p.Name, path: qom.JoinPath(o.path, p.Name), class: class}
				o.children = append(o.children, child)
				w.listQEMU(child, depth-1)
			}
		}
		return o.refusedBy(refusal)
	})
}

// listChildren reads the page of a kin object's children that follows the one
// at index after. Going by name, it skips none when earlier ones are removed.
func (w *walker) listChildren(o *object, depth, after int) {
	args := qmp.ChildrenArgs{Path: o.path}
	if depth == 0 {
		args.Limit = 1
	} else if after >= 0 {
		args.From = o.children[after].name
	}
	enqueue(&w.pipeline, qmp.ListChildren, args, func(page qmp.Page, refusal *qmp.Error) error {
		switch {
		case refusal != nil && after >= 0:
			w.listChildren(o, depth, after-1)
			return o.children[after].refusedBy(refusal)
		case refusal != nil:
			return o.refusedBy(refusal)
		case depth == 0:
			o.omitted = page.Total
			return nil
		}
		var small []*object
		for _, e := range page.Entries {
			if e.Name == args.From {
				continue
			}
			child := &object{name: e.Name, path: e.Path, class: e.Type, condition: e.Condition, below: e.Below}
			o.children = append(o.children, child)
			if depth == 1 {
				child.omitted = e.Children
			} else if e.Children > 0 {
				w.listChildren(child, depth-1, -1)
			}
			if e.Children > manyChildren {
				w.describe(child)
			} else if w.reading != noValues {
				small = append(small, child)
			}
		}
		for batch := range slices.Chunk(small, batchSize) {
			w.listGet(batch)
		}
		if page.Offset+qmp.MaxPage < page.Total {
			w.listChildren(o, depth, len(o.children)-1)
		}
		return nil
	})
}

// describe reads the values of a kin object, whatever its number of children.
func (w *walker) describe(o *object) {
	if w.reading == noValues {
		return
	}
	enqueue(&w.pipeline, qmp.DescribeObject, qmp.PathArgs{Path: o.path}, func(d qmp.Object, refusal *qmp.Error) error {
		for _, p := range d.Properties {
			found := property{name: p.Name, label: p.Type, value: p.Value}
			if p.Error != "" {
				found.unreadable = reason(p.Error, o.path, p.Name)
			}
			w.found(o, found)
		}
		return o.refusedBy(refusal)
	})
}

// listGet reads the values of several kin objects.
func (w *walker) listGet(batch []*object) {
	var args qmp.ListGetArgs
	for _, o := range batch {
		args.Paths = append(args.Paths, o.path)
	}
	enqueue(&w.pipeline, qmp.QOMListGet, args, func(lists []qmp.PropertyValues, refusal *qmp.Error) error {
		if len(lists) != len(batch) { // one has gone, which fails them all
			for _, o := range batch {
				w.describe(o)
			}
			return nil
		}
		for i, list := range lists {
			// A description says why a value is missing. To ask for it would be to wait for a slow getter.
			if slices.ContainsFunc(list.Properties, func(p qmp.PropertyValue) bool { return p.Value == nil }) {
				w.describe(batch[i])
				continue
			}
			batch[i].properties = make([]property, 0, len(list.Properties))
			for _, p := range list.Properties {
				w.found(batch[i], property{name: p.Name, label: p.Type, value: p.Value})
			}
		}
		return nil
	})
}

// found records a property, and asks for its value if that is wanted and
// missing. A refusal gives the reason why it is unreadable.
func (w *walker) found(o *object, p property) {
	if qom.RefersTo("child", p.label) {
		return
	}
	if !w.remote.isKin() && qom.IsSecret(o.class, p.name) {
		p.unreadable = visit.ErrSecret.Error()
	}
	i := len(o.properties)
	o.properties = append(o.properties, p)
	if p.value != nil || p.unreadable != "" || w.reading == noValues || w.reading == linkValues && !qom.RefersTo("link", p.label) {
		return
	}
	enqueue(&w.pipeline, qmp.QOMGet, qmp.PropertyArgs{Path: o.path, Property: p.name}, func(value visit.Node, refusal *qmp.Error) error {
		if p := &o.properties[i]; refusal != nil {
			p.unreadable = reason(refusal.Desc, o.path, p.name)
		} else {
			p.value = &value
		}
		return nil
	})
}

// refusedBy returns a refusal, if any, unless it only says that o has gone.
func (o *object) refusedBy(refusal *qmp.Error) error {
	if refusal == nil {
		return nil
	}
	if o.gone = errors.Is(refusal, qmp.DeviceNotFound); o.gone {
		return nil
	}
	return refusal
}

// readPath is readTree for a path as a user gives it.
func (r *remote) readPath(ctx context.Context, path string, depth int, values reading) (*object, error) {
	defer progress(r.cmd.ErrOrStderr(), "reading "+path)()
	path, err := r.source().Canonical(ctx, path)
	if err != nil {
		return nil, err
	}
	return r.readTree(ctx, path, depth, values)
}
