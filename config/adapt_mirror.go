package config

// A foreign struct cannot be given kin tags, so Adapt builds a mirror of it: a
// type made at run time that has the tags, and only the fields that a document
// can fill. Properties hold mirrored values, which gives them checks, secrecy,
// schemas and dumps like any other. A realize stores them in the real struct.

import (
	"cmp"
	"crypto/tls"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/kin/kin/internal/errs"
	"github.com/kin/kin/internal/spell"
	"github.com/kin/kin/visit"
	"github.com/kin/kin/visit/jsonvisit"
)

// A mirror is the type that stands for an original type in a property.
type mirror struct {
	t, original reflect.Type
	store       func(dst, src reflect.Value) error // src is a t, and dst an original

	differs     bool // the original would not do in its place
	canFail     bool // store refuses some values
	showsSecret bool // a deferred part of it holds a secret as plain input
}

// A mirroredField is the mirror of one field of a struct.
type mirroredField struct {
	mirror
	tag   reflect.StructTag
	index []int // in the original, through embedded structs
}

var errNoData = errors.New("no document could fill it")

// mirrorRules makes the mirrors for one [Foreign].
type mirrorRules struct {
	tag           string
	omit, secrets []string
	links         []FieldLink
	unmarshalers  bool

	paths     []string                   // of the fields met so far
	enclosing map[reflect.Type]*building // the types whose mirrors are being made
}

type building struct {
	mirror
	recursive bool
}

// properties returns those for the fields of the settings, given their defaults.
func (r *mirrorRules) properties(defaults reflect.Value) ([]adaptedProperty, error) {
	settings := pointee(defaults)
	if settings.Kind() != reflect.Struct {
		return nil, fmt.Errorf("the constructor takes a %v, which is no struct", defaults.Type())
	}
	r.enclosing = map[reflect.Type]*building{}
	members, _, err := r.members(settings, "", nil)
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Concat(r.omit, r.secrets) {
		if !slices.Contains(r.paths, path) {
			return nil, fmt.Errorf("%v has no field %s%s", settings.Type(), path, spell.Hint(path, slices.Values(r.paths)))
		}
	}
	for _, link := range r.links {
		if _, err := link.index(settings.Type()); err != nil {
			return nil, err
		}
	}
	var properties []adaptedProperty
	for _, m := range members {
		if !m.differs {
			m.mirror = identity(m.original) // which keeps the names of its types
		}
		f, err := visit.ParseField(m.tag, m.t)
		if err == nil && m.showsSecret {
			err = errors.New("it has a secret in a type that contains itself: make the whole field secret")
		}
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", settings.Type().FieldByIndex(m.index).Name, err)
		}
		properties = append(properties, adaptedProperty{f, m})
	}
	return properties, nil
}

// index finds the link's field in the struct t.
func (l FieldLink) index(t reflect.Type) (index []int, err error) {
	for name := range strings.SplitSeq(l.field, ".") {
		var f reflect.StructField
		if t = pointee(reflect.New(t)).Type(); t.Kind() == reflect.Struct {
			f, _ = t.FieldByName(name)
		}
		if f.Type == nil || !f.IsExported() {
			return nil, fmt.Errorf("link %s: %v has no field %s", l.name, t, name)
		}
		t, index = f.Type, append(index, f.Index...)
	}
	if !l.target.AssignableTo(t) {
		return nil, fmt.Errorf("link %s: field %s is a %v, and cannot hold a %v", l.name, l.field, t, l.target)
	}
	return index, nil
}

// members mirrors the fields of the struct v, which holds their defaults. It
// reports whether package visit would see the original's fields otherwise.
func (r *mirrorRules) members(v reflect.Value, prefix string, index []int) (members []mirroredField, differs bool, err error) {
	for i := range v.NumField() {
		sf := v.Type().Field(i)
		sf.Index = append(slices.Clip(index), i)
		more, d, err := r.field(sf, v.Field(i), prefix)
		if errors.Is(err, errNoData) && sf.Tag.Get("kin") == "" {
			d, err = true, nil
		}
		if err != nil {
			return nil, false, fmt.Errorf("field %s: %v", sf.Name, err) // %v, so that enclosing fields are not left out for it
		}
		members, differs = append(members, more...), differs || d
	}
	return members, differs || r.tag != "json", nil
}

