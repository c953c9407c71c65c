package config

import "github.com/kin/kin/visit"

// A part is the place of a value within a property: its type, which is nil
// where only the data tells, and whether it is secret or required.
type part struct {
	t                *visit.Type
	secret, required bool
}

func partOf(f *visit.Field) part { return part{f.Type, f.Secret, f.Required}.pointee() }

// needed reports whether a reference must yield something here.
func (p part) needed() bool { return p.secret || p.required }

func (p part) holdsSecret() bool { return p.secret || p.t != nil && p.t.HasSecret() }

// pointee looks through pointers.
func (p part) pointee() part {
	for p.kind() == visit.KindOptional {
		p.t = p.t.Elem()
	}
	return p
}

func (p part) kind() visit.Kind {
	if p.t == nil {
		return visit.KindAny
	}
	return p.t.Kind()
}

func (p part) compound() bool {
	k := p.kind()
	return k == visit.KindList || k == visit.KindMap || k == visit.KindStruct
}

// within returns the part for an item, or for the member of that name.
func (p part) within(name string) part {
	inner := part{secret: p.secret, required: p.required}
	if p.kind() == visit.KindStruct {
		if f := p.t.Field(name); f != nil {
			inner = part{f.Type, p.secret || f.Secret, f.Required}
		}
	} else if p.t != nil {
		inner.t = p.t.Elem()
	}
	return inner.pointee()
}
