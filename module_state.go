package kin

import (
	"context"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/snapshot"
)

// The host decides when a module's state moves, as for any class. Its proxy class
// has a state field for each of the guest's, which asks the guest for the value,
// encoded. Only a Var that is a property is the host's to begin with.

// DescribeState tells what c itself, a guest's class, declares.
func (seam) DescribeState(c *Class) (d bridge.StateDetails) {
	for _, p := range c.ownPatches() {
		fields := slices.Clone(p.state)
		for _, prop := range p.props {
			if prop.state != nil {
				fields = append(fields, prop.state)
			} else if prop.fieldType == reflect.TypeFor[Counter]() {
				d.Counters = append(d.Counters, prop.Name)
			}
		}
		for _, f := range fields {
			described := bridge.StateField{Name: f.Name, Type: f.Type, Secret: f.Secret, Bare: f.isBare()}
			if !f.hidden && f.prop.kind == VarProperty {
				described.Var = f.prop.Name
			}
			d.Fields = append(d.Fields, described)
		}
		for _, conv := range p.conversions {
			d.Conversions = append(d.Conversions, bridge.StateField{Name: conv.name, Type: conv.from})
		}
		for _, phase := range []bridge.Phase{bridge.Pause, bridge.Resume, bridge.BeforeSave, bridge.AfterLoad} {
			if *p.stateHooks(phase) != nil && !slices.Contains(d.Phases, phase) {
				d.Phases = append(d.Phases, phase)
			}
		}
	}
	return d
}

// stateHooks returns the hooks for a phase of a pause, save or load, or nil for another phase.
func (h *hooks) stateHooks(phase bridge.Phase) *[]hook {
	switch phase {
	case bridge.Pause:
		return &h.pause
	case bridge.Resume:
		return &h.resume
	case bridge.BeforeSave:
		return &h.beforeSave
	case bridge.AfterLoad:
		return &h.afterLoad
	}
	return nil
}

// PrivateField returns the name of a field that c adds to its struct and that no mirror
// fills, or "". In the shadow of another version's object such a field would be zero.
func (seam) PrivateField(c *Class) string {
	if c.Parent() == nil || c.Type() == c.Parent().Type() {
		return ""
	}
	mirrored := func(offset uintptr) bool {
		return slices.ContainsFunc(c.shape.Load().props.order, func(p *property) bool {
			return p.inStruct && p.offset == offset && !p.secret()
		})
	}
	var find func(t reflect.Type, first int, base uintptr) string
	find = func(t reflect.Type, first int, base uintptr) (name string) {
		for i := first; i < t.NumField() && name == ""; i++ {
			_, tagged := t.Field(i).Tag.Lookup("kin")
			switch f := t.Field(i); {
			case f.Type.Size() == 0, f.Type == reflect.TypeFor[sync.Mutex](), f.Type == reflect.TypeFor[sync.RWMutex]():
			case f.Anonymous && !tagged && f.Type.Kind() == reflect.Struct:
				name = find(f.Type, 0, base+f.Offset)
			case !mirrored(base + f.Offset):
				name = f.Name
			}
		}
		return name
	}
	return find(c.Type(), 1, 0)
}

// addsToCounter lets the host bring a Counter up to its predecessor's, even while it counts.
var addsToCounter = atomicBy((*Counter).Get, (*Counter).Add)

// localState returns a shadow's state field of that name or, for a counter that is no
// state, a field that stands for that property.
func (o *Object) localState(name string, counter bool) (*stateField, error) {
	if f := o.shape().props.stateNamed(name); f != nil && !counter {
		return f, nil
	}
	if p := o.declared(name); p != nil && counter && p.fieldType == reflect.TypeFor[Counter]() {
		return &stateField{codec: p.Type, prop: p, atomic: addsToCounter}, nil
	}
	return nil, o.noProperty(name)
}

// EncodeState and DecodeState are a [bridge.RemoteState] in the guest.
func (seam) EncodeState(ctx context.Context, o *Object, name string, w io.Writer, secrets bool) error {
	f, err := o.localState(name, false)
	if err != nil {
		return err
	}
	return f.encode(ctx, o, w, snapshot.Secrets(secrets))
}

func (seam) DecodeState(ctx context.Context, o *Object, name string, counter bool, data []byte) error {
	f, err := o.localState(name, counter)
	switch {
	case err != nil:
		return err
	case len(data) == 0:
		return f.reset(ctx, o)
	}
	return f.assign(ctx, o, stateValue{data: data})
}

// ConvertState runs a guest's conversion.
func (seam) ConvertState(ctx context.Context, c *Class, o *Object, index int, data []byte) error {
	var own []*conversion
	for _, p := range c.ownPatches() {
		own = append(own, p.conversions...)
	}
	return own[index].apply(ctx, o, stateValue{data: data})
}

// DeclareState gives a proxy class, which has its properties already, what its guest has described.
func (seam) DeclareState(d *Def[Object], details bridge.StateDetails, guest bridge.StateKeeper[*Object]) {
	p := d.open()
	for _, described := range details.Fields {
		f := &stateField{StateField: StateField{described.Name, described.Type, described.Secret}}
		p.fail(checkName("state", f.Name))
		i := slices.IndexFunc(p.props, func(prop *property) bool { return prop.Name == described.Var && prop.kind == VarProperty })
		if i >= 0 {
			f.prop, f.codec, p.props[i].state = p.props[i], p.props[i].Type, f
		} else {
			f.hidden, f.bare, f.remote = true, described.Bare, guest.Field(f.Name, false)
			p.state = append(p.state, f)
		}
	}
	for _, name := range details.Counters {
		p.counters = append(p.counters, &stateField{StateField: StateField{Name: name}, remote: guest.Field(name, true)})
	}
	for i, conv := range details.Conversions {
		run := func(ctx context.Context, o *Object, data []byte) error { return guest.Convert(ctx, o, i, data) }
		p.conversions = append(p.conversions, &conversion{conv.Name, conv.Type, run})
	}
	for _, phase := range details.Phases {
		if hooks := p.stateHooks(phase); hooks != nil {
			*hooks = []hook{func(o *Object, ctx context.Context) error { return guest.RunHooks(ctx, o, phase) }}
		}
	}
}
