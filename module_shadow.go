package kin

import (
	"context"
	"io"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/snapshot"
)

// A shadow is a guest's stand-in for an object of the host. Its messages and
// references go to the host, and package guest keeps its fields up to date. Its
// count is that of a class, which sends Retain and Release down their slow paths.

// NewShadow returns a shadow that has its defaults. No hook has run.
func (seam) NewShadow(c *Class) *Object {
	o := c.layout.memory.alloc()
	o.self = o
	o.isa.Store(&c.own)
	o.refs.Store(immortal)
	o.flags.Store(flagShadow)
	for _, p := range c.shape.Load().props.started {
		if !p.embedded {
			p.startAt(o, p.at(o))
		}
	}
	return o
}

// Place gives a shadow the path and state of the host's object, and ends its
// observations as that has: on the way down those since realize, and if it is gone
// for good all. Its ancestors are dummies, which only spell the path.
func (g seam) Place(o *Object, at string, state State, gone bool) {
	if state == Realizing && o.state() != Realizing {
		o.ensureNode()
		o.markCreated()
	}
	o.advance(o.state(), state)
	if state > Created {
		o.flags.Or(flagFrozen)
	}
	if state > Realized {
		mark := o.life().created.endings
		if gone {
			mark = 0
		}
		o.ensureNode().endObservers(mark)
	}
	if at == Path(o) {
		return
	}
	dir, name := path.Split(at)
	parent := g.NewShadow(containerClass())
	g.Place(parent, "/"+strings.Trim(dir, "/"), Realized, false)
	o.setPlace(parent, name)
}

// Bury ends a shadow whose object is finalized.
func (seam) Bury(o *Object) {
	n := o.ensureNode()
	n.endObservers(0)
	o.isa.Store(&o.Class().populate().dead)
	o.releaseValues()
}

// RunHooks runs the hooks that c itself has for a phase.
func (seam) RunHooks(ctx context.Context, c *Class, o *Object, phase bridge.Phase, old *Object) (err error) {
	var hooks []func() error
	plain := func(fs ...func(*Object)) {
		for _, f := range fs {
			if f != nil {
				hooks = append(hooks, func() error { f(o); return nil })
			}
		}
	}
	fallible := func(fs []func(*Object, context.Context) error) {
		for _, f := range fs {
			hooks = append(hooks, func() error { return f(o, ctx) })
		}
	}
	for _, p := range c.ownPatches() {
		switch phase {
		case bridge.Init:
			plain(p.init...)
			for _, prop := range p.props {
				plain(prop.onInit)
			}
		case bridge.PostInit:
			plain(p.postInit...)
		case bridge.HandOver:
			for _, f := range p.handOver {
				hooks = append(hooks, func() error { return f(o, ctx, old) })
			}
		case bridge.Realize:
			for _, s := range p.stages {
				fallible(s.up)
			}
		case bridge.Unrealize:
			for _, s := range p.stages {
				fallible(s.down)
			}
		case bridge.Drained:
			for _, s := range p.stages {
				fallible(s.drained)
			}
		case bridge.Finalize:
			for _, prop := range p.props {
				plain(prop.onRelease)
			}
			plain(p.finalize...)
		case bridge.Pause, bridge.Resume, bridge.BeforeSave, bridge.AfterLoad:
			fallible(*p.stateHooks(phase))
		}
	}
	goingDown := bridge.Unrealize <= phase && phase <= bridge.Pause
	if goingDown {
		slices.Reverse(hooks)
	}
	for i := 0; i < len(hooks) && (goingDown || err == nil); i++ {
		err = join(err, protect(hooks[i]))
	}
	return err
}

// Load and Store reach a shadow's own copy of a property, or run its getter and
// setter. The host has checked the value. Only a setter is heard by observers.
func (seam) Load(o *Object, name string) (reflect.Value, error) {
	return o.declared(name).load(o)
}

func (seam) Store(o *Object, name string, v reflect.Value) error {
	p := o.declared(name)
	if p.kind == PlainProperty {
		valueAt(p.at(o), p.fieldType).Set(v)
		return nil
	}
	return p.store(o, v)
}

