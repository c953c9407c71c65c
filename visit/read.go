package visit

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
)

// trustedBytes is how much is allocated on the word of a length alone.
const trustedBytes = 4096

// read fills p in. The range and enum of f apply to the scalars in it.
func (w *walker) read(t *Type, f *Field, p reflect.Value) bool {
	if len(w.path) > MaxDepth {
		return w.tooDeep()
	}
	switch t.kind {
	case KindStruct:
		return w.readStruct(t, p)
	case KindList:
		return w.readList(t, f, p)
	case KindMap:
		return w.readMap(t, f, p)
	case KindOptional:
		if err := w.v.Optional(&w.b); err != nil {
			return w.fail(err)
		}
		if !w.b {
			p.SetZero()
			return true
		}
		return w.readPointee(t, f, p)
	}
	if err := w.readScalar(t, p); err != nil {
		if wide, ok := err.(rangeError); ok && (t.kind == KindInt || t.kind == KindUint) {
			err = wide.in(t)
		}
		return w.fail(err)
	}
	return f == noRules || w.ok(f.checkScalar(t, p))
}

func (w *walker) readScalar(t *Type, p reflect.Value) (err error) {
	switch t.kind {
	case KindBool:
		if err = w.v.Bool(&w.b); err == nil {
			p.SetBool(w.b)
		}
	case KindInt:
		if err = w.v.Int(&w.i); err == nil {
			if p.OverflowInt(w.i) {
				return rangeError{fmt.Sprint(w.i), math.MinInt64, math.MaxInt64}
			}
			p.SetInt(w.i)
		}
	case KindUint:
		if err = w.readUint(t); err == nil {
			if p.OverflowUint(w.u) {
				return rangeError{fmt.Sprint(w.u), 0, math.MaxUint64}
			}
			p.SetUint(w.u)
		}
	case KindFloat:
		if err = w.v.Float(&w.f); err == nil {
			if t.Bits() == 32 && !fitsFloat32(w.f) {
				return fmt.Errorf("float32 cannot hold %g", w.f)
			}
			p.SetFloat(w.f)
		}
	case KindSize:
		if err = w.v.Size(&w.z); err == nil {
			p.SetUint(uint64(w.z))
		}
	case KindDuration:
		if err = w.v.Duration(&w.d); err == nil {
			p.SetInt(int64(w.d))
		}
	case KindString, KindEnum, KindText:
		if err = w.v.String(&w.s); err == nil {
			err = t.setString(p, w.s)
		}
	case KindBytes:
		w.y = nil
		if err = w.v.Bytes(&w.y); err == nil {
			err = setBytes(p, w.y)
		}
	case KindNull:
		err = w.v.Null()
	case KindAny:
		err = w.readAny(t, p)
	case KindRef:
		err = w.ref(p)
	}
	return err
}

func (w *walker) readUint(t *Type) error {
	if t.goType == fileModeType {
		if r, ok := ability[*Reader](w.v); ok {
			return r.fileMode(&w.u)
		}
	}
	return w.v.Uint(&w.u)
}

// fitsFloat32 lets a fraction be rounded, but not to zero, and no whole number.
func fitsFloat32(f float64) bool {
	narrow := float32(f)
	if f == math.Trunc(f) {
		return float64(narrow) == f || widen(narrow) == f
	}
	return narrow != 0
}

func (t *Type) setString(p reflect.Value, s string) error {
	switch t.kind {
	case KindString:
		p.SetString(s)
	case KindText:
		fresh := reflect.New(t.goType) // UnmarshalText may reuse its receiver's memory
		if err := fresh.Interface().(textValue).UnmarshalText([]byte(s)); err != nil {
			return fmt.Errorf("invalid %s: %w", t.name, err)
		}
		p.Set(fresh.Elem())
	case KindEnum:
		switch i := slices.Index(t.enum, s); {
		case i < 0:
			return notOneOf(s, t.enum)
		case p.CanInt():
			p.SetInt(int64(i))
		case p.CanUint():
			p.SetUint(uint64(i))
		default:
			p.SetString(t.enum[i])
		}
	}
	return nil
}

