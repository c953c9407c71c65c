package objctype

import (
	"slices"
	"strconv"
)

// A Kind is the sort of type that a [Type] stands for.
type Kind uint8

// The kinds, with their encodings.
const (
	Omitted    Kind = iota // nothing at all: a vector or a C++ member pointer
	Blank                  // a space: a half float, among others
	Unknown                // ?, which is a function when pointed to
	Void                   // v
	Bool                   // B
	Char                   // c
	UChar                  // C
	Short                  // s
	UShort                 // S
	Int                    // i
	UInt                   // I
	Long                   // l, always 32 bits
	ULong                  // L, always 32 bits
	LongLong               // q
	ULongLong              // Q
	Int128                 // t
	UInt128                // T
	Float                  // f
	Double                 // d
	LongDouble             // D
	CString                // *
	Class                  // #
	Selector               // :
	Object                 // @ or @"Class<Protocol>"
	Block                  // @? or @?<result parameters>
	Pointer                // ^type
	Complex                // jtype
	Atomic                 // Atype
	BitField               // bwidth
	Array                  // [length type]
	Struct                 // {tag=fields} or {tag}
	Union                  // (tag=fields) or (tag)
	numKinds
)

// kinds holds each kind's first byte and its name, in C where C has one.
var kinds = [numKinds]struct {
	code byte
	name string
}{
	Omitted:    {0, "omitted type"},
	Blank:      {' ', "blank type"},
	Unknown:    {'?', "unknown type"},
	Void:       {'v', "void"},
	Bool:       {'B', "_Bool"},
	Char:       {'c', "char"},
	UChar:      {'C', "unsigned char"},
	Short:      {'s', "short"},
	UShort:     {'S', "unsigned short"},
	Int:        {'i', "int"},
	UInt:       {'I', "unsigned int"},
	Long:       {'l', "long"},
	ULong:      {'L', "unsigned long"},
	LongLong:   {'q', "long long"},
	ULongLong:  {'Q', "unsigned long long"},
	Int128:     {'t', "__int128"},
	UInt128:    {'T', "unsigned __int128"},
	Float:      {'f', "float"},
	Double:     {'d', "double"},
	LongDouble: {'D', "long double"},
	CString:    {'*', "char *"},
	Class:      {'#', "Class"},
	Selector:   {':', "SEL"},
	Object:     {'@', "object"},
	Block:      {'@', "block"},
	Pointer:    {'^', "pointer"},
	Complex:    {'j', "complex"},
	Atomic:     {'A', "atomic"},
	BitField:   {'b', "bit-field"},
	Array:      {'[', "array"},
	Struct:     {'{', "struct"},
	Union:      {'(', "union"},
}

// String returns the kind's name, such as "unsigned int" or "pointer".
func (k Kind) String() string {
	if k >= numKinds {
		return "Kind(" + strconv.Itoa(int(k)) + ")"
	}
	return kinds[k].name
}

// isLeaf reports whether one byte says all there is to say about the kind.
func (k Kind) isLeaf() bool { return Blank <= k && k <= Selector }

func (k Kind) isRecord() bool { return k == Struct || k == Union }

// canBeComplex reports whether the kind may follow j.
func (k Kind) canBeComplex() bool { return k == Blank || Bool <= k && k <= LongDouble }

// closer returns the byte that ends a struct or union.
func (k Kind) closer() byte {
	if k == Union {
		return ')'
	}
	return '}'
}

// kindOf maps the first byte of an encoding to its kind, or to Omitted.
var kindOf = func() (m [256]Kind) {
	for k := Blank; k < numKinds; k++ {
		if k != Block {
			m[kinds[k].code] = k
		}
	}
	return m
}()

// A Type is a node in the tree of an encoding. It is immutable. An accessor
// that does not apply to the type's kind returns a zero value.
type Type struct {
	kind     Kind
	hasBody  bool // record: the tag is followed by '='
	extended bool // record: fields are named; object: a quoted string follows
	nameAt   uint32
	words    string  // the qualifiers and then the name; as one string, they leave a Type 64 bytes
	n        uint64  // array: length; bit-field: width
	elem     *Type   // also a block's result
	fields   []Field // also a block's parameters, and an object's protocols by name
}