// field mirrors one field: as no member, as one, or as those that it embeds.
func (r *mirrorRules) field(sf reflect.StructField, def reflect.Value, prefix string) (_ []mirroredField, differs bool, _ error) {
	path := prefix + sf.Name
	r.paths = append(r.paths, path)
	own, tagged := sf.Tag.Lookup("kin")
	name, ownOptions, _ := strings.Cut(own, ",")
	foreignName, rest, _ := strings.Cut(sf.Tag.Get(r.tag), ",")
	has := func(option string) bool { return slices.Contains(strings.Split(rest, ","), option) }
	switch {
	case own == "-", !tagged && sf.Tag.Get(r.tag) == "-":
		return nil, false, nil
	case slices.Contains(r.omit, path), slices.ContainsFunc(r.links, func(l FieldLink) bool { return l.field == path }):
		return nil, true, nil
	case !sf.IsExported() && tagged:
		return nil, false, errors.New("a field with a kin tag must be exported")
	case !sf.IsExported() && !(sf.Anonymous && sf.Type.Kind() == reflect.Struct):
		return nil, false, nil
	}
	if name == "" && foreignName != "-" {
		name = foreignName
	}
	secret := slices.Contains(r.secrets, path)
	inline := r.tag != "json" && (has("inline") || has("squash"))
	if fields := r.flattened(def); fields.IsValid() && (inline || sf.Anonymous && name == "" && !tagged) {
		if secret {
			return nil, false, errors.New("its fields stand in its place: name those that are secret")
		}
		if !sf.Anonymous {
			prefix = path + "."
		}
		members, differs, err := r.members(fields, prefix, sf.Index)
		return members, differs || sf.Type.Kind() == reflect.Pointer, err
	}
	if !sf.IsExported() {
		return nil, false, nil
	}

	m, err := r.mirror(def, path+".")
	if err != nil {
		return nil, false, err
	}
	options := slices.DeleteFunc(strings.Split(ownOptions, ","), func(o string) bool { return o == "" })
	if secret {
		options, m.showsSecret = append(options, "secret"), false
	}
	if !tagged && (has("omitempty") || has("omitzero")) {
		options = append(options, "optional")
	}
	tag := fmt.Sprintf("kin:%q ", strings.Join(append([]string{cmp.Or(name, visit.Kebab(sf.Name))}, options...), ","))
	if !def.IsZero() {
		text, ok := defaultText(m, def)
		if ok && !slices.Contains(options, "secret") {
			tag += fmt.Sprintf("default:%q ", text)
		} else {
			m = keepingDefault(m)
		}
	}
	return []mirroredField{{m, reflect.StructTag(tag) + sf.Tag, sf.Index}}, m.differs || secret || !def.IsZero(), nil
}

// flattened returns the struct that v is or points to, if its fields could
// stand in its place.
func (r *mirrorRules) flattened(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer {
		v = referent(v)
	}
	if v.Kind() != reflect.Struct || isLeaf(v.Type()) || v.Type() == tlsConfig {
		return reflect.Value{}
	}
	return v
}

// tlsConfig is mostly callbacks and private keys.
var tlsConfig = reflect.TypeFor[tls.Config]()

// isLeaf reports whether t has a codec that needs no other.
func isLeaf(t reflect.Type) bool {
	codec, err := visit.TypeOf(t)
	return err == nil && codec.Kind() != visit.KindStruct && codec.Elem() == nil
}

