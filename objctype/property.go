package objctype

import "slices"

// A Property is the attribute string of a property, such as T@"NSString",C,N.
type Property struct {
	Type       *Type
	Attributes []Attribute // in the order of the string
}

// An Attribute is one item after a property's type.
type Attribute struct {
	Code  Code
	Value string // the name after Getter, Setter or Ivar
}

// A Code is the first byte of an attribute.
type Code byte

// The codes that compilers write. Other letters parse and print back.
const (
	ReadOnly  Code = 'R'
	Copy      Code = 'C'
	Retain    Code = '&'
	Weak      Code = 'W'
	Nonatomic Code = 'N'
	Dynamic   Code = 'D'
	Optional  Code = '?'
	Getter    Code = 'G'
	Setter    Code = 'S'
	Ivar      Code = 'V'
)

// isFlag reports whether c is known to take no value.
func (c Code) isFlag() bool {
	switch c {
	case ReadOnly, Copy, Retain, Weak, Nonatomic, Dynamic, Optional:
		return true
	}
	return false
}

// ParseProperty parses the attribute string of a property. An error is a
// [*SyntaxError].
func ParseProperty(encoding string) (*Property, error) {
	p := parser{s: encoding}
	p.expect('T')
	prop := &Property{Type: p.typ(alone)}
	for p.i < len(p.s) {
		if !p.accept(',') {
			p.fail("',' or the end")
		}
		prop.Attributes = append(prop.Attributes, p.attribute())
	}
	if p.err != nil {
		return nil, p.err
	}
	return prop, nil
}

func (p *parser) attribute() Attribute {
	code := Code(p.peek())
	if lower := code | 0x20; !code.isFlag() && (lower < 'a' || lower > 'z') {
		p.fail("an attribute")
		return Attribute{}
	}
	p.i++
	end := p.i
	for !code.isFlag() && at(p.s, end) != ',' && byteClass[at(p.s, end)]&textByte != 0 {
		end++
	}
	return Attribute{code, p.take(end)}
}

// Lookup returns the value of p's attribute with the given code, and whether
// there is one.
func (p *Property) Lookup(code Code) (value string, ok bool) {
	for _, a := range p.Attributes {
		if a.Code == code {
			return a.Value, true
		}
	}
	return "", false
}

// String returns the attribute string of p.
func (p *Property) String() string {
	b := p.Type.appendTo(append(make([]byte, 0, 128), 'T'))
	for _, a := range p.Attributes {
		b = append(append(b, ',', byte(a.Code)), a.Value...)
	}
	return string(b)
}

// Plain returns a copy of p without extended type info. See [Type.Plain].
func (p *Property) Plain() *Property {
	return &Property{p.Type.Plain(), slices.Clone(p.Attributes)}
}