// StoreTargets fills a shadow's link or child, unless a target is not of its type.
func (seam) StoreTargets(o *Object, name string, targets []*Object) (err error) {
	s := fieldAt[slot](o.declared(name).at(o))
	if err = s.checkShadows(targets); err != nil {
		targets = nil
	}
	treeMu.Lock()
	defer treeMu.Unlock()
	s.details().items = targets
	s.publish()
	return err
}

// Withhold makes a shadow's link or child refuse to be read, where it would seem empty.
func (seam) Withhold(o *Object, name string) {
	s := fieldAt[slot](o.declared(name).at(o))
	s.details()
	s.one.Store(withheld)
}

// DelegateMetric makes a shadow's property, if it is a Counter or Gauge, stand for the real object's.
func (seam) DelegateMetric(o *Object, name string) {
	switch p := o.declared(name); p.fieldType {
	case reflect.TypeFor[Counter]():
		fieldAt[Counter](p.at(o)).real = &realMetric{o, name}
	case reflect.TypeFor[Gauge]():
		fieldAt[Gauge](p.at(o)).real = &realMetric{o, name}
	}
}

// Notify tells a shadow's observers of what Store or StoreTargets has changed.
func (seam) Notify(o *Object, name string) { o.changed(name) }

// A Var that is mirrored across the module boundary has one true value, the
// host's. The shadow's Var sends each set there, and gets the result back like any
// other change. Both sides reach their Var as a bridge.Cell.

// Cell returns the Var of that name, or nil if the property is of another kind.
func (seam) Cell(o *Object, name string) bridge.Cell {
	p := o.declared(name)
	if p == nil || p.kind != VarProperty {
		return nil
	}
	return p.field.(cellMaker).cell(p.at(o))
}

// Delegate makes a shadow's Var leave its sets to a remote. Nothing else may be using the shadow yet.
func (seam) Delegate(o *Object, name string, remote bridge.Remote) {
	p := o.declared(name)
	p.field.(cellMaker).delegate(p.at(o), o, &property{Field: p.Field, owner: p.owner, remote: remote})
}

// Check returns x as a value that the property's range, enum and validators accept.
func (seam) Check(o *Object, name string, x any) (reflect.Value, error) {
	p := o.declared(name)
	if p == nil {
		return reflect.Value{}, o.noProperty(name)
	}
	v := reflect.New(p.Type.Go()).Elem()
	if x != nil {
		v.Set(reflect.ValueOf(x))
	}
	return v, o.propertyError(name, p.checkValue(v))
}

type cellMaker interface {
	cell(addr) bridge.Cell
	delegate(a addr, o *Object, rules *property)
}

func (varOps[T]) cell(a addr) bridge.Cell { return cell[T]{fieldAt[Var[T]](a)} }

func (varOps[T]) delegate(a addr, o *Object, rules *property) {
	c := fieldAt[Var[T]](a).own()
	c.rules = rules
	c.owner.Store(o)
}

type cell[T any] struct{ v *Var[T] }

func (c cell[T]) Read() bridge.Reading { return cellReading[T]{c.v, c.v.load()} }

func (c cell[T]) Put(value reflect.Value) {
	for !c.Read().Replace(value) {
	}
}

func (c cell[T]) Notify() {
	if control := c.v.control.Load(); c.v.observed(control) {
		control.turn.Kick()
	}
}

type cellReading[T any] struct {
	v    *Var[T]
	seen reading[T]
}

func (r cellReading[T]) Value() any    { return r.seen.value() }
func (r cellReading[T]) Current() bool { return r.v.load() == r.seen }

func (r cellReading[T]) Replace(value reflect.Value) bool {
	x, _ := reflect.TypeAssert[T](value) // fails only for a nil interface
	return r.v.replace(r.seen, x)
}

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

// localState returns a shadow's state field of that name or, for a counter that is no
// state, a field that stands for that property.
func (o *Object) localState(name string, counter bool) (*stateField, error) {
	if f := o.shape().props.stateNamed(name); f != nil && !counter {
		return f, nil
	}
	if p := o.declared(name); p != nil && counter {
		return &stateField{codec: p.Type, prop: p, atomic: atomicFields[p.fieldType]}, nil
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
