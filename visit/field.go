package visit

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/kin/kin/internal/spell"
)

// A Field is a struct member or a property: a type, and what its tag says.
// Those that a [Type] returns are shared and must not be changed.
type Field struct {
	Name     string
	Doc      string
	Label    string // the QOM type; Type.Name() unless the tag gives one
	Default  string // as the tag spells it
	Min, Max string // as the tag spells them; empty if open

	HasDefault bool
	Required   bool // input must give it
	Optional   bool // output omits it when it is zero and has no default
	Secret     bool

	Enum    []string // from the enum tag; see also Type.Enum
	Options []string // those of ParseField's options that the tag has
	Type    *Type
	Index   []int // of a member, for reflect.Value.FieldByIndex

	values *tagValues // nil without a default or range
}

// tagValues holds a tag's values as the field's type. Absent ones are invalid.
type tagValues struct{ def, min, max reflect.Value }

// ParseField reads the tag of a field of type t:
//
//	kin:"name,required,secret,optional"   and any of options
//	doc:"what it is for"
//	default:"64M"      as [Text] reads it
//	range:"1s..1m"     inclusive; either end may be empty
//	enum:"a,b"         the strings allowed
//	type:"QOM label"
//
// A range or enum on a list, map or pointer applies to its elements. The name
// may be empty. If t is nil the field has no value, and so no default, range
// or enum.
func ParseField(tag reflect.StructTag, t reflect.Type, options ...string) (*Field, error) {
	f, err := parseTag(tag, options)
	if err != nil {
		return nil, err
	}
	if t == nil {
		if f.HasDefault || f.Constrained() {
			return nil, errors.New("default, range and enum tags apply only to values")
		}
		return f, nil
	}
	if f.Type, err = TypeOf(t); err != nil {
		return nil, err
	}
	if err := f.bind(); err != nil {
		return nil, err
	}
	return f, nil
}

func parseTag(tag reflect.StructTag, options []string) (*Field, error) {
	f := new(Field)
	if tag == "" {
		return f, nil
	}
	kin, tagged := tag.Lookup("kin")
	if !tagged && (strings.HasPrefix(string(tag), "kin:") || strings.Contains(string(tag), ` kin:"`)) {
		return nil, fmt.Errorf("malformed tag `%s`", tag)
	}
	name, rest, more := strings.Cut(kin, ",")
	f.Name = name
	for more {
		var o string
		switch o, rest, more = strings.Cut(rest, ","); {
		case o == "required":
			f.Required = true
		case o == "secret":
			f.Secret = true
		case o == "optional":
			f.Optional = true
		case slices.Contains(options, o):
			f.Options = append(f.Options, o)
		default:
			known := append([]string{"required", "secret", "optional"}, options...)
			return nil, fmt.Errorf("unknown option %q in kin tag%s", o, spell.Hint(o, slices.Values(known)))
		}
	}
	if f.Required && f.Optional {
		return nil, errors.New("kin tag says both required and optional")
	}
	if tagged && len(tag) == len(`kin:""`)+len(kin) {
		return f, nil
	}
	f.Doc, f.Label = tag.Get("doc"), tag.Get("type")
	f.Default, f.HasDefault = tag.Lookup("default")
	if r, ok := tag.Lookup("range"); ok {
		lo, hi, ok := strings.Cut(r, "..")
		f.Min, f.Max = strings.TrimSpace(lo), strings.TrimSpace(hi)
		if !ok || !f.ranged() {
			return nil, fmt.Errorf("range %q is not MIN..MAX, MIN.. or ..MAX", r)
		}
	}
	if e, ok := tag.Lookup("enum"); ok {
		for name := range strings.SplitSeq(e, ",") {
			f.Enum = append(f.Enum, strings.TrimSpace(name))
		}
	}
	return f, nil
}

// bind reads the tag's values by the field's type.
func (f *Field) bind() (err error) {
	if f.Label == "" {
		f.Label = f.Type.name
	}
	if f.Enum == nil && !f.ranged() && !f.HasDefault {
		return nil
	}
	leaf := f.Type
	for i := 0; leaf.elem != nil && i < MaxDepth; i++ {
		leaf = leaf.elem
	}
	if f.Enum != nil && leaf.kind != KindString {
		return fmt.Errorf("an enum tag needs a string, not %v", leaf.goType)
	}
	f.values = new(tagValues)
	if f.ranged() {
		if k := plainKind(leaf.goType); k != KindInt && k != KindUint && k != KindFloat {
			return fmt.Errorf("a range needs a number, size or duration, not %v", leaf.goType)
		}
		end := func(s string) (p reflect.Value) {
			if s != "" && err == nil {
				p = reflect.New(leaf.goType).Elem()
				err = leaf.Visit(Text(s), p)
			}
			return p
		}
		lo, hi := end(f.Min), end(f.Max)
		if err != nil {
			return fmt.Errorf("range: %w", err)
		}
		if !ordered(lo, hi) {
			return fmt.Errorf("range %s..%s is empty", f.Min, f.Max)
		}
		f.values.min, f.values.max = lo, hi
	}
	if f.HasDefault {
		def := reflect.New(f.Type.goType).Elem()
		if err := f.Visit(Text(f.Default), def); err != nil {
			return fmt.Errorf("default: %w", err)
		}
		f.values.def = def
	}
	return nil
}

