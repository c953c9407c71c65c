package objctype

// Allocation is most of the cost of parsing. Since types are immutable, trees
// share their commonest nodes.

// bare holds a type of each kind with nothing else set.
var bare = func() (ts [numKinds]Type) {
	for k := range numKinds {
		ts[k].kind = k
	}
	return ts
}()

// wrapped holds the pointer, complex and atomic type of each bare type.
var wrapped = func() (ts [Atomic - Pointer + 1][numKinds]Type) {
	for k := Pointer; k <= Atomic; k++ {
		for elem := range bare {
			ts[k-Pointer][elem] = Type{kind: k, elem: &bare[elem]}
		}
	}
	return ts
}()

// wrap returns the pointer, complex or atomic type of elem.
func wrap(k Kind, elem *Type) *Type {
	if elem == &bare[elem.kind] {
		return &wrapped[k-Pointer][elem.kind]
	}
	return &Type{kind: k, elem: elem}
}

// withFields returns a copy of t with a copy of fields. A few fields share the
// type's allocation.
func (t *Type) withFields(fields []Field) *Type {
	switch len(fields) {
	case 1:
		n := &roomy[[1]Field]{*t, [1]Field(fields)}
		return n.own(n.room[:])
	case 2:
		n := &roomy[[2]Field]{*t, [2]Field(fields)}
		return n.own(n.room[:])
	case 3:
		n := &roomy[[3]Field]{*t, [3]Field(fields)}
		return n.own(n.room[:])
	case 4:
		n := &roomy[[4]Field]{*t, [4]Field(fields)}
		return n.own(n.room[:])
	}
	n := *t
	return n.own(append([]Field(nil), fields...))
}

type roomy[Array any] struct {
	Type
	room Array
}

func (t *Type) own(fields []Field) *Type {
	t.fields = fields
	return t
}
