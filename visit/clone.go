package visit

import (
	"reflect"
	"slices"
	"time"
)

// Clone returns an addressable copy of p that shares no mutable memory with it.
// References to objects, struct fields that are not members, and values in an
// any that have no codec are copied as Go copies them. Cycles are kept.
func (t *Type) Clone(p reflect.Value) reflect.Value {
	c := shallow(p)
	if !t.Flat() {
		new(cycles).detach(t, c)
	}
	return c
}

// Equal reports whether a and b hold the same value. NaN equals NaN, a nil
// list or map equals an empty one, and references go by identity.
func (t *Type) Equal(a, b reflect.Value) bool { return new(cycles).equal(t, a, b) }

// cycles ends the walk of a cyclic value. It costs nothing until a value
// proves suspiciously deep.
type cycles struct {
	depth int
	seen  map[visited]reflect.Value
}

type visited struct {
	t    *Type
	a, b uintptr
	len  int
}

// descend notes that the walk enters a and b, pointers, slices or maps. If it
// has been there before it returns the result noted then; else the caller
// must lower depth when it leaves.
func (c *cycles) descend(t *Type, a, b, result reflect.Value) (reflect.Value, bool) {
	if c.seen == nil && c.depth > 64 {
		c.seen = map[visited]reflect.Value{}
	}
	if c.seen != nil {
		key := visited{t: t, a: a.Pointer(), b: b.Pointer()}
		if a.Kind() == reflect.Slice {
			key.len = a.Len()
		}
		if earlier, ok := c.seen[key]; ok {
			return earlier, true
		}
		c.seen[key] = result
	}
	c.depth++
	return result, false
}

// detach replaces whatever p shares with a copy.
func (c *cycles) detach(t *Type, p reflect.Value) {
	switch {
	case t.Flat():
	case t.kind == KindText:
		detachText(p)
	case t.kind == KindStruct:
		for _, f := range t.fields {
			c.detach(f.Type, p.FieldByIndex(f.Index))
		}
	case t.goType == nodeType:
		c.detach(plainNodeType(), reflect.ValueOf((*plainNode)(p.Addr().Interface().(*Node))).Elem())
	case p.Kind() == reflect.Array:
		for i := range p.Len() {
			c.detach(t.elem, p.Index(i))
		}
	case p.IsNil():
	case t.kind == KindAny:
		if dynamic, err := TypeOf(p.Elem().Type()); err == nil && !dynamic.Flat() {
			value := shallow(p.Elem())
			c.detach(dynamic, value)
			p.Set(value)
		}
	case t.kind == KindBytes:
		p.SetBytes(slices.Clone(p.Bytes()))
	default:
		c.detachReferent(t, p)
	}
}

func (c *cycles) detachReferent(t *Type, p reflect.Value) {
	var fresh reflect.Value
	switch t.kind {
	case KindOptional:
		fresh = shallow(p.Elem()).Addr()
	case KindList:
		fresh = reflect.MakeSlice(t.goType, p.Len(), p.Len())
		reflect.Copy(fresh, p)
	case KindMap:
		fresh = reflect.MakeMapWithSize(t.goType, p.Len())
	}
	fresh, again := c.descend(t, p, p, fresh)
	if !again {
		switch t.kind {
		case KindOptional:
			c.detach(t.elem, fresh.Elem())
		case KindList:
			for i := 0; i < fresh.Len() && !t.elem.Flat(); i++ {
				c.detach(t.elem, fresh.Index(i))
			}
		case KindMap:
			key, value := reflect.New(t.key.goType).Elem(), reflect.New(t.elem.goType).Elem()
			for it := p.MapRange(); it.Next(); {
				key.SetIterKey(it)
				value.SetIterValue(it)
				c.detach(t.elem, value)
				fresh.SetMapIndex(key, value)
			}
		}
		c.depth--
	}
	p.Set(fresh)
}

// plainNode is a Node seen as an ordinary struct.
type plainNode Node

func plainNodeType() *Type {
	t, _ := TypeOf(reflect.TypeFor[plainNode]()) // its fields all have codecs
	return t
}

