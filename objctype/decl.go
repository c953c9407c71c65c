package objctype

import (
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Decl returns a C or Objective-C declaration of name with type t, on one line
// and without a semicolon. With an empty name it returns the type alone, as in
// a cast.
//
// Fields that the encoding leaves unnamed are called f0, f1 and so on. A struct
// is defined where it first appears, and only named after that. What the
// encoding has lost is marked by a comment, except that a bit-field is written
// as unsigned and a function as void (). Names are written as they are, even
// if C would not take them.
func (t *Type) Decl(name string) string {
	if t.isNumber() && name != "" {
		return kinds[t.kind].name + " " + name
	}
	d := newDeclarer()
	d.declare(t, name)
	return d.finish()
}

// Decl returns the Objective-C declaration of m with the given selector, without
// the leading - or + and the semicolon. Arguments are called arg1, arg2 and so
// on. If m lacks self and _cmd, Decl declares a C function.
func (m *Method) Decl(selector string) string {
	d := newDeclarer()
	if len(m.Args) < 2 || m.Args[1].Type.kind != Selector {
		params := make([]Field, len(m.Args))
		for i, arg := range m.Args {
			params[i].Type = arg.Type
		}
		d.before(m.Result, false)
		d.word(selector)
		d.parameters(params)
		d.after(m.Result, false)
		return d.finish()
	}
	d.parenthesized(m.Result)
	for i, arg := range m.Args[2:] {
		if i > 0 {
			d.write(" ")
		}
		var label string
		label, selector, _ = strings.Cut(selector, ":")
		d.write(label)
		d.write(":")
		d.parenthesized(arg.Type)
		d.write("arg" + strconv.Itoa(i+1))
	}
	if len(m.Args) == 2 {
		d.write(selector)
	}
	return d.finish()
}

// attributeWords holds the attributes that a declaration can show.
var attributeWords = map[Code]string{
	ReadOnly: "readonly", Copy: "copy", Retain: "retain", Weak: "weak",
	Nonatomic: "nonatomic", Getter: "getter=", Setter: "setter=",
}

// Decl returns the @property declaration of p with the given name, without a
// semicolon.
func (p *Property) Decl(name string) string {
	var words []string
	for _, a := range p.Attributes {
		if word, ok := attributeWords[a.Code]; ok {
			words = append(words, word+a.Value)
		}
	}
	if words == nil {
		return "@property " + p.Type.Decl(name)
	}
	return "@property (" + strings.Join(words, ", ") + ") " + p.Type.Decl(name)
}

// A declarer writes C declarations, in which a type surrounds the name.
type declarer struct {
	b []byte

	// The records whose fields have been written: the first few, then the rest.
	few  []*Type
	rest map[string]*Type
}

var declarers = sync.Pool{New: func() any { return &declarer{few: make([]*Type, 0, 16)} }}

func newDeclarer() *declarer { return declarers.Get().(*declarer) }

func (d *declarer) finish() string {
	s := string(d.b)
	if cap(d.b) <= 64<<10 {
		clear(d.few)
		d.b, d.few, d.rest = d.b[:0], d.few[:0], nil
		declarers.Put(d)
	}
	return s
}

func (d *declarer) write(s string) { d.b = append(d.b, s...) }

// space parts what comes next from a word before it.
func (d *declarer) space() {
	if n := len(d.b); n > 0 {
		switch d.b[n-1] {
		case ' ', '*', '(', '^':
		default:
			d.b = append(d.b, ' ')
		}
	}
}

func (d *declarer) word(s string) {
	if s != "" {
		d.space()
		d.write(s)
	}
}

func (d *declarer) declare(t *Type, name string) {
	d.before(t, false)
	d.word(name)
	d.after(t, false)
}

func (d *declarer) parenthesized(t *Type) {
	d.write("(")
	d.declare(t, "")
	d.write(")")
}

// before writes the part of t that stands left of the name. Pointed says that
// t is the target of a pointer.
func (d *declarer) before(t *Type, pointed bool) {
	if t.nameAt > 0 {
		d.qualifiers(t.Qualifiers())
	}
	switch t.kind {
	case Omitted:
		d.word("void /* not encoded */")
	case Blank:
		d.word("void /* half float or other */")
	case Unknown:
		if pointed {
			d.word("void (")
		} else {
			d.word("void /* unknown */")
		}
	case Object:
		d.object(t)
	case Block:
		if t.elem == nil {
			d.word("id /* block */")
		} else {
			d.before(t.elem, false)
			d.word("(^")
		}
	case Pointer:
		d.before(t.elem, true)
		d.word("*")
	case Array:
		if d.before(t.elem, false); pointed {
			d.word("(")
		}
	case Complex:
		d.word("_Complex")
		d.before(t.elem, false)
	case Atomic:
		d.word("_Atomic")
		d.parenthesized(t.elem)
	case BitField:
		switch {
		case t.n <= 32:
			d.word(kinds[UInt].name)
		case t.n <= 64:
			d.word(kinds[ULongLong].name)
		default:
			d.word(kinds[UInt128].name)
		}
	case Struct, Union:
		d.record(t, pointed)
	default:
		d.word(kinds[t.kind].name)
	}
}

// after writes the part of t that stands right of the name.
func (d *declarer) after(t *Type, pointed bool) {
	switch t.kind {
	case Unknown:
		if pointed {
			d.write(")()")
		}
	case Block:
		if t.elem != nil {
			d.write(")")
			d.parameters(t.fields[min(1, len(t.fields)):]) // all but the block itself
			d.after(t.elem, false)
		}
	case Pointer:
		d.after(t.elem, true)
	case Array:
		if pointed {
			d.write(")")
		}
		d.b = append(strconv.AppendUint(append(d.b, '['), t.n, 10), ']')
		d.after(t.elem, false)
	case BitField:
		d.b = strconv.AppendUint(append(d.b, " : "...), t.n, 10)
	}
}

// qualifiers writes const last, since Objective-C wants its own words first.
func (d *declarer) qualifiers(letters string) {
	for i := range len(letters) {
		if letters[i] != 'r' {
			d.word(qualifierWords[letters[i]])
		}
	}
	if strings.Contains(letters, "r") {
		d.word(qualifierWords['r'])
	}
}

func (d *declarer) parameters(params []Field) {
	d.write("(")
	for i, param := range params {
		if i > 0 {
			d.write(", ")
		}
		d.declare(param.Type, "")
	}
	if len(params) == 0 {
		d.write("void")
	}
	d.write(")")
}

func (d *declarer) object(t *Type) {
	if d.word(t.name()); t.name() == "" {
		d.word("id")
	}
	separator := "<"
	for _, protocol := range t.fields {
		d.write(separator)
		d.write(protocol.Name)
		separator = ", "
	}
	if len(t.fields) > 0 {
		d.write(">")
	}
	if t.name() != "" {
		d.write(" *")
	}
}

func (d *declarer) record(t *Type, pointed bool) {
	d.word(kinds[t.kind].name)
	if t.name() != "?" {
		d.word(t.name())
		// Behind a pointer, {S=} is far more often opaque than empty.
		if !t.hasBody || pointed && len(t.fields) == 0 || d.define(t) {
			return
		}
	}
	d.write(" {")
	if !t.hasBody {
		d.write(" /* not encoded */")
	}
	for i, f := range t.fields {
		switch {
		case t.extended:
			d.field(f.Type, f.Name)
		case f.Type.kind == BitField && f.Type.n == 0: // C forbids naming it
			d.field(f.Type, "")
		case i < len(fieldNames):
			d.field(f.Type, fieldNames[i])
		default:
			d.field(f.Type, "f"+strconv.Itoa(i))
		}
	}
	d.write(" }")
}

var fieldNames = [...]string{"f0", "f1", "f2", "f3", "f4", "f5", "f6", "f7", "f8", "f9"}

// isNumber picks out the commonest types, whose declaration is just their name.
func (t *Type) isNumber() bool { return Bool <= t.kind && t.kind <= LongDouble && t.nameAt == 0 }

func (d *declarer) field(t *Type, name string) {
	if t.isNumber() && name != "" {
		d.b = append(append(append(append(append(d.b, ' '), kinds[t.kind].name...), ' '), name...), ';')
		return
	}
	d.b = append(d.b, ' ')
	d.declare(t, name)
	d.b = append(d.b, ';')
}

// define notes that the record t is being written, and reports whether it has
// been already.
func (d *declarer) define(t *Type) (already bool) {
	for _, earlier := range d.few {
		if earlier.name() == t.name() {
			return sameShape(earlier, t)
		}
	}
	if earlier := d.rest[t.name()]; earlier != nil {
		return sameShape(earlier, t)
	}
	if len(d.few) < cap(d.few) {
		d.few = append(d.few, t)
		return false
	}
	if d.rest == nil {
		d.rest = make(map[string]*Type)
	}
	d.rest[t.name()] = t
	return false
}

// sameShape tells a repeated record from another with the same tag, which C++
// namespaces and Go packages allow. It overlooks extended type info, which
// clang writes in some positions only.
func sameShape(a, b *Type) bool {
	switch {
	case a.kind != b.kind || a.n != b.n:
		return false
	case a.kind.isRecord():
		return a.name() == b.name() && (!a.hasBody || !b.hasBody ||
			slices.EqualFunc(a.fields, b.fields, func(f, g Field) bool { return sameShape(f.Type, g.Type) }))
	}
	return a.Elem() == nil || sameShape(a.elem, b.elem)
}
