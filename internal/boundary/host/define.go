package host

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/kin/kin"
	"github.com/kin/kin/internal/boundary/wire"
	"github.com/kin/kin/internal/bridge"
)

// Register defines the manifest's classes in the host, all or none. Unloading
// them closes the module.
func (m *Module) Register(ctx context.Context, upgrade bool) error {
	if err := m.checkManifest(ctx); err != nil {
		return err
	}
	load, err := kin.BeginLoad(ctx, kin.ModuleSpec{
		ID: m.manifest.ID, Version: m.manifest.Version, Requires: m.manifest.Requires, AutoUnload: m.manifest.AutoUnload,
		Upgrade: upgrade, Start: m.current.Load().start, Stop: m.stop, Logger: m.cfg.Log,
	})
	if err != nil {
		return err
	}
	defer load.Abort()
	m.kin = load.Module()
	b := &builder{Module: m, interfaces: map[string]*kin.Class{}, declared: map[string]kin.Selector{}}
	for _, interfaces := range []bool{true, false} {
		for _, i := range m.exportOrder() {
			if c := &m.manifest.Classes[i]; c.Interface == interfaces {
				configure, err := b.class(i)
				if err != nil {
					return fmt.Errorf("module %s: class %q: %w", m.manifest.ID, c.Name, err)
				}
				if c.Interface {
					b.interfaces[c.Name] = load.DefineInterface(c.Name, configure)
				} else {
					load.Define(c.Name, c.Parent, configure)
				}
			}
		}
	}
	if _, err := load.Commit(ctx); err != nil {
		return err
	}
	m.registered.Store(true)
	if g := m.current.Load(); g.transport.Err() != nil {
		m.planRestart(g)
	}
	return nil
}

// exportOrder lists the exported classes, each interface after those that it adopts.
func (m *Module) exportOrder() (order []int) {
	for i, c := range m.manifest.Classes {
		if c.Exported {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return len(m.manifest.Classes[i].Adopts) - len(m.manifest.Classes[j].Adopts) })
	return order
}

// A builder turns a manifest into definitions.
type builder struct {
	*Module
	interfaces map[string]*kin.Class   // the module's own
	declared   map[string]kin.Selector // the methods that are new to the host, by name and signature
}

type definition = func(*kin.Def[kin.Object])

func (b *builder) class(index int) (definition, error) {
	described := &b.manifest.Classes[index]
	c := class{b.Module, index, !b.exports(described.Parent)}
	var adopts []*kin.Class
	for _, name := range described.Adopts {
		i := b.interfaces[name]
		if i == nil {
			var err error
			if i, err = kin.Lookup(name); err != nil {
				return nil, err
			}
		}
		adopts = append(adopts, i)
	}
	var parts []definition
	for i := range described.Methods {
		part, err := b.method(c, i, append(b.base(described), adopts...))
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	for i, p := range described.Properties {
		part, err := b.property(c, i)
		if err != nil {
			return nil, fmt.Errorf("property %.128q: %w", p.Name, err)
		}
		parts = append(parts, part)
	}
	return func(d *kin.Def[kin.Object]) {
		d.Doc(described.Doc)
		d.Adopt(adopts...)
		if described.Abstract {
			d.Abstract()
		}
		if described.Final {
			d.Final()
		}
		if described.Exclusive {
			d.Exclusive()
		}
		if !described.Interface {
			b.exported[d.Class()] = index
			root.SetLayout(d, c.layout())
			c.addHooks(d)
		}
		for _, part := range parts {
			part(d)
		}
		if b.details != nil && !described.Interface {
			root.DeclareState(d, b.details[index].State, keeper{c})
		}
	}, nil
}

// layout returns nil if the guest is too old to tell.
func (c class) layout() *bridge.Layout {
	if c.details == nil || c.details[c.index].Layout.Size == 0 {
		return nil
	}
	return &c.details[c.index].Layout
}

// base returns the nearest ancestor of c that the host has, if it finds one.
func (b *builder) base(c *wire.Class) []*kin.Class {
	for range b.manifest.Classes { // parents may form a loop, which Commit reports
		if !b.exports(c.Parent) {
			break
		}
		c = &b.manifest.Classes[b.known[c.Parent]]
	}
	if base, err := kin.Lookup(c.Parent); err == nil && !b.exports(c.Parent) {
		return []*kin.Class{base}
	}
	return nil
}

var handleType = reflect.TypeFor[*kin.Object]()

func (b *builder) method(c class, index int, inherited []*kin.Class) (definition, error) {
	described := b.manifest.Classes[c.index].Methods[index]
	if described.In == nil || described.Out == nil {
		return func(d *kin.Def[kin.Object]) { d.Reserve(described.Name) }, nil
	}
	spelling := wire.Signature(*described.In, *described.Out)
	var encoding string
	if layout := c.layout(); layout != nil {
		encoding = layout.Methods[described.Name]
	}
	selector, err := b.selector(described, spelling, encoding, inherited)
	if err != nil {
		return nil, err
	}
	sig, err := matchSignature(selector, spelling)
	return func(d *kin.Def[kin.Object]) {
		if described.Required {
			d.Require(selector)
		} else {
			d.Optional(selector)
		}
		if described.Remote {
			d.Remote(selector, described.Doc)
		}
		if described.Implemented {
			root.Proxy(d, selector, c.implementation(index, sig))
		}
	}, err
}

// selector returns the host's method of that name, or declares one with types
// made to measure.
func (b *builder) selector(m wire.Method, spelling, encoding string, inherited []*kin.Class) (_ kin.Selector, err error) {
	for _, c := range inherited {
		if info, _ := c.Method(m.Name); info.Selector != nil {
			return info.Selector, nil
		}
	}
	if s := b.declared[m.Name+spelling+encoding]; s != nil {
		return s, nil
	}
	defer func() {
		if p := recover(); p != nil { // a bad name
			err = fmt.Errorf("%v", p)
		}
	}()
	in, inErr := m.In.GoType(handleType)
	out, outErr := m.Out.GoType(handleType)
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, fmt.Errorf("method %.128q: %w", m.Name, err)
	}
	b.declared[m.Name+spelling+encoding] = root.NewMethod(m.Name, in, out, encoding)
	return b.declared[m.Name+spelling+encoding], nil
}