// defaultText spells a scalar for a default tag.
func defaultText(m mirror, def reflect.Value) (string, bool) {
	codec, err := visit.TypeOf(m.t)
	if err != nil || m.differs || !isLeaf(m.t) || codec.Kind() == visit.KindAny {
		return "", false
	}
	var w visit.Writer
	if codec.Visit(&w, codec.Clone(def)) != nil {
		return "", false
	}
	if w.Node().Kind == visit.NodeBool {
		return strconv.FormatBool(w.Node().Bool), true
	}
	if isFileMode(codec) {
		octal, _ := octalMode(w.Node())
		return octal.Text, true
	}
	return w.Node().Text, true
}

// keepingDefault returns a mirror that leaves the original alone unless a value is given.
func keepingDefault(m mirror) mirror {
	m.differs = true
	// A struct's members keep their own defaults, and the others can be absent already.
	if k := m.t.Kind(); k == reflect.Struct && !isLeaf(m.t) || k == reflect.Pointer || m.t == nodeType {
		return m
	}
	store := m.store
	m.t, m.store = reflect.PointerTo(m.t), func(dst, src reflect.Value) error {
		if src.IsNil() {
			return nil
		}
		return store(dst, src.Elem())
	}
	return m
}

// mirror returns the mirror of the type of def, which holds its default.
func (r *mirrorRules) mirror(def reflect.Value, prefix string) (mirror, error) {
	t := def.Type()
	if m, ok := r.unmarshaling(t); ok {
		return m, nil
	}
	if isLeaf(t) {
		return identity(t), nil
	}
	if outer := r.enclosing[t]; outer != nil {
		outer.recursive = true
		return deferred(t, &outer.mirror), nil
	}
	b := new(building)
	r.enclosing[t] = b
	defer delete(r.enclosing, t)
	var err error
	switch k := t.Kind(); {
	case k == reflect.Struct && t != tlsConfig:
		b.mirror, err = r.structMirror(def, prefix)
	case k == reflect.Pointer:
		b.mirror, err = r.mirror(referent(def), prefix)
		b.mirror = b.inside(t)
	case k == reflect.Slice, k == reflect.Array, k == reflect.Map && isLeaf(t.Key()):
		b.mirror, err = r.mirror(reflect.Zero(t.Elem()), prefix)
		b.mirror = b.inside(t)
	default:
		err = fmt.Errorf("%v: %w", t, errNoData)
	}
	if err == nil && b.recursive {
		codec, _ := visit.TypeOf(b.t) // an error comes again with the property's type
		b.showsSecret = b.showsSecret || codec != nil && codec.HasSecret()
	}
	return b.mirror, err
}

func identity(t reflect.Type) mirror {
	return mirror{t: t, original: t, store: func(dst, src reflect.Value) error {
		dst.Set(src)
		return nil
	}}
}

var nodeType = reflect.TypeFor[visit.Node]()

// unconverted returns a mirror that holds its input as it is, for read to convert.
func unconverted(t reflect.Type, read func(dst reflect.Value, n *visit.Node) error) mirror {
	return mirror{t: nodeType, original: t, canFail: true, store: func(dst, src reflect.Value) error {
		n := src.Interface().(visit.Node)
		if n.Kind == visit.NodeNull {
			return nil
		}
		return read(dst, &n)
	}}
}

// unmarshaling returns the mirror of a type that is to read its own value.
func (r *mirrorRules) unmarshaling(t reflect.Type) (m mirror, ok bool) {
	value := reflect.New(t).Interface()
	_, readsJSON := value.(json.Unmarshaler)
	_, readsText := value.(encoding.TextUnmarshaler)
	_, writesText := value.(encoding.TextMarshaler)
	if !r.unmarshalers || readsText && writesText || !readsJSON && !readsText {
		return mirror{}, false
	}
	m = unconverted(t, func(dst reflect.Value, n *visit.Node) error {
		if !readsJSON && (isText(n) || n.Kind == visit.NodeNumber) {
			return dst.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(n.Text))
		}
		data, err := jsonvisit.Append(nil, n)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, dst.Addr().Interface())
	})
	m.differs = true
	return m, true
}

