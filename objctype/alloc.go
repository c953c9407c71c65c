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
	var node *Type
	var room []Field
	switch n := len(fields); {
	case n == 0:
		node = new(Type)
	case n <= 2:
		both := new(struct {
			Type
			room [2]Field
		})
		node, room = &both.Type, both.room[:n]
	case n <= 4:
		both := new(struct {
			Type
			room [4]Field
		})
		node, room = &both.Type, both.room[:n]
	default:
		node, room = new(Type), make([]Field, n)
	}
	*node = *t
	node.fields = room
	copy(room, fields)
	return node
}
