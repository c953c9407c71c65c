package inspect

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/kin/kin"
	"github.com/kin/kin/objctype"
)

// A Field is a field of a class's Go struct.
type Field struct {
	Name     string
	Class    *kin.Class // that declares it
	Offset   uintptr    // from the start of the object
	Size     uintptr
	Type     reflect.Type // nil if the field is in a loaded module's memory
	TypeName string       // as Go spells it
	Encoding *objctype.Type
}

// Fields returns the fields of c's instances, unexported ones too, in order of
// offset. The field that embeds a parent is replaced by the parent's fields, and
// so is any other embedded struct that holds properties.
func Fields(c *kin.Class) []Field {
	var fields []Field
	for _, k := range ancestry(c) {
		own := fieldsInModule(k)
		for _, f := range ownFields(k) {
			own = append(own, Field{f.Name, k, f.Offset, f.Type.Size(), f.Type, f.Type.String(), TypeEncoding(f.Type)})
		}
		if k.Parent() == nil && !k.IsMeta() && !k.IsInterface() { // isa leads to the class, by way of a private type
			own[0].Encoding = TypeEncoding(reflect.TypeFor[*kin.Class]())
		}
		fields = append(own, fields...)
	}
	return fields
}

// ancestry returns c, then its parent, and so on.
func ancestry(c *kin.Class) (chain []*kin.Class) {
	for ; c != nil; c = c.Parent() {
		chain = append(chain, c)
	}
	return chain
}

// ownFields returns the fields that c adds to its parent's. Offset and Index
// count from c's struct.
func ownFields(c *kin.Class) []reflect.StructField {
	switch parent := c.Parent(); {
	case c.IsInterface(), parent != nil && parent.Type() == c.Type():
		return nil
	case parent == nil:
		return flatFields(c.Type(), 0)
	}
	return flatFields(c.Type(), 1)
}

func flatFields(t reflect.Type, first int) (fields []reflect.StructField) {
	for i := first; i < t.NumField(); i++ {
		f := t.Field(i)
		if !holdsProperties(f) {
			fields = append(fields, f)
			continue
		}
		for _, inner := range flatFields(f.Type, 0) {
			inner.Offset, inner.Index = f.Offset+inner.Offset, append([]int{i}, inner.Index...)
			fields = append(fields, inner)
		}
	}
	return fields
}

func tagged(f reflect.StructField) bool {
	name, ok := f.Tag.Lookup("kin")
	return ok && name != "-"
}

// holdsProperties reports whether f is an embedded struct whose tagged fields
// are properties of the class.
func holdsProperties(f reflect.StructField) bool {
	if !f.Anonymous || f.Type.Kind() != reflect.Struct || f.Tag.Get("kin") != "" || isObject(reflect.PointerTo(f.Type)) {
		return false
	}
	for inner := range f.Type.Fields() {
		if tagged(inner) || holdsProperties(inner) {
			return true
		}
	}
	return false
}

var (
	objectType = reflect.TypeFor[*kin.Object]()
	voidType   = reflect.TypeFor[kin.Void]()
)

// isObject reports whether t is a pointer to a class's struct.
func isObject(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Implements(reflect.TypeFor[kin.Instance]()) && startsWithObject(t.Elem())
}

// startsWithObject rules out structs that embed a pointer to an object.
func startsWithObject(t reflect.Type) bool {
	for t.Kind() == reflect.Struct && t != objectType.Elem() && t.NumField() > 0 {
		t = t.Field(0).Type
	}
	return t == objectType.Elem()
}

// isKins reports whether t is a struct of package kin, such as a Var or a Link.
func isKins(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == objectType.Elem().PkgPath()
}

// TypeEncoding is [objctype.FromGo] with kin's types known. A pointer to an
// object is @"class", a *kin.Object is @ and a *kin.Class is #. The private
// structs of kin, such as Var and Link, have their size but no fields of note.
func TypeEncoding(t reflect.Type) *objctype.Type { return objctype.FromGo(t, kinEncoding) }

func kinEncoding(t reflect.Type) *objctype.Type {
	switch {
	case t == reflect.TypeFor[*kin.Class]():
		return objctype.MustParse("#")
	case isObject(t):
		return objectEncoding(kin.ClassFor(t), t)
	case isKins(t) && t.NumField() > 0 && !t.Field(0).IsExported():
		word := map[int]string{1: "C", 2: "S", 4: "I", 8: "Q"}[t.Align()]
		if t.Align() > reflect.TypeFor[uint64]().Align() {
			word = "AQ"
		}
		return objctype.MustParse(fmt.Sprintf(`{%s="_"[%d%s]}`, objctype.FromGo(t, nil).Tag(), t.Size()/uintptr(t.Align()), word))
	}
	return nil
}

