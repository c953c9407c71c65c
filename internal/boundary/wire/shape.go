package wire

import (
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kin/kin/internal/snapshot"
	"github.com/kin/kin/visit"
)

// A Shape describes a type to a side that may lack its Go type.
type Shape struct {
	Kind    string   // a visit.Kind, with the width for numbers; or "outer"
	Len     int      // of an array; for "outer", how many shapes out the recursion leads
	Enum    []string // the values of an enum
	Key     *Shape
	Elem    *Shape
	Members []Member
}

// A Member is part of a struct's shape.
type Member struct {
	Name  string
	Rules Rules
	Shape Shape
}

// Rules are what the tag of a member or property says.
type Rules struct {
	Required, Optional, Secret bool
	Doc, Label                 string
	Default                    *string
	Min, Max                   string
	Enum                       []string
}

// RulesOf returns the rules of f.
func RulesOf(f *visit.Field) Rules {
	r := Rules{Required: f.Required, Optional: f.Optional, Secret: f.Secret, Doc: f.Doc, Label: f.Label, Enum: f.Enum}
	if f.HasDefault {
		r.Default = &f.Default
	} else if t := f.Type; t != nil && !f.Required && (t.Kind() == visit.KindEnum || t.Kind() == visit.KindText) {
		// The zero of the string that stands for it is not its own zero.
		if w := new(visit.Writer); t.Visit(w, reflect.New(t.Go()).Elem()) == nil && w.Node().Text != "" {
			r.Default = new(w.Node().Text)
		}
	}
	leaf := f.Type
	for i := 0; leaf != nil && leaf.Elem() != nil && i < maxShapeDepth; i++ {
		leaf = leaf.Elem()
	}
	// To the other side these are strings, which have no range.
	if leaf != nil && leaf.Kind() != visit.KindText && leaf.Kind() != visit.KindEnum {
		r.Min, r.Max = f.Min, f.Max
	}
	return r
}

const maxShapeDepth = 64

// ShapeOf describes t, or says why its values would not cross whole.
func ShapeOf(t *visit.Type) (Shape, error) { return shapeOf(t, nil) }

func shapeOf(t *visit.Type, outer []*visit.Type) (s Shape, err error) {
	if i := slices.Index(outer, t); i >= 0 {
		return Shape{Kind: "outer", Len: len(outer) - i}, nil
	}
	part := func(p *visit.Type) *Shape {
		if p == nil || err != nil {
			return nil
		}
		var s Shape
		s, err = shapeOf(p, append(outer, t))
		return &s
	}
	s = Shape{Kind: t.Kind().String(), Enum: t.Enum(), Key: part(t.Key()), Elem: part(t.Elem())}
	switch rt := t.Go(); t.Kind() {
	case visit.KindInt, visit.KindUint, visit.KindFloat:
		if k := rt.Kind(); k == reflect.Int || k == reflect.Uint {
			s.Kind += "64" // as in a guest; a narrower host refuses what does not fit
		} else if rt == scalarTypes["filemode"] {
			s.Kind = "filemode" // so that the host reads 0640 as octal
		} else {
			s.Kind += strconv.Itoa(t.Bits())
		}
	case visit.KindList, visit.KindBytes:
		if rt.Kind() == reflect.Array {
			s.Len = rt.Len()
		}
	case visit.KindStruct:
		if err := snapshot.CheckWhole(t); err != nil {
			return s, err
		}
		for f := range t.Fields() {
			if shape := part(f.Type); err == nil {
				s.Members = append(s.Members, Member{f.Name, RulesOf(f), *shape})
			}
		}
	}
	return s, err
}

// String spells the shape. Two sides agree on a type if they spell it alike.
func (s Shape) String() string {
	var b strings.Builder
	s.spell(&b)
	return b.String()
}

func (s *Shape) spell(b *strings.Builder) {
	if s.Kind == "struct" {
		b.WriteByte('{')
		for i, m := range s.Members {
			if i > 0 {
				b.WriteString(", ")
			}
			b.WriteString(m.Name + ": ")
			m.Shape.spell(b)
		}
		b.WriteByte('}')
		return
	}
	if s.Kind == "enum" || s.Kind == "text" {
		b.WriteString("string") // which is all that one side may have for them
		return
	}
	if s.Kind == "filemode" {
		b.WriteString("uint32") // which is what older modules call it
		return
	}
	b.WriteString(s.Kind)
	if s.Len != 0 {
		b.WriteString("[" + strconv.Itoa(s.Len) + "]")
	}
	if s.Elem != nil {
		b.WriteByte('<')
		if s.Key != nil {
			s.Key.spell(b)
			b.WriteString(", ")
		}
		s.Elem.spell(b)
		b.WriteByte('>')
	}
}

