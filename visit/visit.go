// Package visit converts Go values to and from any format, once.
//
// A [Type] is the codec of one Go type. It walks a value and calls a [Visitor]
// for each part. A writing visitor looks at the parts and produces output; a
// reading visitor fills them in from its input. Formats that people type are
// parsed to a [Node] first, so they share one set of conversions. Nothing is
// truncated, wrapped or coerced.
//
// # Go types
//
//	bool, integers, floats, string     themselves
//	[]byte, [N]byte                    bytes, base64 in text
//	Size, time.Duration, Null          size, duration, null
//	a type with EnumValues() []string  one of those names; an integer is an index
//	MarshalText and UnmarshalText      a string
//	slices, arrays                     a list
//	maps                               a map; keys are strings, integers or text
//	structs                            named members
//	pointers                           optional
//	any, Node                          whatever the input holds
//
// A text type's text should say all there is to its value. To keep one out of
// output, tag it secret.
//
// # Struct members
//
// A member is named by its kin tag, else by its json tag, else by its Go name
// in kebab case. Unexported fields and those named "-" are skipped, embedded
// structs are flattened, and unknown members are refused. [ParseField] lists
// the tags. A member may be missing from input unless it is required. It is
// missing from output if it is a nil pointer, optional and zero, or secret.
//
// Types and fields are immutable and safe for concurrent use. A visitor serves
// one goroutine and one value.
package visit

import (
	"reflect"
	"time"
)

// MaxDepth is how deeply a value may nest. A cyclic value exceeds it.
const MaxDepth = 1024

// MaxTextValues is how many list items, or parts of dotted keys, one text may
// hold. Each takes hundreds of times its two bytes once it is parsed.
const MaxTextValues = 1 << 20

// Null is the type whose only value is null.
type Null struct{}

// A Visitor is one format in one direction. A reading visitor stores through
// the pointers it is given; a writing visitor only loads. Neither may keep a
// pointer, and a writing visitor may not keep or change the bytes.
//
// Compound values arrive as
//
//	BeginStruct (Member value?)* EndStruct    every member, in declared order
//	BeginList   (Item value)*    EndList
//	BeginMap    (Key value)*     EndMap       written in order of key
//	Optional value?
//
// so a positional format needs no names. Enums and text types are strings.
// After an error no more methods are called, except as AllErrors allows.
//
// A visitor gains abilities by having these methods:
//
//	Secrets() bool                 if true, secret members are written too
//	Ref(p reflect.Value) error     visits a reference to a kin object
//	Position() (line, column int)  where the current value stands, for errors
//	AllErrors() bool               if true, reading skips a bad value and goes on
//	Unwrap() Visitor               a wrapped visitor, whose abilities count too
type Visitor interface {
	// Reading reports whether the visitor fills values in from its input.
	Reading() bool

	Bool(*bool) error
	Int(*int64) error
	Uint(*uint64) error
	Size(*Size) error
	Duration(*time.Duration) error
	Float(*float64) error
	String(*string) error
	// Bytes, when reading, stores a slice that the value may keep.
	Bytes(*[]byte) error
	Null() error
	// Any visits a value whose type only the data tells.
	Any(*Node) error

	// Optional visits whether a value follows. It is not called for a struct
	// member that is a pointer, as Member has told already.
	Optional(present *bool) error

	BeginStruct(t *Type) error
	// Member visits whether the value of member f follows.
	Member(f *Field, present *bool) error
	// EndStruct, when reading, refuses members that were not asked for.
	EndStruct() error

	// BeginList visits the number of items. A reading visitor should refuse
	// a number that its input is too short to hold.
	BeginList(n *int) error
	Item(i int) error
	EndList() error

	// BeginMap visits the number of entries, as BeginList does.
	BeginMap(n *int) error
	Key(*string) error
	EndMap() error
}

// Value visits *p with the codec of T.
func Value[T any](v Visitor, p *T) error {
	t, err := TypeOf(reflect.TypeFor[T]())
	if err != nil {
		return err
	}
	return t.Visit(v, reflect.ValueOf(p).Elem())
}

// WithSecrets returns v with secret members written too.
func WithSecrets(v Visitor) Visitor { return secretVisitor{v} }

type secretVisitor struct{ Visitor }

func (s secretVisitor) Secrets() bool   { return true }
func (s secretVisitor) Unwrap() Visitor { return s.Visitor }

// WithRefs returns v with references to kin objects visited by ref, which
// typically visits a path as a string with the visitor it is given.
func WithRefs(v Visitor, ref func(v Visitor, p reflect.Value) error) Visitor {
	return &refVisitor{v, ref}
}

type refVisitor struct {
	Visitor
	ref func(Visitor, reflect.Value) error
}

func (r *refVisitor) Ref(p reflect.Value) error { return r.ref(r.Visitor, p) }
func (r *refVisitor) Unwrap() Visitor           { return r.Visitor }

// ability finds an optional method on v or on a visitor that it wraps.
func ability[T any](v Visitor) (T, bool) {
	for {
		if t, ok := v.(T); ok {
			return t, true
		}
		u, ok := v.(interface{ Unwrap() Visitor })
		if !ok {
			var none T
			return none, false
		}
		v = u.Unwrap()
	}
}

func wantsSecrets(v Visitor) bool {
	s, ok := ability[interface{ Secrets() bool }](v)
	return ok && s.Secrets()
}