func (f *Field) ranged() bool { return f.Min != "" || f.Max != "" }

func (f *Field) traits() (t traits) {
	if f.Type != nil {
		t = f.Type.traits
	}
	if f.Secret {
		t |= hasSecret
	}
	if f.HasDefault {
		t |= hasDefault
	}
	if f.ranged() || f.Enum != nil {
		t |= hasConstraint
	}
	return t
}

// SetDefault gives p, if it is zero, a copy of the field's default. In a
// struct without one it sets the defaults of the members.
func (f *Field) SetDefault(p reflect.Value) {
	if f.values != nil && f.values.def.IsValid() && p.IsZero() {
		p.Set(f.Type.Clone(f.values.def))
	} else {
		f.Type.SetDefaults(p)
	}
}

// Visit is [Type.Visit] under the field's rules. Reading checks the range and
// enum. If the field is secret, errors do not quote the input, and writing
// fails with [ErrSecret] unless the visitor asks for secrets.
func (f *Field) Visit(v Visitor, p reflect.Value) error {
	if f.Secret && !v.Reading() && !wantsSecrets(v) {
		return ErrSecret
	}
	return walk(v, f.Type, f, p)
}

// Constrained reports whether Check can ever fail.
func (f *Field) Constrained() bool { return f.traits()&hasConstraint != 0 }

// Check reports whether p is within the field's range and enum, and whether
// nested members are within theirs. A member that is zero, is not required
// and has no default counts as not given, and passes.
func (f *Field) Check(p reflect.Value) error {
	if !f.Constrained() {
		return nil
	}
	w := newWalker(nil)
	w.enter(f)
	w.check(f.Type, f, p)
	return w.finish()
}

// check walks p for Check. The rules of f apply to its scalars.
func (w *walker) check(t *Type, f *Field, p reflect.Value) bool {
	if t.traits&hasConstraint == 0 && !f.ranged() && f.Enum == nil {
		return true
	}
	if len(w.path) > MaxDepth {
		return w.tooDeep()
	}
	part := func(s step, t *Type, f *Field, p reflect.Value) bool {
		w.push(s)
		defer w.pop()
		return w.check(t, f, p)
	}
	switch t.kind {
	case KindOptional:
		return p.IsNil() || w.check(t.elem, f, p.Elem())
	case KindList:
		for i := range p.Len() {
			if !part(step{index: i}, t.elem, f, p.Index(i)) {
				return false
			}
		}
	case KindMap:
		entries, ok := w.entries(t, p)
		for _, e := range entries {
			ok = ok && part(step{key: e.name, index: -1}, t.elem, f, e.value)
		}
		return ok
	case KindStruct:
		for _, m := range t.fields {
			mp := p.FieldByIndex(m.Index)
			if !m.notGiven(mp) && !part(step{field: m}, m.Type, m, mp) {
				return false
			}
		}
	case KindEnum:
		if _, err := t.enumName(p); err != nil {
			return w.fail(err)
		}
		fallthrough
	default:
		return w.ok(f.checkScalar(t, p))
	}
	return true
}

func (f *Field) notGiven(p reflect.Value) bool { return !f.Required && !f.HasDefault && p.IsZero() }

// checkScalar applies the field's own range and enum to a scalar of type t.
func (f *Field) checkScalar(t *Type, p reflect.Value) error {
	if f.Enum != nil && !slices.Contains(f.Enum, p.String()) {
		return notOneOf(p.String(), f.Enum)
	}
	if f.values == nil || ordered(f.values.min, p) && ordered(p, f.values.max) {
		return nil
	}
	want := f.Min + " to " + f.Max
	if f.Max == "" {
		want = "at least " + f.Min
	} else if f.Min == "" {
		want = "at most " + f.Max
	}
	got, _ := t.scalarText(p)
	return fmt.Errorf("%s is out of range: expected %s", got, want)
}

// ordered reports whether a <= b, or one of them is absent. NaN is in no order.
func ordered(a, b reflect.Value) bool {
	switch {
	case !a.IsValid() || !b.IsValid():
		return true
	case a.CanInt():
		return a.Int() <= b.Int()
	case a.CanUint():
		return a.Uint() <= b.Uint()
	}
	return a.Float() <= b.Float()
}

func notOneOf(s string, names []string) error {
	return fmt.Errorf("expected one of %s, got %s%s", strings.Join(names, ", "), quote(s), spell.Hint(s, slices.Values(names)))
}
