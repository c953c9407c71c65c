package qmp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/config"
	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
)

func (t tree) list(_ context.Context, a PathArgs) ([]PropertyInfo, error) {
	o, err := t.acquire(a.Path, GenericError)
	if err != nil {
		return nil, err
	}
	defer o.Release()
	props := kin.Properties(o)
	list := make([]PropertyInfo, len(props))
	for i, p := range props {
		list[i] = PropertyInfo{Name: p.Name, Type: p.Label, Description: p.Doc}
	}
	return list, nil
}

// footprint is roughly the memory that n takes, which its JSON seldom exceeds.
func footprint(n *visit.Node) int {
	const each = 100
	size := each
	if n != nil {
		size += len(n.Text)
		for i := range n.Items {
			size += footprint(&n.Items[i])
		}
		for i := range n.Members {
			size += len(n.Members[i].Name) + footprint(&n.Members[i].Value)
		}
	}
	return size
}

// maxListed bounds a reply, as a short request can name a large object often.
const maxListed = 128 << 20

func (t tree) listGet(_ context.Context, a ListGetArgs) (lists []PropertyValues, _ error) {
	total := 0
	for _, path := range a.Paths {
		o, err := t.acquire(path, GenericError)
		if err != nil {
			return nil, err
		}
		props := kin.Properties(o)
		values := make([]PropertyValue, len(props))
		for i, p := range props {
			value, _ := peekProperty(o, p.Name)
			values[i] = PropertyValue{p.Name, p.Label, value}
			total += footprint(value)
		}
		o.Release()
		if total > maxListed {
			return nil, fmt.Errorf("at most %d MiB of properties can be read at once", maxListed>>20)
		}
		lists = append(lists, PropertyValues{values})
	}
	return lists, nil
}

func (t tree) get(_ context.Context, a PropertyArgs) (visit.Node, error) {
	o, err := t.acquire(a.Path, DeviceNotFound)
	if err != nil {
		return visit.Node{}, err
	}
	defer o.Release()
	return readProperty(o, a.Property)
}

// A choice picks the value to give a property of o.
type choice func(o *kin.Object, p kin.Property) (any, error)

// steady waits for an apply or restart that has read the values of the object at
// path, and keeps the next from reading them until the result is called.
func (t tree) steady(ctx context.Context, path string) (release func(), err error) {
	s, managed := kin.Service[bridge.Steadier](t.root)
	if !managed {
		return func() {}, nil
	}
	o, err := t.find(path)
	if err != nil {
		return func() {}, nil // which the caller meets too
	}
	return s.SteadyObject(ctx, kin.Path(o))
}

// update sets a property to a choice. Unless was is nil, it does so only if that is the present value.
func (t tree) update(ctx context.Context, path, name string, was *visit.Node, choose choice) (stored bool, err error) {
	release, err := t.steady(ctx, path)
	if err != nil {
		return false, err
	}
	defer release()
	o, err := t.use(ctx, path)
	if err != nil {
		return false, err
	}
	defer o.Release()
	p, err := kin.PropertyOf(o, name)
	if err != nil {
		return false, err
	}
	value, err := choose(o, p)
	if err != nil {
		return false, err
	}
	if p.Kind == kin.ComputedProperty || p.Kind == kin.AliasProperty {
		end, err := computedSets.begin(ctx, setTarget{o, name}, was != nil)
		if err != nil {
			return false, err
		}
		defer end()
	}
	if was == nil {
		return true, setProperty(o, name, value)
	}
	var unread error
	err = asClient(o, name, func() (err error) {
		stored, err = kin.SetIf(o, name, value, func() bool {
			var now visit.Node
			now, unread = readProperty(o, name)
			return unread == nil && now.Equal(*was)
		})
		return err
	})
	return stored, cmp.Or(err, unread)
}

func fromText(text string) choice {
	return func(o *kin.Object, p kin.Property) (any, error) {
		value, err := parseText(text, p.Type)
		if p.Required && p.Secret && strings.TrimSpace(text) == "" { // as from a shell's unset variable
			err = errors.New("the value is blank, and this secret is required")
		}
		if err != nil {
			return nil, &kin.Error{Path: kin.Path(o), Property: p.Name, Err: err}
		}
		return value, nil
	}
}

