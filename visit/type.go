package visit

import (
	"encoding"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kin/kin/internal/ref"
)

// A Kind is the shape of a [Type].
type Kind uint8

// The kinds of type. The package comment says which Go types have which.
const (
	KindBool Kind = iota + 1
	KindInt
	KindUint
	KindFloat
	KindString
	KindBytes
	KindSize
	KindDuration
	KindEnum
	KindList
	KindMap
	KindStruct
	KindOptional
	KindNull
	KindAny
	KindText
	KindRef // a pointer to a kin object
)

var kindNames = [...]string{"invalid", "bool", "int", "uint", "float", "string", "bytes", "size",
	"duration", "enum", "list", "map", "struct", "optional", "null", "any", "text", "ref"}

func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		k = 0
	}
	return kindNames[k]
}

// A Type describes a Go type and is its codec.
type Type struct {
	kind      Kind
	goType    reflect.Type
	name      string
	elem, key *Type
	fields    []*Field
	hidden    [][]int // indexes of the struct's fields that are not members
	enum      []string
	traits    traits
}

// traits are facts that hold for a type if they hold for any part of it.
type traits uint8

const (
	shares traits = 1 << iota // a Go copy shares mutable memory
	hasSecret
	hasConstraint
	hasDefault // not inherited through lists, maps and pointers
)

// Kind returns the type's shape.
func (t *Type) Kind() Kind { return t.kind }

// Go returns the Go type.
func (t *Type) Go() reflect.Type { return t.goType }

// Name returns the default QOM label: bool, int32, string, size, the Go name
// of an enum, struct or text type, list<T> or map<T>. An optional has the name
// of its element.
func (t *Type) Name() string { return t.name }

func (t *Type) String() string { return t.name }

// Elem returns the element type of a list, map or optional, else nil.
func (t *Type) Elem() *Type { return t.elem }

// Key returns the key type of a map, else nil.
func (t *Type) Key() *Type { return t.key }

// Fields returns the members of a struct, in order.
func (t *Type) Fields() iter.Seq[*Field] { return slices.Values(t.fields) }

// Field returns the member with the given name, or nil.
func (t *Type) Field(name string) *Field {
	for _, f := range t.fields {
		if f.Name == name {
			return f
		}
	}
	return nil
}

// Enum returns the names of an enum's values.
func (t *Type) Enum() []string { return slices.Clone(t.enum) }

// Bits returns the width of a number, size or duration, else 0.
func (t *Type) Bits() int {
	switch t.kind {
	case KindInt, KindUint, KindFloat, KindSize, KindDuration:
		return t.goType.Bits()
	}
	return 0
}

// Flat reports whether a plain Go copy shares nothing mutable with the
// original, so that Clone is needless.
func (t *Type) Flat() bool { return t.traits&shares == 0 }

// HasSecret reports whether some member, at any depth, is secret.
func (t *Type) HasSecret() bool { return t.traits&hasSecret != 0 }

// HasDefaults reports whether t is a struct in which SetDefaults has work.
func (t *Type) HasDefaults() bool { return t.traits&hasDefault != 0 }

// SetDefaults gives the zero members of the struct p their defaults.
func (t *Type) SetDefaults(p reflect.Value) {
	if t.HasDefaults() {
		for _, f := range t.fields {
			f.SetDefault(p.FieldByIndex(f.Index))
		}
	}
}

var types sync.Map // reflect.Type to *Type

// TypeOf returns the codec of a Go type, or says why there can be none.
func TypeOf(rt reflect.Type) (*Type, error) {
	if t, ok := types.Load(rt); ok {
		return t.(*Type), nil
	}
	if rt == nil {
		return nil, fmt.Errorf("nil has no type")
	}
	b := builder{building: map[reflect.Type]*Type{}}
	if _, err := b.typeOf(rt); err != nil {
		return nil, err
	}
	if err := b.finish(); err != nil {
		return nil, err
	}
	for _, t := range b.order {
		types.LoadOrStore(t.goType, t)
	}
	return TypeOf(rt)
}

// A builder makes the types that one type needs. They may refer to each
// other, so none is published until all are complete. It takes no lock, as
// it runs users' methods.
type builder struct {
	building map[reflect.Type]*Type
	order    []*Type // parts before wholes
}

type enumerator interface{ EnumValues() []string }

type textValue interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

var nodeType = reflect.TypeFor[Node]()

func kindOf(rt reflect.Type) Kind {
	switch ptr := reflect.PointerTo(rt); {
	case ref.Is != nil && ref.Is(rt):
		return KindRef
	case rt == reflect.TypeFor[Size]():
		return KindSize
	case rt == reflect.TypeFor[time.Duration]():
		return KindDuration
	case rt == reflect.TypeFor[Null]():
		return KindNull
	case rt == nodeType, rt.Kind() == reflect.Interface && rt.NumMethod() == 0:
		return KindAny
	case ptr.Implements(reflect.TypeFor[enumerator]()) && isKey(plainKind(rt)):
		return KindEnum
	case ptr.Implements(reflect.TypeFor[textValue]()):
		return KindText
	}
	return plainKind(rt)
}