// immutable reports whether a text type is safe to copy as Go does.
func immutable(rt reflect.Type) bool {
	switch rt.PkgPath() {
	case "time", "net/netip", "regexp", "unique":
		return true
	}
	switch rt.Kind() {
	case reflect.Struct:
		for i := range rt.NumField() {
			if !immutable(rt.Field(i).Type) {
				return false
			}
		}
	case reflect.Array:
		return immutable(rt.Elem())
	case reflect.Slice, reflect.Map, reflect.Pointer, reflect.Interface:
		return false
	}
	return true
}

// detachText copies a value whose insides are private by way of its encoding.
// One that does not survive the trip, as when it masks its text, stays shared.
func detachText(p reflect.Value) {
	type gobValue interface { // exact for big.Float, whose text is not
		GobEncode() ([]byte, error)
		GobDecode([]byte) error
	}
	if p.IsZero() {
		return
	}
	if p.Kind() == reflect.Slice && immutable(p.Type().Elem()) {
		p.Set(reflect.AppendSlice(reflect.MakeSlice(p.Type(), 0, p.Len()), p))
		return
	}
	fresh := reflect.New(p.Type())
	from, to := p.Addr().Interface().(textValue), fresh.Interface().(textValue)
	encode, decode := from.MarshalText, to.UnmarshalText
	if gob, ok := from.(gobValue); ok {
		encode, decode = gob.GobEncode, to.(gobValue).GobDecode
	}
	data, err := encode()
	if err == nil && decode(data) == nil && (p.Type().PkgPath() == "math/big" || reflect.DeepEqual(from, to)) {
		p.Set(fresh.Elem())
	}
}

func (c *cycles) equal(t *Type, a, b reflect.Value) bool {
	switch t.kind {
	case KindFloat:
		x, y := a.Float(), b.Float()
		return x == y || x != x && y != y
	case KindBytes:
		return string(addressable(a).Bytes()) == string(addressable(b).Bytes())
	case KindText:
		if t.Flat() && t.goType != reflect.TypeFor[time.Time]() { // its clock reading is no part of its value
			return reflect.DeepEqual(a.Interface(), b.Interface())
		}
		x, errA := t.scalarText(a)
		y, errB := t.scalarText(b)
		if errA != nil || errB != nil {
			return reflect.DeepEqual(a.Interface(), b.Interface())
		}
		return x == y
	case KindStruct:
		for _, f := range t.fields {
			if !c.equal(f.Type, a.FieldByIndex(f.Index), b.FieldByIndex(f.Index)) {
				return false
			}
		}
		return !slices.ContainsFunc(t.hidden, func(i []int) bool { return !identical(a.FieldByIndex(i), b.FieldByIndex(i)) })
	case KindAny:
		if t.goType == nodeType {
			return a.Interface().(Node).Equal(b.Interface().(Node))
		}
		if a, b = a.Elem(), b.Elem(); !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
			return !a.IsValid() && !b.IsValid()
		}
		if dynamic, err := TypeOf(a.Type()); err == nil {
			return c.equal(dynamic, a, b)
		}
		return identical(a, b)
	case KindOptional:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() && b.IsNil()
		}
		return c.equalParts(t, a, b)
	case KindList, KindMap:
		return a.Len() == b.Len() && c.equalParts(t, a, b)
	}
	return a.Equal(b)
}

func (c *cycles) equalParts(t *Type, a, b reflect.Value) bool {
	if a.Kind() != reflect.Array {
		if _, again := c.descend(t, a, b, reflect.Value{}); again {
			return true
		}
		defer func() { c.depth-- }()
	}
	switch t.kind {
	case KindOptional:
		return c.equal(t.elem, a.Elem(), b.Elem())
	case KindList:
		for i := range a.Len() {
			if !c.equal(t.elem, a.Index(i), b.Index(i)) {
				return false
			}
		}
	case KindMap:
		for it := a.MapRange(); it.Next(); {
			if other := b.MapIndex(it.Key()); !other.IsValid() || !c.equal(t.elem, it.Value(), other) {
				return false
			}
		}
	}
	return true
}

// identical compares values that have no codec. In doubt they differ.
func identical(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.Slice:
		return a.Len() == b.Len() && a.Pointer() == b.Pointer()
	case reflect.Map:
		return a.Pointer() == b.Pointer()
	}
	return a.IsZero() && b.IsZero() || a.Comparable() && b.Comparable() && a.Equal(b)
}