var scalarTypes = map[string]reflect.Type{
	"bool": reflect.TypeFor[bool](), "string": reflect.TypeFor[string](),
	"enum": reflect.TypeFor[string](), "text": reflect.TypeFor[string](),
	"int8": reflect.TypeFor[int8](), "int16": reflect.TypeFor[int16](),
	"int32": reflect.TypeFor[int32](), "int64": reflect.TypeFor[int64](),
	"uint8": reflect.TypeFor[octet](), "uint16": reflect.TypeFor[uint16](),
	"uint32": reflect.TypeFor[uint32](), "uint64": reflect.TypeFor[uint64](),
	"float32": reflect.TypeFor[float32](), "float64": reflect.TypeFor[float64](),
	"size": reflect.TypeFor[visit.Size](), "duration": reflect.TypeFor[time.Duration](), "filemode": reflect.TypeFor[fs.FileMode](),
	"null": reflect.TypeFor[visit.Null](), "any": reflect.TypeFor[any](),
}

// An octet is a uint8 of which a list is a list, not bytes.
type octet uint8

// maxTypeSize bounds the Go types that a module can have the host make.
const maxTypeSize = 1 << 20

// GoType makes a Go type of the same shape. References become values of type
// ref. Enums and text types become strings.
func (s Shape) GoType(ref reflect.Type) (t reflect.Type, err error) {
	defer func() {
		if p := recover(); p != nil { // also reflect's, for a map with a bad key
			t, err = nil, fmt.Errorf("type %v: %v", s, p)
		}
	}()
	if s.Kind == "uint8" {
		return reflect.TypeFor[uint8](), nil
	}
	return s.goType(ref, 0), nil
}

func (s *Shape) goType(ref reflect.Type, depth int) reflect.Type {
	switch {
	case s == nil:
		panic("a part is missing")
	case depth > maxShapeDepth:
		panic("it nests too deeply")
	}
	sequence := func(elem reflect.Type) reflect.Type {
		if s.Len == 0 {
			return reflect.SliceOf(elem)
		}
		if s.Len < 0 || s.Len > maxTypeSize/max(1, int(elem.Size())) {
			panic("it is too large")
		}
		return reflect.ArrayOf(s.Len, elem)
	}
	switch s.Kind {
	case "outer":
		panic("a recursive type crosses only in a method or signal that the host declares")
	case "ref":
		return ref
	case "bytes":
		return sequence(reflect.TypeFor[byte]())
	case "list":
		return sequence(s.Elem.goType(ref, depth+1))
	case "optional":
		return reflect.PointerTo(s.Elem.goType(ref, depth+1))
	case "map":
		return reflect.MapOf(s.Key.goType(ref, depth+1), s.Elem.goType(ref, depth+1))
	case "struct":
		fields, size := make([]reflect.StructField, len(s.Members)), uintptr(0)
		for i, m := range s.Members {
			fields[i] = reflect.StructField{Name: "F" + strconv.Itoa(i), Type: m.Shape.goType(ref, depth+1), Tag: m.Tag()}
			if size += fields[i].Type.Size(); size > maxTypeSize {
				panic("it is too large")
			}
		}
		return reflect.StructOf(fields)
	}
	if t := scalarTypes[s.Kind]; t != nil {
		return t
	}
	panic("unknown kind")
}

// Tag returns the struct tag that gives a field of the member's GoType its
// name and rules.
func (m Member) Tag(options ...string) reflect.StructTag {
	r := m.Rules
	kin := append([]string{m.Name}, options...)
	for i, set := range []bool{r.Required, r.Optional, r.Secret} {
		if set {
			kin = append(kin, []string{"required", "optional", "secret"}[i])
		}
	}
	for s := &m.Shape; s != nil && r.Enum == nil; s = s.Elem {
		r.Enum = s.Enum
	}
	tag := "kin:" + strconv.Quote(strings.Join(kin, ","))
	add := func(key, value string, wanted bool) {
		if wanted {
			tag += " " + key + ":" + strconv.Quote(value)
		}
	}
	add("doc", r.Doc, r.Doc != "")
	add("type", r.Label, r.Label != "")
	add("range", r.Min+".."+r.Max, r.Min+r.Max != "")
	add("enum", strings.Join(r.Enum, ","), len(r.Enum) > 0)
	if r.Default != nil {
		add("default", *r.Default, true)
	}
	return reflect.StructTag(tag)
}

// HasText reports whether a part of the shape is a string with a syntax that
// its rules do not tell.
func (s *Shape) HasText() bool {
	return s != nil && (s.Kind == "text" || s.Elem.HasText() || s.Key != nil && s.Key.Kind != "string" ||
		slices.ContainsFunc(s.Members, func(m Member) bool { return m.Shape.HasText() }))
}

// HasRefs reports whether a value of the shape can refer to an object.
func (s *Shape) HasRefs() bool {
	return s != nil && (s.Kind == "ref" || s.Elem.HasRefs() ||
		slices.ContainsFunc(s.Members, func(m Member) bool { return m.Shape.HasRefs() }))
}
