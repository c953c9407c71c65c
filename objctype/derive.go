package objctype

import (
	"math/bits"
	"reflect"
	"slices"
	"strings"
)

// ObjectOf returns the type of an object that is declared with a class, which
// may be empty, and protocols. Bytes that a name cannot hold in an encoding
// (quotes, angle brackets and control characters) become underscores.
func ObjectOf(class string, protocols ...string) *Type {
	t := &Type{kind: Object, words: restrict(class, nameByte)}
	for _, name := range protocols {
		if name != "" {
			t.fields = append(t.fields, Field{Name: restrict(name, nameByte)})
		}
	}
	t.extended = t.name() != "" || t.fields != nil
	return t
}

// restrict replaces the bytes of s that are not of the given class.
func restrict(s string, class uint8) string {
	b := []byte(s)
	for i, c := range b {
		if byteClass[c]&class == 0 {
			b[i] = '_'
		}
	}
	return string(b)
}

// FromGo returns the extended encoding of a Go type. On [GoTarget] it has the
// size, alignment and field offsets that the type has in this program.
//
// Go's own types map as follows, shown for 64 bits:
//
//	int, uint, uintptr  q, Q, Q
//	complex128          jd
//	string              {string="data"^C"len"q}
//	[]int32             {slice<int32>="data"^i"len"q"cap"q}
//	map[string]int      ^{map<string, int>}
//	chan int            ^{chan<int>}
//	func()              ^?
//	io.Writer           {io.Writer="type"^v"data"^v}
//	unsafe.Pointer      ^v
//	struct{}            {?="_"[0C]}
//
// As in clang, only an outermost pointer spells out the struct it points to.
// Other pointers just name it, so recursive types are finite. A struct that
// ends in an empty field gains a last field _ for the padding that Go adds.
//
// If known is not nil, it is asked first about t and each type within, and a
// result other than nil is used as it is. That is how a pointer to an object
// gets its class (see [ObjectOf]).
func FromGo(t reflect.Type, known func(reflect.Type) *Type) *Type {
	d := deriver{known: known}
	return d.derive(t, outermost)
}

// A position says how much of a type to spell out.
type position uint8

const (
	outermost position = iota // structs, and the struct behind a pointer
	byValue                   // structs
	pointedTo                 // no struct
)

type deriver struct {
	known func(reflect.Type) *Type
	open  []reflect.Type // the pointer types being derived
}

var goScalars = func() map[reflect.Kind]Kind {
	word, uword := LongLong, ULongLong
	if bits.UintSize == 32 {
		word, uword = Int, UInt
	}
	return map[reflect.Kind]Kind{
		reflect.Bool: Bool, reflect.Float32: Float, reflect.Float64: Double,
		reflect.Int8: Char, reflect.Int16: Short, reflect.Int32: Int, reflect.Int64: LongLong,
		reflect.Uint8: UChar, reflect.Uint16: UShort, reflect.Uint32: UInt, reflect.Uint64: ULongLong,
		reflect.Int: word, reflect.Uint: uword, reflect.Uintptr: uword,
	}
}()

func (d *deriver) derive(t reflect.Type, pos position) *Type {
	if d.known != nil {
		if known := d.known(t); known != nil {
			return known
		}
	}
	switch t.Kind() {
	case reflect.Complex64:
		return wrap(Complex, &bare[Float])
	case reflect.Complex128:
		return wrap(Complex, &bare[Double])
	case reflect.UnsafePointer:
		return wrap(Pointer, &bare[Void])
	case reflect.Func:
		return wrap(Pointer, &bare[Unknown])
	case reflect.Map, reflect.Chan:
		return wrap(Pointer, &Type{kind: Struct, words: goTag(t)})
	case reflect.Array:
		return &Type{kind: Array, n: uint64(t.Len()), elem: d.derive(t.Elem(), max(pos, byValue))}
	case reflect.Pointer:
		if pos == outermost {
			return d.pointer(t, byValue)
		}
		return d.pointer(t, pointedTo)
	case reflect.String, reflect.Slice, reflect.Interface, reflect.Struct:
		record := &Type{kind: Struct, words: goTag(t)}
		if pos != pointedTo {
			record.hasBody, record.extended, record.fields = true, true, d.fields(t)
		}
		return record
	}
	return &bare[goScalars[t.Kind()]]
}

// pointer derives a pointer to the element of t, a pointer or slice type.
func (d *deriver) pointer(t reflect.Type, pos position) *Type {
	if slices.Contains(d.open, t) && t.Elem().Kind() != reflect.Struct { // type P *P
		return wrap(Pointer, &bare[Void])
	}
	d.open = append(d.open, t)
	elem := d.derive(t.Elem(), pos)
	d.open = d.open[:len(d.open)-1]
	if elem.kind == Object {
		elem = elem.Plain() // a class here would read as the name of the next field
	}
	return wrap(Pointer, elem)
}

func (d *deriver) fields(t reflect.Type) []Field {
	word := &bare[goScalars[reflect.Int]]
	switch t.Kind() {
	case reflect.String:
		return []Field{{"data", wrap(Pointer, &bare[UChar])}, {"len", word}}
	case reflect.Slice:
		return []Field{{"data", d.pointer(t, pointedTo)}, {"len", word}, {"cap", word}}
	case reflect.Interface:
		return []Field{{"type", wrap(Pointer, &bare[Void])}, {"data", wrap(Pointer, &bare[Void])}}
	}
	if t.NumField() == 0 {
		// {S=} would have no layout. The one empty struct with an alignment is
		// the marker by which sync/atomic aligns 64-bit words.
		elem := &bare[UChar]
		if t.Align() == 8 {
			elem = wrap(Atomic, &bare[ULongLong])
		}
		return []Field{{"_", &Type{kind: Array, elem: elem}}}
	}
	var fields []Field
	for f := range t.Fields() {
		fields = append(fields, Field{f.Name, d.derive(f.Type, byValue)})
	}
	if last := t.Field(t.NumField() - 1); last.Type.Size() == 0 && t.Size() > last.Offset {
		fields = append(fields, Field{"_", &bare[UChar]})
	}
	return fields
}

// goTag returns the tag of the struct that stands for t. Type arguments are
// written as C++ template arguments.
func goTag(t reflect.Type) string {
	var name, args string
	switch {
	case t.Name() != "":
		name, args, _ = strings.Cut(t.String(), "[")
		args = strings.TrimSuffix(args, "]")
	case t.Kind() == reflect.Map:
		name, args = "map", t.Key().String()+", "+t.Elem().String()
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Chan:
		name, args = t.Kind().String(), t.Elem().String()
	case t == reflect.TypeFor[any]():
		name = "any"
	default:
		name = "?"
	}
	if args == "" {
		return name
	}
	args = strings.ReplaceAll(args, "interface {}", "any")
	tag := name + "<" + args + ">"
	if end, ok := scanTag(tag, 0); !ok || end < len(tag) { // a channel's arrow, or a struct tag
		tag = name + "<" + restrict(args, templateByte) + ">"
	}
	return tag
}
