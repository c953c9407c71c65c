package visit

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"
)

func (w *walker) write(t *Type, p reflect.Value) bool {
	if len(w.path) > MaxDepth {
		return w.tooDeep()
	}
	var err error
	switch t.kind {
	case KindStruct:
		return w.writeStruct(t, p)
	case KindList:
		return w.writeList(t, p)
	case KindMap:
		return w.writeMap(t, p)
	case KindAny:
		return w.writeAny(t, p)
	case KindOptional:
		w.b = !p.IsNil()
		return w.ok(w.v.Optional(&w.b)) && (p.IsNil() || w.write(t.elem, p.Elem()))
	case KindBool:
		w.b = p.Bool()
		err = w.v.Bool(&w.b)
	case KindInt:
		w.i = p.Int()
		err = w.v.Int(&w.i)
	case KindUint:
		w.u = p.Uint()
		err = w.v.Uint(&w.u)
	case KindFloat:
		if w.f = p.Float(); t.Bits() == 32 {
			w.f = widen(float32(w.f))
		}
		err = w.v.Float(&w.f)
	case KindSize:
		w.z = Size(p.Uint())
		err = w.v.Size(&w.z)
	case KindDuration:
		w.d = time.Duration(p.Int())
		err = w.v.Duration(&w.d)
	case KindString, KindEnum, KindText:
		if w.s, err = t.scalarText(p); err == nil {
			err = w.v.String(&w.s)
		}
	case KindBytes:
		w.y = addressable(p).Bytes()
		err = w.v.Bytes(&w.y)
	case KindNull:
		err = w.v.Null()
	case KindRef:
		err = w.ref(p)
	}
	return w.ok(err)
}

// widen returns the float64 that prints as f does: 0.1, not 0.10000000149.
func widen(f float32) float64 {
	var buf [32]byte
	wide, err := strconv.ParseFloat(string(strconv.AppendFloat(buf[:0], float64(f), 'g', -1, 32)), 64)
	if err != nil || float32(wide) != f {
		return float64(f)
	}
	return wide
}

// scalarText spells a string, enum, text value or number as Text reads it.
func (t *Type) scalarText(p reflect.Value) (string, error) {
	switch t.kind {
	case KindString:
		return p.String(), nil
	case KindEnum:
		if p.Kind() == reflect.String && p.IsZero() {
			return "", nil // never set
		}
		return t.enumName(p)
	case KindText:
		text, err := addressable(p).Addr().Interface().(textValue).MarshalText()
		return string(text), err
	case KindInt:
		return strconv.FormatInt(p.Int(), 10), nil
	case KindUint:
		return strconv.FormatUint(p.Uint(), 10), nil
	}
	return fmt.Sprint(p), nil
}

func (t *Type) enumName(p reflect.Value) (string, error) {
	var i uint64
	switch {
	case p.CanInt():
		i = uint64(p.Int())
	case p.CanUint():
		i = p.Uint()
	case slices.Contains(t.enum, p.String()):
		return p.String(), nil
	default:
		return "", notOneOf(p.String(), t.enum)
	}
	if i >= uint64(len(t.enum)) {
		return "", fmt.Errorf("%d is not a value of %s", int64(i), t.name)
	}
	return t.enum[i], nil
}

func (w *walker) writeAny(t *Type, p reflect.Value) bool {
	if t.goType == nodeType {
		return w.ok(w.v.Any(addressable(p).Addr().Interface().(*Node)))
	}
	out := new(Writer)
	if !p.IsNil() {
		dynamic, err := TypeOf(p.Elem().Type())
		if err != nil {
			return w.fail(err)
		}
		outer := w.v
		if w.v = out; wantsSecrets(outer) {
			w.v = WithSecrets(w.v)
		}
		if r, ok := ability[*refVisitor](outer); ok {
			w.v = WithRefs(w.v, r.ref)
		}
		// An any that points to itself takes no step, so pointers are counted apart.
		w.anys++
		ok := w.anys <= MaxDepth && w.write(dynamic, p.Elem()) || w.anys > MaxDepth && w.tooDeep()
		w.anys--
		if w.v = outer; !ok {
			return false
		}
	}
	return w.ok(w.v.Any(&out.root))
}

func (w *walker) writeStruct(t *Type, p reflect.Value) bool {
	if !w.ok(w.v.BeginStruct(t)) {
		return false
	}
	for _, f := range t.fields {
		mt, mp := f.Type, p.FieldByIndex(f.Index)
		present := !f.omits(mp) && (!f.Secret || wantsSecrets(w.v))
		if present && mt.kind == KindOptional {
			mt, mp = mt.elem, mp.Elem()
		}
		w.b = present
		w.push(step{field: f})
		ok := w.ok(w.v.Member(f, &w.b)) && (!present || w.write(mt, mp))
		if w.pop(); !ok {
			return false
		}
	}
	return w.ok(w.v.EndStruct())
}

// omits reports whether output leaves the member out. That includes a zero
// that was never given and that reading would refuse.
func (f *Field) omits(p reflect.Value) bool {
	switch {
	case f.Type.kind == KindOptional:
		return p.IsNil()
	case f.Optional:
		return f.notGiven(p)
	}
	return f.Type.kind != KindStruct && f.Constrained() && f.notGiven(p) && f.Check(p) != nil
}

func (w *walker) writeList(t *Type, p reflect.Value) bool {
	if w.n = p.Len(); !w.ok(w.v.BeginList(&w.n)) {
		return false
	}
	for i := range p.Len() {
		w.push(step{index: i})
		ok := w.ok(w.v.Item(i)) && w.write(t.elem, p.Index(i))
		if w.pop(); !ok {
			return false
		}
	}
	return w.ok(w.v.EndList())
}

type entry struct {
	name  string
	value reflect.Value
}

// entries returns a map's entries in order of name.
func (w *walker) entries(t *Type, p reflect.Value) ([]entry, bool) {
	entries := make([]entry, 0, p.Len())
	for key, value := range p.Seq2() {
		name, err := t.key.scalarText(key)
		if err != nil {
			w.fail(err)
			return nil, false
		}
		entries = append(entries, entry{name, value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	return entries, true
}

func (w *walker) writeMap(t *Type, p reflect.Value) bool {
	entries, ok := w.entries(t, p)
	if w.n = len(entries); !ok || !w.ok(w.v.BeginMap(&w.n)) {
		return false
	}
	for _, e := range entries {
		w.s = e.name
		w.push(step{key: e.name, index: -1})
		ok := w.ok(w.v.Key(&w.s)) && w.write(t.elem, e.value)
		if w.pop(); !ok {
			return false
		}
	}
	return w.ok(w.v.EndMap())
}
