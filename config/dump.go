package config

import (
	"bytes"
	"cmp"
	"io"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/visit"
)

// A Format is a syntax for documents.
type Format string

// The formats.
const (
	YAML Format = "yaml"
	JSON Format = "json"
)

// EnumValues lists the formats.
func (Format) EnumValues() []string { return []string{"yaml", "json"} }

// Dump returns a document whose plan is empty. It has the user-creatable
// objects in /objects, whoever created them, with their running values. What
// came from $env or $file stays a reference, and any other secret becomes
// {$keep: true}. Dump does not wait for an apply that is under way.
func (m *Manager) Dump(format Format) ([]byte, error) {
	var b bytes.Buffer
	if err := m.DumpTo(&b, format); err != nil {
		return nil, err
	}
	return b.Bytes(), nil
}

// DumpTo writes what [Manager.Dump] returns, one object of /objects at a time.
// After an error, what it has written is not to be used.
func (m *Manager) DumpTo(w io.Writer, format Format) error {
	d := dumper{record: m.record.Load(), classes: classes{}}
	head, modules := []visit.Member{member("kin", number(formatVersion))}, object()
	for _, module := range d.modules {
		n, err := module.shown(&d.source)
		if err != nil {
			return err
		}
		put(&modules, module.ID, n)
	}
	if len(modules.Members) > 0 {
		head = append(head, member("modules", modules))
	}
	var top []*kin.Object
	if container := kin.ChildOf(m.root, objectsPath[1:]); container != nil {
		top = kin.ChildrenOf(container)
	}
	objects := func(yield func(visit.Member) bool) {
		for _, o := range top {
			name := kin.Name(o)
			if o.Class().UserCreatable() && checkName(name) == nil && !yield(member(name, d.object(o, nil))) {
				return
			}
		}
	}
	write := writeYAML
	if format == JSON {
		write = writeJSON
	}
	err := write(w, head, objects)
	return cmp.Or(d.err, err)
}

type dumper struct {
	*record
	classes classes
	err     error
}

// object describes o, which fills slot if that is not nil.
func (d *dumper) object(o *kin.Object, slot *kin.Property) visit.Node {
	n, s := object(), d.created(o, kin.Path(o))
	if slot != nil && slot.List {
		put(&n, "id", text(strings.TrimSuffix(kin.Name(o)[len(slot.Name)+1:], "]")))
	}
	if o.Class() != impliedClass(slot) {
		put(&n, "type", text(o.Class().Name()))
	}
	if s != nil {
		n.Members = append(n.Members, s.policyMembers(d.index[parentPath(s.path)])...)
	}
	for _, p := range d.classes.describe(o.Class()).keys {
		var value visit.Node
		var ok bool
		switch k := s.key(p.Name); {
		case p.Name == "id" && n.Get("id") != nil:
		case p.Embedded:
			if child := kin.ChildOf(o, p.Name); child != nil {
				value = d.object(child, p)
			}
			ok = len(value.Members) > 0
		case k == nil && (s != nil || p.Kind == kin.AliasProperty):
		case isSlot(p):
			value, ok = d.slot(o, p, k)
		default:
			value, ok = d.value(o, p, k)
		}
		if ok {
			put(&n, p.Name, value)
		}
	}
	return n
}

// value reports false if the key can be left out. K is nil if no document created o.
func (d *dumper) value(o *kin.Object, p *kin.Property, k *key) (visit.Node, bool) {
	current, err := get[any](o, p.Name)
	var written *visit.Node
	switch {
	case k.given() && (err != nil || !p.Live || same(current, k.base)):
		current, written = k.value, k.written
	case err != nil,
		k == nil && !required(p) && same(current, p.DefaultValue()),
		k != nil && !k.given() && same(current, k.base):
		return visit.Node{}, false
	}
	n, err := present(current, p, written, &d.source)
	if err != nil {
		d.err = errs.Join(d.err, &kin.Error{Path: kin.Path(o), Property: p.Name, Err: err})
	}
	return n, true
}

func (d *dumper) slot(o *kin.Object, p *kin.Property, k *key) (visit.Node, bool) {
	if current, _ := d.read(o, p, nil); k != nil && !k.given() && same(current, k.base) {
		return visit.Node{}, false
	}
	items := list()
	for _, t := range targetsOf(o, p) {
		switch path := kin.Path(t); {
		case !ownedBy(o, p, t):
			items.Items = append(items.Items, text(path))
		case k == nil && t.Class().UserCreatable(), d.created(t, path) != nil:
			items.Items = append(items.Items, d.object(t, p))
		}
	}
	switch {
	case p.List:
		return items, k != nil || len(items.Items) > 0
	case len(items.Items) > 0:
		return items.Items[0], true
	}
	return visit.Node{}, k != nil
}
