package kin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kin/kin/internal/bridge"
	"github.com/kin/kin/internal/snapshot"
	"github.com/kin/kin/visit"
)

// State is what an object passes to its successor (life_legacy.go) and what a
// snapshot holds of it (state_save.go, state_load.go). Both touch it only while
// the object is quiet. This file has its declaration, and reaches its fields.

// A StateField describes a field with the tag state:"name". An empty name is that
// of the property, if the field is one, and otherwise the field's in kebab case.
// The option secret keeps the value out of snapshots.
//
// The field is an ordinary one, exported or not, a [Var], a [Counter], a [Gauge], or
// an integer or Bool of package atomic. It takes the tag default.
type StateField struct {
	Name   string
	Type   string // such as "map<string, uint32>"; state crosses only to the same text
	Secret bool
}

type conversion struct {
	name, from string
	run        func(ctx context.Context, o *Object, data []byte) error
}

// A stateField is in the object, or with the module that has the object's code.
type stateField struct {
	StateField
	codec  *visit.Type
	prop   *property // that says where it is; its name means nothing if hidden
	hidden bool      // it is no property
	atomic *atomicField

	remote bridge.RemoteState[*Object] // instead of all those
	bare   bool                        // what isBare says of it in its module
}

// parseState gives p, whose other tags are parsed, the state that its tag declares.
func (p *property) parseState(tag reflect.StructTag) (err error) {
	text, tagged := tag.Lookup("state")
	if !tagged {
		return nil
	}
	name, option, hasOption := strings.Cut(text, ",")
	f := &stateField{codec: p.Type, prop: p, atomic: atomicFields[p.fieldType]}
	f.Name, f.Secret = cmp.Or(name, p.Name), p.Secret || hasOption
	switch {
	case hasOption && option != "secret":
		return fmt.Errorf("unknown option %q in state tag; the only one is secret", option)
	case !p.holdsValue():
		return fmt.Errorf("a %v cannot be state", p.kind)
	case p.computed != nil && p.computed.store == nil && f.atomic == nil:
		return errors.New("a computed property needs a setter to be state")
	case p.kind == PlainProperty:
		p.valueKey = nil // so that Get takes plainStateMu
	}
	if f.Type, err = snapshot.Spell(p.Type); err != nil {
		return fmt.Errorf("it cannot be state: %w", err)
	}
	p.state = f
	return checkName("state", f.Name)
}

// parseProperty is parse for what is a property, and may be state too.
func (p *property) parseProperty(tag reflect.StructTag, defaultName string, value reflect.Type) error {
	err := p.parse(tag, defaultName, value)
	if err == nil && p.state != nil && p.fixed && !p.readOnly {
		return errors.New("a property that only its creator sets cannot be state, which would override each new setting; make it a Var or readonly, or drop the kin tag")
	}
	return err
}

// parseHidden is parse for a struct field that is state and no property.
func (p *property) parseHidden(tag reflect.StructTag, defaultName string) error {
	fieldType := p.fieldType
	a := atomicFields[fieldType]
	if a != nil {
		p.fieldType = a.valueType
	}
	err := p.parse(reflect.StructTag(strings.Replace(string(tag), `kin:"-"`, "", 1)), defaultName, nil)
	switch {
	case err != nil:
		return err
	case p.state == nil:
		return fmt.Errorf("malformed tag `%s`", tag)
	case a != nil && p.HasDefault:
		return fmt.Errorf("a %v takes no default", fieldType)
	}
	p.state.hidden, p.state.atomic = true, a
	return nil
}

// fillState lists the state of a new set: its properties', and the other fields'.
func (s *propertySet) fillState(others []*stateField) error {
	if len(others) > 0 {
		s.state = others
	}
	for _, p := range s.order {
		if p.state != nil {
			s.state = append(s.state, p.state)
		}
	}
	for i, f := range s.state {
		if s.stateNamed(f.Name) != s.state[i] {
			return errorf(ErrExists, "two fields have the state %q; name one in its tag", f.Name)
		}
	}
	return nil
}

func (s *propertySet) stateNamed(name string) *stateField {
	if i := slices.IndexFunc(s.state, func(f *stateField) bool { return f.Name == name }); i >= 0 {
		return s.state[i]
	}
	return nil
}

func (o *Object) hasState() bool { return o.shape().props.state != nil }

// An atomicField reaches a field that keeps its value to itself.
type atomicField struct {
	valueType reflect.Type
	load      func(addr) reflect.Value
	store     func(addr, reflect.Value)
}

var atomicFields = map[reflect.Type]*atomicField{
	reflect.TypeFor[Counter]():       atomicBy((*Counter).Get, func(c *Counter, n uint64) { c.n.Store(n) }),
	reflect.TypeFor[Gauge]():         atomicBy((*Gauge).Get, (*Gauge).Set),
	reflect.TypeFor[atomic.Bool]():   atomicBy((*atomic.Bool).Load, (*atomic.Bool).Store),
	reflect.TypeFor[atomic.Int32]():  atomicBy((*atomic.Int32).Load, (*atomic.Int32).Store),
	reflect.TypeFor[atomic.Int64]():  atomicBy((*atomic.Int64).Load, (*atomic.Int64).Store),
	reflect.TypeFor[atomic.Uint32](): atomicBy((*atomic.Uint32).Load, (*atomic.Uint32).Store),
	reflect.TypeFor[atomic.Uint64](): atomicBy((*atomic.Uint64).Load, (*atomic.Uint64).Store),
}