// deferred stands for a type inside itself, which reflect cannot build. Its
// input is read by the outer mirror, once that is complete.
func deferred(t reflect.Type, outer *mirror) mirror {
	return unconverted(t, func(dst reflect.Value, n *visit.Node) error {
		codec, err := visit.TypeOf(outer.t)
		if err != nil {
			return err
		}
		src := reflect.New(outer.t).Elem()
		if err := codec.Visit(visit.NewReader(n), src); err != nil {
			return err
		}
		return outer.store(dst, src)
	})
}

func (r *mirrorRules) structMirror(def reflect.Value, prefix string) (mirror, error) {
	members, differs, err := r.members(def, prefix, nil)
	if err != nil {
		return mirror{}, err
	}
	if _, err := visit.TypeOf(def.Type()); err != nil && len(members) == 0 {
		return mirror{}, fmt.Errorf("%v: %w", def.Type(), errNoData)
	}
	m := mirror{original: def.Type(), differs: differs}
	var fields []reflect.StructField
	for i, member := range members {
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: member.t, Tag: member.tag})
		m.canFail = m.canFail || member.canFail
		m.showsSecret = m.showsSecret || member.showsSecret
	}
	m.t = reflect.StructOf(fields)
	m.store = func(dst, src reflect.Value) (err error) {
		for i, member := range members {
			err = errs.Join(err, member.store(fieldAt(dst, member.index), src.Field(i)))
		}
		return err
	}
	return m, nil
}

// inside returns the mirror of t: a pointer, list or map of elem's original.
func (elem mirror) inside(t reflect.Type) mirror {
	if elem.t == nil {
		return elem
	}
	m := mirror{original: t, differs: elem.differs, canFail: elem.canFail, showsSecret: elem.showsSecret}
	storeItems := func(dst, src reflect.Value) (err error) {
		for i := range src.Len() {
			err = errs.Join(err, elem.store(dst.Index(i), src.Index(i)))
		}
		return err
	}
	var store func(dst, src reflect.Value) error
	switch t.Kind() {
	case reflect.Array:
		m.t, m.store = reflect.ArrayOf(t.Len(), elem.t), storeItems
		return m
	case reflect.Pointer:
		m.t, store = reflect.PointerTo(elem.t), func(dst, src reflect.Value) error {
			fresh := reflect.New(t.Elem()) // what the default points to may be shared
			fresh.Elem().Set(referent(dst))
			dst.Set(fresh)
			return elem.store(fresh.Elem(), src.Elem())
		}
	case reflect.Slice:
		m.t, store = reflect.SliceOf(elem.t), func(dst, src reflect.Value) error {
			dst.Set(reflect.MakeSlice(t, src.Len(), src.Len()))
			return storeItems(dst, src)
		}
	case reflect.Map:
		m.t, store = reflect.MapOf(t.Key(), elem.t), func(dst, src reflect.Value) (err error) {
			dst.Set(reflect.MakeMap(t))
			for key, value := range src.Seq2() {
				item := reflect.New(t.Elem()).Elem()
				err = errs.Join(err, elem.store(item, value))
				dst.SetMapIndex(key, item)
			}
			return err
		}
	}
	m.store = func(dst, src reflect.Value) error {
		if src.IsNil() && (t.Kind() == reflect.Pointer || dst.IsNil()) {
			return nil
		}
		return store(dst, src)
	}
	return m
}

// referent returns what the pointer p points to, or a zero value if it is nil.
func referent(p reflect.Value) reflect.Value {
	if p.IsNil() {
		return reflect.Zero(p.Type().Elem())
	}
	return p.Elem()
}

// pointee follows v while it is a pointer, and allocates where it is nil.
func pointee(v reflect.Value) reflect.Value {
	for v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	return v
}

// fieldAt is [reflect.Value.FieldByIndex], but allocates the structs on the way.
func fieldAt(v reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		v = pointee(v).Field(i)
	}
	return v
}