// A Field is a member of a struct or union.
type Field struct {
	Name string // empty if the member is anonymous or the encoding has no names
	Type *Type
}

// Kind returns the sort of type that t is.
func (t *Type) Kind() Kind { return t.kind }

// Qualifiers returns the letters before the type, in their order: r (const),
// n (in), N (inout), o (out), O (bycopy), R (byref) and V (oneway).
func (t *Type) Qualifiers() string { return t.words[:t.nameAt] }

// name returns the tag of a record or the class of an object.
func (t *Type) name() string { return t.words[t.nameAt:] }

// Elem returns the type inside a pointer, array, complex or atomic type.
func (t *Type) Elem() *Type {
	if t.kind == Block {
		return nil
	}
	return t.elem
}

// Len returns the length of an array, or the width of a bit-field in bits.
func (t *Type) Len() uint64 { return t.n }

// Tag returns the name of a struct or union, which is "?" if it has none.
func (t *Type) Tag() string {
	if !t.kind.isRecord() {
		return ""
	}
	return t.name()
}

// Fields returns a copy of the members of a struct or union. There are none
// if the encoding only names the type, as in ^{Node}.
func (t *Type) Fields() []Field {
	if !t.kind.isRecord() {
		return nil
	}
	return slices.Clone(t.fields)
}

// ClassName returns the declared class of an object, if the encoding has it.
func (t *Type) ClassName() string {
	if t.kind != Object {
		return ""
	}
	return t.name()
}

// Protocols returns the protocols that an object is declared to adopt.
func (t *Type) Protocols() []string {
	if t.kind != Object {
		return nil
	}
	var names []string
	for _, f := range t.fields {
		names = append(names, f.Name)
	}
	return names
}

// Signature returns the result and parameters of a block, or nil if the
// encoding has none. The first parameter is the block itself.
func (t *Type) Signature() (result *Type, params []*Type) {
	if t.kind != Block {
		return nil, nil
	}
	for _, f := range t.fields {
		params = append(params, f.Type)
	}
	return t.elem, params
}

// Plain returns t without extended type info: no class, protocol or field
// names, and no block signatures.
func (t *Type) Plain() *Type {
	if t.kind == Object || t.kind == Block {
		return &Type{kind: t.kind, words: t.Qualifiers(), nameAt: t.nameAt}
	}
	if t.elem == nil && t.fields == nil {
		return t
	}
	plain := *t
	plain.extended, plain.fields = false, nil
	if t.elem != nil {
		plain.elem = t.elem.Plain()
	}
	for _, f := range t.fields {
		plain.fields = append(plain.fields, Field{Type: f.Type.Plain()})
	}
	return &plain
}

// String returns the encoding of t.
func (t *Type) String() string { return string(t.appendTo(make([]byte, 0, 128))) }

func (t *Type) appendTo(b []byte) []byte {
	if b = append(b, t.Qualifiers()...); t.kind == Omitted {
		return b
	}
	b = append(b, kinds[t.kind].code)
	switch t.kind {
	case Pointer, Complex, Atomic:
		b = t.elem.appendTo(b)
	case BitField:
		b = strconv.AppendUint(b, t.n, 10)
	case Array:
		b = strconv.AppendUint(b, t.n, 10)
		b = append(t.elem.appendTo(b), ']')
	case Object:
		if t.extended {
			b = append(append(b, '"'), t.name()...)
			for _, protocol := range t.fields {
				b = append(append(append(b, '<'), protocol.Name...), '>')
			}
			b = append(b, '"')
		}
	case Block:
		if b = append(b, '?'); t.elem != nil {
			b = t.elem.appendTo(append(b, '<'))
			b = append(t.appendFields(b), '>')
		}
	case Struct, Union:
		if b = append(b, t.name()...); t.hasBody {
			b = t.appendFields(append(b, '='))
		}
		b = append(b, t.kind.closer())
	}
	return b
}

func (t *Type) appendFields(b []byte) []byte {
	for _, f := range t.fields {
		if t.extended {
			b = append(append(append(b, '"'), f.Name...), '"')
		}
		b = f.Type.appendTo(b)
	}
	return b
}