// original is the choice of what a document gave the property, else of its default.
func (t tree) original(o *kin.Object, p kin.Property) (any, error) {
	if m, ok := kin.Service[*config.Manager](t.root); ok {
		value, err := m.DocumentValue(o, p.Name)
		if !errors.Is(err, config.ErrUnmanaged) {
			return value, err
		}
	}
	stored := p.Kind != kin.ComputedProperty && p.Kind != kin.AliasProperty
	if p.Live && !p.HasDefault && (p.Required || !stored && p.Type != nil) {
		return nil, &kin.Error{Path: kin.Path(o), Property: p.Name, Err: errors.New("it has no default to return to")}
	}
	return p.DefaultValue(), nil
}

func (t tree) set(ctx context.Context, a SetArgs) (Empty, error) {
	_, err := t.update(ctx, a.Path, a.Property, nil, func(*kin.Object, kin.Property) (any, error) { return a.Value, nil })
	return Empty{}, err
}

func (t tree) setText(ctx context.Context, a SetTextArgs) (Empty, error) {
	_, err := t.update(ctx, a.Path, a.Property, nil, fromText(a.Text))
	return Empty{}, err
}

func (t tree) unset(ctx context.Context, a PropertyArgs) (Empty, error) {
	_, err := t.update(ctx, a.Path, a.Property, nil, t.original)
	return Empty{}, err
}

func (t tree) setIf(ctx context.Context, a SetIfArgs) (stored bool, err error) {
	choose := t.original
	if a.Text != nil {
		choose = fromText(*a.Text)
	}
	return t.update(ctx, a.Path, a.Property, &a.Was, choose)
}

func (t tree) call(ctx context.Context, a CallArgs) (visit.Node, error) {
	if a.Class {
		c, err := lookupClass(a.Path)
		if err != nil {
			return visit.Node{}, err
		}
		return t.send(ctx, kin.ObjectOf(c), c.Name(), a)
	}
	o, err := t.use(ctx, a.Path)
	if err != nil {
		return visit.Node{}, err
	}
	defer o.Release()
	return t.send(ctx, o, kin.Path(o), a)
}

// send calls a remote method of o, which errors call by label.
func (t tree) send(ctx context.Context, o *kin.Object, label string, a CallArgs) (visit.Node, error) {
	m, _ := o.Class().Method(a.Method)
	if !m.Remote || m.Selector == nil {
		return visit.Node{}, fmt.Errorf("%s: %w", label, notRemote(o.Class(), a.Method, m.Declarer != nil))
	}
	in, err := t.callInput(a, m.Selector.In())
	if err != nil {
		return visit.Node{}, fmt.Errorf("%s: input of %s: %w", label, a.Method, err)
	}
	out, err := kin.Call(ctx, o, a.Method, in)
	if err != nil {
		return visit.Node{}, err
	}
	return nodeOf(out)
}

func notRemote(c *kin.Class, name string, known bool) error {
	if known {
		return fmt.Errorf("method %q is not marked remote", name)
	}
	var remote []string
	for _, m := range c.Methods() {
		if m.Remote {
			remote = append(remote, m.Name)
		}
	}
	kind := "method"
	if c.IsMeta() {
		kind = "class method"
	}
	return fmt.Errorf("class %q has no %s %.100q%s", c.Name(), kind, name, spell.Hint(name, slices.Values(remote)))
}

func (t tree) callInput(a CallArgs, goType reflect.Type) (visit.Visitor, error) {
	in, err := visit.TypeOf(goType)
	if err != nil {
		return nil, err
	}
	var n visit.Node
	switch {
	case a.Input != nil && a.Text != nil:
		err = errors.New(`give "input" or "text", not both`)
	case a.Input != nil:
		n = *a.Input
	case a.Text != nil:
		n, err = parseText(*a.Text, in)
	case in.Kind() == visit.KindStruct:
		n.Kind = visit.NodeMap // so that defaults apply and required members are missed
	}
	return visit.NewReader(&n), err
}