func isKey(k Kind) bool { return k == KindString || k == KindInt || k == KindUint }

// plainKind is the kind of rt if its methods are ignored, or 0.
func plainKind(rt reflect.Type) Kind {
	switch k := rt.Kind(); {
	case k == reflect.Bool:
		return KindBool
	case reflect.Int <= k && k <= reflect.Int64:
		return KindInt
	case reflect.Uint <= k && k <= reflect.Uint64:
		return KindUint
	case k == reflect.Float32, k == reflect.Float64:
		return KindFloat
	case k == reflect.String:
		return KindString
	case k == reflect.Slice, k == reflect.Array:
		if rt.Elem() == reflect.TypeFor[byte]() {
			return KindBytes
		}
		return KindList
	case k == reflect.Map:
		return KindMap
	case k == reflect.Struct:
		return KindStruct
	case k == reflect.Pointer:
		return KindOptional
	}
	return 0
}

func (b *builder) typeOf(rt reflect.Type) (_ *Type, err error) {
	if t, ok := types.Load(rt); ok {
		return t.(*Type), nil
	}
	if t := b.building[rt]; t != nil {
		return t, nil
	}
	t := &Type{kind: kindOf(rt), goType: rt, name: nameOf(rt, 0)}
	b.building[rt] = t
	switch t.kind {
	case 0:
		return nil, fmt.Errorf("type %v cannot be converted", rt)
	case KindEnum:
		if t.enum = slices.Clone(reflect.New(rt).Interface().(enumerator).EnumValues()); len(t.enum) == 0 {
			return nil, fmt.Errorf("enum %v has no values", rt)
		}
		t.traits = hasConstraint
	case KindMap:
		if t.key, err = b.typeOf(rt.Key()); err != nil {
			return nil, err
		}
		if k := t.key.kind; !isKey(k) && k != KindEnum && k != KindText {
			return nil, fmt.Errorf("type %v cannot be converted: keys must be strings, integers or text", rt)
		}
		t.traits = t.key.traits & hasConstraint
		fallthrough
	case KindList, KindOptional:
		t.elem, err = b.typeOf(rt.Elem())
	case KindStruct:
		err = b.members(t, rt, nil)
		if err == nil && len(t.fields) == 0 && rt.Size() > 0 && !hasExported(rt) {
			err = fmt.Errorf("type %v cannot be converted: it has no exported fields", rt)
		}
	}
	if err == nil && endlessPointer(t) {
		err = fmt.Errorf("type %v cannot be converted: it points only to itself", rt)
	}
	if k := rt.Kind(); t.kind == KindAny || t.kind == KindText && !immutable(rt) ||
		t.kind != KindRef && (k == reflect.Slice || k == reflect.Map || k == reflect.Pointer) {
		t.traits |= shares
	}
	b.order = append(b.order, t)
	return t, err
}

func endlessPointer(t *Type) bool {
	for e := t; e != nil && e.kind == KindOptional; e = e.elem {
		if e.elem == t {
			return true
		}
	}
	return false
}

// finish does what needs every type in place: tags that hold values, and traits.
func (b *builder) finish() error {
	b.spreadTraits()
	for _, t := range b.order {
		for _, f := range t.fields {
			if err := f.bind(); err != nil {
				return fmt.Errorf("%v, member %s: %w", t.goType, f.Name, err)
			}
		}
	}
	return nil
}

func (b *builder) spreadTraits() {
	for changed := true; changed; {
		changed = false
		for _, t := range b.order {
			was := t.traits
			if t.elem != nil {
				t.traits |= t.elem.traits &^ hasDefault
			}
			for _, f := range t.fields {
				t.traits |= f.traits()
			}
			changed = changed || t.traits != was
		}
	}
}

func nameOf(rt reflect.Type, depth int) string {
	name, _, _ := strings.Cut(rt.Name(), "[")
	if depth > 8 { // a recursive list or map
		return "any"
	}
	switch k := kindOf(rt); k {
	case KindInt, KindUint, KindFloat:
		return rt.Kind().String()
	case KindList, KindMap:
		return k.String() + "<" + nameOf(rt.Elem(), depth+1) + ">"
	case KindOptional:
		return nameOf(rt.Elem(), depth+1)
	case KindRef:
		return "link<object>"
	case KindEnum, KindStruct, KindText:
		if name != "" {
			return name
		}
		fallthrough
	default:
		return k.String()
	}
}