func setBytes(p reflect.Value, b []byte) error {
	switch {
	case p.Kind() == reflect.Slice:
		p.SetBytes(b)
	case len(b) != p.Len():
		return fmt.Errorf("expected %d bytes, got %d", p.Len(), len(b))
	default:
		copy(p.Bytes(), b)
	}
	return nil
}

func (w *walker) readAny(t *Type, p reflect.Value) error {
	if t.goType == nodeType {
		p.SetZero()
		return w.v.Any(p.Addr().Interface().(*Node))
	}
	var n Node
	if err := w.v.Any(&n); err != nil {
		return err
	}
	x, err := n.goValue(len(w.path))
	if err == nil {
		p.Set(reflect.ValueOf(&x).Elem())
	}
	return err
}

// readPointee points p at a new value: the old one with the input merged in.
func (w *walker) readPointee(t *Type, f *Field, p reflect.Value) bool {
	fresh := reflect.New(t.elem.goType)
	if !p.IsNil() {
		fresh.Elem().Set(p.Elem())
	}
	p.Set(fresh)
	return w.read(t.elem, f, fresh.Elem())
}

func (w *walker) readStruct(t *Type, p reflect.Value) bool {
	if err := w.v.BeginStruct(t); err != nil {
		return w.fail(err)
	}
	var missing []*Field
	for _, f := range t.fields {
		mp := p.FieldByIndex(f.Index)
		w.push(step{field: f})
		ok := true
		switch err := w.v.Member(f, &w.b); {
		case err != nil:
			ok = w.fail(err)
		case w.b && f.Type.kind == KindOptional:
			ok = w.readPointee(f.Type, f, mp)
		case w.b:
			ok = w.read(f.Type, f, mp)
		case f.Required && !f.HasDefault && mp.IsZero():
			missing = append(missing, f)
		default:
			f.SetDefault(mp)
		}
		if w.pop(); !ok {
			return false
		}
	}
	// A misspelt member is the likely cause of a missing one, so it goes first.
	ok := w.ok(w.v.EndStruct())
	for _, f := range missing {
		ok = ok && w.fail(&Error{Path: f.Name, Err: ErrMissing})
	}
	return ok
}

var errLength = errors.New("negative length")

func (w *walker) readList(t *Type, f *Field, p reflect.Value) bool {
	if err := w.v.BeginList(&w.n); err != nil {
		return w.fail(err)
	}
	n, array := w.n, p.Kind() == reflect.Array
	switch {
	case n < 0:
		return w.fail(errLength) && w.ok(w.v.EndList())
	case array && n != p.Len():
		return w.fail(fmt.Errorf("expected %d items, got %d", p.Len(), n)) && w.ok(w.v.EndList())
	}
	p.SetZero()
	for i := range n {
		if !array {
			if i == p.Cap() {
				p.Grow(min(n-i, max(i, 1, trustedBytes/max(1, int(t.elem.goType.Size())))))
			}
			p.SetLen(i + 1)
		}
		w.push(step{index: i})
		ok := w.ok(w.v.Item(i)) && w.read(t.elem, f, p.Index(i))
		if w.pop(); !ok {
			return false
		}
	}
	return w.ok(w.v.EndList())
}

func (w *walker) readMap(t *Type, f *Field, p reflect.Value) bool {
	if err := w.v.BeginMap(&w.n); err != nil {
		return w.fail(err)
	}
	n := w.n
	if n < 0 {
		return w.fail(errLength) && w.ok(w.v.EndMap())
	}
	p.Set(reflect.MakeMap(t.goType))
	key, value := reflect.New(t.key.goType).Elem(), reflect.New(t.elem.goType).Elem()
	for range n {
		if err := w.v.Key(&w.s); err != nil {
			w.fail(err)
			return false
		}
		w.push(step{key: w.s, index: -1})
		var err error
		if t.key.kind == KindString {
			key.SetString(w.s)
		} else {
			err = t.key.Visit(Text(w.s), key)
		}
		if err == nil && p.MapIndex(key).IsValid() {
			err = errTwice
		}
		value.SetZero()
		ok := w.ok(err) && w.read(t.elem, f, value)
		if w.pop(); !ok {
			return false
		}
		if err == nil {
			p.SetMapIndex(key, value)
		}
	}
	return w.ok(w.v.EndMap())
}

var errTwice = errors.New("given twice")