// objectEncoding encodes a reference to an object of class c, which may be nil,
// that is seen as a t. Interfaces, named or Go's, become protocols.
func objectEncoding(c *kin.Class, t reflect.Type) *objctype.Type {
	var class string
	var protocols []string
	switch {
	case c == nil:
	case c.IsInterface():
		protocols = append(protocols, c.Name())
	case c.Parent() != nil: // the root class is any object
		class = c.Name()
	}
	if t.Kind() == reflect.Interface && t.Name() != "" {
		protocols = append(protocols, t.String())
	}
	return objctype.ObjectOf(class, protocols...)
}

// PropertyEncoding returns the attribute string of a property, such as
// T@"chardev",&,V_Backend.
//
// The type is that of the value. A list of links or children is an array of
// length 0, and a signal is the block that handles it. The attributes are R if
// it cannot be set; & for a link or child, W for a weak link and C for a value
// that is copied deeply; D if it is not a struct field, else V_ and the field's
// name; and N for a plain property.
func PropertyEncoding(p kin.Property) *objctype.Property {
	if encoding := propertyInModule(p); encoding != nil {
		return encoding
	}
	encoding := &objctype.Property{Type: propertyType(p)}
	add := func(code objctype.Code, wanted bool) {
		if wanted {
			encoding.Attributes = append(encoding.Attributes, objctype.Attribute{Code: code})
		}
	}
	signal := p.Kind == kin.SignalProperty
	add(objctype.ReadOnly, p.ReadOnly || signal)
	add(objctype.Copy, p.Type != nil && !signal && !p.Type.Flat())
	add(objctype.Retain, p.Type == nil && !p.Weak)
	add(objctype.Weak, p.Weak)
	add(objctype.Dynamic, p.GoField == "")
	add(objctype.Nonatomic, p.Kind == kin.PlainProperty)
	if p.GoField != "" {
		encoding.Attributes = append(encoding.Attributes, objctype.Attribute{Code: objctype.Ivar, Value: "_" + p.GoField})
	}
	return encoding
}

func propertyType(p kin.Property) *objctype.Type {
	switch {
	case p.Type == nil && p.List:
		return objctype.MustParse("[0" + targetEncoding(p).String() + "]")
	case p.Type == nil:
		return targetEncoding(p)
	case p.Kind != kin.SignalProperty:
		return TypeEncoding(p.Type.Go())
	case p.Type.Go() == voidType:
		return objctype.MustParse("@?<v@?>")
	}
	return objctype.MustParse("@?<v@?" + TypeEncoding(p.Type.Go()).String() + ">")
}

func targetEncoding(p kin.Property) *objctype.Type {
	if p.Target == nil { // a child that Add made
		return objectEncoding(p.TargetClass, objectType)
	}
	return objectEncoding(p.TargetClass, p.Target)
}

// MethodEncoding returns the extended encoding of a method, with the offsets of
// [objctype.GoTarget]. After self and _cmd comes the input, unless it is
// kin.Void. The context and the error, which all methods have, are left out.
// It returns nil if m is nil, as the selector of a reserved slot is.
func MethodEncoding(m kin.Selector) *objctype.Method {
	if encoding := methodInModule(m); encoding != nil {
		return encoding
	}
	if m == nil {
		return nil
	}
	encoding := &objctype.Method{
		Result: objctype.MustParse("v"),
		Args:   []objctype.Arg{{Type: objctype.MustParse("@")}, {Type: objctype.MustParse(":")}},
	}
	if m.Out() != voidType {
		encoding.Result = TypeEncoding(m.Out())
	}
	if m.In() != voidType {
		encoding.Args = append(encoding.Args, objctype.Arg{Type: TypeEncoding(m.In())})
	}
	if framed, err := encoding.WithOffsets(objctype.GoTarget()); err == nil {
		return framed
	}
	return encoding
}

// typeName spells a Go type, but a pointer to an object as Objective-C would.
func typeName(t reflect.Type) string {
	switch {
	case t == voidType:
		return "void"
	case isObject(t):
		return objectName(TypeEncoding(t))
	}
	return clip(strings.ReplaceAll(t.String(), "interface {}", "any"))
}

func objectName(t *objctype.Type) string { return strings.Replace(t.Decl(""), " *", "*", 1) }

// propertyTypeName spells the type of a property's value.
func propertyTypeName(p kin.Property) string {
	switch {
	case p.Kind == kin.SignalProperty:
		return "signal " + typeName(p.Type.Go())
	case p.Type != nil:
		return typeName(p.Type.Go())
	case p.List:
		return "[]" + objectName(targetEncoding(p))
	}
	return objectName(targetEncoding(p))
}