func atomicBy[F, V any](load func(*F) V, store func(*F, V)) *atomicField {
	return &atomicField{
		valueType: reflect.TypeFor[V](),
		load:      func(a addr) reflect.Value { return reflect.ValueOf(new(load(fieldAt[F](a)))).Elem() },
		store:     func(a addr, v reflect.Value) { store(fieldAt[F](a), v.Interface().(V)) },
	}
}

// plainStateMu orders kin's own accesses to plain properties that are state, which
// unlike other plain ones it writes after realize. It is a leaf among the locks.
var plainStateMu sync.Mutex

// isBare reports whether nothing but the object's quiet makes f safe to read.
func (f *stateField) isBare() bool {
	return f.bare || f.remote == nil && f.atomic == nil && f.prop.kind == PlainProperty
}

// peek returns the value of a field that is not remote, and copies nothing.
func (f *stateField) peek(o *Object) (reflect.Value, error) {
	switch p := f.prop; {
	case f.atomic != nil:
		return f.atomic.load(p.at(o)), nil
	case p.kind == PlainProperty && p.fieldType == f.codec.Go():
		return valueAt(p.at(o), p.fieldType), nil
	default:
		return p.load(o)
	}
}

// store gives v itself to a field that is not remote.
func (f *stateField) store(o *Object, v reflect.Value) error {
	switch p := f.prop; {
	case f.atomic != nil:
		f.atomic.store(p.at(o), v)
	case p.kind == PlainProperty:
		plainStateMu.Lock()
		defer plainStateMu.Unlock()
		valueAt(p.at(o), p.fieldType).Set(v)
	default:
		return p.store(o, v)
	}
	return nil
}

func (f *stateField) encode(ctx context.Context, o *Object, w io.Writer, secrets snapshot.Secrets) error {
	if f.remote != nil {
		return f.remote.Encode(ctx, o, w, bool(secrets))
	}
	v, err := f.peek(o)
	if err != nil {
		return err
	}
	return snapshot.Encode(w, f.codec, v, secrets)
}

// decode returns the value that data holds for a field that is not remote. It may keep data.
func (f *stateField) decode(o *Object, data []byte) (reflect.Value, error) {
	v, err := snapshot.Decode(data, f.codec, func() (reflect.Value, error) { return f.peek(o) })
	if p := o.declared(f.prop.Name); err == nil && !f.hidden && p != nil && p.constrained() && !v.IsZero() {
		err = p.checkValue(v)
	}
	if f.Secret {
		err = withhold(err, refusedSecret)
	}
	return v, err
}

// A stateValue is a field's value apart from any object: in Go, or else encoded.
type stateValue struct {
	name, spelling string
	codec          *visit.Type
	value          reflect.Value
	data           []byte
}

// copy returns the value of f, which shares nothing with o.
func (f *stateField) copy(ctx context.Context, o *Object) (stateValue, error) {
	s := stateValue{name: f.Name, spelling: f.Type, codec: f.codec}
	if f.remote != nil {
		var data bytes.Buffer
		err := f.encode(ctx, o, &data, snapshot.WithSecrets)
		s.data = data.Bytes()
		return s, stateError(f.Name, err)
	}
	v, err := f.peek(o)
	if err == nil {
		s.value = f.codec.Clone(v)
	}
	return s, stateError(f.Name, err)
}

// holds reports whether f still has a value that copy returned.
func (f *stateField) holds(ctx context.Context, o *Object, s stateValue) bool {
	if f.remote != nil {
		now, err := f.copy(ctx, o)
		return err == nil && bytes.Equal(now.data, s.data)
	}
	now, err := f.peek(o)
	return err == nil && f.codec.Equal(now, s.value)
}

// encoded returns a new encoding of s.
func (s stateValue) encoded() ([]byte, error) {
	if !s.value.IsValid() {
		return bytes.Clone(s.data), nil
	}
	return snapshot.Marshal(s.codec, s.value, snapshot.WithSecrets)
}

// assign gives f a copy of s, which is spelled as f is.
func (f *stateField) assign(ctx context.Context, o *Object, s stateValue) error {
	if s.value.IsValid() && s.codec == f.codec && f.remote == nil {
		return f.store(o, f.codec.Clone(s.value))
	}
	data, err := s.encoded()
	if err != nil {
		return err
	}
	if f.remote != nil {
		return f.remote.Decode(ctx, o, data)
	}
	v, err := f.decode(o, data)
	if err != nil {
		return err
	}
	return f.store(o, v)
}

func (c *conversion) apply(ctx context.Context, o *Object, s stateValue) error {
	data, err := s.encoded()
	if err != nil {
		return err
	}
	return c.run(ctx, o, data)
}

func stateError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("state %.128q: %w", name, err)
}
